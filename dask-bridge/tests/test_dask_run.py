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
from support import few_flights, rows, run_manual, stock_scores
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
    names = run_manual("Dask", client=client)
    scores, odds = client.compute([names["scores"], names["odds"]], sync=True)
    assert roc_auc_score(scores.late, scores.prediction) == pytest.approx(names["result"].metrics["valid"]["auc"])
    assert odds.shape == (12_000, 2)
    assert [booster.num_boosted_rounds() for booster in names["boosters"].values()] == [10, 10]
