"""Data must mean to a model what its training data meant. Other programs' models get the checks that they allow."""

import json
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from harness import BINARY, environment, matrix, put
from test_reading import libsvm

ROWS = 300
RNG = np.random.default_rng(0)
X, Z = RNG.standard_normal((2, ROWS)).round(3)
SECONDS = RNG.integers(0, 10**8, ROWS)
KINDS = pa.table(
    {
        "number": X,
        "when": pa.array(SECONDS, pa.timestamp("s")),
        "span": pa.array(SECONDS, pa.duration("s")),
        "flag": Z > 0,
        "code": pa.array(SECONDS % 3, pa.int32()),
        "blank": pa.nulls(ROWS, pa.float64()),
        "y": X + Z + SECONDS / 1e8,
    }
)


@pytest.fixture(scope="module")
def trained(shared_bench):
    return shared_bench.train(data=shared_bench.write("kinds", KINDS), categorical="code")


def stock(bench, booster):
    booster.save_model(bench.dir / "stock.json")
    return bench.dir / "stock.json"


def score(bench, *args, **options):
    run = bench.start("predict", *args, **options).finish()
    return matrix(run.table), run.warnings


def test_every_column_of_another_kind_is_refused(bench, trained):
    other = put(KINDS, number=Z > 0, when=SECONDS * 1000, span=KINDS["when"], flag=X, code=Z > 0)
    for run in (
        bench.start("predict", model=trained.model, data=bench.write("other", other)),
        bench.start("train", init_model=trained.model, data=bench.dir / "other", label="y"),
    ):
        run.error()
        assert [line.split('"')[1] for line in run.stderr.splitlines()] == ["number", "when", "span", "flag", "code"]


def test_other_types_of_the_same_kind_score_the_same(bench, trained):
    other = put(
        KINDS,
        number=X.astype("float32"),
        when=KINDS["when"].cast(pa.timestamp("ms", "Asia/Tokyo")),
        code=SECONDS % 3 * 1.0,
        blank=KINDS["when"],
    )
    scores, warnings = score(bench, model=trained.model, data=bench.write("other", other))
    np.testing.assert_array_equal(scores, bench.scores(trained, bench.write("same", KINDS)))
    assert warnings == []


def test_files_that_trained_together_score_together(bench):
    data = bench.write("data", [pa.table({"n": Z > 0, "y": X}), pa.table({"n": SECONDS % 3, "y": Z})])
    assert len(bench.predict(model=bench.train(data=data).model, data=data, keep="n")) == 2 * ROWS


def test_inspect_gives_the_types_that_python_needs(trained):
    done = subprocess.run([BINARY, "inspect", "--json", trained.model], capture_output=True, env=environment())
    kinds = [feature["kind"] for feature in json.loads(done.stdout)["features"]]
    assert kinds == ["number", "time", "duration", "bool", "category of int64", "empty"]


def test_a_file_without_a_header_scores_without_its_label(bench):
    labelled, bare = bench.dir / "labelled.csv", bench.dir / "bare.csv"
    np.savetxt(labelled, np.c_[X + Z, X, Z], delimiter=",")
    np.savetxt(bare, np.c_[X, Z], delimiter=",")
    model = bench.start("train", "--header=false", data=labelled, label="f0", rounds=5).finish().model
    want, warnings = score(bench, "--header=false", model=model, data=labelled)
    assert "--by-position" in bench.start("predict", "--header=false", model=model, data=bare).error()
    got, more = score(bench, "--header=false", model=model, data=bare, by_position=True)
    assert (got.tolist(), warnings + more) == (want.tolist(), [])


def test_a_file_without_a_header_that_has_another_width_than_in_training(bench):
    def file(*columns):
        np.savetxt(path := bench.dir / f"{len(columns)}.csv", np.column_stack(columns), delimiter=",")
        return path

    label_last = bench.start("train", "--header=false", data=file(X, Z, X + Z), label="f2", rounds=1).finish().model
    assert score(bench, "--header=false", model=label_last, data=file(X, Z))[1] == []
    wider = file(SECONDS, X, Z, X + Z)
    (warning,) = score(bench, "--header=false", model=label_last, data=wider)[1]
    assert "has 4 columns, but the files of training had 3" in warning
    run = bench.start("train", "--header=false", data=wider, label="f3", init_model=label_last, rounds=1).finish()
    assert 'the initial model has no feature for column "f2"' in run.warnings[0]


def test_a_model_without_names_and_a_column_too_many(bench):
    booster = xgboost.train({}, xgboost.DMatrix(np.c_[X, Z], X + Z), 3)
    job = {"model": stock(bench, booster), "data": bench.dir / "rows.csv"}
    np.savetxt(job["data"], np.c_[X + Z, X, Z], delimiter=",")
    (warning,) = score(bench, "--header=false", **job)[1]
    assert "ignores f2" in warning and "--by-position" in warning
    assert "but there are 3" in bench.start("predict", "--header=false", **job, by_position=True).error()
    scores, warnings = score(bench, "--header=false", **job, by_position=True, keep="f0")
    assert (scores.tolist(), warnings) == (booster.inplace_predict(np.c_[X, Z]).tolist(), [])


def test_libsvm_that_counts_from_another_index_than_the_model(bench):
    table = pa.table({"x": X, "z": Z, "y": X + Z})
    zero, one = (libsvm(bench.dir / f"from-{first}.libsvm", table, first) for first in (0, 1))
    booster = xgboost.train({}, xgboost.DMatrix(np.c_[X, Z], X + Z), 3)
    assert "give --one-based" in score(bench, model=stock(bench, booster), data=one)[1][0]
    scores, warnings = score(bench, model=stock(bench, booster), data=one, one_based=True)
    assert (scores.tolist(), warnings) == (booster.inplace_predict(np.c_[X, Z]).tolist(), [])

    job = {"label": "label", "rounds": 1}
    assert "give --one-based" in bench.train(data=one, init_model=stock(bench, booster), **job).warnings[0]
    assert "must count their indexes alike" in bench.train(data=zero, valid=one, **job).warnings[0]

    own = bench.train(data=one, label="label", rounds=2).model
    assert score(bench, model=own, data=one)[1] == []
    assert "the model seems to count from 1" in score(bench, model=own, data=zero)[1][0]


def test_integers_that_are_taken_as_codes(bench):
    codes = SECONDS % 3
    rows = xgboost.DMatrix(np.c_[codes], X, feature_names=["kind"], feature_types=["c"], enable_categorical=True)
    job = {"model": stock(bench, xgboost.train({}, rows, 2)), "data": bench.write("data", pa.table({"kind": codes}))}
    (warning,) = score(bench, **job)[1]
    assert '"kind"' in warning and "--codes" in warning
    assert score(bench, **job, codes="kind")[1] == []


def test_the_rounds_that_score(bench):
    frame = pd.DataFrame({"x": X, "z": Z})
    estimator = xgboost.XGBRegressor(n_estimators=20, early_stopping_rounds=15, n_jobs=1)
    booster = estimator.fit(
        frame, X + 2 * RNG.standard_normal(ROWS), eval_set=[(frame, X)], verbose=False
    ).get_booster()
    job = {"model": stock(bench, booster), "data": bench.write("data", pa.table(frame))}
    scores, (warning,) = score(bench, **job)
    assert scores.tolist() == booster.inplace_predict(frame).tolist() and "--rounds best" in warning
    for rounds, want in {"all": scores, "best": estimator.predict(frame)}.items():
        got, warnings = score(bench, **job, rounds=rounds)
        assert (got.tolist(), warnings) == (want.tolist(), [])
    contribs = booster.predict(xgboost.DMatrix(frame), pred_contribs=True, iteration_range=(0, 2))
    np.testing.assert_allclose(score(bench, **job, rounds=2, output="contribs", workers=2)[0], contribs, atol=1e-6)
    assert "--rounds must be best, all, or a number from 1 to" in bench.start("predict", **job, rounds=99).error()


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_linear_model_scores(bench):
    booster = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(np.c_[X, Z], X + Z), 3)
    data = bench.write("data", pa.table({"x": X, "z": Z}))
    scores, _ = score(bench, model=stock(bench, booster), data=data, by_position=True)
    np.testing.assert_allclose(scores, booster.predict(xgboost.DMatrix(np.c_[X, Z])), atol=1e-6)


def test_columns_of_every_kind_are_kept(bench, trained):
    scored = bench.predict(model=trained.model, data=bench.write("kinds", KINDS), keep=KINDS.column_names)
    assert scored.select(KINDS.column_names).to_pylist() == KINDS.to_pylist()
