"""Which of an engine's workers a job runs on. It is told the time and the engine's offers, and does no I/O.

These are the rules of the Go driver's gather.go, grow.go and hosts.go, with one difference. An engine replaces a worker
by one of another name, so a job keeps one record of flapping for all of its workers.
"""

import math
from collections.abc import Callable, Sequence

from xgbrun._engine import Offer
from xgbrun._errors import LostError
from xgbrun._options import Event
from xgbrun._payoff import Flapping
from xgbrun._recovery import Recovery

# A job that has enough workers waits the first of these for the rest at its start, and at least the second later.
_START_GRACE_SECONDS = 3
_LEAST_GRACE_SECONDS = 1


class Roster:
    def __init__(self, rules: Recovery, report: Callable[[Event], None], trains: bool) -> None:
        """`trains` says that the job is `train`, the only kind that moves to more workers by itself."""
        self._rules = rules
        self._report = report
        self._trains = trains
        self.members: Sequence[str] = ()
        """The workers of the latest attempt."""
        self.split_matters = True
        """Whether the model may depend on the number of workers. That is not known before the first round."""
        self.reload = 0.0
        """What starting again costs, as last measured."""
        self._spares: dict[str, float] = {}
        """Workers that the job could take in, and since when they have been there."""
        self._most_useful = math.inf
        self._newcomers: Sequence[str] = ()
        """Members that have been taken in, while the job has yet to show that it works with them."""
        self._barred: Sequence[str] = ()
        self._unfit: set[str] = set()
        self._newcomers_failed = False
        """If the last attempt failed with newcomers, the next takes in none, to show whether they were the cause."""
        self._flapping = Flapping()

    @property
    def needed(self) -> int:
        """The fewest workers that the next attempt can do with. Unless it says otherwise, a job starts on all."""
        return self._rules.min_workers or (1 if self.members else self._rules.workers or 1)

    @property
    def wanted(self) -> int | None:
        """The most workers that the job has use for, if there is a limit."""
        return len(self.members) if self.members and self.split_matters else self._rules.workers

    @property
    def room(self) -> float:
        return (self.wanted or math.inf) - len(self.members)

    @property
    def can_grow(self) -> bool:
        """Whether the job can move to other workers at any checkpoint, with no harm to its work or its result."""
        return self._trains and not self.split_matters

    def choose(self, offer: Offer, now: float, waited: float) -> Sequence[str] | None:
        """Make some workers the members, or return None to wait for more. There have been enough for `waited`."""
        usable = self._usable(offer, now)
        if len(usable) < self.needed:  # The job can no longer be choosy.
            usable = offer.ready
        if len(usable) < self._expected(offer) and waited < self._grace(offer):
            return None
        most = len(self.members) + (0 if self._newcomers_failed else self.room)
        members_first = sorted(usable, key=lambda name: name not in self.members)
        kept = {name for place, name in enumerate(members_first) if place < most}
        self._settle([name for name in usable if name in kept], now)
        return self.members

    def refuse_unfit(self, offer: Offer) -> None:
        """A worker that is set up wrongly ends a job at its start. Later it only gets a warning."""
        for name, error in offer.unfit.items():
            if not self.members:
                raise error
            if name not in self._unfit:
                self._unfit.add(name)
                self.say("warning", f"could not take in {name}: {error}; going on without it")

    def watch(self, offer: Offer, now: float) -> None:
        """Note which other workers there are while an attempt runs."""
        self.refuse_unfit(offer)
        others = [name for name in self._usable(offer, now) if name not in self.members]
        self._spares = {name: self._spares.get(name, now) for name in others}
        self._most_useful = offer.most_useful

    def ready_spares(self, now: float) -> int:
        """Return how many workers that the job has room for have stayed long enough to start again for their sake."""
        stayed = sum(now - since >= self._flapping.hold_off for since in self._spares.values())
        return int(max(min(stayed, self.room, self._most_useful - len(self.members)), 0))

    def review(self, failure: Exception | None, trained: bool, look: Callable[[], Offer], now: float) -> bool:
        """Note the early end of an attempt, which without a `failure` was ended to take in workers.

        Return whether it counts against the job, which it does unless it came from taking in workers.
        """
        self._newcomers_failed = failure is not None and self._may_blame_newcomers(failure, trained, look)
        if self._newcomers_failed:
            self._turn_away_newcomers(failure, now)
        if trained:
            self._newcomers = ()
        return failure is not None and not self._newcomers_failed

    def _may_blame_newcomers(self, failure: Exception, trained: bool, look: Callable[[], Offer]) -> bool:
        """Tell whether they may be the cause, and the job can do without them. A failure seldom shows whose it is."""
        if not self._newcomers or len(self.members) - len(self._newcomers) < self.needed:
            return False
        if not isinstance(failure, LostError):
            return True
        offer = look()
        one_has_left = len(offer.ready) + offer.coming < len(self.members)
        return not trained and not one_has_left

    def _turn_away_newcomers(self, failure: object, now: float) -> None:
        for name in self._newcomers:
            self.say("warning", f"could not take in {name}: {failure}; going on without it, and trying it again later")
        self._flapping.fail_to_join(now, self._change_cost())
        self.members = [name for name in self.members if name not in self._newcomers]
        self._barred = self._newcomers
        self._newcomers = ()
        self._spares = {}

    def _usable(self, offer: Offer, now: float) -> Sequence[str]:
        barred = self._barred if now < self._flapping.barred_until else ()
        return [name for name in offer.ready if name not in barred]

    def _expected(self, offer: Offer) -> float:
        """Return how many workers are worth waiting for. Those that the job has gone on without are not."""
        if self.members:
            return len(self.members) + min(len(self._spares), self.room)
        return self._rules.workers or len(offer.ready) + offer.coming

    def _grace(self, offer: Offer) -> float:
        """Return how long a job that could go on waits for the rest of its workers."""
        if self.members and self.split_matters and self._rules.min_workers is None:  # Fewer may change the model.
            return self._rules.slot_wait + self._rules.host_wait(offer.grows)
        if offer.coming:
            return self._rules.slot_wait
        if not self.members:
            return min(_START_GRACE_SECONDS, self._rules.slot_wait)
        if self.can_grow and self._rules.join_timeout is None:  # A wait that is longer than a reload saves nothing.
            return min(max(self.reload, _LEAST_GRACE_SECONDS), self._rules.patience)
        return self._rules.slot_wait

    def _settle(self, chosen: Sequence[str], now: float) -> None:
        """Make some workers the members, and tell the user if their number has changed."""
        before = self.members
        self.members = chosen
        self._spares = {}
        self._newcomers = [name for name in self._newcomers if name in chosen]
        size = len(chosen)
        if before and size > len(before):
            self._newcomers = [name for name in chosen if name not in before]
            self._flapping.joined = now
            for name in self._newcomers:
                self.say("note", f"taking in {name}, with all rows shared among {size} workers")
        elif size < len(before):
            self._flapping.leave(now, self._change_cost())
            going_on = f"going on without it, with all rows shared among the {size} workers left"
            for name in before:
                if name not in chosen:
                    self.say("warning", f"{name}: it is gone; {going_on}")
        elif not before and self._rules.workers and size < self._rules.workers:
            self.say("warning", f"starting on {size} of {self._rules.workers} workers, which share all rows")

    def _change_cost(self) -> float:
        """Return about what the job loses when a worker goes: the time to notice that, or to load again."""
        return max(self._rules.patience, self.reload)

    def say(self, kind: str, message: str) -> None:
        self._report({"event": kind, "message": message})
