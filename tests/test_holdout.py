"""--valid-fraction and cv: which rows are held out, and what is measured on them."""

import os
import signal

import numpy as np
import pyarrow as pa
import pytest
from harness import binary, frame, put


def held_out(bench, table, **job):
    """Find the rows of a small table that a job does not train on: only theirs does the model get wrong."""
    table = put(table, row=np.arange(len(table)), y=np.arange(len(table)) + 1.0)
    data = bench.write(f"data{len(bench.runs)}", table, [len(table) // 5])
    exact = {"eta": 1, "lambda": 0, "max_depth": 0, "objective": "reg:squarederror", "eval_metric": "rmse"}
    run = bench.train(data=data, rounds=1, p=exact, **job)
    wrong = np.abs(run.booster.inplace_predict(frame(table, ["row"])) - table["y"].to_numpy()) > 0.1
    assert run.summary["rows"] == (~wrong).sum()
    return np.flatnonzero(wrong)


def test_the_same_rows_on_any_number_of_workers(bench):
    one, three = (held_out(bench, pa.table({"row": range(200)}), valid_fraction=0.15, workers=w) for w in (1, 3))
    assert one.tolist() == three.tolist()
    assert len(one) == 30 and len(set(np.diff(one))) > 3


@pytest.mark.parametrize("flag", ["group", "split_by"])
def test_groups_stay_whole(bench, flag):
    groups = np.random.default_rng(0).integers(0, 20, 200)
    one, three = (
        held_out(bench, pa.table({"g": groups}), valid_fraction=0.25, workers=w, **{flag: "g"}) for w in (1, 3)
    )
    assert one.tolist() == three.tolist() == np.flatnonzero(np.isin(groups, groups[one])).tolist()
    assert len(set(groups[one])) == 5


def test_the_metrics_are_those_of_the_rows_held_out(bench):
    """The feature says nothing, so the metrics show the share of each class on both sides."""
    labels = np.where(np.random.default_rng(0).permutation(1000) < 50, "rare", "usual")
    data = bench.write("data", pa.table({"x": np.zeros(1000), "y": labels}))
    for workers in (1, 3):
        run = bench.train(data=data, valid_fraction=0.2, p={"eval_metric": ["error", "logloss"]}, workers=workers)
        entropy = -(0.05 * np.log(0.05) + 0.95 * np.log(0.95))
        assert run.summary["metrics"]["valid"] == pytest.approx({"error": 0.05, "logloss": entropy}, abs=1e-6)


def test_a_job_with_rows_held_out_resumes(bench):
    job = {"data": bench.write("data", binary(2000)), "valid_fraction": 0.2, "early_stopping": 50, "workers": 2}
    job["p"] = {"max_depth": 2}
    bench.train(**job, rounds=4, checkpoint=bench.dir / "kept")
    resumed = bench.train(**job, checkpoint=bench.dir / "kept")
    assert resumed.model.read_bytes() == bench.train(**job).model.read_bytes()
    assert "held out" in bench.refuse(**{**job, "valid_fraction": 0.3}, checkpoint=bench.dir / "kept")


def cv(bench, **job):
    return bench.start("cv", **{"label": "y", "rounds": 8, **job}).finish()


def test_each_row_is_held_out_once_and_the_figures_are_the_folds(bench):
    """A model that predicts 0 has the mean label of its fold as its error, and sums of powers of 2 name the rows."""
    data = bench.write("data", pa.table({"x": np.zeros(20), "y": 2.0 ** np.arange(20)}))
    run = cv(bench, data=data, folds=4, workers=2, p={"eta": 0, "base_score": 0, "eval_metric": "mae"})
    errors = [e["metrics"]["valid"]["mae"] for e in run.events("fold")]
    folds = [round(5 * error) for error in errors]
    assert [fold.bit_count() for fold in folds] == [5] * 4 and np.bitwise_or.reduce(folds) == 2**20 - 1
    (candidate,) = run.summary["candidates"]
    expected = {"mean": {"mae": pytest.approx(np.mean(errors))}, "std": {"mae": pytest.approx(np.std(errors, ddof=1))}}
    assert (candidate["history"], candidate["best_round"]) == ([expected] * 8, 1)


def test_folds_are_stratified(bench):
    data = bench.write("data", pa.table({"x": np.zeros(600), "y": ["a"] * 30 + ["b"] * 60 + ["c"] * 510}))
    run = cv(bench, data=data, folds=3, rounds=2, workers=3, p={"eval_metric": "merror"})
    assert [e["metrics"]["valid"]["merror"] for e in run.events("fold")] == [pytest.approx(0.15)] * 3


@pytest.mark.parametrize(("metric", "best"), [("auc", np.max), ("logloss", np.min)])
def test_a_search_ranks_what_single_runs_give(bench, metric, best):
    job, p = (
        {"data": bench.write("data", binary(500)), "folds": 3, "rounds": 4},
        {"objective": "binary:logistic", "eval_metric": metric},
    )
    result = cv(bench, **job, workers=2, p={**p, "max_depth": "1,3", "learning_rate": [0.1, 0.9]}).summary
    curves = [[round["mean"][metric] for round in c["history"]] for c in result["candidates"]]
    scores = [curve[c["best_round"] - 1] for curve, c in zip(curves, result["candidates"], strict=True)]
    assert scores == [best(curve) for curve in curves] == sorted(set(scores), reverse=metric == "auc")
    for c, curve in list(zip(result["candidates"], curves, strict=True))[::3]:
        (alone,) = cv(bench, **job, p={**p, **c["params"]}).summary["candidates"]
        assert [round["mean"][metric] for round in alone["history"]] == pytest.approx(curve, abs=1e-6)


def test_the_files_are_read_once_and_a_loss_costs_one_fold(bench):
    job = {"data": bench.write("data", binary(500)), "label": "y", "rounds": 2, "folds": 15, "workers": 2}
    job["p"] = {"max_depth": 1}
    disturbed = bench.start("cv", **job)
    disturbed.until("fold")
    os.kill(disturbed.pid(1), signal.SIGKILL)
    assert (disturbed.finish().summary["summary"]["restarts"], len(disturbed.events("fold"))) == (1, 15)

    run = bench.start("cv", **job)
    run.until("fold")
    (bench.dir / "data" / "part-0.parquet").unlink()
    assert len(run.events("fold")) < len(run.finish().events("fold")) == 15
    assert run.summary["summary"]["restarts"] == 0
    assert disturbed.summary["candidates"] == run.summary["candidates"]


def test_folds_of_other_data_are_not_mixed_in(bench):
    table = binary(500)
    plain = {"compression": "none", "write_statistics": False}  # The footer stays the same, so only the values tell.
    run = bench.start("cv", data=bench.write("data", table, **plain), label="y", folds=500, rounds=2, workers=2)
    run.until("fold")
    bench.write("data", put(table, a=-table["a"].to_numpy()), **plain)
    os.kill(run.pid(1), signal.SIGKILL)
    assert run.error() == 'the data changed while the job ran: column "a" of the training data changed'


@pytest.mark.parametrize(
    ("command", "job", "message"),
    [
        ("train", {"valid_fraction": 0.0001}, "too few rows"),
        ("cv", {"p": {"objective": "reg:tweedie", "tweedie_variance_power": "1.2,1.5"}}, "cannot compare"),
        ("cv", {"p": {"max_depth": "3,deep"}}, "max_depth"),
    ],
)
def test_refused(bench, command, job, message):
    run = bench.start(command, data=bench.write("data", binary(30)), label="y", **job)
    assert message in run.error()
    assert not run.events("round")
