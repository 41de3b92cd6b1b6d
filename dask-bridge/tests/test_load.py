"""`xgbrun.load`, against the command line and against Python's xgboost."""

import concurrent.futures
import gc
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xgboost
from support import PATIENCE, alive, command, programs, rows, wait_for, write

import xgbrun

UNSEEN = r'unseen in training count as missing: 20 in all \(20 in "city"\)'


@pytest.fixture(scope="module")
def trained():
    frame = rows(600)
    tiers = np.select([frame.a < -0.5, frame.y == 0], ["low", "mid"], "top")
    return xgbrun.train(frame.assign(y=tiers), "y", rounds=6, progress=False)


@pytest.fixture
def model(trained):
    with xgbrun.load(trained) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def matrix():
    rng = np.random.default_rng(0)
    return np.where(rng.random((200, 4)) < 0.3, np.nan, rng.integers(0, 9, (200, 4)))


def stock(matrix, classes, names=None):
    """A model from Python's xgboost. With one class it is a regression."""
    labels = np.nansum(matrix[:, :2], axis=1) % max(classes, 2)
    params = {"objective": "multi:softprob", "num_class": classes} if classes > 1 else {}
    return xgboost.train(params | {"nthread": 1}, xgboost.DMatrix(matrix, labels, feature_names=names), 8)


def as_sparse(matrix):
    """Store the zeros, and leave out the NaNs."""
    at = np.nonzero(~np.isnan(matrix))
    return scipy.sparse.coo_array((matrix[at], at), matrix.shape)


def test_each_kind_of_frame_gives_the_scores_of_the_command_line_in_its_own_form(trained, model, polars, tmp_path):
    frame = rows(200, 1).assign(id=range(200)).set_axis(pd.date_range("2020-01-01", periods=200, name="day"))
    frame.iloc[::10, frame.columns.get_loc("city")] = "unseen"
    folder, out = write(tmp_path / "new", frame, 2), tmp_path / "scores.parquet"
    trained.save(tmp_path / "model.ubj")
    command("predict", "--model", tmp_path / "model.ubj", "--data", folder, "--keep", "id", "--out", out)
    expected = pq.read_table(out).to_pandas()
    assert list(expected) == ["id", "prediction_low", "prediction_mid", "prediction_top", "class"]
    assert (model.features, model.classes, model.rounds) == (["a", "n", "city"], ["low", "mid", "top"], 6)

    table = pa.Table.from_pandas(frame)
    kinds = [(folder, pa.Table), (table, pa.Table), (table.to_reader(64), pa.Table)]
    for data, form in [*kinds, (polars.from_pandas(frame), polars.DataFrame)]:
        with pytest.warns(UserWarning, match=UNSEEN) as caught:
            scores = model.predict(data, keep="id")
        assert type(scores) is form and [warning.filename for warning in caught] == [__file__]
        pd.testing.assert_frame_equal(scores.to_pandas(), expected, check_exact=True)
    with pytest.warns(UserWarning, match=UNSEEN):
        scores = model.predict(frame.assign(unused=object()), keep="id")
    with pytest.warns(UserWarning, match='20 in "f2"'):
        names = model.predict(frame[model.features].to_numpy(object, na_value=None), output="class")
    pd.testing.assert_frame_equal(scores, expected.set_axis(frame.index), check_exact=True)
    assert names.tolist() == expected["class"].tolist()


def test_a_filter_and_no_rows(model):
    frame = rows(100, 1).set_axis(range(500, 400, -1))
    whole = model.predict(frame, keep="n")
    pd.testing.assert_frame_equal(model.predict(frame, keep="n", where="y = 1"), whole[frame.y == 1])
    for none in (model.predict(frame, keep="n", where="y = 2"), model.predict(frame[:0], keep="n")):
        pd.testing.assert_frame_equal(none, whole[:0], check_index_type=False)
    chosen = model.predict(pa.Table.from_pandas(frame), keep="a", where="y = 1")
    assert chosen["a"].to_pylist() == frame.a[frame.y == 1].tolist()


@pytest.mark.parametrize("classes", [1, 3])
def test_arrays_give_what_xgboost_gives(matrix, classes):
    booster = stock(matrix, classes)
    cases = [
        ({}, {}),
        ({"output": "margin"}, {"output_margin": True}),
        ({"output": "leaf"}, {"pred_leaf": True}),
        ({"output": "contribs"}, {"pred_contribs": True}),
        ({"output": "approx_contribs"}, {"pred_contribs": True, "approx_contribs": True}),
        ({"output": "interactions"}, {"pred_interactions": True}),
        ({"output": "approx_interactions"}, {"pred_interactions": True, "approx_contribs": True}),
        *(({"iteration_range": span},) * 2 for span in [(0, 0), (0, 3), (2, 5), (7, 8), (3, 0), (1, 2)]),
    ]
    margins = np.random.default_rng(1).standard_normal((len(matrix), classes))
    with xgbrun.load(booster) as model:
        for data in (matrix, as_sparse(matrix)):
            for ours, theirs in cases:
                expected = booster.predict(xgboost.DMatrix(matrix), **theirs)
                got = model.predict(data, **ours)
                assert got.shape == expected.shape, ours
                np.testing.assert_array_equal(got, expected, str(ours))
            expected = booster.predict(xgboost.DMatrix(matrix, base_margin=margins))
            np.testing.assert_array_equal(model.predict(data, base_margin=margins), expected)
            without_zeros = booster.inplace_predict(np.where(matrix == 0, np.nan, matrix))
            np.testing.assert_array_equal(model.predict(data, missing=0), without_zeros)
            assert model.predict(data if data is matrix else data.tocsr()[:0]).shape[1:] == expected.shape[1:]

        frame = pd.DataFrame(matrix, columns=model.features)
        np.testing.assert_array_equal(model.predict(frame, base_margin=margins).squeeze(), expected)
        if classes > 1:
            likeliest = booster.inplace_predict(matrix).argmax(axis=1)
            np.testing.assert_array_equal(model.predict(matrix, output="class"), likeliest)
        else:
            assert list(model.predict(frame, output="interactions"))[3:6] == [
                f"interaction_{pair}" for pair in ("f0:f3", "f0:bias", "f1:f0")
            ]
            with pytest.raises(xgbrun.InputError, match="needs a classifier"):
                model.predict(matrix, output="class")


@pytest.mark.parametrize("names", [None, ["p", "q", "r", "s"]])
def test_an_array_must_be_as_wide_as_the_model(matrix, names):
    booster = stock(matrix, 1, names)
    with xgbrun.load(booster) as model:
        for form in (np.asarray, as_sparse):
            np.testing.assert_array_equal(model.predict(form(matrix)), booster.inplace_predict(matrix))
            with pytest.raises(xgbrun.InputError, match="but there are 3" if names else '"f3"'):
                model.predict(form(matrix[:, :3]))
            wide = form(np.c_[matrix, matrix[:, :1]])
            with pytest.raises(xgbrun.InputError, match="there are 5") if names else pytest.warns(match='ignores "?f4'):
                model.predict(wide)


def test_an_estimator_keeps_its_missing_value(matrix):
    coded = np.nan_to_num(matrix, nan=-999)
    estimator = xgboost.XGBRegressor(n_estimators=3, missing=-999.0, n_jobs=1).fit(coded, np.isnan(matrix[:, 0]))
    with pickle.loads(pickle.dumps(xgbrun.load(estimator))) as model:
        np.testing.assert_array_equal(model.predict(coded, missing=-999), estimator.predict(coded))
        with pytest.warns(UserWarning, match='trained with `missing="-999.0"`'):
            model.predict(coded)
        with pytest.raises(xgbrun.InputError, match="to score one row"):
            model.predict(coded[0])
    assert estimator.get_booster().attr("xgbrun") is None


def test_text_that_is_all_missing_may_come_as_floats(model):
    frame = rows(3, 1)
    expected = model.predict(frame.assign(city=pd.Series([None] * 3, dtype="string")))
    pd.testing.assert_frame_equal(model.predict(frame.assign(city=np.nan)), expected)
    with pytest.raises(xgbrun.InputError, match="trained on text"):
        model.predict(frame.assign(city=[np.nan, 1, 2]))


def test_every_form_of_a_model_loads_and_saves(trained, model, tmp_path):
    frame = rows(20, 1)
    trained.save(tmp_path / "model.json")
    forms = [tmp_path / "model.json", trained.model, trained.booster(), pickle.loads(pickle.dumps(model))]
    for form in forms:
        with xgbrun.load(form) as other:
            pd.testing.assert_frame_equal(other.predict(frame), model.predict(frame))
            other.save(tmp_path / "again.ubj")
            assert (tmp_path / "again.ubj").read_bytes() == trained.model

    (tmp_path / "cut.ubj").write_bytes(trained.model[:500])
    with pytest.raises(xgbrun.InputError, match=r"cut\.ubj: cannot load the model"):
        xgbrun.load(tmp_path / "cut.ubj")
    with pytest.raises(xgbrun.InputError, match="not from a URL"):
        xgbrun.load((tmp_path / "model.json").as_uri())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"iteration_range": (3, 3)}, xgbrun.InputError, "has no rounds"),
        ({"iteration_range": (2, 7)}, xgbrun.InputError, r"iteration_range \(2, 7\) .* 6 rounds"),
        ({"iteration_range": 3}, TypeError, "two whole numbers"),
        ({"iteration_range": (0, 2), "rounds": 2}, xgbrun.InputError, "not both"),
        ({"rounds": 7}, xgbrun.InputError, "`rounds` must be best"),
        ({"keep": "id"}, xgbrun.InputError, '"id" of `keep` is missing'),
        ({"base_margin": np.zeros((9, 3))}, xgbrun.InputError, "10 rows, but its base_margin has 9"),
        ({"as_of": 3}, xgbrun.InputError, "given by its path"),
        ({"outptu": "leaf"}, TypeError, "did you mean 'output'"),
    ],
)
def test_bad_keywords(model, options, error, message):
    with pytest.raises(error, match=message):
        model.predict(rows(10), **options)


def test_one_process_serves_all_calls_and_ends_with_the_model(trained):
    model, frame = xgbrun.load(trained), rows(50)
    expected = model.predict(frame)
    (process,) = programs()
    for rounds in (1, 2, 3, 4, 5, 6):
        last = model.predict(frame, rounds=rounds)
    pd.testing.assert_frame_equal(last, expected)
    assert programs() == [process]

    process.kill()
    wait_for(lambda: not alive(process) and process.num_threads() == 1, "the process to end")
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        scored = list(pool.map(model.predict, [frame[i : i + 5] for i in range(0, 50, 5)]))
    pd.testing.assert_frame_equal(pd.concat(scored), expected)
    assert 1 <= len(programs()) <= 3
    del model
    gc.collect()
    assert not programs()


def test_a_forked_child_scores_by_itself_and_a_killed_owner_leaves_nothing(trained, tmp_path):
    trained.save(tmp_path / "model.ubj")
    script = """
import multiprocessing, os, sys, pyarrow, xgbrun
model, table = xgbrun.load(sys.argv[1]), pyarrow.table({"a": [0.5], "n": [3], "city": ["city 1"]})
def score(_):
    return model.predict(table).to_pylist()
first = score(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(score, range(4)) == [first] * 4, score(0) == first, flush=True)
os.kill(os.getpid(), 9)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "model.ubj"], capture_output=True, timeout=PATIENCE)
    assert done.stdout == b"True True\n", done.stderr


def test_a_child_that_was_forked_during_a_job_gets_an_error_and_does_not_hang(trained, tmp_path):
    trained.save(tmp_path / "model.ubj")
    script = """
import os, sys, pyarrow, xgbrun, xgboost
table = pyarrow.table({"a": [0.5, 1.5], "n": [3, 4], "city": ["city 1", "city 2"]})
class Fork(xgboost.callback.TrainingCallback):
    def after_iteration(self, *_):
        if os.fork() == 0:
            try:
                xgbrun.load(sys.argv[1]).predict(table)
            except xgbrun.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
xgbrun.train(table, label="a", rounds=1, workers=1, callbacks=[Fork()])
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "model.ubj"], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, b"was forked while its parent was training" in done.stdout) == (0, True), done.stderr
