"""Plugin processes that hold a model, and score one table after another.

Starting a process and loading a model take far longer than scoring a small table, so a process stays for the next one.
"""

import contextlib
import hashlib
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

type Warn = Callable[[str], object]

LINGER_SECONDS = 3
"""How long an engine's worker keeps an idle process. That is time enough to read the next partition."""


class _Scorer:
    """One plugin process. It ends when it is closed or collected, or when the process that started it does."""

    def __init__(self, model: bytes) -> None:
        from xgbrun._plugin import Plugin  # gRPC stays out of an engine's client, which may fork.

        self._plugin = Plugin()
        self._unsent: bytes | None = model
        self.idle_since = time.monotonic()
        self.close = weakref.finalize(self, _close_own, self._plugin)

    def is_usable(self) -> bool:
        return self._plugin.is_own() and not self._plugin.has_ended()

    def score(self, job: str, tables: Iterable[pa.Table], name: str, warn: Warn) -> pa.Table:
        from xgbrun import _protocol as protocol

        call = self._plugin.call("Score", job, {protocol.MODEL: self._unsent}, [(0, name)])
        self._unsent = None
        call.upload(tables)
        return receive_scores(call.updates(), warn)


def _close_own(plugin: Any) -> None:
    if plugin.is_own():
        plugin.close()


def receive_scores(updates: Iterable[Any], warn: Warn) -> pa.Table:
    """Follow a call of the plugin to its end, and return the scores of all its partitions."""
    from xgbrun import _protocol as protocol

    tables = []
    for update in updates:
        match update:
            case {"event": "warning", "message": message}:
                warn(message)
            case protocol.PARTITION, _, data:
                tables.append(pa.ipc.open_stream(data).read_all())
    return pa.concat_tables(tables)


class Scorers:
    """The processes of one model: one for each thread that scores at the same time. They end with this object."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._idle: list[_Scorer] = []  # Threads share it without a lock, since its methods are atomic.
        _all_scorers.add(self)

    def score(self, job: str, tables: Iterable[pa.Table], name: str, warn: Warn) -> pa.Table:
        """Score one partition, which is given as tables of one schema. `name` is what errors call it."""
        with self._borrow() as scorer:
            return scorer.score(job, tables, name, warn)

    def close_idle(self, since: float = math.inf) -> None:
        """End the processes that have been idle since a time of `time.monotonic`. The next call starts one again."""
        for scorer in [each for each in self._idle if each.idle_since <= since]:
            with contextlib.suppress(ValueError):  # Another thread has just taken it.
                self._idle.remove(scorer)
                scorer.close()

    @contextlib.contextmanager
    def _borrow(self) -> Iterator[_Scorer]:
        while (scorer := self._take_idle()) and not scorer.is_usable():
            scorer.close()
        scorer = scorer or _Scorer(self._model)
        try:
            yield scorer
        except BaseException:  # Such as a KeyboardInterrupt. Only the end of its process is sure to end the call.
            scorer.close()
            raise
        scorer.idle_since = time.monotonic()
        self._idle.append(scorer)

    def _take_idle(self) -> _Scorer | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None


_all_scorers: weakref.WeakSet[Scorers] = weakref.WeakSet()


def _close_all_idle() -> None:
    for scorers in list(_all_scorers):
        scorers.close_idle()


# A child can use gRPC only if its parent had no channel open at the fork.
os.register_at_fork(before=_close_all_idle)


class SharedScorers:
    """Scorers for the tasks of an engine. Each task may get a copy of this object, and all copies share the processes.

    No task can tell that it is the last, so the processes end when none has used them for a moment.
    """

    _by_digest: weakref.WeakValueDictionary[bytes, Scorers] = weakref.WeakValueDictionary()

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._digest = hashlib.sha256(model).digest()

    def score(self, job: str, tables: Iterable[pa.Table], name: str, warn: Warn) -> pa.Table:
        scorers = self._by_digest.setdefault(self._digest, Scorers(self._model))
        scores = scorers.score(job, tables, name, warn)
        timer = threading.Timer(LINGER_SECONDS, scorers.close_idle, [time.monotonic()])
        timer.daemon = True
        timer.start()
        return scores
