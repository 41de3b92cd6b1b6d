"""An engine whose workers come and go by a timetable, on a clock that only the job moves."""

import json
import math
from dataclasses import dataclass, field

import xgbrun
from xgbrun._drive import drive
from xgbrun._engine import Offer
from xgbrun._job import Job
from xgbrun._reports import Checkpoint, Done

ALWAYS = (0, math.inf)
LOAD_SECONDS = 5
WORK_SECONDS = 6
"""What a round takes on one worker. More workers divide it."""


@dataclass
class FakeEngine:
    stays: dict
    """The start and the end of each worker's stay, by its name."""
    kills: list = field(default_factory=list)
    """The times at which a rank dies, and its worker does not."""
    broken: str = ""
    """A worker with which every attempt fails."""
    depends_on_split: bool = False
    grows: bool = False
    most_useful: float = math.inf
    busy: tuple = (0, 0)
    unfit: dict = field(default_factory=dict)
    """Since when each of some workers has been there, set up wrongly."""

    def __post_init__(self):
        self.now = 0.0
        self.events, self.tasks, self.starts, self.teams = [], [], [], []
        self.demand = None

    def run(self, workers=None, **options):
        """Drive a job to its end, and return its summary."""
        options = {"progress": False, "on_event": self.events.append, **options}
        return drive(Job(options, [], workers=workers), self, clock=self).result["summary"]

    def said(self, kind):
        return [event.get("message") or event["round"] for event in self.events if event["event"] == kind]

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def offer(self, needed, wanted):
        self.demand = wanted
        if self.busy[0] <= self.now < self.busy[1]:
            return Offer([], busy=True)
        unfit = {name: ImportError("no xgbrun") for name, since in self.unfit.items() if self.now >= since}
        return Offer(self._present(), grows=self.grows, most_useful=self.most_useful, unfit=unfit)

    def shortage(self, ready, needed, seconds):
        return xgbrun.Error(f"{ready} of {needed} after {seconds:g} s")

    def attempt(self, task, workers):
        self.tasks.append(task)
        self.starts.append(self.now)
        self.teams.append("".join(workers))
        yield from self._work(LOAD_SECONDS, workers)
        if self.broken in workers:
            raise FileNotFoundError("no data")
        yield [(0, {"event": "note", "message": "the positive class is 1"})]
        for number in range(int(task.checkpoint or 0) + 1, json.loads(task.job).get("rounds", 100) + 1):
            yield from self._work(WORK_SECONDS / len(workers), workers)
            event = {"event": "round", "round": number} | ({"depends_on_split": True} if self.depends_on_split else {})
            yield [(0, event), (0, Checkpoint(number, str(number).encode()))]
        yield [(0, Done(b"", {"summary": {"seconds": {}, "lineage": {}}}))]

    def _present(self):
        return [name for name, (start, end) in self.stays.items() if start <= self.now < end]

    def _work(self, seconds, workers):
        self.now += seconds
        killed = self.kills and self.kills[0] <= self.now
        if killed:
            self.kills.pop(0)
        lost = killed or not set(workers) <= set(self._present())
        yield [(0, xgbrun.LostError("gone"))] if lost else []
