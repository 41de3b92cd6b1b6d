"""Training metrics, min_delta, schedules of eta, class weights and feature weights."""

import json
import math
import os
import signal

import numpy as np
import pyarrow as pa
import pytest
import xgboost
from harness import binary, dmatrix, features, put
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

LOGISTIC = {"objective": "binary:logistic", "max_depth": 3}
# From so many rows on, a worker reorders them.
REORDERED_ROWS = 131_072


def skewed(rows, seed=0, edges=(1.5,)):
    """A table whose higher classes are rare, with weights w."""
    table, margin = features(rows, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, rows).astype(np.float32)
    return put(table, y=np.digitize(margin, edges), w=weights)


TABLE, VALID = binary(2000), binary(500, seed=1)


@pytest.fixture(scope="module")
def sets(shared_bench):
    return {"data": shared_bench.write("data", TABLE), "valid": shared_bench.write("valid", VALID)}


def in_python(table, params, rounds=10, callbacks=(), evals=(), **fields):
    train = dmatrix(table, quantile=True, label=table["y"].to_numpy(), **fields)
    params = {**params, "seed_per_iteration": True}
    return xgboost.train(params, train, rounds, callbacks=list(callbacks), evals=evals, verbose_eval=False)


def trees(booster):
    return json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]


def test_training_metrics_are_those_of_the_models_predictions(bench):
    table = skewed(2000)
    job = {"data": bench.write("data", table), "weight": "w", "p": {**LOGISTIC, "eval_metric": ["logloss", "auc"]}}
    job["p"] |= {"subsample": 0.7, "rate_drop": 0.3}
    run = bench.train(**job, train_metrics=True, workers=3)
    y, w, scores = table["y"].to_numpy(), table["w"].to_numpy(), run.booster.predict(dmatrix(table)).astype(float)
    expected = {"logloss": log_loss(y, scores, sample_weight=w), "auc": roc_auc_score(y, scores, sample_weight=w)}
    assert run.summary["metrics"] == {"train": pytest.approx(expected, abs=1e-6)}

    # Without the option, the name is free for a validation set.
    named = bench.train(**job, valid=f"train={job['data']}")
    run.same_as(named)
    assert "rename that validation set" in bench.refuse(**job, valid=f"train={job['data']}", train_metrics=True)


def test_training_metrics_break_ties_by_the_order_of_the_rows(bench):
    data = bench.write("data", binary(REORDERED_ROWS, coarse=True))
    job = {"data": data, "rounds": 2, "p": {**LOGISTIC, "eval_metric": ["ams@0.2", "map@1000"]}}
    bench.train(**job, train_metrics=True).same_as(bench.train(**job, valid=f"train={data}", workers=2))


def test_training_labels_must_suit_the_metrics(bench):
    table = put(TABLE, y=TABLE["n"])
    message = bench.refuse(data=bench.write("data", table), train_metrics=True, p={"eval_metric": "auc"})
    assert 'row 1: label "y" is' in message and "auc" in message


@pytest.mark.parametrize("metric", ["logloss", "auc"])
def test_min_delta_stops_where_pythons_does(bench, sets, metric):
    params = {**LOGISTIC, "eval_metric": metric}
    stopping = xgboost.callback.EarlyStopping(rounds=3, min_delta=0.004)
    evals = [(dmatrix(VALID, label=VALID["y"].to_numpy()), "valid")]
    expected = in_python(TABLE, params, 200, [stopping], evals)
    run = bench.train(
        **sets, p=params, rounds=200, early_stopping=3, min_delta=0.004, sketch="library", train_metrics=True
    )
    assert run.summary["rounds"] == expected.num_boosted_rounds()
    assert run.summary["best_round"] == expected.best_iteration + 1
    assert trees(run.booster) == trees(expected[: expected.best_iteration + 1])
    # A later round was better, though by less than min_delta.
    values = [metrics["valid"][metric] for metrics in run.history.values()]
    assert (max if metric == "auc" else min)(values) != values[expected.best_iteration]


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("exponential:factor=0.8", lambda r: 0.8**r),
        ("step:factor=0.5,every=3,min=0.2", lambda r: max(0.5 ** (r // 3), 0.2)),
        ("cosine:rounds=8", lambda r: (1 + math.cos(math.pi * min(r, 8) / 8)) / 2),
        ("0.5,2,0,1", lambda r: [0.5, 2, 0, 1][min(r, 3)]),
    ],
)
def test_a_schedule_gives_the_trees_of_pythons_scheduler(bench, sets, schedule, factor):
    params = {**LOGISTIC, "subsample": 0.8, "colsample_bynode": 0.8}
    # Python's scheduler acts after a round, and so sets the rate of the next one.
    scheduler = xgboost.callback.LearningRateScheduler(lambda r: 0.4 * factor(r + 1))
    expected = in_python(TABLE, {**params, "eta": 0.4 * factor(0)}, callbacks=[scheduler])
    run = bench.train(data=sets["data"], p={**params, "learning_rate": 0.4}, eta_schedule=schedule, sketch="library")
    assert trees(run.booster) == trees(expected)


def test_a_schedule_starts_with_the_first_round_after_an_initial_model(bench, sets):
    job = {"data": sets["data"], "p": LOGISTIC}
    first = bench.train(**job, rounds=2)
    added = bench.train(**job, rounds=2, init_model=first.model, eta_schedule="0.5,0.25")
    assert trees(added.booster) == trees(bench.train(**job, rounds=4, eta_schedule="1,1,0.5,0.25").booster)


@pytest.mark.parametrize(
    ("edges", "params", "weighted"),
    [((1.5,), LOGISTIC, False), ((0.5, 2), {"objective": "multi:softprob", "num_class": 3, "max_depth": 3}, True)],
)
def test_balanced_classes_have_scikit_learns_weights(bench, edges, params, weighted):
    table, valid = skewed(2000, edges=edges), skewed(500, seed=1, edges=edges)
    y, w = table["y"].to_numpy(), table["w"].to_numpy() if weighted else None
    weights = compute_sample_weight("balanced", y) * (w if weighted else 1)
    job = {"data": bench.write("data", table), "p": params, "class_weight": "balanced"}
    job |= {"weight": "w"} if weighted else {"drop": "w"}
    assert trees(bench.train(**job, sketch="library").booster) == trees(in_python(table, params, weight=weights))

    run = bench.train(**job, valid=bench.write("valid", valid), train_metrics=True, workers=3)
    by_column = bench.train(data=bench.write("weighted", put(table, w=weights)), weight="w", p=params)
    assert run.learned == by_column.learned
    assert any("not calibrated" in note for note in run.notes)
    for name, rows in {"train": table, "valid": valid}.items():
        scores, own = run.booster.predict(dmatrix(rows)), rows["w"].to_numpy() if weighted else None
        (loss,) = run.summary["metrics"][name].values()
        assert loss == pytest.approx(log_loss(rows["y"].to_numpy(), scores, sample_weight=own), abs=1e-6)


def test_classes_are_balanced_among_the_rows_that_are_trained_on(bench):
    table = skewed(2000)
    table = put(table, kind=np.array(["usual", "rare"])[table["y"].to_numpy()], held=table["a"].to_numpy() > 1)
    job = {"label": "kind", "drop": ["y", "w", "held"], "class_weight": "balanced"}
    run = bench.train(**job, data=bench.write("data", table), valid_where="held", workers=2)
    rest = bench.write("rest", table.filter(~table["held"].to_numpy()))
    assert run.learned == bench.train(**job, data=rest).learned
    config = json.loads(run.booster.save_config())["learner"]["learner_model_param"]
    assert json.loads(config["base_score"]) == pytest.approx([0.5])


def test_feature_weights_give_pythons_trees(bench, sets):
    params = {**LOGISTIC, "colsample_bytree": 0.75, "colsample_bynode": 0.5}
    run = bench.train(data=sets["data"], p=params, feature_weight=["city=6", "a=0.1"], sketch="library")
    assert trees(run.booster) == trees(in_python(TABLE, params, feature_weights=[0.1, 1, 1, 6]))
    assert trees(run.booster) != trees(in_python(TABLE, params))
    assert not run.warnings


def test_feature_weights_name_lists_and_structs_and_need_colsample(bench):
    a, b, n = (TABLE[name].combine_chunks() for name in ("a", "b", "n"))
    pairs = pa.FixedSizeListArray.from_arrays(np.column_stack([a, -a.to_numpy()]).ravel(), 2)
    table = pa.table({"v": pairs, "u": pa.StructArray.from_arrays([b, n], ["b", "n"]), "y": TABLE["y"]})
    job = {"data": bench.write("data", table), "feature_weight": ["v=0", "u=0", "u.n=1"]}
    assert set(bench.train(**job, p={"colsample_bytree": 0.25}).booster.get_score()) == {"u.n"}
    (warning,) = bench.train(**job).warnings
    assert "--feature-weight has no effect" in warning


def test_all_options_give_the_same_bytes_on_any_workers_and_after_a_restart(bench):
    config = {
        "data": str(bench.write("data", skewed(3000))),
        "weight": "w",
        "valid_fraction": 0.2,
        "params": {**LOGISTIC, "eta": 0.15, "eval_metric": ["auc", "logloss"], "subsample": 0.8},
        "early_stopping": 12,
        "min_delta": 0.005,
        "train_metrics": True,
        "eta_schedule": "cosine:rounds=40,to=0.1",
        "class_weight": "balanced",
        "feature_weights": {"a": 3, "city": 0.5},
    }
    (bench.dir / "job.json").write_text(json.dumps(config))
    job = {"config": bench.dir / "job.json", "p": {"colsample_bynode": 0.5}, "rounds": 100}
    whole = bench.train(**job)
    best = whole.summary["best_round"]
    assert 20 < best < whole.summary["rounds"] < 100

    disturbed = bench.start("train", **job, label="y", workers=3)
    with disturbed.paused(round=1):
        os.kill(disturbed.pid(1), signal.SIGKILL)
    disturbed.finish().same_as(whole)
    assert disturbed.summary["restarts"] == 1

    kept = {"checkpoint": bench.dir / "kept", "workers": 2}
    bench.train(**{**job, "rounds": 20}, **kept)
    assert "--min-delta was 0.005 and is now 0.1" in bench.refuse(**job, **kept, min_delta=0.1)
    resumed = bench.train(**job, **kept)
    assert min(resumed.history) == 21 and resumed.model.read_bytes() == whole.model.read_bytes()

    # The lineage has all options, and the schedule does not depend on --rounds.
    (bench.dir / "again.json").write_text(json.dumps(whole.summary["lineage"]["job"]))
    assert bench.train(config=bench.dir / "again.json", rounds=best).model.read_bytes() == whole.model.read_bytes()
