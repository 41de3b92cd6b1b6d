"""Spark with executors that are processes of their own. Each job must give the bytes of the command line."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from engines import Spark
from support import BINARY, BINARY_JOB, LONG_JOB, Watcher, cli_train, killer, rows, wait_for, write

import xgbrun

pytestmark = [pytest.mark.isolated, pytest.mark.spark]

DYNAMIC = {
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.minExecutors": "0",
    "spark.dynamicAllocation.executorIdleTimeout": "3s",
    "spark.dynamicAllocation.shuffleTracking.timeout": "3s",
    "spark.scheduler.mode": "FAIR",
}
PATIENT = {"join_timeout": 180, "heartbeat_timeout": 120, "progress": False}


def cluster(machines=2, cores=1, **settings):
    """Start a standalone master and its workers. Their executors log to the folder `work` of the pyspark package."""
    return Spark.start(f"local-cluster[{machines},{cores},512]", **{"spark.executor.memory": "512m", **settings})


def executor_of(process):
    return next(each for each in process.parents() if "CoarseGrainedExecutorBackend" in " ".join(each.cmdline()))


def executor_killer(rank):
    return Watcher(lambda processes: executor_of(processes["rank"]).kill(), rank)


def executors(engine):
    return engine.session.sparkContext._jsc.sc().getExecutorIds().size()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "train", rows(2000), 4)


@pytest.fixture(scope="module")
def expected(files):
    return cli_train(files.parent, files, **LONG_JOB)[0]


def test_a_clean_run_and_a_killed_executor(files, expected):
    with cluster() as engine:
        data, hosts = engine.read(files), set()

        def note_executor(event):
            if event["event"] == "worker":
                hosts.add(executor_of(psutil.Process(event["pid"])).pid)

        clean = engine.train(data, **LONG_JOB, **PATIENT, on_event=note_executor)
        assert (clean.model, clean.restarts, len(hosts)) == (expected, 0, 2)

        watcher = executor_killer(rank=0)
        result = engine.train(data, **LONG_JOB, **PATIENT, on_event=watcher)
        assert (result.model, result.restarts) == (expected, 1)
        assert watcher.of("resume")[0]["round"] > 0


@pytest.mark.soak
def test_other_losses(files, expected):
    with cluster() as engine:
        for watcher in (killer("rank"), killer("engine"), executor_killer(rank=1)):
            result = engine.train(engine.read(files), **LONG_JOB, **PATIENT, on_event=watcher)
            assert (result.model, result.restarts) == (expected, 1)
        result = engine.train(files, **LONG_JOB, **PATIENT, on_event=executor_killer(rank=1))
        assert (result.model, result.restarts) == (expected, 1)


@pytest.mark.soak
def test_a_job_goes_on_without_an_executor_that_stays_gone(tmp_path):
    """With fewer cores Spark would split the files elsewhere, and so give their row groups in another order."""
    for number in range(3):
        rows(3000 + 500 * number, number).to_parquet(tmp_path / f"part-{number}.parquet", row_group_size=100)
    with cluster(machines=3, **{"spark.sql.files.openCostInBytes": "1"}) as engine:
        wait_for(lambda: executors(engine) == 3, "all executors")
        data = engine.session.read.parquet(str(tmp_path))
        expected = xgbrun.train(data.select("*").toArrow(), **LONG_JOB, progress=False).model

        def take_executor_away(processes):
            no_hosts = engine.session._jvm.PythonUtils.toScalaMap({})
            assert engine.session.sparkContext._jsc.sc().requestTotalExecutors(2, 0, no_hosts)
            executor_of(processes["rank"]).kill()

        with pytest.warns(UserWarning, match="among the 2 workers left"):
            result = engine.train(data, workers=3, **LONG_JOB, on_event=Watcher(take_executor_away), join_timeout=15)
        assert (result.model, len(result.workers)) == (expected, 2)


@pytest.mark.soak
def test_dynamic_allocation_grows_an_idle_cluster(files, expected):
    with cluster(**DYNAMIC) as engine:
        data = engine.read(files)
        wait_for(lambda: executors(engine) == 0, "the cluster to be idle")
        assert engine.train(data, **LONG_JOB, **PATIENT).model == expected
        wait_for(lambda: executors(engine) == 0, "the executors to be given back")

        for watcher in (killer("rank"), executor_killer(rank=0)):
            result = engine.train(data, **LONG_JOB, **PATIENT, on_event=watcher)
            assert (result.model, result.restarts) == (expected, 1)

        def train_in_pool(name):
            engine.session.sparkContext.setLocalProperty("spark.scheduler.pool", name)
            return engine.train(files, **LONG_JOB, **PATIENT).model

        with ThreadPoolExecutor(3) as threads:  # Fair scheduling would give a slot each to two of them.
            assert list(threads.map(train_in_pool, "abc")) == [expected] * 3

        with pytest.raises(xgbrun.Error, match=r"Spark has started only [12] of 3 workers; giving up"):
            engine.train(files, workers=3, join_timeout=5, wait_for_hosts=1, **BINARY_JOB)
        fewer = engine.train(data, workers=3, min_workers=2, **LONG_JOB, **PATIENT | {"join_timeout": 20})
        assert (fewer.model, len(fewer.workers)) == (expected, 2)


@pytest.mark.soak
def test_more_workers_than_dynamic_allocation_allows(files):
    limit = {"spark.dynamicAllocation.maxExecutors": "1", "spark.executor.cores": "1"}
    with cluster(**DYNAMIC, **limit) as engine, pytest.raises(xgbrun.InputError, match=r"slots for 1; .*maxExecutors"):
        engine.train(files, **BINARY_JOB)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.soak
@pytest.mark.parametrize(
    "settings",
    [
        {"spark.task.resource.gpu.amount": "1"},
        {"spark.task.resource.gpu.amount": "0.25"},
        {},
        {**DYNAMIC, "spark.dynamicAllocation.maxExecutors": "1", "spark.task.resource.gpu.amount": "1"},
    ],
    ids=["a GPU for each task", "shared GPUs", "none for other tasks", "dynamic allocation"],
)
def test_each_rank_gets_a_gpu_of_its_own(files, expected, tmp_path, settings):
    """The executor has four cores and two made-up GPUs. The job ends when a rank finds that its GPU is not real."""
    seen = tmp_path / "seen"
    script(tmp_path / "xgbrun", f'[ "$1" = plugin ] && echo "$CUDA_VISIBLE_DEVICES" >> {seen}\nexec {BINARY} "$@"')
    discovery = script(tmp_path / "gpus", f"echo '{json.dumps({'name': 'gpu', 'addresses': ['5', '7']})}'")
    gpus = {
        "spark.worker.resource.gpu.discoveryScript": discovery,
        "spark.worker.resource.gpu.amount": "2",
        "spark.executor.resource.gpu.amount": "2",
        "spark.executor.cores": "4",
        "spark.executorEnv.PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    job = {"label": "y", "params": {"device": "cuda"}}
    with cluster(machines=1, cores=4, **gpus, **settings) as engine:
        for data in (files, engine.read(files)):
            seen.write_text("")
            with pytest.raises(xgbrun.InputError, match=r"GPU|CUDA"):
                engine.train(data, **job, **PATIENT)
            assert sorted(seen.read_text().split()) == ["5", "7"]
        with pytest.raises(xgbrun.InputError, match=r"workers is 3, but .* for 2"):
            engine.train(files, workers=3, join_timeout=1, **job)
        assert engine.train(files, **LONG_JOB, **PATIENT).model == expected
