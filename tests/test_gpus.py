"""Which GPU and which NCCL each worker gets. The driver and the CUDA build are stand-ins, so the CPU trains."""

import shutil
from pathlib import Path

import pytest
from gpus import gpu
from harness import SECRET, SHORT_JOB, SOAK

JOB = {"data": SHORT_JOB["data"], "label": "late", "rounds": 5, "p": {"device": "cuda"}}


def used(run):
    return [worker["gpu"] for worker in run.summary["workers"]]


def test_local_workers_divide_the_gpus_that_the_job_sees(bench, fake_gpus):
    run = bench.train(**JOB, workers=2, interface="lo", env=fake_gpus.env(CUDA_VISIBLE_DEVICES="3,1"))
    assert used(run) == [gpu(3), gpu(1)]
    for rank in range(2):
        assert fake_gpus.told(run, rank, "device") == fake_gpus.told(run, rank, "device_at_join") == {f"cuda:{rank}"}
        assert fake_gpus.nccl_of(run, rank) == str(fake_gpus.nccl)
        assert fake_gpus.told(run, rank, "interface") == {"=lo"}
        assert fake_gpus.told(run, rank, "bound") == {"127.0.0.9"}  # as it asked, and not 127.0.0.1


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ([{"CUDA_VISIBLE_DEVICES": "2"}, {"CUDA_VISIBLE_DEVICES": "0"}], [2, 0]),
        ([{"CUDA_VISIBLE_DEVICES": "1,2,3,0"}, {"CUDA_VISIBLE_DEVICES": "3,0,1,2"}], [1, 3]),
        ([{"gpus": "5", "CUDA_VISIBLE_DEVICES": "0"}, {"gpus": "6", "CUDA_VISIBLE_DEVICES": "0"}], [5, 6]),
    ],
    ids=["Ray or Spark", "dask-cuda", "a cgroup or a pod"],
)
def test_ranks_of_one_node_keep_the_gpus_that_they_were_given(bench, fake_gpus, port, seen, expected):
    group = {"world_size": 2, "tracker": f"127.0.0.1:{port}", "node": "one"}
    runs = [bench.start("train", **JOB, **group, rank=i, env=fake_gpus.env(**seen[i], **SECRET)) for i in range(2)]
    first, _ = [run.finish() for run in runs]
    assert used(first) == [gpu(number) for number in expected]
    assert fake_gpus.told(first, 0, "device") == fake_gpus.told(first, 1, "device") == {"cuda:0"}


def test_a_dry_run_counts_the_gpus(bench, fake_gpus):
    assert "see only 1 GPU between them" in bench.refuse(**JOB, workers=2, dry_run=True, env=fake_gpus.env("0"))


def test_a_search_gets_gpus_too(bench, fake_gpus):
    run = bench.start("cv", **JOB, folds=2, workers=2, env=fake_gpus.env("4,7")).finish()
    assert [worker["gpu"] for worker in run.summary["summary"]["workers"]] == [gpu(4), gpu(7)]


@pytest.mark.parametrize(
    ("options", "env", "expected"),
    [
        ({"workers": 3}, {"gpus": "0,1"}, "see only 2 GPUs between them, but each worker needs its own"),
        ({"workers": 2, "p": {"device": "cuda:1"}}, {}, "device=cuda:1 is the same GPU for ranks 0, 1 on "),
        ({"p": {"device": "cuda:1"}}, {"CUDA_VISIBLE_DEVICES": "1"}, "sees only 1 GPU; with device=cuda,"),
        ({}, {"CUDA_VISIBLE_DEVICES": ""}, 'cannot use a GPU: it sees none, with CUDA_VISIBLE_DEVICES=""'),
        ({"workers": 2}, {"XGBRUN_NCCL": "/nowhere"}, "XGBRUN_NCCL cannot be used: /nowhere: cannot open"),
        ({"storage": "external"}, {}, "a GPU cannot use --storage external"),
    ],
)
def test_a_job_that_gpus_cannot_run_is_refused(bench, fake_gpus, options, env, expected):
    assert expected in bench.refuse(**JOB | options, env=fake_gpus.env(**env))


def test_nccl_is_found_in_the_active_environment_unless_one_is_named(bench, fake_gpus):
    library = shutil.copy(fake_gpus.library, bench.dir)
    conda, named = bench.dir / "conda" / "lib", bench.dir / "named"
    for folder in (conda, named):
        folder.mkdir(parents=True)
        shutil.copy(fake_gpus.nccl, folder)
    env = fake_gpus.env(XGBRUN_LIBXGBOOST=library, VIRTUAL_ENV="", CONDA_PREFIX=conda.parent)
    for more, expected in (({}, conda), ({"XGBRUN_NCCL": named}, named)):
        run = bench.train(**JOB, workers=2, env=env | more)
        assert fake_gpus.nccl_of(run, 1) == str(expected / "libnccl.so.2")

    (conda / "libnccl.so.2").write_text("damaged")
    assert "install it with `pip install nvidia-nccl-cu13`" in bench.refuse(**JOB, workers=2, env=env)
    bench.train(**JOB, env=env)  # One worker needs none.


@pytest.mark.hosts
def test_ssh_copies_nccl_only_for_a_job_on_gpus(bench, fake_gpus, network):
    cache = network.a.home / "gpu cache"
    profile = f'export LD_LIBRARY_PATH={fake_gpus.driver} FAKE_GPUS=0,1 XDG_CACHE_HOME="{cache}"\n'
    (network.a.home / ".bashrc").write_text(profile)
    on_host = {"hosts": "node-a,node-a", "env": {**network.ssh["env"], "XGBRUN_LIBXGBOOST": fake_gpus.library}}
    bench.train(**JOB | {"p": {}}, **on_host)
    assert not list(cache.rglob("libnccl*"))
    run = bench.train(**JOB, **on_host)
    assert used(run) == [gpu(0), gpu(1)]
    assert [Path(fake_gpus.nccl_of(run, 1))] == list(cache.rglob("libnccl*"))


if SOAK:  # It waits for 30 heartbeat timeouts.

    @pytest.mark.soak
    def test_a_round_that_spins_is_a_loss(bench, fake_gpus):
        job = {**JOB, "workers": 2, "heartbeat_timeout": "2s", "env": fake_gpus.env()}
        undisturbed = bench.train(**job)
        (fake_gpus.logs / "stuck").touch()
        run = bench.train(**job)
        assert "a round on its GPUs has not ended after 1m0s" in run.stderr
        assert run.summary["restarts"] == 1
        run.same_as(undisturbed)
