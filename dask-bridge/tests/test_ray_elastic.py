"""Ray clusters that grow and shrink, and those with GPUs."""

import contextlib
import functools

import numpy as np
import pytest
from elastic import check_shrinking_and_growing, visible_gpus
from engines import Ray
from ray_autoscaler import autoscaling_ray
from support import BINARY_JOB, LONG_JOB, Watcher, cli_train, rows, wait_for, write

import xgbrun

pytestmark = pytest.mark.isolated


def test_each_rank_of_a_job_on_gpus_gets_one_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")  # As Slurm may narrow them before Ray starts.
    monkeypatch.setenv("RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES", "1")  # So each actor sees both.
    with Ray.start(num_cpus=3, num_gpus=2) as engine:
        on_data = functools.partial(engine.train, write(tmp_path / "train", rows(100), 2))
        with pytest.raises(xgbrun.InputError, match=r"workers is 3, .* has slots for 2, at 1 CPUs and a GPU each"):
            on_data(label="y", params={"device": "cuda"}, workers=3)
        monkeypatch.setattr("xgbrun.ray._train.needs_gpu", lambda _: True)
        assert sorted(visible_gpus(on_data, BINARY_JOB, monkeypatch)) == ["5", "7"]


def test_a_job_that_lacks_workers_sees_the_cluster_grow_and_one_that_ends_holds_nothing(tmp_path, monkeypatch):
    import ray

    from xgbrun._job import Job
    from xgbrun.ray import _cluster
    from xgbrun.ray._engine import RayEngine
    from xgbrun.ray._shares import Shares

    class Broken:
        def __init__(self):
            raise ImportError("no xgbrun")

        def answer(self):
            pass

    def groups():
        return [group for group in ray.util.placement_group_table().values() if group["state"] != "REMOVED"]

    with Ray.start(num_cpus=1) as engine:
        monkeypatch.setattr(_cluster, "_autoscaler_status", lambda: _cluster._Autoscaler(is_launching=True))
        job = Job({}, [], workers=2)
        cluster = _cluster.Cluster(1, False, job.recovery)
        with contextlib.closing(RayEngine(job, cluster, Shares(job, [], 2))) as supply:
            wait_for(lambda: supply.offer(1, 2).ready, "an actor to start")
            assert supply.offer(1, 2).grows  # After a loss, a job on GPUs waits for the second though one would do.
            assert not supply.offer(1, 1).grows
            assert len(groups()) == 1

        monkeypatch.setattr("xgbrun.ray._slots.Actor", Broken)
        with pytest.raises(xgbrun.LostError, match=r"(?s)no Ray actor can start on .*no xgbrun"):
            engine.train(write(tmp_path / "train", rows(100), 2), workers=1, **BINARY_JOB)
        assert not groups()


@pytest.mark.soak
@pytest.mark.parametrize("ranking", [False, True])
def test_a_node_that_returns_is_taken_in_and_the_model_stays_the_same(tmp_path, ranking):
    frame, job = rows(40_000), LONG_JOB  # Ray keeps only large blocks on their nodes, where they can be lost.
    if ranking:
        frame = frame.assign(query=np.random.default_rng(0).integers(0, 4000, len(frame)))
        job = {**job, "group": "query", "params": {**job["params"], "objective": "rank:ndcg"}}
    with Ray.start(num_cpus=0) as engine:
        nodes = [engine.add_node(num_cpus=1) for _ in range(2)]
        check_shrinking_and_growing(
            functools.partial(engine.train, engine.read(write(tmp_path / "train", frame, 4))),
            job,
            tmp_path / "kept",
            remove=lambda: engine.cluster.remove_node(nodes[0], allow_graceful=False),
            give_back=lambda: engine.add_node(num_cpus=1),
        )


@pytest.mark.soak
@pytest.mark.parametrize("version", [1, 2])
def test_an_idle_cluster_with_an_autoscaler_grows_for_a_job_and_shrinks_after_it(tmp_path, version):
    import ray

    def wait_until_idle():
        wait_for(lambda: not ray.cluster_resources().get("CPU"), "the cluster to shrink to its head")

    folder = write(tmp_path / "train", rows(1000), 4)
    expected, _ = cli_train(tmp_path, folder, **LONG_JOB)
    engine, job = Ray(), {**LONG_JOB, "progress": False}
    with autoscaling_ray(version, node={"CPU": 1}, most=2):
        watcher = Watcher(lambda processes: processes["rank"].kill())
        result = engine.train(folder, **job, on_event=watcher)
        assert (result.model, result.restarts) == (expected, 1)
        assert len({worker.host for worker in result.workers}) == 2

        wait_until_idle()
        assert engine.train(engine.read(folder), **job).model == expected
        with pytest.raises(xgbrun.InputError, match=r"workers is 3, .* no autoscaler is starting more nodes$"):
            engine.train(folder, **job, workers=3, join_timeout=5)
        with pytest.warns(UserWarning, match="of 3 workers, which share all rows"):
            assert engine.train(folder, **job, workers=3, min_workers=1).model == expected
