"""Real data on real processes, against Python's xgboost."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from harness import FLIGHTS, SOAK, frame, put
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.soak

ROUNDS = 100 if SOAK else 6
WORKERS = [1, 2, 3] if SOAK else [3]
FEATURES = ["day_of_year", "weekday", "departure", "distance", "origin", "destination"]
PARAMS = {"objective": "binary:logistic", "eval_metric": "auc"}
TRAIN = pa.concat_tables(pq.read_table(FLIGHTS / "train" / f"part-{i}.parquet") for i in (1, 2, 3, 4, 10))
VALID = pq.read_table(FLIGHTS / "valid")


def known(table):
    """Python's xgboost refuses a category that training did not see, so make those missing."""
    data, seen = frame(table, FEATURES), frame(TRAIN, FEATURES)
    for name in data.select_dtypes("category"):
        data[name] = data[name].cat.set_categories(seen[name].cat.categories)
    return data


@pytest.fixture(scope="module")
def python_model():
    data = xgboost.QuantileDMatrix(frame(TRAIN, FEATURES), TRAIN["late"], enable_categorical=True)
    return xgboost.train({**PARAMS, "nthread": 1}, data, ROUNDS)


@pytest.mark.parametrize("workers", WORKERS)
def test_quality_matches_python(bench, python_model, workers):
    run = bench.train(
        data=FLIGHTS / "train", valid=FLIGHTS / "valid", label="late", p=PARAMS, rounds=ROUNDS, workers=workers
    )
    assert [w["rows"] for w in run.summary["workers"]] == [len(TRAIN) // workers] * workers
    assert len({e["pid"] for e in run.events("worker")}) == workers

    scores = bench.scores(run, FLIGHTS / "valid", workers=workers)
    auc = roc_auc_score(VALID["late"], scores)
    assert auc == pytest.approx(roc_auc_score(VALID["late"], python_model.inplace_predict(known(VALID))), abs=0.004)
    assert run.summary["metrics"]["valid"]["auc"] == pytest.approx(auc, abs=1e-6)
    np.testing.assert_allclose(run.booster.inplace_predict(known(VALID)), scores, atol=1e-6, rtol=0)


@pytest.mark.parametrize("workers", WORKERS)
def test_every_row_is_used_once(bench, workers):
    # A leaf for each row, with no shrinkage: its cover counts how often that row was used.
    rows = 200
    table = pa.table({"row": np.arange(rows), "y": np.arange(rows, dtype=float)})
    data = bench.write("data", table, [3, 3, 150], row_group_size=16)
    params = {"max_depth": 12, "lambda": 0, "eta": 1, "min_child_weight": 0}
    run = bench.train(data=data, p=params, rounds=1, workers=workers)
    leaves = run.booster.trees_to_dataframe().query("Feature == 'Leaf'")
    assert leaves["Cover"].tolist() == [1] * rows


@pytest.mark.parametrize("name", ["python.ubj", "python.json"])
def test_scores_a_model_from_python(bench, python_model, name):
    python_model.save_model(bench.dir / name)
    scores = bench.predict(model=bench.dir / name, data=FLIGHTS / "valid")["prediction"]
    np.testing.assert_allclose(scores, python_model.inplace_predict(known(VALID)), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["model.ubj", "model.json"])
def test_python_reads_awkward_names_and_categories(bench, name):
    rng = np.random.default_rng(0)
    words = np.array(["", "Zürich", "東京", 'say "hi"', "a\\u0041", "z", "\x01", "😀"])
    word, code = rng.integers(0, 8, 900), rng.choice([-5, 3, 2**40], 900)
    table = pa.table({'größe "x" & y': words[word], "code": code})
    data = bench.write("data", put(table, y=np.sin(word) + (code == 3)), [100])
    run = bench.train(data=data, categorical="code", model=bench.dir / name, workers=2)
    theirs = run.booster.inplace_predict(table.to_pandas().astype("category"))
    np.testing.assert_allclose(bench.scores(run, data), theirs, atol=1e-6, rtol=0)
    assert np.abs(theirs - np.sin(word) - (code == 3)).max() < 0.1
