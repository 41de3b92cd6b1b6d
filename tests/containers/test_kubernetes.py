"""examples/kubernetes/indexed-job.yaml, on a real cluster of one node."""

import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from cluster import NODE, Cluster
from harness import FLIGHTS, ROOT, SECRET, Bench

pytestmark = pytest.mark.containers

MANIFEST = ROOT / "examples" / "kubernetes" / "indexed-job.yaml"
RANKS = 4
ROUNDS = 200  # enough to disturb the job twice


@pytest.fixture(scope="module")
def cluster(runtime, tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("kubernetes"))
    made.kubectl("create", "secret", "generic", "xgbrun", f"--from-literal=XGBRUN_SECRET={SECRET['XGBRUN_SECRET']}")
    yield made
    made.close()


@pytest.fixture(scope="module")
def local_model(tmp_path_factory):
    run = Bench(tmp_path_factory.mktemp("local")).train(data=FLIGHTS / "train", label="late", rounds=ROUNDS)
    return run.model.read_bytes()


class Job:
    """The example, with smaller pods. Its volume belongs to root, as a new disk does."""

    def __init__(self, cluster, volume):
        self.cluster, self.volume = cluster, volume
        shutil.copytree(FLIGHTS / "train", volume / "flights" / "train")
        access = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        on_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
        disk = {
            "capacity": {"storage": "1Gi"},
            "local": {"path": str(volume)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
        }
        claim = {"resources": {"requests": {"storage": "1Gi"}}}
        for kind, spec in (("PersistentVolume", disk), ("PersistentVolumeClaim", claim)):
            cluster.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "work"}, "spec": access | spec})

    def start(self, *more_args):
        service, job = self.cluster.read(MANIFEST)
        (container,) = job["spec"]["template"]["spec"]["containers"]
        container["resources"]["limits"] = {"cpu": "250m", "memory": "1Gi"}
        container["args"] += [f"--rounds={ROUNDS}", *more_args]
        self.cluster.create(service, job)

    def pods(self, phase=None):
        """Return the pods by rank, and then by age."""
        pods = [pod for pod in self.cluster.list("pods") if phase in (None, pod["status"]["phase"])]
        return sorted(pods, key=lambda pod: (rank_of(pod), pod["metadata"]["creationTimestamp"]))

    def log(self, pod):
        return self.cluster.kubectl("logs", pod["metadata"]["name"])

    def outcome(self):
        """Return None, or the type and the reason of the condition with which the job has ended."""
        (job,) = self.cluster.list("jobs")
        for condition in job["status"].get("conditions", []):
            if condition["type"] in ("Complete", "Failed"):
                return condition["type"], condition["reason"]
        return None

    def finish(self):
        """Wait for the job to succeed, and return its model."""
        assert self.cluster.wait_for(self.outcome, "the job to end")[0] == "Complete"
        return (self.volume / "model.ubj").read_bytes()

    def saved_round(self):
        names = [path.stem for path in self.volume.glob("checkpoints/round-*.checkpoint")]
        return max((int(name.removeprefix("round-")) for name in names), default=0)

    def wait_for_progress(self):
        """Wait until the current pods have saved a round of their own, and return them."""

        def running():
            assert not self.outcome()
            pods = self.pods("Running")
            return pods if len(pods) == RANKS else None

        pods = self.cluster.wait_for(running, "all ranks to run")
        before = self.saved_round()
        self.cluster.wait_for(lambda: self.saved_round() > before, "a checkpoint")
        return pods

    def close(self):
        # pytest shows these if the test has failed.
        print(self.cluster.kubectl("get", "pods,events"))
        print(self.cluster.kubectl("logs", "--selector=job-name=xgbrun", "--prefix", "--timestamps", "--ignore-errors"))
        self.cluster.kubectl("delete", "--ignore-not-found", "--cascade=foreground", f"--filename={MANIFEST}")
        self.cluster.kubectl("delete", "--all", "persistentvolumeclaims,persistentvolumes,events")


def rank_of(pod):
    return int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])


def send(pod, signal_number):
    """Signal a pod's xgbrun processes, which are found by the name of their cgroup."""
    found = []
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            cgroups = Path(f"/proc/{process.pid}/cgroup").read_text()
            if process.info["name"] == "xgbrun" and pod["metadata"]["uid"] in cgroups:
                found.append(process.pid)
                os.kill(process.pid, signal_number)
    assert found


@pytest.fixture
def job(cluster, tmp_path):
    made = Job(cluster, tmp_path / "volume")
    yield made
    made.close()


def test_the_indexed_job_gives_the_local_model(job, local_model):
    job.start("--events=/work/events")
    assert job.finish() == local_model
    assert job.pods("Failed") == []
    events = [json.loads(line) for line in (job.volume / "events").read_text().splitlines()]
    assert [e["host"] for e in events if e["event"] == "worker"] == [NODE] * RANKS
    # The pods share a node, but each may use nine tenths of its own limit.
    assert [e["message"].split(" of its ")[1] for e in events if e["event"] == "storage"] == ["922 MiB"] * RANKS


def test_the_indexed_job_resumes_after_a_killed_and_a_deleted_pod(job, local_model):
    job.start()
    send(job.wait_for_progress()[2], signal.SIGKILL)
    job.cluster.wait_for(lambda: len(job.pods("Failed")) == RANKS, "all ranks to end")
    assert "xgbrun: rank 2 on " in job.log(job.pods("Failed")[0])

    first, *_ = job.wait_for_progress()
    job.cluster.kubectl("delete", "pod", first["metadata"]["name"])
    saved = job.saved_round()
    assert job.finish() == local_model
    assert f"resuming from the checkpoint of round {saved}" in job.log(job.pods("Succeeded")[0])


def test_the_indexed_job_resumes_when_one_pod_is_replaced_late(job, local_model):
    job.start()
    frozen = job.wait_for_progress()[3]
    send(frozen, signal.SIGSTOP)
    job.cluster.wait_for(
        lambda: len(job.pods("Failed")) == RANKS - 1 and len(job.pods("Running")) == RANKS, "new pods for the others"
    )
    send(frozen, signal.SIGKILL)
    assert job.finish() == local_model
    assert [rank_of(pod) for pod in job.pods("Failed")] == list(range(RANKS))  # The early ones waited.
    assert "resuming from the checkpoint" in job.log(job.pods("Succeeded")[0])


def test_the_fourth_loss_fails_the_indexed_job(job):
    job.start("--rounds=100000")
    for losses in (1, 2, 3):
        send(job.wait_for_progress()[1], signal.SIGKILL)
        job.cluster.wait_for(lambda losses=losses: len(job.pods("Failed")) == losses * RANKS, "all ranks to end")
    send(job.wait_for_progress()[1], signal.SIGKILL)
    assert job.cluster.wait_for(job.outcome, "the job to end") == ("Failed", "MaxFailedIndexesExceeded")


def test_bad_input_fails_the_indexed_job_without_a_retry(job):
    job.start("--drop=absent")
    assert job.cluster.wait_for(job.outcome, "the job to end") == ("Failed", "PodFailurePolicy")
    events = job.cluster.list("events")
    assert sum(event["reason"] == "SuccessfulCreate" for event in events) == RANKS
    # Kubernetes deletes the pods that are still ending, so any of the ranks may be the one that is left.
    assert '"absent"' in job.log(job.pods("Failed")[0])
