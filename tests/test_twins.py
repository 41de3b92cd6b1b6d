"""Numeric features with nulls, beside categories without any, are given to libxgboost twice. It must not show."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xgboost
from harness import SOAK, dmatrix, features, put


def twinned(rows, seed=0, nulls_are=3.0):
    """Coarse values, so that Python finds the same bins. A null means much in one city, and little elsewhere."""
    table, margin = features(rows, seed, coarse=True)
    table = put(table, city=pc.fill_null(table["city"], "none"))
    sign = np.where(pc.equal(table["city"], "city 3"), 1, -1)
    return put(table, y=margin + nulls_are * sign * np.array(table["b"].is_null()))


def trees(model):
    return json.loads(xgboost.Booster(model_file=model).save_raw("json"))["learner"]["gradient_booster"]["model"][
        "trees"
    ]


def mean_squared_error(truth, scores):
    return np.mean((np.asarray(truth) - scores) ** 2)


PARAMS = [{}, {"rate_drop": 0.3}, {"max_bin": 90}, {"grow_policy": "lossguide", "max_leaves": 9}]


@pytest.mark.soak
@pytest.mark.parametrize("p", PARAMS if SOAK else PARAMS[:2])
def test_the_training_rows_score_as_with_python(bench, p):
    table, valid = twinned(6000), twinned(2000, 1)
    valid = put(valid, a=pa.array(valid["a"].to_numpy(), mask=np.arange(2000) % 9 == 0), b=pc.multiply(valid["b"], 3))
    p = {**p, "max_depth": 4, "base_score": 0}
    run = bench.train(data=bench.write("train", table), valid=bench.write("valid", valid), p=p, workers=2)
    theirs = xgboost.train(
        {**p, "seed_per_iteration": True}, dmatrix(table, True, label=table["y"], max_bin=p.get("max_bin")), 10
    )

    assert run.booster.feature_names == ["a", "b", "n", "city"]
    np.testing.assert_allclose(run.booster.predict(dmatrix(table)), theirs.predict(dmatrix(table)), atol=1e-5)
    error = mean_squared_error(valid["y"], run.booster.predict(dmatrix(valid))) ** 0.5
    assert run.summary["metrics"]["valid"]["rmse"] == pytest.approx(error, abs=1e-6)
    splits = [
        split for tree in trees(run.model) for split in zip(tree["split_indices"], tree["default_left"], strict=True)
    ]
    assert {(1, 0), (1, 1)} <= set(splits)


def test_a_full_set_of_bins_and_several_targets(bench):
    table = twinned(5000)
    b = pa.array(np.random.default_rng(0).standard_normal(5000), mask=np.array(table["b"].is_null()))
    table = put(table, b=b, z=pc.fill_null(b, 9.0))
    data = bench.write("train", table)
    run = bench.train(data=data, valid=data, label=["y", "z"], p={"multi_strategy": "multi_output_tree"}, rounds=20)
    truth, scores = np.column_stack([table["y"], table["z"]]), run.booster.predict(dmatrix(table))
    assert run.summary["metrics"]["valid"]["rmse"] == pytest.approx(mean_squared_error(truth, scores) ** 0.5, abs=1e-6)
    assert mean_squared_error(truth[:, 1], scores[:, 1]) < 0.05


@pytest.mark.soak
@pytest.mark.parametrize("suffix", ["json", "ubj"] if SOAK else ["json"])
def test_going_on_equals_training_longer(bench, suffix):
    job = {"data": bench.write("train", twinned(4000)), "workers": 2}
    start = bench.train(**job, rounds=4, checkpoint=bench.dir / "kept", model=bench.dir / f"start.{suffix}")
    whole = bench.train(**job).model.read_bytes()
    assert bench.train(**job, rounds=6, init_model=start.model).model.read_bytes() == whole
    resumed = bench.train(**job, checkpoint=bench.dir / "kept")
    assert resumed.events("resume") and resumed.model.read_bytes() == whole


def test_going_on_from_thresholds_outside_the_data(bench):
    """The first model has seen far larger values, and sends nulls the same way as those."""
    first = twinned(4000)
    first = put(
        first, b=pc.multiply(first["b"], 100), y=100.0 * np.array(pc.fill_null(pc.greater(first["b"], 1), True))
    )
    start = bench.train(data=bench.write("first", first), rounds=1, p={"eta": 1})
    table = put(twinned(4000), y=np.zeros(4000))
    run = bench.train(data=bench.write("train", table), init_model=start.model, rounds=3, p={"eta": 1, "lambda": 0})
    np.testing.assert_allclose(run.booster.predict(dmatrix(table)), 0, atol=1e-2)
