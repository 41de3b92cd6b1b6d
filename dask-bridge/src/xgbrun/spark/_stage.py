"""The stage whose tasks hold the ranks of one attempt.

It is a barrier stage, so Spark starts all of its tasks or none. Dynamic allocation allows no such stage, and there it
is a plain one: its pending tasks make Spark add executors, and those that have started wait for the rest.
"""

import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from pyspark import InheritableThread

from xgbrun._errors import Error, LostError
from xgbrun._reports import POLL_SECONDS
from xgbrun.spark._slots import Slots

_CLEANUP_SECONDS = 10

_gathering = threading.Lock()
"""Two plain stages could each hold slots that the other waits for. So those of this process take turns to get them."""
_training: set["Stage"] = set()
"""The stages of this process that have all of their tasks, and will give their slots back."""


class Stage:
    """Call `arrived` for each task that starts, and `stop` at the end."""

    def __init__(self, shares: Any, function: Callable[..., Any], slots: Slots, size: int) -> None:
        self._frame = shares.mapInArrow(function, "unused int", barrier=not slots.dynamic, profile=slots.profile)
        self._context = shares.sparkSession.sparkContext
        self._tag = f"xgbrun-{uuid.uuid4().hex}"
        self._size = size
        self.started = 0
        self._last_start = 0.0
        self._failure: Exception | None = None
        self._thread = InheritableThread(self._run, session=shares.sparkSession, daemon=True)
        self._has_turn = slots.dynamic and _gathering.acquire()
        try:
            self._thread.start()
        except BaseException:
            self._end_turn()
            raise

    def _run(self) -> None:
        try:
            self._context.addJobTag(self._tag)
            self._frame.collect()
        except Exception as error:
            self._failure = error

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def arrived(self) -> None:
        self.started += 1
        self._last_start = time.monotonic()
        if self.started == self._size:
            _training.add(self)
            self._end_turn()

    def stalled_for(self) -> float | None:
        """Return for how long some tasks have held slots while no other has started, if that is so."""
        if not self._has_turn or self.started == 0:
            return None
        if _training:
            self._last_start = time.monotonic()
        return time.monotonic() - self._last_start

    def explain(self) -> Error:
        """Return a LostError if the stage lost a task. If its input or its Python code is at fault, raise that."""
        if self._failure is None:
            return LostError("the Spark stage ended before its ranks")
        text = str(self._failure)
        if "failed barrier" in text and "Traceback (most recent call last)" not in text:
            return LostError("a task of the Spark stage died")
        raise self._failure

    def stop(self) -> None:
        """Tasks that have started end by themselves once the driver hangs up."""
        try:
            self._thread.join(_CLEANUP_SECONDS if self.started == self._size else 0)
            deadline = time.monotonic() + _CLEANUP_SECONDS
            # Cancel again and again: Spark does not cancel a job that is not submitted yet.
            while not self.ended and time.monotonic() < deadline:
                self._context.cancelJobsWithTag(self._tag)
                self._thread.join(POLL_SECONDS)
        finally:
            _training.discard(self)
            self._end_turn()

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _gathering.release()
