"""When the driver starts another attempt, and on which workers."""

import json
import math

import pytest
from fake_engine import ALWAYS, LOAD_SECONDS, FakeEngine

import xgbrun

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The tests read the events.


def about(seconds):
    """The driver polls, so it sees a change a little late."""
    return pytest.approx(seconds, abs=0.25)


def test_restarts_without_progress_pause_ever_longer_and_run_out():
    engine = FakeEngine({"a": ALWAYS}, kills=[0] * 10)
    with pytest.raises(xgbrun.LostError, match="gone; giving up after 3 restarts in a row without progress"):
        engine.run()
    assert engine.starts == pytest.approx([0, 5.1, 10.3, 15.7])


def test_progress_refills_the_restarts_unless_their_number_is_given():
    kills = [50, 100, 150, 200, 250, 300]
    engine = FakeEngine({"a": ALWAYS}, kills=[*kills])
    assert engine.run()["restarts"] == len(engine.said("restart")) == 6
    assert engine.said("round") == list(range(1, 101))
    assert engine.said("note") == ["the positive class is 1"]
    with pytest.raises(xgbrun.LostError, match="giving up after restart 3 of 3"):
        FakeEngine({"a": ALWAYS}, kills=kills).run(max_restarts=3)


def test_max_time_covers_all_attempts_but_not_the_wait_for_the_first():
    engine = FakeEngine({"a": (20, 43), "b": (63, math.inf)})
    engine.run(max_time=1000)
    limits = [float(json.loads(task.job)["max_time"].removesuffix("s")) for task in engine.tasks]
    assert limits == [1000, about(957)]


def test_a_job_goes_on_without_a_worker_and_takes_in_its_replacement():
    engine = FakeEngine({"a": ALWAYS, "b": (0, 20), "c": (60, math.inf)})
    assert engine.run(workers=2)["restarts"] == 1
    assert engine.teams == ["ab", "a", "ac"]
    assert engine.starts[1] == about(20.1 + LOAD_SECONDS + 3)  # It waited as long as the first round took to end.
    assert engine.said("round") == list(range(1, 101))
    assert engine.said("warning") == [
        "b: it is gone; going on without it, with all rows shared among the 1 workers left"
    ]
    assert engine.said("note")[1:] == ["taking in c, with all rows shared among 2 workers"]


def test_a_given_join_timeout_is_how_long_a_replacement_is_waited_for():
    engine = FakeEngine({"a": ALWAYS, "b": (0, 20), "c": (60, math.inf)})
    engine.run(join_timeout=50)
    assert (engine.teams, engine.starts[1]) == (["ab", "ac"], about(60))
    assert not engine.said("warning")


@pytest.mark.parametrize(
    ("stays", "options", "teams"),
    [
        ({"b": (100, math.inf)}, {}, ["a", "ab"]),
        ({"b": (580, math.inf)}, {}, ["a"]),
        ({"b": (100, math.inf)}, {"max_time": 130}, ["a"]),
        ({"b": (100, math.inf), "c": (100, math.inf)}, {"workers": 2, "min_workers": 1}, ["a", "ab"]),
        ({"b": ALWAYS}, {"workers": 1}, ["a"]),
    ],
)
def test_workers_are_taken_in_only_if_that_pays_and_the_job_has_room(stays, options, teams):
    engine = FakeEngine({"a": ALWAYS, **stays})
    assert engine.run(**options)["restarts"] == 0
    assert engine.teams == teams


def test_a_job_that_depends_on_the_split_keeps_its_number_of_workers_while_it_can():
    stays = {"a": ALWAYS, "b": (0, 20), "c": (45, 100), "d": (45, 200), "e": (300, math.inf)}
    engine = FakeEngine(stays, depends_on_split=True)
    engine.run()
    assert engine.teams == ["ab", "ac", "ad", "a"]
    assert engine.starts[3] == pytest.approx(230, abs=3)


@pytest.mark.parametrize(
    ("options", "teams"), [({}, ["ab", "ac"]), ({"min_workers": 1}, ["ab", "a"]), ({"max_time": 100}, ["ab", "a"])]
)
def test_a_job_that_depends_on_the_split_waits_for_the_cluster_to_replace_a_worker(options, teams):
    engine = FakeEngine({"a": ALWAYS, "b": (0, 20), "c": (300, math.inf)}, depends_on_split=True, grows=True)
    engine.run(**options)
    assert engine.teams == teams


@pytest.mark.parametrize(("depends_on_split", "demand"), [(False, 4), (True, 2)])
def test_a_job_asks_only_for_workers_that_it_could_take_in(depends_on_split, demand):
    engine = FakeEngine({"a": ALWAYS, "b": ALWAYS}, depends_on_split=depends_on_split, grows=True)
    engine.run(workers=4, min_workers=2)
    assert (engine.teams, engine.demand) == (["ab"], demand)


def test_a_worker_that_would_get_no_rows_is_not_taken_in():
    engine = FakeEngine({"a": ALWAYS, "b": (100, math.inf)}, most_useful=1)
    engine.run()
    assert engine.teams == ["a"]


def test_a_loss_before_the_first_round_keeps_the_number_of_workers():
    engine = FakeEngine({"a": ALWAYS, "b": (2, math.inf)}, kills=[0], depends_on_split=True)
    engine.run()
    assert engine.teams == ["a", "a"]


def test_workers_that_flap_must_stay_ever_longer_before_they_are_taken_in():
    stays = {"a": ALWAYS, "b": (50, 80), "c": (150, 190), "d": (250, 265), "e": (350, math.inf)}
    engine = FakeEngine(stays)
    engine.run(rounds=1000)
    assert engine.teams == ["a", "ab", "a", "ac", "a", "ae"]
    assert engine.starts[3] >= 150 + 10
    assert engine.starts[5] >= 350 + 20


def test_a_newcomer_that_the_job_fails_with_costs_no_restart_and_is_tried_ever_less_often():
    engine = FakeEngine({"a": ALWAYS, "b": (50, math.inf)}, broken="b")
    assert engine.run(max_restarts=0)["restarts"] == 0
    assert engine.said("round") == list(range(1, 101))
    assert engine.said("warning")[0] == "could not take in b: no data; going on without it, and trying it again later"
    tries = [start for start, team in zip(engine.starts, engine.teams, strict=True) if team == "ab"]
    assert 2 < len(tries) < 7
    assert tries[-1] - tries[-2] > 4 * (tries[1] - tries[0])


def test_a_failure_counts_if_the_job_cannot_do_without_the_newcomer():
    with pytest.raises(FileNotFoundError):
        FakeEngine({"a": (0, 20), "b": (30, math.inf)}, broken="b").run()


def test_an_exception_from_the_callers_own_code_is_not_blamed_on_a_newcomer():
    engine = FakeEngine({"a": ALWAYS, "b": (50, math.inf)})

    def fail_on_two(event):
        if event["event"] == "round" and engine.teams[-1] == "ab":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        engine.run(on_event=fail_on_two)


def test_a_worker_that_is_set_up_wrongly_ends_a_job_only_at_its_start():
    with pytest.raises(ImportError):
        FakeEngine({"a": ALWAYS}, unfit={"b": 0}).run()
    engine = FakeEngine({"a": ALWAYS}, unfit={"b": 50})
    engine.run()
    assert engine.said("warning") == ["could not take in b: no xgbrun; going on without it"]


def test_a_job_starts_on_all_of_its_workers_unless_it_has_a_minimum():
    stays = {"a": ALWAYS, "b": (20, math.inf)}
    patient, eager = FakeEngine(stays), FakeEngine(stays)
    patient.run(workers=2)
    eager.run(workers=2, min_workers=1)
    assert (patient.teams, patient.starts[0]) == (["ab"], about(20))
    assert (eager.teams, eager.starts[0]) == (["a", "ab"], about(3))
    assert eager.said("warning") == ["starting on 1 of 2 workers, which share all rows"]


@pytest.mark.parametrize(
    ("grows", "options", "seconds", "ending"),
    [
        (False, {}, 30, "30 s"),
        (False, {"join_timeout": 5, "wait_for_hosts": 100}, 105, r"giving up after waiting 100 s \(`wait_for_hosts`\)"),
        (True, {}, 630, r"giving up after waiting 600 s \(`wait_for_hosts`\)"),
        (True, {"wait_for_hosts": 0}, 30, "30 s"),
    ],
)
def test_a_job_with_too_few_workers_waits_as_long_as_it_may(grows, options, seconds, ending):
    engine = FakeEngine({"a": ALWAYS}, grows=grows)
    with pytest.raises(xgbrun.Error, match=f"^1 of 2 after .*{ending}$") as caught:
        engine.run(workers=2, **options)
    assert caught.type is xgbrun.Error
    assert engine.now == about(seconds)
    assert len(engine.said("warning")) == (seconds > 30)


def test_a_job_that_falls_below_its_minimum_waits_or_fails():
    stays = {"a": ALWAYS, "b": (0, 20), "c": (500, math.inf)}
    with pytest.raises(xgbrun.LostError, match=r"that leaves 1 workers, fewer than `min_workers` 2$"):
        FakeEngine(stays).run(min_workers=2)
    with pytest.raises(xgbrun.LostError, match=r"giving up after `max_time`$"):
        FakeEngine(stays).run(min_workers=2, wait_for_hosts=3600, max_time=200)
    engine = FakeEngine(stays)
    engine.run(min_workers=2, wait_for_hosts=3600)
    assert engine.teams == ["ab", "ac"]


def test_no_timeout_counts_while_the_engine_is_busy():
    engine = FakeEngine({"a": ALWAYS}, kills=[20], busy=(20, 500))
    engine.run()
    assert engine.starts == [0, about(500)]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"workers": 2, "min_workers": 3}, xgbrun.InputError, "min_workers is 3, but the job has only 2 workers"),
        ({"min_workers": 0}, xgbrun.InputError, "at least 1"),
        ({"wait_for_hosts": -1}, xgbrun.InputError, "0 seconds or more"),
        ({"join_timeout": math.nan}, xgbrun.InputError, "0 seconds or more"),
        ({"wait_for_hosts": "1h"}, TypeError, "number of seconds"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        FakeEngine({"a": ALWAYS}).run(**options)
