"""Real clusters of two one-core workers, behind the calls that the contract needs."""

import contextlib
import functools
import os
import subprocess

import psutil
import pytest

ENGINES = [
    "dask",
    pytest.param("ray", marks=pytest.mark.isolated),
    pytest.param("spark", marks=[pytest.mark.isolated, pytest.mark.spark]),
]


@functools.cache
def isolate():
    """Ray and Spark look for the machine's address, and cloud SDKs for theirs. Give them only loopback."""
    if any(device.isup for device in psutil.net_if_stats().values()):
        raise RuntimeError("these tests need a network namespace of their own; run make test-clusters")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@functools.cache
def configure_dask():
    """Turn off Dask's own monitoring, and fork workers from a process that has done the imports, which take seconds."""
    import dask
    import distributed.utils

    dask.config.set(
        {
            "distributed.admin.system-monitor.gil.enabled": False,
            "distributed.admin.system-monitor.interval": "10s",
            "distributed.admin.tick.interval": "1s",
            "distributed.worker.memory.monitor-interval": "10s",
            "distributed.worker.multiprocessing-method": "forkserver",
            "distributed.worker.profile.enabled": False,
        }
    )
    distributed.utils.get_mp_context().set_forkserver_preload(["distributed", "dask.array", "xgboost", "xgbrun.dask"])


@contextlib.contextmanager
def dask_client(workers=2, threads=1, **options):
    import distributed

    configure_dask()
    settings = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=threads, **settings, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Engine:
    def train(self, data, **options):
        return self.call("train", data, **options)


class Local(Engine):
    """No engine: the frames of this process."""

    def read(self, folder):
        import pandas as pd

        return pd.read_parquet(in_order(folder))

    def call(self, function, *arguments, **options):
        import xgbrun

        return getattr(xgbrun, function)(*arguments, **{"workers": 2, "threads": 1, **options})


class Dask(Engine):
    def __init__(self, client):
        self.client = client

    def read(self, folder):
        import dask.dataframe as dd

        return dd.read_parquet(folder)

    def call(self, function, *arguments, **options):
        import xgbrun.dask

        self.client.wait_for_workers(2)
        return getattr(xgbrun.dask, function)(self.client, *arguments, **options)

    def broken(self, data):
        return data.map_partitions(lambda _: 1 / 0, meta=data._meta)


class Ray(Engine):
    def __init__(self, cluster=None):
        self.cluster = cluster

    @classmethod
    @contextlib.contextmanager
    def start(cls, nodes=1, **resources):
        import ray
        from ray.cluster_utils import Cluster

        isolate()
        engine = cls(Cluster())
        try:
            for _ in range(nodes):
                engine.add_node(**{"num_cpus": 2, **resources})
            ray.init(engine.cluster.address, _node_ip_address="127.0.0.1")
            yield engine
        finally:
            ray.shutdown()
            engine.cluster.shutdown()

    def add_node(self, **resources):
        return self.cluster.add_node(
            include_dashboard=False, object_store_memory=200 << 20, node_ip_address="127.0.0.1", **resources
        )

    def read(self, folder):
        import ray.data

        return ray.data.read_parquet(in_order(folder))

    def call(self, function, *arguments, **options):
        import xgbrun.ray

        return getattr(xgbrun.ray, function)(*arguments, **{"workers": 2, **options})

    def broken(self, data):
        return data.map_batches(lambda _: 1 / 0)


class Spark(Engine):
    def __init__(self, session):
        self.session = session

    @classmethod
    @contextlib.contextmanager
    def start(cls, master="local[2]", **settings):
        from pyspark.sql import SparkSession

        isolate()
        settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "4", **settings}
        with SparkSession.builder.master(master).config(map=settings).getOrCreate() as session:
            yield cls(session)

    def read(self, folder):
        # Spark orders the files of one read by size.
        return functools.reduce(lambda a, b: a.union(b), map(self.session.read.parquet, in_order(folder)))

    def call(self, function, *arguments, **options):
        import xgbrun.spark

        return getattr(xgbrun.spark, function)(*arguments, **{"workers": 2, **options})

    def broken(self, data):
        return data.mapInArrow(lambda batches: (1 / 0 for _ in batches), data.schema)


def in_order(folder):
    return [os.fspath(path) for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))]
