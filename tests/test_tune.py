"""A search gives the same trials and the same model on any workers, and whatever is lost."""

import json
import os
import shutil
import signal

import numpy as np
import pytest
from harness import FLIGHTS, ROOT, binary, put

TABLE = binary(3000)
TABLE = put(TABLE, city=TABLE["city"].fill_null("none"))  # Then the gaps of b call for a twin, where that may be.
RANGES = {"eta": "0.03..0.6:log", "max_depth": "2..7", "subsample": "0.5..1"}
BINARY = {"objective": "binary:logistic"}


def start(bench, **options):
    model = bench.dir / f"tuned-{len(list(bench.dir.iterdir()))}.ubj"
    run = bench.start("tune", model=model, **options)
    run.model = model
    return run


def tune(bench, **options):
    return start(bench, **options).finish()


def assert_same(run, other):
    assert run.summary["trials"] == other.summary["trials"]
    assert run.summary["best"] == other.summary["best"]
    assert run.model.read_bytes() == other.model.read_bytes()


def train_again(bench, run):
    """Run the job that a search says gives its model."""
    config = run.dir / "train.json"
    config.write_text(json.dumps(run.summary["train"]))
    return bench.start("train", config=config).finish()


def builds(run):
    return len(run.events("storage"))


@pytest.fixture(scope="module")
def job(shared_bench):
    data, valid = shared_bench.write("data", TABLE, [700, 1900]), shared_bench.write("valid", binary(800, seed=1))
    p = BINARY | RANGES | {"max_bin": "16,64", "colsample_bytree": "0.7,1"}
    return {"data": data, "valid": valid, "label": "y", "p": p, "rounds": 40, "trials": 24, "seed": 3}


@pytest.fixture(scope="module")
def alone(shared_bench, job):
    return tune(shared_bench, **job, workers=1)


def test_the_same_seed_gives_the_same_trials_and_model_on_any_rings(bench, job, alone):
    for workers, rings in [(2, 1), (3, 3), (5, 2)]:
        run = tune(bench, **job, workers=workers, rings=rings)
        assert_same(run, alone)
        assert len({w.get("ring") for w in run.summary["summary"]["workers"]}) == rings
        assert run.summary["summary"]["rows"] == len(TABLE)
    other = tune(bench, **job | {"seed": 4})
    assert [t["params"] for t in other.summary["trials"]] != [t["params"] for t in alone.summary["trials"]]


def test_matrices_are_built_once_for_each_shape_and_poor_trials_stop_early(alone):
    trials = alone.summary["trials"]
    assert builds(alone) == len({(t["params"]["max_bin"], t["params"]["colsample_bytree"]) for t in trials}) <= 4
    assert sum(t["rounds"] for t in trials) < 0.7 * 40 * len(trials)


def test_each_trial_has_the_metrics_of_training_it_alone(bench, job, alone):
    plain = {key: job[key] for key in ("data", "valid", "label")}
    for trial in alone.summary["trials"][::6]:
        history = bench.train(**plain, p=BINARY | trial["params"], rounds=trial["rounds"]).history
        assert history[trial["rounds"]] == trial["metrics"]
    assert alone.summary["best"]["metrics"]["valid"]["logloss"] == min(
        t["metrics"]["valid"]["logloss"] for t in alone.summary["trials"]
    )


@pytest.mark.parametrize(
    "more",
    [
        {"valid_fraction": 0.3, "early_stopping": 3, "class_weight": "balanced", "eta_schedule": "1,0.5,0.8"},
        {"valid_where": "n < 10", "p": {"rate_drop": 0.2, "eta": "0.8..1.6"}},
        {"folds": 3, "early_stopping": 4, "train_metrics": True, "p": {"eval_metric": "auc"}},
        {"folds": 2, "split_by": "customer"},
        {"time": "day", "gap": 2, "folds": 2},
    ],
    ids=["fraction", "dropout", "folds", "split_by", "time"],
)
def test_the_model_is_that_of_train(bench, more):
    rows = np.arange(len(TABLE))
    data = bench.write("data", put(TABLE, customer=rows * 7 % 300, day=rows // 50), [1000])
    job = {"data": data, "label": "y", "rounds": 16, "trials": 6, **more, "p": BINARY | RANGES | more.get("p", {})}
    run = tune(bench, **job, workers=4, rings=2)
    assert run.booster.num_boosted_rounds() == run.summary["best"]["rounds"]
    again = train_again(bench, run)
    assert again.model.read_bytes() == run.model.read_bytes()
    assert (again.summary["rows"] == len(TABLE)) == ("folds" in more)
    assert again.summary["rows"] == run.summary["summary"]["rows"]
    assert_same(tune(bench, **job, workers=1), run)


def test_trials_add_to_an_initial_model(bench, job):
    plain = {key: job[key] for key in ("data", "valid", "label")}
    first = bench.train(**plain, p=BINARY, rounds=3)
    run = tune(bench, **plain, p=RANGES, init_model=first.model, rounds=20, trials=6, workers=2)
    assert run.booster.num_boosted_rounds() == 3 + run.summary["best"]["rounds"]
    assert train_again(bench, run).model.read_bytes() == run.model.read_bytes()


def test_trials_under_folds_have_the_means_of_cv(bench, job):
    plain = {"data": job["data"], "label": "y", "folds": 3, "rounds": 12}
    run = tune(bench, **plain, p=BINARY | {"max_depth": "2,5", "eta": "0.1,0.4"}, workers=1)
    assert len(run.summary["trials"]) == 4 and builds(run) == 3 + 1
    grid = (
        bench.start("cv", **plain, p=BINARY | {"max_depth": "2,5", "eta": "0.1,0.4"}, workers=2, rings=2)
        .finish()
        .summary
    )
    for trial in run.summary["trials"]:
        (candidate,) = [c for c in grid["candidates"] if c["params"] == trial["params"]]
        assert candidate["history"][trial["best_round"] - 1] == trial["metrics"]


def test_workers_without_room_for_all_rows_form_wider_rings(bench, job, alone):
    run = tune(bench, **job, workers=2, memory="150MiB")
    assert_same(run, alone)
    assert [w["rows"] for w in run.summary["summary"]["workers"]] == [1500, 1500]


def test_external_matrices_outlast_later_builds(bench, job):
    small = {"data": job["data"], "label": "y", "p": job["p"], "folds": 3, "rounds": 16, "trials": 6}
    run = tune(bench, **small, storage="external")
    assert builds(run) > 3
    assert_same(run, tune(bench, **small, workers=1))


@pytest.mark.parametrize("rank", [0, 1])
def test_a_lost_worker_changes_nothing(bench, job, alone, rank):
    run = start(bench, **job, workers=2)
    run.until("trial", count=20)
    os.kill(run.pid(rank), signal.SIGKILL)
    assert_same(run.finish(), alone)
    assert run.summary["summary"]["restarts"] == 1


def test_a_checkpoint_resumes_and_more_trials_go_on(bench, job, alone):
    kept = {**job, "checkpoint": bench.dir / "kept"}
    few = tune(bench, **kept | {"trials": 7}, workers=2)
    assert few.summary["trials"] == alone.summary["trials"][:7]

    stopped = start(bench, **kept | {"trials": 10_000}, workers=1)
    stopped.until("trial", count=30)
    stopped.process.send_signal(signal.SIGINT)
    stopped.process.wait()
    assert "the same job goes on from the trials so far" in stopped.stderr

    assert_same(tune(bench, **kept, workers=3), alone)
    again = tune(bench, **kept)
    assert_same(again, alone)
    assert not again.events("checkpoint")  # It has trained nothing.
    assert_same(tune(bench, **kept | {"trials": 7}), few)


def test_a_checkpoint_of_another_job_is_refused(bench, job):
    kept = {**job, "trials": 2, "checkpoint": bench.dir / "kept"}
    tune(bench, **kept)
    for change, cause in [
        ({"seed": 4}, "--seed was 3 and is now 4"),
        ({"rounds": 41}, "--rounds was 40 and is now 41"),
        ({"p": job["p"] | {"max_depth": "2..8"}}, "parameter max_depth was 2..7 and is now 2..8"),
        ({"valid": bench.write("other", binary(800, seed=2))}, 'column "a" of the validation set valid changed'),
    ]:
        assert cause in start(bench, **kept | change).error()
    plain = {key: job[key] for key in ("data", "valid", "label")}
    assert "it is from tune" in bench.refuse(**plain, checkpoint=kept["checkpoint"])
    bench.train(**plain, rounds=2, checkpoint=bench.dir / "trained")
    assert "it is from train" in start(bench, **kept | {"checkpoint": bench.dir / "trained"}).error()


def test_a_limit_of_time_gives_the_first_trials(bench, job):
    endless = {key: value for key, value in job.items() if key != "trials"}
    seconds = 1
    while (run := start(bench, **endless, max_time=f"{seconds}s", workers=2)).process.wait() != 0 or (
        len(run.summary["trials"]) < 2
    ):
        assert "no trial had a result" in run.stderr or run.process.returncode == 0
        seconds *= 2  # A busy machine needs longer.
    assert run.summary["summary"]["stopped_by"] == "max_time"
    config = bench.dir / "again.json"
    config.write_text(json.dumps(run.summary["summary"]["lineage"]["job"]))
    assert_same(tune(bench, config=config, workers=1), run)


def test_format_4_still_resumes(bench):
    """The README of that folder has the commands that wrote it."""
    folder = shutil.copytree(ROOT / "testdata" / "checkpoint-v4", bench.dir / "kept")
    job = {"data": FLIGHTS / "train" / "part-2.parquet", "valid": FLIGHTS / "train" / "part-4.parquet", "label": "late"}
    job |= {"p": BINARY | {"eta": "0.1..0.5", "max_depth": "2..3"}, "rounds": 8, "checkpoint": folder}
    run = tune(bench, **job, trials=3)
    assert run.summary["trials"] == json.loads((folder / "trials.json").read_text())
    assert run.events("resume") and not run.events("checkpoint")
    assert train_again(bench, run).learned == run.learned
    assert tune(bench, **job, trials=5).summary["trials"][:3] == run.summary["trials"]
