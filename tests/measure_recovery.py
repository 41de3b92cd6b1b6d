"""Print the figures of docs/recovery.md: what a loss costs, and what checkpoints cost."""

import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import FLIGHTS, Bench

WORKERS = 3


def spread(values, scale=1):
    return f"{scale * statistics.median(values):.2f} (worst {scale * max(values):.2f})"


def synthetic(bench, rows=2_000_000, columns=20):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((columns, rows), np.float32)
    y = x[0] * x[1] + np.sin(x).sum(axis=0) + rng.standard_normal(rows)
    return bench.write("synthetic", pa.table({**{f"x{i}": c for i, c in enumerate(x)}, "y": y}), row_group_size=100_000)


def lose(bench, job, rank):
    run = bench.start("train", **job, rounds=8, workers=WORKERS)
    run.until("round", round=2)
    start = time.monotonic()
    os.kill(run.pid(rank), signal.SIGKILL)
    restart = run.until("restart")
    noticed = time.monotonic() - start
    before = run.events().index(restart)
    run.until("round", count=1 + sum(e["event"] == "round" for e in run.events()[:before]))
    resumed = time.monotonic() - start
    reload = sum(run.finish().summary["seconds"][phase] for phase in ("scan", "agree", "build"))
    return noticed, resumed, reload, resumed - reload


def checkpoint_share(bench, job, rounds):
    with tempfile.TemporaryDirectory() as folder:
        seconds = bench.train(**job, rounds=rounds, workers=WORKERS, checkpoint=folder).summary["seconds"]
    return seconds["checkpoint"] / seconds["total"], seconds["total"]


def main(bench):
    flights = {"data": FLIGHTS / "train", "label": "late"}
    large = {"data": synthetic(bench), "label": "y"}
    for name, job, kills in (("flights", flights, 21), ("synthetic", large, 6)):
        results = zip(*(lose(bench, job, i % WORKERS) for i in range(kills)), strict=True)
        labels = ("noticed", "next round", "reload", "difference")
        print(f"{name}, {kills} kills, s:", *(f"{k} {spread(v)};" for k, v in zip(labels, results, strict=True)))
    for name, job, rounds in (("flights", flights, 100), ("flights", flights, 1000), ("synthetic", large, 100)):
        shares, totals = zip(*(checkpoint_share(bench, job, rounds) for _ in range(3)), strict=True)
        print(f"{name}, {rounds} rounds: total {spread(totals)} s; checkpoints {spread(shares, 100)} %")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        made = Bench(Path(scratch))
        try:
            main(made)
        finally:
            made.close()
