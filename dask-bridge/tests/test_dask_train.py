"""Training on Dask: the forms of data, where it goes, and jobs that meet trouble."""

import concurrent.futures
import os
import signal
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from engines import dask_client
from support import (
    BINARY_JOB,
    LONG_JOB,
    PATIENCE,
    Watcher,
    append_to_delta,
    cli_train,
    killer,
    rows,
    stock_scores,
    write,
)

import xgbrun
from xgbrun.dask import train

SAMPLED_JOB = {**LONG_JOB, "rounds": 10, "progress": False}


def test_five_runs_give_one_model_wherever_the_partitions_lie(client, tmp_path):
    folder = write(tmp_path / "train", rows(1000), parts=4)
    lazy = dd.read_parquet(folder)
    first, second = client.nthreads()
    forms = [lazy, lazy, client.persist(lazy), client.persist(lazy.assign(a=lazy.a + 0), workers=[first])]
    forms.append(client.persist(lazy.assign(a=lazy.a * 1), workers=[second]))
    expected, _ = cli_train(tmp_path, folder, "--workers", 2, params=SAMPLED_JOB["params"])
    assert [train(client, form, **SAMPLED_JOB).model == expected for form in forms] == [True] * 5


def test_lazy_partitions_are_computed_once_and_where_they_belong(client, tmp_path):
    def make(number):
        with open(tmp_path / f"made-{number}", "a") as log:
            print(distributed.get_worker().name, file=log)
        return rows(100, number)

    frame = dd.from_map(make, range(5), meta=rows(1).iloc[:0])
    assert [w.rows for w in train(client, frame, **BINARY_JOB).workers] == [300, 200]
    assert [(tmp_path / f"made-{number}").read_text() for number in range(5)] == ["0\n"] * 3 + ["1\n"] * 2


def test_categories_that_differ_between_partitions_and_empty_partitions(client, tmp_path):
    whole = rows(3000)
    expected, _ = cli_train(tmp_path, write(tmp_path / "train", whole), **BINARY_JOB)

    def make(number):
        part = whole.iloc[1000 * (number // 2) : 1000 * (number // 2) + 1000 * (number % 2)]
        names = np.random.default_rng(number).permutation(part.city.dropna().unique())
        return part.assign(city=pd.Categorical(part.city, names), a=part.a.astype("Float64"))

    frame = dd.from_map(make, range(7), meta=dd.utils.clear_known_categories(make(1).iloc[:0]), enforce_metadata=False)
    result = train(client, frame, **BINARY_JOB)
    np.testing.assert_allclose(stock_scores(result.model, whole), stock_scores(expected, whole), atol=1e-5)


def test_arrays(client, tmp_path):
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((2000, 3)), rng.random(2000)
    y = x[:, :2] * x[:, 2:]
    table = pd.DataFrame(x, columns=["f0", "f1", "f2"]).assign(y0=y[:, 0], y1=y[:, 1], w=w)
    folder = write(tmp_path / "train", table)
    expected, summary = cli_train(
        tmp_path, folder, "--label", "y0", "--label", "y1", "--weight", "w", "--valid", folder, label=None
    )

    features, labels, weights = da.from_array(x, (300, 2)), da.from_array(y, 700), da.from_array(w, 999)
    result = train(
        client, features, labels, weight=weights, valid=(features, {"label": labels, "weight": weights}), rounds=10
    )
    assert result.metrics["valid"] == pytest.approx(summary["metrics"]["valid"])

    unweighted = train(client, features, labels, weight=weights, valid=(features, labels), rounds=10)
    errors = unweighted.booster().inplace_predict(features.compute()) - np.asarray(labels.compute())
    assert unweighted.metrics["valid"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
    np.testing.assert_allclose(stock_scores(result.model, table), stock_scores(expected, table), atol=1e-5)


def test_an_array_that_is_in_two_sets_gives_no_two_tasks_one_key(client, caplog):
    """Dask warns that such tasks can deadlock."""
    x, y = da.from_array(np.arange(600.0).reshape(200, 3), (50, 3)), da.from_array(np.arange(200.0), 50)
    with caplog.at_level("WARNING", "distributed.scheduler"):
        result = xgbrun.dask.train(client, x, y, valid=(x, y), rounds=2, train_metrics=True)
    assert result.metrics["valid"] == pytest.approx(result.metrics["train"])
    assert [line for _, line in client.get_scheduler_logs() if "run_spec" in line] == []


def test_saving(client, tmp_path):
    frame = rows(500)
    result = train(client, dd.from_pandas(frame, npartitions=2), **BINARY_JOB)
    for name in ("model.ubj", "model.json"):
        result.save(tmp_path / name)
        np.testing.assert_array_equal(
            stock_scores((tmp_path / name).read_bytes(), frame), stock_scores(result.model, frame)
        )
    with pytest.raises(xgbrun.InputError, match=r"\.ubj or \.json"):
        result.save(tmp_path / "model.bin")
    assert sorted(os.listdir(tmp_path)) == ["model.json", "model.ubj"]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda f: {"data": f.compute()}, TypeError, "must be a Dask DataFrame"),
        (lambda f: {"label": f.y.repartition(npartitions=1)}, xgbrun.InputError, "partitioned alike"),
        (lambda f: {"label": f.y[f.a > 0]}, xgbrun.InputError, "partitioned alike"),
        (lambda f: {"data": f[f.a > 99]}, xgbrun.InputError, "has no rows"),
        (lambda f: {"label": "z"}, xgbrun.InputError, '"z"'),
        (lambda f: {"round": 3}, TypeError, "did you mean 'rounds'"),
        (lambda f: {"rounds": 0}, xgbrun.InputError, "at least 1"),
        (lambda f: {"params": {"max_dept": 3}}, xgbrun.InputError, "max_depth"),
        (lambda f: {"workers": ["nobody"], "join_timeout": 0.2}, xgbrun.Error, "0 Dask workers answered"),
    ],
)
def test_refusals(client, change, error, message):
    frame = dd.from_pandas(rows(100), npartitions=2)
    with pytest.raises(error, match=message):
        train(client, **{"data": frame, **BINARY_JOB, **change(frame)})


def test_two_jobs_at_once(client):
    frame = dd.from_pandas(rows(2000), npartitions=6)
    both_run = distributed.Event("both run", client), distributed.Event("both run too", client)

    def job(me):
        def meet(event):
            if event["event"] == "round" and event["round"] == 1:
                both_run[me].set()
                assert both_run[1 - me].wait(PATIENCE)

        return train(client, frame, **SAMPLED_JOB, on_event=meet).model

    with concurrent.futures.ThreadPoolExecutor() as pool:
        one, two = pool.map(job, range(2))
    assert one == two


@pytest.mark.cluster
def test_every_worker_of_eight_takes_part_with_its_own_threads():
    with dask_client(workers=8, threads=3, processes=False) as client:
        result = train(client, dd.from_pandas(rows(800), npartitions=8), label="y", rounds=2)
    assert [(w.rank, w.local_rank, w.threads, w.rows) for w in result.workers] == [(i, i, 3, 100) for i in range(8)]


@pytest.mark.cluster
def test_a_worker_that_stays_gone_leaves_all_rows_to_the_others():
    frame = rows(1000)
    job = {**LONG_JOB, "params": {"max_depth": 3}, "progress": False}
    with dask_client() as client:
        data = client.persist(dd.from_map(lambda i: frame.iloc[250 * i : 250 * i + 250], range(4)))
        expected = train(client, data, **job)

        def end(processes):
            processes["rank"].suspend()
            client.retire_workers(names=[1], close_workers=True)

        result = train(client, data, **job, on_event=Watcher(end), join_timeout=2)
    assert ([w.rows for w in result.workers], result.restarts) == ([1000], 1)
    np.testing.assert_allclose(stock_scores(result.model, frame), stock_scores(expected.model, frame), atol=1e-5)


@pytest.mark.cluster
def test_persisted_partitions_of_a_killed_worker_are_computed_again(client, tmp_path):
    data = client.persist(dd.read_parquet(write(tmp_path / "train", rows(1000), parts=4)))
    job = {**LONG_JOB, "progress": False, "join_timeout": PATIENCE}
    assert train(client, data, **job, on_event=killer("engine")).model == train(client, data, **job).model


@pytest.mark.cluster
def test_a_restart_stays_on_the_version_of_a_table_that_has_grown(client, tmp_path):
    first, later = write(tmp_path / "first", rows(1000)), write(tmp_path / "later", rows(300, 1))
    append_to_delta(tmp_path / "table", first)

    def append_and_kill(processes):
        processes["rank"].suspend()
        append_to_delta(tmp_path / "table", later)
        processes["rank"].kill()

    job = {**LONG_JOB, "progress": False, "heartbeat_timeout": PATIENCE}
    with pytest.warns(UserWarning, match="version"):
        result = train(client, tmp_path / "table", **job, on_event=Watcher(append_and_kill))
    assert (result.restarts, result.lineage["inputs"][0]["version"]) == (1, "0")
    assert result.model == train(client, first, **job).model


CLIENT = """
import signal, sys, dask.datasets, distributed, xgbrun.dask
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in a shell's background ignores it.
client = distributed.Client(sys.argv[1])
frame = dask.datasets.timeseries(end="2000-01-03", freq="60s")
xgbrun.dask.train(client, frame, label="x", rounds=10**6, params={"max_depth": 1})
"""


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.cluster
def test_the_job_ends_with_its_client(client, sign):
    """The fixture no_process_is_left has the last word."""
    command = [sys.executable, "-c", CLIENT, client.scheduler.address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as caller:
        assert any(line.startswith("round 1/") for line in caller.stderr)
        caller.send_signal(sign)
        assert ("KeyboardInterrupt" in caller.stderr.read()) == (sign == signal.SIGINT)
    assert train(client, dd.from_pandas(rows(100), npartitions=2), **BINARY_JOB).rows == 100
