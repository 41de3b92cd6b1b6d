"""Data, the command line as a reference, and ways to watch processes."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import xgboost

ROOT = Path(__file__).parents[2]
BINARY = ROOT / "bin" / "xgbrun"
FLIGHTS = ROOT / "testdata" / "flights"
PATIENCE = 180  # Only a hang takes this long.

BINARY_JOB = {"label": "y", "rounds": 10, "params": {"objective": "binary:logistic"}}
# It outlasts several of the bridge's polls, so it can be disturbed.
LONG_JOB = {"label": "y", "rounds": 300, "params": {"objective": "binary:logistic", "subsample": 0.7, "max_depth": 3}}
ENDLESS_JOB = {**LONG_JOB, "rounds": 1_000_000}


def rows(count, seed=0):
    """Numbers, nullable integers and text, and a label that depends on them all."""
    rng = np.random.default_rng(seed)
    a, n, city = rng.standard_normal(count), rng.integers(0, 50, count), rng.integers(0, 12, count)
    margin = a + (n - 25) / 40 + np.cos(3.0 * city) + rng.standard_normal(count) / 2
    frame = pd.DataFrame(
        {"a": a, "n": pd.array(n, "Int64"), "city": [f"city {k}" for k in city], "y": (margin > 0) * 1}
    )
    return frame.assign(n=frame.n.mask(rng.random(count) < 0.1), city=frame.city.mask(rng.random(count) < 0.05))


def few_flights(folder):
    """Copy every tenth row of each file of the sample flights, to the same paths under a folder."""
    for path in FLIGHTS.glob("*/*.parquet"):
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pq.read_table(path)[::10], copy)
    return folder / FLIGHTS.relative_to(ROOT)


def queries(count, seed=0):
    """Rows whose 40 queries are scattered."""
    frame = rows(count, seed)
    return frame.assign(query=np.random.default_rng(seed).integers(0, 40, count), y=frame.y + (frame.a > 1))


def write(folder, frame, parts=1):
    folder.mkdir()
    for i, numbers in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[numbers].to_parquet(folder / f"part-{i}.parquet", index=False)
    return folder


def append_to_delta(table, *folders):
    """Have deltalake add the rows of each folder to a table, as one version each."""
    script = """
import sys, deltalake, pyarrow.parquet
for folder in sys.argv[2:]:
    deltalake.write_deltalake(sys.argv[1], pyarrow.parquet.read_table(folder), mode="append")
"""
    subprocess.run([ROOT / ".tools" / "delta" / "bin" / "python", "-c", script, table, *folders], check=True)


def command(*words):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cli_train(folder, data, *flags, label="y", rounds=10, params=None):
    """Return the command line's model and summary."""
    given = [f"-p{name}={value}" for name, value in (params or {}).items()]
    roles = ["--label", label] if label else []
    model = folder / "cli.ubj"
    summary = command("train", "--data", data, *roles, "--rounds", rounds, "--model", model, "--json", *given, *flags)
    return model.read_bytes(), json.loads(summary)


def stock_scores(model, frame, **options):
    """Score with nothing but Python's xgboost."""
    booster = xgboost.Booster(model_file=bytearray(model))
    features = frame[booster.feature_names]
    features = features.astype(dict.fromkeys(features.select_dtypes("str"), "category"))
    return booster.predict(xgboost.DMatrix(features, enable_categorical=True), **options)


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def programs():
    """The xgbrun processes that this test session has started, orphans included."""
    found = []
    for process in psutil.process_iter(["name"]):
        try:
            if process.info["name"] == "xgbrun" and process.environ().get("BRIDGE_TEST") == os.environ["BRIDGE_TEST"]:
                found.append(process)
        except psutil.Error:
            continue
    return [process for process in found if alive(process)]


class Watcher:
    """An on_event that keeps the events, and acts on a rank's processes at the first checkpoint."""

    def __init__(self, act=None, rank=1):
        self.act, self.rank, self.events = act, rank, []

    def __call__(self, event):
        self.events.append(event)
        if event["event"] == "checkpoint" and self.act:
            act, self.act = self.act, None
            worker = psutil.Process(next(e["pid"] for e in self.of("worker") if e["rank"] == self.rank))
            act({"rank": worker, "plugin": worker.parent(), "engine": worker.parent().parent()})

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]


def killer(victim, rank=1):
    return Watcher(lambda processes: processes[victim].kill(), rank)


def run_manual(page, **names):
    """Run the code on a page of the manual, and return its variables."""
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)), names)
    return names
