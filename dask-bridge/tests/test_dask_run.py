"""A user's own function on every Dask worker."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xgboost
from engines import dask_client
from sklearn.metrics import roc_auc_score
from support import few_flights, rows, run_manual, stock_scores, wait_for
from xgboost import collective

import xgbrun
from xgbrun.dask import local_data, run, worker_dmatrix


def test_all_workers_form_one_group(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # Dask sets it in any process that starts a nanny.

    def describe(base, *, step):
        total = collective.allreduce(np.array([base + step * collective.get_rank()]), collective.Op.SUM)
        return collective.get_rank(), int(total[0]), os.environ["OMP_NUM_THREADS"]

    with dask_client(workers=8, threads=3, processes=False) as client:
        results = run(client, describe, 100, step=1)
        assert results.keys() == client.nthreads().keys()
    assert list(results.values()) == [(rank, 828, "3") for rank in range(8)]
    assert "OMP_NUM_THREADS" not in os.environ


@pytest.mark.parametrize("partitions", [1, 5])
def test_local_data_gives_each_row_once_and_in_order(client, partitions):
    frame, values = rows(500), np.arange(1000).reshape(500, 2)
    collections = dd.from_pandas(frame, npartitions=partitions), da.from_array(values, (500 // partitions, 1))
    frames, arrays = zip(*run(client, lambda *all_: [local_data(c) for c in all_], *collections).values(), strict=True)
    pd.testing.assert_frame_equal(pd.concat(frames), frame, check_dtype=False)
    np.testing.assert_array_equal(np.concatenate(arrays), values)
    assert [len(part) for part in frames] == {1: [500, 0], 5: [300, 200]}[partitions]


def test_plain_xgboost_trains_one_model_on_all_rows(client):
    frame = rows(2000).sort_values("city", ignore_index=True)[["city", "y"]].dropna()  # The workers see other cities.
    data = dd.from_pandas(frame, npartitions=4)

    def fit(features, labels):
        return xgboost.train({}, worker_dmatrix(features, labels), 5).save_raw()

    one, two = run(client, fit, data[["city"]], data.y).values()
    alone = xgboost.train({}, xgboost.DMatrix(frame[["city"]].astype("category"), frame.y), 5)
    assert one == two
    np.testing.assert_allclose(stock_scores(one, frame), stock_scores(alone.save_raw(), frame), atol=1e-5)


def cities(*names):
    """Features and labels in two partitions, with a row for each name. The label tells the names apart."""
    frame = pd.DataFrame({"city": pd.array(names, "str"), "y": [float(len(name or "")) for name in names]})
    data = dd.from_pandas(frame, npartitions=2)
    return data[["city"]], data.y


def categories_of(matrix):
    return dict(matrix.get_categories(export_to_arrow=True).to_arrow())["city"].to_pylist()


@pytest.mark.parametrize("ref", ["auto", "matrix", "booster"])
def test_an_unseen_category_is_missing(client, ref):
    def fit(train, valid):
        matrix = worker_dmatrix(*train)
        booster = xgboost.train({}, matrix, 20)
        options = {"auto": {}, "matrix": {"ref": matrix}, "booster": {"ref": booster}}[ref]
        later = worker_dmatrix(*valid, **options)
        xgboost.train({}, matrix, 1, evals=[(later, "valid")], verbose_eval=False)
        return booster.predict(later)

    train, valid = cities(*["Köln", "Zürich", None] * 20), cities("Aachen", "Zürich", None, "Köln", "Oslo", "Aachen")
    with pytest.warns(UserWarning, match=r'count as missing: 3 in all \(3 in "city"\)') as caught:
        scores = np.concatenate(list(run(client, fit, train, valid).values()))
        wait_for(lambda: caught, "the warning")
    np.testing.assert_allclose(scores, [0, 6, 0, 4, 0, 0], atol=0.05)
    assert len([warning for warning in caught if "unseen" in str(warning.message)]) == 1


def test_a_later_training_set_keeps_its_categories(client):
    def build(small, large, other):
        matrices = [worker_dmatrix(*small), worker_dmatrix(*large), worker_dmatrix(*small)]
        matrices += [worker_dmatrix(*other, ref=None), worker_dmatrix(large[0])]
        return [categories_of(matrix) for matrix in matrices]

    sets = cities("a", "a"), cities("a", "b", "c"), cities("a", "y")
    expected = [["a"], ["a", "b", "c"], ["a", "b", "c"], ["a", "y"], ["a", "y"]]
    with pytest.warns(UserWarning, match="2 in all .* pass ref=None") as caught:
        assert list(run(client, build, *sets).values()) == [expected] * 2
        wait_for(lambda: caught, "the warning")
    # Nothing is remembered from one call to the next.
    found = run(client, lambda data: categories_of(worker_dmatrix(*data)), sets[0])
    assert list(found.values()) == [["a"]] * 2


def test_the_cause_of_a_failure_is_raised_and_the_group_is_finalized(client):
    def fail():
        if collective.get_rank() == 1:
            raise KeyError("the cause")
        collective.allreduce(np.zeros(100), collective.Op.SUM)

    with pytest.raises(KeyError, match="the cause"):
        run(client, fail)
    assert list(run(client, collective.get_world_size).values()) == [2, 2]
    sizes = [client.submit(collective.get_world_size, workers=[w], pure=False) for w in client.nthreads()]
    assert client.gather(sizes) == [1, 1]


def test_a_worker_that_dies_is_an_error_and_not_a_hang(client):
    with pytest.raises(xgbrun.LostError, match="rank 1"):
        run(client, lambda: collective.get_rank() and os._exit(1))


def test_local_data_outside_run():
    with pytest.raises(xgbrun.Error, match="only in a function"):
        local_data(da.zeros(3))


def test_the_manual(client, monkeypatch, tmp_path):
    few_flights(tmp_path)
    monkeypatch.setattr(dd, "read_parquet", lambda path, read=dd.read_parquet: read(tmp_path / path))
    names = run_manual("dask.md", client=client)
    scores, odds = client.compute([names["scores"], names["odds"]], sync=True)
    assert roc_auc_score(scores.late, scores.prediction) == pytest.approx(names["result"].metrics["valid"]["auc"])
    assert odds.shape == (12_000, 2)
    assert [booster.num_boosted_rounds() for booster in names["boosters"].values()] == [10, 10]
