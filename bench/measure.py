"""Wall time and peak memory of a command and all of its descendants."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

type Command = Sequence[object]

SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Run:
    seconds: float
    mib: float
    """The highest sum of the resident sets. Shared pages count once for each process."""
    printed: dict[str, Any]
    """The JSON on standard output."""


def resident(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def measure(command: Command) -> Run:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=log)
        while process.poll() is None:
            peak = max(peak, resident(process))
            time.sleep(SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        out.seek(0)
        log.seek(0)
        if process.returncode:
            sys.stderr.write(log.read())
            raise subprocess.CalledProcessError(process.returncode, process.args)
        text = out.read()  # Ray logs there too.
        return Run(seconds, peak / 2**20, json.loads(text[("\n" + text).rindex("\n{") :]))


def interleave(commands: Mapping[str, Command], repeats: int) -> dict[str, list[Run]]:
    """Run the commands in turn, again and again, so that a machine's slow spells hit all alike."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            runs[name].append(run := measure(command))
            print(f"  {name}: {run.seconds:.2f} s, {run.mib:.0f} MiB", file=sys.stderr)
    return runs


def median(runs: Sequence[Run], figure: Callable[[Run], float]) -> float:
    return statistics.median(map(figure, runs))


def ratio(above: Sequence[Run], below: Sequence[Run], figure: Callable[[Run], float]) -> float:
    """The median over the pairs."""
    return statistics.median(figure(a) / figure(b) for a, b in zip(above, below, strict=True))
