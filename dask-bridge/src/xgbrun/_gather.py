"""The wait for an engine's workers before an attempt."""

import math
from collections.abc import Sequence
from typing import Protocol

from xgbrun._engine import Offer, Supply
from xgbrun._errors import Error, LostError
from xgbrun._recovery import Recovery
from xgbrun._reports import POLL_SECONDS
from xgbrun._roster import Roster

_FIRST_POLL_SECONDS = 0.002


class Clock(Protocol):
    """The module `time`, or a test's."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


def gather(rules: Recovery, supply: Supply, roster: Roster, clock: Clock, deadline: float = math.inf) -> Sequence[str]:
    """Return the workers for the next attempt. If they are too few, wait for more for as long as the job allows.

    `deadline` is when the job's `max_time` is up. No restart mends an error from here.
    """
    last_enough = last_short = clock.monotonic()
    has_warned = False
    pause = _FIRST_POLL_SECONDS  # On a warm cluster, all workers answer within milliseconds.
    while True:
        offer = supply.offer(roster.needed, roster.wanted)
        now = clock.monotonic()
        roster.refuse_unfit(offer)
        if offer.busy:
            last_enough = last_short = now
        elif len(offer.ready) >= roster.needed:
            last_enough = now
            waited = now - last_short if now < deadline else math.inf
            if workers := roster.choose(offer, now, waited):
                return workers
        else:
            last_short = now
            overdue = now - last_enough - rules.slot_wait
            if overdue >= 0:
                shortage = _shortage(rules, supply, roster, offer)
                limit = rules.host_wait(offer.grows)
                _give_up_if_due(shortage, overdue, limit, is_out_of_time=now >= deadline)
                if not has_warned:
                    roster.say("warning", f"{shortage}; waiting up to {limit:g} s for workers (`wait_for_hosts`)")
                    has_warned = True
        clock.sleep(pause)
        pause = min(2 * pause, POLL_SECONDS)


def _shortage(rules: Recovery, supply: Supply, roster: Roster, offer: Offer) -> Error:
    error = supply.shortage(len(offer.ready), roster.needed, rules.slot_wait)
    if roster.members:
        return LostError(f"{error}; that leaves {len(offer.ready)} workers, fewer than `min_workers` {roster.needed}")
    return error


def _give_up_if_due(shortage: Error, overdue: float, limit: float, is_out_of_time: bool) -> None:
    if limit == 0:
        raise shortage
    if is_out_of_time:
        raise type(shortage)(f"{shortage}; giving up after `max_time`")
    if overdue >= limit:
        raise type(shortage)(f"{shortage}; giving up after waiting {limit:g} s (`wait_for_hosts`)")
