"""Dask clusters that grow and shrink, and those whose workers have GPUs."""

import contextlib
import functools
import os

import dask.dataframe as dd
import distributed
import numpy as np
import pytest
from elastic import check_shrinking_and_growing, visible_gpus
from engines import dask_client
from support import BINARY_JOB, LONG_JOB, PATIENCE, cli_train, rows, stock_scores, wait_for, write

import xgbrun
from xgbrun.dask import predict, run, train
from xgbrun.dask._demand import Demand
from xgbrun.dask._workers import Workers

pytestmark = pytest.mark.cluster

# It retires a worker as soon as it may.
EAGER = {"minimum": 0, "maximum": 3, "interval": "50ms", "wait_count": 1}


def wait_until_idle(client):
    wait_for(lambda: not client.nthreads() and not client.cluster.plan, "the cluster to shrink to nothing")


def test_an_idle_cluster_that_adapts_grows_for_a_job_and_shrinks_after_it(tmp_path):
    folder = write(tmp_path / "train", rows(1000), parts=4)
    expected, _ = cli_train(tmp_path, folder, **LONG_JOB)
    data, job = dd.read_parquet(folder), {**LONG_JOB, "progress": False, "join_timeout": PATIENCE}
    with dask_client(workers=0, processes=False) as client:
        client.cluster.adapt(**EAGER)
        result = train(client, data, workers=2, **job)
        assert (result.model, len(result.workers), result.restarts) == (expected, 2, 0)

        for partitions, workers in ((4, 3), (2, 2)):  # By default: the maximum, if there are partitions for all.
            wait_until_idle(client)
            result = train(client, dd.from_pandas(rows(100), npartitions=partitions), **job | BINARY_JOB)
            assert len(result.workers) == workers
        with pytest.raises(xgbrun.InputError, match="needs 4 workers, but the Dask cluster adapts up to 3"):
            train(client, data, workers=4, **job)

        wait_until_idle(client)
        assert list(run(client, lambda: "here").values()) == ["here"]
        wait_until_idle(client)
        client.cluster.adapt(wait_count=40)  # Dask may otherwise retire a worker before it has got its first task.
        scores = client.compute(predict(client, expected, data), sync=True)
        np.testing.assert_allclose(scores.prediction, stock_scores(expected, rows(1000)), atol=1e-6)


def test_a_client_that_cannot_see_the_cluster_adapt_still_has_it_grow():
    with dask_client(workers=0, processes=False) as owner:
        owner.cluster.adapt(**EAGER)
        with distributed.Client(owner.scheduler.address, set_as_default=False) as client:
            assert len(train(client, dd.from_pandas(rows(100), npartitions=2), workers=2, **BINARY_JOB).workers) == 2

            demand = Demand(client)  # It is never withdrawn, as when a client is killed.
            demand.ask_for(3, [])
            wait_for(demand.is_heard, "the demand to be heard")
            wait_for(lambda: len(owner.nthreads()) == 3, "three workers")
            *_, kept = owner.nthreads()
            demand.ask_for(1, [kept])
            wait_for(lambda: list(owner.nthreads()) == [kept], "all other workers to be retired")
        wait_until_idle(owner)


def test_such_a_client_goes_on_waiting_for_a_worker_that_has_come_but_not_yet_answered():
    with (
        dask_client(workers=0, processes=False) as owner,
        distributed.Client(owner.scheduler.address, set_as_default=False) as client,
        contextlib.closing(Workers(client, None, on_gpu=False, most_useful=1)) as workers,
    ):
        assert not workers.offer(1, 1).grows
        owner.sync(owner.scheduler.adaptive_target)  # As an operator does, which then takes long to start a worker.
        wait_for(lambda: workers.offer(1, 1).grows, "the demand to be heard")
        owner.cluster.scale(1)
        owner.wait_for_workers(1)
        assert workers.offer(1, 1).grows


def test_a_worker_that_returns_is_taken_in_and_the_model_stays_the_same(tmp_path):
    data = dd.read_parquet(write(tmp_path / "train", rows(1000), parts=4))
    with dask_client(processes=False) as client:
        shrink, grow = (functools.partial(client.cluster.scale, count) for count in (1, 2))
        check_shrinking_and_growing(functools.partial(train, client, data), LONG_JOB, tmp_path / "kept", shrink, grow)


def test_the_driver_learns_which_jobs_depend_on_the_split(client):
    def says_so(**options):
        events = []
        train(client, dd.from_pandas(rows(100), npartitions=2), **BINARY_JOB, **options, on_event=events.append)
        return {event.get("depends_on_split", False) for event in events if event["event"] == "round"}

    assert (says_so(), says_so(sketch="library")) == ({False}, {True})


def test_a_job_on_gpus_takes_the_workers_that_have_one(monkeypatch):
    def show(lists):
        for address, gpus in zip(addresses, lists, strict=True):
            client.run(lambda gpus: os.environ.update(CUDA_VISIBLE_DEVICES=gpus), gpus, workers=[address])

    async def declare_gpu(dask_worker):
        await dask_worker.set_resources(GPU=1)

    with dask_client(workers=3) as client:
        listed = client.scheduler_info(n_workers=-1)["workers"]
        addresses = sorted(listed, key=lambda address: listed[address]["name"])
        on_data = functools.partial(train, client, dd.from_pandas(rows(300), npartitions=3))
        show(["", "", "-1"])
        with pytest.raises(xgbrun.Error, match="0 Dask workers with a GPU answered"):
            on_data(label="y", params={"device": "cuda"}, join_timeout=0.5)

        show(["0,1", "", "1,0"])  # dask-cuda rotates the list, so that each worker's own GPU comes first.
        assert visible_gpus(on_data, BINARY_JOB, monkeypatch) == ["0,1", "1,0"]
        show(["0", "1", "2"])
        client.run(declare_gpu, workers=addresses[1:])
        assert visible_gpus(on_data, BINARY_JOB, monkeypatch) == ["1", "2"]

        with contextlib.closing(Workers(client, None, on_gpu=True, most_useful=3)) as workers:
            wait_for(lambda: len(workers.offer(1, None).ready) == 2, "the workers with a GPU to answer")
            client.retire_workers(addresses[1:])
            offer = workers.offer(1, None)
            assert (offer.ready, offer.coming) == ([], 0)  # The worker that is left is no substitute.
