"""The Python package without an engine, with workers on other hosts."""

import os
import signal

import pyarrow.parquet as pq
import pytest
from harness import BINARY, ROOT, SHORT_JOB
from xgboost.callback import TrainingCallback

import xgbrun

pytestmark = [pytest.mark.hosts, pytest.mark.filterwarnings("ignore:values of categories unseen in training")]

JOB = {"label": SHORT_JOB["label"], "params": SHORT_JOB["p"], "rounds": SHORT_JOB["rounds"], "progress": False}


@pytest.fixture
def names(network, monkeypatch):
    monkeypatch.setenv("PATH", f"{BINARY.parent}:{network.ssh['env']['PATH']}")
    monkeypatch.setenv("XGBRUN_LIBXGBOOST", str(ROOT / "lib"))
    return [host.name for host in network.hosts]


@pytest.fixture(scope="module")
def frames():
    return {name: pq.read_table(SHORT_JOB[name]).to_pandas() for name in ("data", "valid")}


class KillLastWorker(TrainingCallback):
    """Kills the last worker in `events` after one epoch, and notes the epochs for which it is called."""

    def __init__(self, epoch):
        self.epoch, self.epochs, self.events = epoch, [], []

    def after_iteration(self, model, epoch, evals_log):
        self.epochs.append(epoch)
        if epoch == self.epoch:
            os.kill([e["pid"] for e in self.events if e["event"] == "worker"][-1], signal.SIGKILL)
        return False


def test_frames_on_hosts_give_the_model_of_the_command_line(names, frames, undisturbed):
    result = xgbrun.train(**frames, **JOB, early_stopping=SHORT_JOB["early_stopping"], hosts=names)
    assert [worker.host for worker in result.workers] == names
    assert (result.model, result.restarts) == (undisturbed.model.read_bytes(), 0)


def test_a_callback_sees_each_round_once_though_a_worker_on_a_host_is_killed(names, frames):
    expected = xgbrun.train(**frames, **JOB, callbacks=[KillLastWorker(epoch=None)], workers=1)
    killer = KillLastWorker(epoch=10)
    result = xgbrun.train(**frames, **JOB, on_event=killer.events.append, callbacks=[killer], hosts=names)
    assert (result.model, result.restarts) == (expected.model, 1)
    assert killer.epochs == list(range(JOB["rounds"]))


def test_cv_tune_and_evaluate_on_hosts_give_the_local_results(names, frames, undisturbed):
    search = JOB | {"params": {"objective": "binary:logistic"}, "search": {"max_depth": [2, 3]}, "rounds": 5}

    def results(**where):
        return (
            xgbrun.cv(frames["data"], folds=2, **search, **where).table(),
            xgbrun.tune(**frames, trials=2, **search, **where).model,
            xgbrun.evaluate(undisturbed.model, frames["valid"], threshold=0.2, progress=False, **where).metrics,
        )

    assert results(hosts=names) == results(workers=1)
