"""The driver: it follows attempts, and starts another after a loss."""

import contextlib
import dataclasses
import datetime
import math
import time
from collections.abc import Callable, Generator

from xgbrun._errors import Error, LostError
from xgbrun._job import Job, Task
from xgbrun._progress import Progress
from xgbrun._reports import Checkpoint, Done, News

type Attempt = Callable[[Task], Generator[News]]
"""An engine's way to run all ranks once. It yields often, if only an empty list, and stops them when it is closed."""

_FIRST_RANK_WAIT_SECONDS = 3


def drive(job: Job, attempt: Attempt) -> Done:
    with contextlib.closing(Progress(job)) as progress:
        return _Driver(job, progress).run(attempt)


class _Driver:
    def __init__(self, job: Job, progress: Progress) -> None:
        self._job = job
        self._progress = progress
        self._task = job.task
        self._checkpoint_round = 0

    def run(self, attempt: Attempt) -> Done:
        began = time.monotonic()
        started = datetime.datetime.now(datetime.UTC)
        restarts = counted = furthest = 0
        while True:
            try:
                with contextlib.closing(attempt(self._task)) as news:
                    done = self._follow(news)
                break
            except LostError as loss:
                if self._job.refills and self._checkpoint_round > furthest:
                    counted, furthest = 0, self._checkpoint_round
                if counted == self._job.max_restarts:
                    raise LostError(f"{loss} ({self._out_of_restarts()})") from None
                restarts += 1
                counted += 1
                self._progress.report({"event": "restart", "cause": str(loss), "round": self._checkpoint_round})
                if self._job.max_time:
                    self._task = self._task.within(self._job.max_time - (time.monotonic() - began))

        summary = done.result["summary"]
        summary["restarts"] = restarts
        summary["seconds"]["total"] = time.monotonic() - began
        summary["lineage"]["started"] = started.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._progress.report({"event": "done", "summary": summary})
        return done

    def _out_of_restarts(self) -> str:
        if self._job.refills:
            return f"{self._job.max_restarts} restarts in a row have brought no progress; see max_restarts"
        return f"no restart is left; max_restarts is {self._job.max_restarts}"

    def _follow(self, attempt: Generator[News]) -> Done:
        """Wait for the end of an attempt.

        When another rank reports a loss, wait a moment for the first rank. Its own error may be
        the real cause, and it may still have a checkpoint to deliver.
        """
        loss: LostError | None = None
        deadline = math.inf
        for news in attempt:
            for index, report in news:
                match report:
                    case LostError():
                        loss = loss or report
                        wait = 0 if index == 0 else _FIRST_RANK_WAIT_SECONDS
                        deadline = min(deadline, time.monotonic() + wait)
                    case Error():
                        raise report
                    case Done() if index == 0:
                        return report
                    case Checkpoint():
                        self._task = dataclasses.replace(self._task, checkpoint=report.data)
                        self._checkpoint_round = report.round
                    case dict() if report["event"] != "done":  # `run` emits that one, with the count of restarts.
                        self._progress.report(report)
            if time.monotonic() >= deadline:
                break
        raise loss or LostError("the ranks ended without a result")
