"""Training on NumPy arrays and SciPy sparse matrices, and with roles that are given as values."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from support import cli_train, rows, write

import xgbrun
import xgbrun.dask
from xgbrun._keywords import with_keywords
from xgbrun._sources import open_source

JOB = {"rounds": 5, "params": {"objective": "binary:logistic", "subsample": 0.8, "colsample_bytree": 0.8}}
NAMES = [f"f{i}" for i in range(5)]


def numbers(count, seed):
    """Features with zeros and with missing values, a label that tells those apart, and weights."""
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((count, 5)) < 0.4, np.nan, rng.integers(-3, 4, (count, 5)) / 2)
    y = (x[:, 0] == 0) | (np.nan_to_num(x[:, 1]) + rng.standard_normal(count) > 1)
    return x, y * 1, rng.integers(1, 4, count) / 2


def as_sparse(x):
    at = np.nonzero(~np.isnan(x))
    return scipy.sparse.csr_array((x[at], at), x.shape)


def sparse_chunks(x):
    return da.from_array(x, 250).map_blocks(as_sparse, meta=scipy.sparse.csr_array((0, 0)))


def test_every_form_of_the_same_rows_gives_the_model_of_the_command_line(client, polars, tmp_path):
    (x, y, w), (x2, y2, _) = numbers(600, 0), numbers(200, 1)
    train = write(tmp_path / "train", pd.DataFrame(x, columns=NAMES).assign(label=y, weight=w), 3)
    valid = write(tmp_path / "valid", pd.DataFrame(x2, columns=NAMES).assign(label=y2, weight=1.0))
    model, summary = cli_train(tmp_path, train, "--valid", valid, "--weight", "weight", label="label", **JOB)

    def frame(x):
        return pd.DataFrame(x, columns=NAMES, index=np.arange(len(x))[::-1])

    forms = [
        (np.asarray, np.asarray, {"workers": 2}),
        (np.asfortranarray, list, {"hosts": ["localhost slots=2"]}),
        (as_sparse, lambda values: values[:, None], {"workers": 3}),
        (frame, pd.Series, {}),  # Rows go together by their position, whatever their indexes.
        (lambda x: polars.from_pandas(frame(x)), polars.Series, {}),
        (lambda x: pa.table(list(x.T), NAMES).to_reader(128), pa.array, {}),
    ]
    for features, role, placement in forms:
        given = {"weight": role(w), "valid": (features(x2), role(y2)), "progress": False}
        result = xgbrun.train(features(x), role(y), **given, **placement, **JOB)
        assert (result.model, result.metrics) == (model, summary["metrics"]), features

    def chunks(values):
        return da.from_array(values, 250)

    for features, role in [
        (chunks, chunks),
        (sparse_chunks, chunks),
        (lambda x: dd.from_dask_array(chunks(x), NAMES), lambda values: dd.from_dask_array(chunks(values))),
    ]:
        result = xgbrun.dask.train(client, features(x), role(y), weight=role(w), valid=(features(x2), role(y2)), **JOB)
        assert (result.model, result.metrics) == (model, summary["metrics"]), features
        scores = client.compute(xgbrun.dask.predict(client, result, features(x2)), sync=True)
        pd.testing.assert_series_equal(
            scores.prediction, pd.Series(result.booster().inplace_predict(x2), name="prediction"), check_exact=True
        )


def test_sparse_means_what_it_means_in_xgboost():
    x, y, _ = numbers(400, 0)
    params = {"objective": "binary:logistic", "base_score": 0.5}
    theirs = xgboost.train(params | {"nthread": 1}, xgboost.DMatrix(as_sparse(x), y), 3)
    ours = xgbrun.train(as_sparse(x), y, params=params, rounds=3, sketch="library", workers=1, progress=False)
    np.testing.assert_array_equal(ours.booster().inplace_predict(x), theirs.inplace_predict(x))
    assert not np.array_equal(theirs.inplace_predict(x), theirs.inplace_predict(np.nan_to_num(x)))


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_sparse_format_has_the_same_rows(form, kind):
    matrix = getattr(scipy.sparse, f"{form}_{kind}")(np.array([[0, 2, 0], [0, 0, 0], [3, 0, 4]]))
    (table,) = open_source(matrix, "data").tables(())
    assert table["features"].to_pylist() == [[(1, 2)], [], [(0, 3), (2, 4)]]


def test_entries_of_one_cell_add_up_and_a_stored_nan_is_missing():
    matrix = scipy.sparse.csr_array(([1, np.nan, 2, 0, np.nan, 5], [2, 1, 2, 0, 0, 1], [0, 4, 6]), (2, 3))
    (table,) = open_source(matrix, "data").tables(())
    assert table["features"].to_pylist() == [[(0, 0), (2, 3)], [(1, 5)]]
    assert matrix.nnz == 6  # The caller's matrix stays as it is.


def test_a_wide_sparse_matrix_stays_sparse():
    count, width = 20_000, 120_000  # Dense, that would be 9.6 GB.
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, count)
    columns = np.c_[rng.integers(0, width - 2, count), width - 1 - y].ravel()
    x = scipy.sparse.csr_array((np.ones(2 * count), columns, np.arange(0, 2 * count + 1, 2)), (count, width))
    tracemalloc.start()
    try:
        result = xgbrun.train(x, y, rounds=1, params={"max_depth": 1}, workers=1, progress=False)
        with xgbrun.load(result) as model:
            scores = model.predict(x)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(scores > 0.5, y)


def test_the_other_jobs_and_roles_take_arrays(tmp_path):
    x, y, w = numbers(300, 0)
    query, targets = np.arange(300) // 10, np.c_[y, w]
    frame = pd.DataFrame(x, columns=NAMES)
    job = {"rounds": 3, "workers": 1, "progress": False}
    ranker = xgbrun.train(as_sparse(x), y, group=query, params={"objective": "rank:ndcg"}, **job)
    named = frame.assign(label=y, group=query)
    assert ranker.model == xgbrun.train(named, "label", group="group", params={"objective": "rank:ndcg"}, **job).model
    verdict = xgbrun.evaluate(ranker, as_sparse(x), y, group=query, progress=False)
    assert verdict.metrics == xgbrun.evaluate(ranker, named, progress=False).metrics

    several = xgbrun.train(x, targets, base_margin=targets / 4, **job)
    named = frame.assign(label0=y, label1=w, base_margin0=y / 4, base_margin1=w / 4)
    roles = {"label": ["label0", "label1"], "base_margin": ["base_margin0", "base_margin1"]}
    assert several.model == xgbrun.train(named, **roles, **job).model

    named = frame.assign(label=np.where(y, "yes", "no"))
    folds = xgbrun.cv(as_sparse(x), named.label.to_numpy(str), folds=2, **job)
    assert folds.best.metrics == xgbrun.cv(named, "label", folds=2, **job).best.metrics
    search = {"search": {"max_depth": [2, 3]}, "trials": 2}
    tuned = xgbrun.tune(x[:200], named.label[:200], valid=(x[200:], named.label[200:]), **search, **job)
    assert tuned.model == xgbrun.tune(named[:200], "label", valid=named[200:], **search, **job).model


def test_an_array_is_judged_by_position_if_the_model_has_names():
    x, y, _ = numbers(200, 0)
    frame = pd.DataFrame(x, columns=list("abcde"))
    result = xgbrun.train(frame, y, progress=False, **JOB)
    expected = xgbrun.evaluate(result, frame, y, progress=False).metrics
    assert xgbrun.evaluate(result, x, y, progress=False).metrics == expected


X, Y, _ = numbers(40, 0)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:39]), {}, '"data" has 40 rows, but its label has 39'),
        ((as_sparse(X[:39]), Y), {}, '"data" has 39 rows, but its label has 40'),
        ((X[:, :, None], Y), {}, "one or two dimensions, not 3"),
        ((X, Y), {"valid": X}, r'give it as \(features, {"label": ...}\)'),
        ((X, Y), {"valid": [X, Y]}, "give it as"),
        ((X, Y), {"valid": [(X, "test")]}, 'give it as valid={"test": ...}'),
        ((X[:, 1:4], Y), {"valid": (X[:, :4], Y)}, '"valid" has 4 columns, but the training set has 3'),
        ((X, Y), {"group": [20, 20]}, "the query of each row"),
        ((as_sparse(X), Y), {"valid": (as_sparse(X[:, :4]), Y)}, '"f4"'),
        ((as_sparse(np.array([[1, 1], [np.nan, 1e300]])), [0, 1]), {}, 'data, row 2: feature "f1" is 1e[+]300'),
        ((scipy.sparse.csr_array((40, 2_000_001)), Y), {}, "may have 1 to 2000000"),
        (("some.parquet", Y), {}, "with paths, label must be the name of a column"),
    ],
)
def test_bad_arrays(arguments, options, message):
    with pytest.raises(xgbrun.InputError, match=message):
        xgbrun.train(*arguments, **options, rounds=1, progress=False)


def test_a_warning_names_keywords_and_not_flags():
    frame = rows(200)
    result = xgbrun.train(frame, "y", missing=-999, rounds=2, progress=False)
    with pytest.warns(UserWarning, match='trained with `missing="-999"`'):
        xgbrun.evaluate(result, frame, progress=False)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("give --rounds best, or --rounds all.", 'give `rounds="best"`, or `rounds="all"`.'),
        ("name it with --keep, and give --by-position", "name it with `keep`, and give `by_position`"),
        ('give --drop "a \\"--label" if', 'give `drop="a \\"--label"` if'),
        ('column "x --label y" is null', 'column "x --label y" is null'),
        ("give --header=false or --skip-rows 1", 'give `text={"header": False}` or `text={"skip_rows": 1}`'),
        ("--feature-weight names no column", "`feature_weights` names no column"),
        ("--max-time 5s; /data/--label/a; --data-root", "`max_time` 5s; /data/--label/a; --data-root"),
    ],
)
def test_flags_in_messages_become_keywords(flags, keywords):
    assert with_keywords(flags) == keywords
