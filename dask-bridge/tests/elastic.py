"""What the tests of clusters that shrink and grow have in common."""

import psutil
import pytest
from support import Watcher

_ENDLESS = {"rounds": 300_000}


class _Enough(Exception):
    pass


def check_shrinking_and_growing(train, job, folder, remove, give_back):
    """Take one of two workers from a job, return it once the job has gone on, and compare with an undisturbed job.

    Growing pays only with enough rounds left, so the job is endless. It is stopped, and finished from its checkpoints.
    """
    watcher = Watcher()
    sizes = []
    steps = {(2,): remove, (2, 1): give_back}

    def disturb(event):
        watcher(event)
        if event["event"] == "worker" and event["rank"] == 0:
            sizes.append(event["world_size"])
        if event["event"] == "checkpoint":
            if sizes == [2, 1, 2]:
                raise _Enough
            steps.pop(tuple(sizes), lambda: None)()

    job = {**job, "progress": False}
    with pytest.raises(_Enough), pytest.warns(UserWarning, match="it is gone; going on without it"):
        train(**job | _ENDLESS, checkpoint=folder, on_event=disturb)
    assert len(watcher.of("restart")) == 1
    assert any(event["message"].startswith("taking in") for event in watcher.of("note"))

    job["rounds"] = watcher.of("checkpoint")[-1]["round"]
    last = Watcher()
    assert train(**job, checkpoint=folder, on_event=last).model == train(**job).model
    assert not last.of("round")  # So all rounds are those of the disturbed job.


def visible_gpus(train, job, monkeypatch):
    """Return CUDA_VISIBLE_DEVICES in the process of each rank. The engine takes the job for one on GPUs."""
    seen = {}

    def look(event):
        if event["event"] == "worker":
            seen[event["rank"]] = psutil.Process(event["pid"]).environ().get("CUDA_VISIBLE_DEVICES")
        if event["event"] == "round":
            raise _Enough

    monkeypatch.setattr("xgbrun._job.needs_gpu", lambda _: True)
    with pytest.raises(_Enough):
        train(**job | _ENDLESS, progress=False, on_event=look)
    return [seen[rank] for rank in sorted(seen)]
