"""The parts of the driver's policy, on the cases that the Go driver is tested on too."""

import json

import pytest
from support import ROOT

import xgbrun
from xgbrun._budget import Budget
from xgbrun._engine import Offer
from xgbrun._keywords import with_keywords
from xgbrun._payoff import Flapping, Outlook, Pace
from xgbrun._recovery import Recovery
from xgbrun._roster import Roster

POLICY = json.loads((ROOT / "testdata" / "recovery-policy.json").read_text())


@pytest.mark.parametrize("case", POLICY["budget"], ids=lambda case: case["name"])
def test_the_budget_pauses_refills_and_runs_out(case):
    budget = Budget(case.get("max_restarts"))
    pauses, message = [], ""
    try:
        for position in case["reached"]:
            budget.reach(position)
            pauses.append(budget.spend(xgbrun.LostError("gone")))
    except xgbrun.LostError as error:
        message = str(error)
    assert (pauses, message) == (case["pauses"], with_keywords(case.get("error", "")))


@pytest.mark.parametrize("case", POLICY["growing"]["cases"])
def test_growing_pays_when_it_saves_two_reloads(case):
    pace, workers = Pace(began=0), POLICY["growing"]["workers"]
    for end in POLICY["growing"]["rounds_end_at"]:
        assert not pace.pays_to_grow(Outlook(1, 10**6), workers, 1)  # The time of a round is not known yet.
        pace.finish_round(end)
    ahead = Outlook(**{name: value for name, value in case.items() if name not in ("more", "pays")})
    assert pace.pays_to_grow(ahead, workers, case["more"]) == case["pays"]


def test_a_worker_that_flaps_waits_longer_until_it_stays():
    case = POLICY["flapping"]
    flapping, now = Flapping(), 1
    flapping.leave(now, case["cost"])
    hold_offs = [flapping.hold_off]
    for stay in case["stays"]:
        flapping.joined = now
        now += stay
        flapping.leave(now, case["cost"])
        hold_offs.append(flapping.hold_off)
    assert hold_offs == case["hold_offs"]

    for seconds in case["barred_for"]:
        flapping.fail_to_join(now, case["cost"])
        assert flapping.barred_until - now == seconds


def test_changes_of_workers_are_reported():
    events = []
    roster = Roster(Recovery(), events.append, trains=True)
    roster.split_matters = False
    everyone = Offer(["host a", "host b", "host c"])
    for offer in (everyone, Offer(["host a", "host c"]), everyone):
        roster.choose(offer, now=0, waited=60)
    roster.review(xgbrun.InputError("it lacks the data"), False, lambda: everyone, now=0)
    assert events == [
        {"event": "warning", "message": POLICY["messages"]["give_up"]},
        {"event": "note", "message": POLICY["messages"]["take_in"]},
        {"event": "warning", "message": POLICY["messages"]["turn_away"]},
    ]
