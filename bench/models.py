"""Jobs with large models: their memory beside Python's, and how long SIGTERM takes to save them."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import Command, Run, measure
from workloads import Workload, numbers

DEEP = Workload("deep", numbers, 100_000, 20)
COMMON = {"objective": "reg:squarederror", "eta": 0.002}
JOBS: list[tuple[dict[str, Any], int]] = [
    ({"max_depth": 12, "max_bin": 64}, 300),
    ({"max_depth": 24, "max_bin": 16}, 410),
]
"""Parameters and rounds."""

IN_PYTHON = """
import json, sys, pyarrow.parquet as pq, xgboost
data, params, rounds, out = sys.argv[1:]
params, table = json.loads(params), pq.read_table(data)
rows = xgboost.QuantileDMatrix(table.drop_columns("label"), table["label"].to_numpy(), max_bin=params["max_bin"])
del table
xgboost.train(params, rows, int(rounds)).save_model(out)
print("{}")
"""


def train(out: Path, params: dict[str, Any], rounds: int) -> Command:
    given = [f"-p{name}={value}" for name, value in params.items()]
    outputs = ["--model", out / "model.ubj", "--checkpoint", out / "kept", "--events", out / "events", "--json", "-q"]
    return [
        "xgbrun",
        "train",
        "--data",
        DEEP.make() / "train",
        "--label",
        "label",
        "--rounds",
        rounds,
        *given,
        *outputs,
    ]


def seconds_to_stop(command: Command, out: Path) -> float:
    """Send SIGTERM after ten rounds, and check that the last one is saved."""
    log = out / "events"
    log.write_text("")
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    while log.read_text().count('"event":"round"') < 10 and process.poll() is None:
        time.sleep(0.05)
    start = time.perf_counter()
    process.terminate()
    process.wait()
    seconds = time.perf_counter() - start
    last = [event for event in map(json.loads, log.read_text().splitlines()) if event["event"] == "round"][-1]
    if not (out / "kept" / f"round-{last['round']:06}.checkpoint").exists():
        raise RuntimeError("the last round was not saved")
    return seconds


def reported_mib(run: Run) -> float:
    phases = run.printed["workers"][0]["usage"]["phases"].values()
    return float(run.printed["driver_peak_memory"] + max(phase["peak_memory"] for phase in phases)) / 2**20


def models(out: Path) -> Iterator[list[object]]:
    yield ["Model", "Python", "xgbrun", "Its summary", "Share of checkpoints", "Resuming", "SIGTERM"]
    for own, rounds in JOBS:
        params = COMMON | own
        shutil.rmtree(out / "kept", ignore_errors=True)
        theirs = measure(
            [sys.executable, "-c", IN_PYTHON, DEEP.make() / "train", json.dumps(params), rounds, out / "peer.ubj"]
        )
        ours = measure(train(out, params, rounds))
        size, seconds = (out / "model.ubj").stat().st_size, ours.printed["seconds"]
        resumed = measure(train(out, params, rounds + 5))
        yield [
            f"{size / 2**20:.0f} MiB",
            f"{theirs.seconds:.0f} s, {theirs.mib:.0f} MiB",
            f"{ours.seconds:.0f} s, {ours.mib:.0f} MiB",
            f"{reported_mib(ours):.0f} MiB",
            f"{seconds['checkpoint'] / seconds['total']:.1%}",
            f"{resumed.mib:.0f} MiB",
            f"{seconds_to_stop(train(out, params, 2 * rounds), out):.2f} s",
        ]
