"""The driver: it follows attempts, and starts another after a loss, or when more workers would pay."""

import contextlib
import dataclasses
import datetime
import math
import time
from collections.abc import Generator

from xgbrun._budget import Budget
from xgbrun._engine import Engine, Offer
from xgbrun._errors import Error, LostError
from xgbrun._gather import Clock, gather
from xgbrun._job import Job
from xgbrun._options import TRAIN, Event
from xgbrun._payoff import Outlook, Pace
from xgbrun._progress import Progress
from xgbrun._reports import Checkpoint, Done, News, Question
from xgbrun._roster import Roster

_FIRST_RANK_WAIT_SECONDS = 3
_WATCH_SECONDS = 1
"""How often a job that has room for more workers looks for them."""

type _End = Done | Exception | None
"""How an attempt has ended. None says that the driver ended it, to take in workers."""


def drive(job: Job, engine: Engine, clock: Clock = time) -> Done:
    with contextlib.closing(Progress(job)) as progress:
        return _Driver(job, engine, progress, clock).run()


class _Driver:
    def __init__(self, job: Job, engine: Engine, progress: Progress, clock: Clock) -> None:
        self._job = job
        self._engine = engine
        self._progress = progress
        self._clock = clock
        self._budget = Budget(job.recovery.max_restarts)
        self._roster = Roster(job.recovery, progress.report, trains=job.task.kind == TRAIN)
        self._task = job.task
        self._checkpoint_round = 0
        self._deadline = math.inf
        """When `max_time` is up. It counts from the first attempt, and so not the wait for a cluster to grow."""
        self._pace = Pace(clock.monotonic())
        self._next_watch = -math.inf
        self._remarks: set[str] = set()
        """The warnings and notes so far. Every attempt raises them again."""

    def run(self) -> Done:
        began = self._clock.monotonic()
        started = datetime.datetime.now(datetime.UTC)
        while not isinstance(end := self._run_attempt(), Done):
            self._recover(end)
        if self._job.callbacks:
            end = self._job.callbacks.finish(end)

        summary = end.result["summary"]
        summary["restarts"] = self._budget.spent
        summary["seconds"]["total"] = self._clock.monotonic() - began
        summary["lineage"]["started"] = started.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._progress.report({"event": "done", "summary": summary})
        return end

    def _run_attempt(self) -> _End:
        workers = gather(self._job.recovery, self._engine, self._roster, self._clock, self._deadline)
        now = self._clock.monotonic()
        if self._deadline < math.inf:
            self._task = self._task.within(self._deadline - now)
        elif self._job.max_time:
            self._deadline = now + self._job.max_time
        self._pace = Pace(now)
        with contextlib.closing(self._engine.attempt(self._task, workers)) as attempt:
            return self._follow(attempt)

    def _recover(self, failure: Exception | None) -> None:
        """Prepare for another attempt, or raise the job's error."""
        counts = self._roster.review(failure, self._pace.rounds > 0, self._look, self._clock.monotonic())
        if failure is None or not counts:
            self._progress.close()  # The next attempt may repeat some rounds.
            return
        if not isinstance(failure, LostError):
            raise failure
        pause = self._budget.spend(failure)
        self._progress.report({"event": "restart", "cause": str(failure), "round": self._checkpoint_round})
        self._clock.sleep(pause)

    def _follow(self, attempt: Generator[News]) -> _End:
        """Wait for the end of an attempt. An exception from the user's code in this process is raised, not returned.

        When another rank reports a loss, wait a moment for the first rank. Its own error may be
        the real cause, and it may still have a checkpoint to deliver.
        """
        loss: LostError | None = None
        deadline = math.inf
        while self._clock.monotonic() < deadline:
            try:
                news = next(attempt)
            except StopIteration:
                break
            except Exception as failure:
                return failure
            has_checkpoint = False
            for index, report in news:
                match report:
                    case LostError():
                        loss = loss or report
                        wait = 0 if index == 0 else _FIRST_RANK_WAIT_SECONDS
                        deadline = min(deadline, self._clock.monotonic() + wait)
                    case Error():
                        return report
                    case Done() if index == 0:
                        return report
                    case Checkpoint():
                        self._keep(report)
                        has_checkpoint = True
                    case Question() if self._job.callbacks:
                        news += self._job.callbacks.answer(report, attempt)  # This loop goes on with those.
                    case dict():
                        self._take_event(report)
            if not loss:
                self._watch_for_workers()
                if has_checkpoint and self._should_grow():  # At any other moment, rounds would be lost.
                    return None
        return loss or LostError("the ranks ended without a result")

    def _keep(self, checkpoint: Checkpoint) -> None:
        self._task = dataclasses.replace(self._task, checkpoint=checkpoint.data)
        self._checkpoint_round = checkpoint.round
        self._budget.reach(checkpoint.round)

    def _take_event(self, event: Event) -> None:
        match event["event"]:
            case "done":  # `run` emits that one, with the count of restarts.
                return
            case "warning" | "note":
                if event["message"] in self._remarks:
                    return
                self._remarks.add(event["message"])
            case "round":
                self._pace.finish_round(self._clock.monotonic())
                self._roster.reload = self._pace.reload
                self._roster.split_matters = event.get("depends_on_split", False)
                if self._roster.split_matters and self._pace.rounds == 1:  # Any further workers would only stand idle.
                    self._engine.offer(self._roster.needed, self._roster.wanted)
        self._progress.report(event)

    def _look(self) -> Offer:
        return self._engine.offer(self._roster.needed, self._job.recovery.workers)

    def _watch_for_workers(self) -> None:
        now = self._clock.monotonic()
        if self._roster.room and now >= self._next_watch:
            self._next_watch = now + _WATCH_SECONDS
            self._roster.watch(self._look(), now)

    def _should_grow(self) -> bool:
        more = self._roster.ready_spares(self._clock.monotonic())
        if not more or not self._roster.can_grow:
            return False
        ahead = Outlook(self._checkpoint_round, self._job.rounds, self._job.early_stopping, self._deadline)
        return self._pace.pays_to_grow(ahead, len(self._roster.members), more)
