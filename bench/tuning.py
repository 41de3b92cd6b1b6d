"""How soon `xgbrun tune` has a complete trial with the validation loss at which Optuna ends.

Each seed has its own rows, except on the flights. xgbrun's clock starts when its process is launched;
tuning_peers.py says when a peer's does.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import pyarrow.parquet as pq
from measure import measure
from workloads import ROUNDS, SPACE, TUNED, TUNED_PARAMS, log_loss, make_flights

SEEDS = 5
PEER_TRIALS = 30
TARGETS = {"python": 2, "dask": 4}
"""How many times as fast as each peer xgbrun is meant to be."""


@dataclass(frozen=True)
class Reached:
    seconds: float
    trial: int


@dataclass(frozen=True)
class Comparison:
    peer: dict[str, float]
    """What tuning_peers.py has printed."""
    reached: Reached | None
    """None is a miss: xgbrun's time ran out first."""
    third_loss: float

    def speed(self, peer_time: str = "seconds") -> float:
        return self.peer[peer_time] / self.reached.seconds if self.reached else 0

    def third_difference(self) -> float:
        return self.third_loss / self.peer["third_loss"] - 1


def tune(folder: Path, seed: int, model: Path, *flags: object) -> list[str]:
    sets = ["--data", folder / "train", "--valid", folder / "valid", "--label", "label"]
    given = [f"-p{name}={value}" for name, value in (TUNED_PARAMS | SPACE).items()]
    rest = ["--rounds", ROUNDS, "--seed", seed, "--workers", 2, "--model", model, *flags]
    return list(map(str, ["xgbrun", "tune", *sets, *given, *rest]))


def race(command: list[str], losses: dict[str, float]) -> dict[str, Reached]:
    """Run a search until it has reached each of the named losses, or ends."""
    reached: dict[str, Reached] = {}
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--quiet", "--json", "--events", "/dev/stdout"], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        for line in process.stdout:
            trial = json.loads(line)["trial"] if line.startswith(b'{"event":"trial"') else None
            if trial and trial["state"] == "complete":
                now = Reached(time.perf_counter() - start, trial["number"])
                loss = trial["metrics"]["valid"]["logloss"]
                reached = {name: now for name, wanted in losses.items() if loss <= wanted} | reached
            if len(reached) == len(losses):
                process.terminate()
                process.communicate()
                return reached
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return reached


def loss_on(data: Path, model: Path) -> float:
    scores = model.with_suffix(".parquet")
    measure(["xgbrun", "predict", "--model", model, "--data", data, "--keep", "label", "--out", scores, "--json"])
    table = pq.read_table(scores)
    return log_loss(table["label"].to_numpy(), table["prediction"].to_numpy())


def compare(folder: Path, third: Path, seed: int, names: list[str], out: Path) -> dict[str, Comparison]:
    script = Path(__file__).with_name("tuning_peers.py")
    peers = {name: measure([sys.executable, script, name, folder, third, seed, PEER_TRIALS]).printed for name in names}

    # xgbrun gets twice the time that the more lenient target allows.
    limit = max(2 * peers[name]["seconds"] / TARGETS[name] for name in names)
    last = out / "last.ubj"
    reached = race(tune(folder, seed, last, "--max-time", f"{limit:.1f}s"), {n: p["loss"] for n, p in peers.items()})

    # The third set judges the model of a search that ends with the trial that reached the loss, or else at the limit.
    models = {own.trial: out / f"trials-{own.trial}.ubj" for own in reached.values()}
    for trials, model in models.items():
        measure(tune(folder, seed, model, "--trials", trials, "--json"))
    return {
        name: Comparison(
            peer, reached.get(name), loss_on(third, models[reached[name].trial] if name in reached else last)
        )
        for name, peer in peers.items()
    }


def row_of(seed: int, c: Comparison) -> list[object]:
    peer = [f"{c.peer['loss']:.5f}", f"{c.peer['seconds']:.1f} s", f"{c.peer['found_after']:.1f} s"]
    ours = ["missed", "", ""]
    if c.reached:
        ours = [
            f"{c.reached.seconds:.1f} s, trial {c.reached.trial}",
            f"{c.speed():.1f}x",
            f"{c.speed('found_after'):.1f}x",
        ]
    return [seed, *peer, *ours, f"{c.third_loss:.5f}", f"{c.peer['third_loss']:.5f}", f"{c.third_difference():+.2%}"]


def median_row(comparisons: list[Comparison]) -> list[object]:
    """A miss counts as a speed of 0."""
    peer = [f"{median(c.peer[name] for c in comparisons):.1f} s" for name in ("seconds", "found_after")]
    speeds = [f"{median(c.speed(name) for c in comparisons):.1f}x" for name in ("seconds", "found_after")]
    misses = f"{sum(c.reached is None for c in comparisons)} of {len(comparisons)} missed"
    return ["median", "", *peer, misses, *speeds, "", "", f"{median(c.third_difference() for c in comparisons):+.2%}"]


def contests(seed: int) -> Iterator[tuple[str, Path, Path, list[str]]]:
    """Yield the name of each workload, its folder, its third set and its peers."""
    for workload in TUNED:
        third = workload.redrawn(SEEDS + seed).make() / "train"
        yield workload.name, workload.redrawn(seed).make(), third, list(TARGETS)
    flights = make_flights()  # Real rows, on which the first trial's values are far from the best.
    yield flights.name, flights, flights / "third", ["python"]


def tuning(out: Path) -> Iterator[list[object]]:
    yield [
        *(
            "Workload",
            "Optuna with",
            "Seed",
            "Its loss",
            "It ends after",
            "It has that loss after",
            "xgbrun has it after",
        ),
        *("Speed", "Speed, against when Optuna has it", "Third set: xgbrun", "Optuna", "Difference"),
    ]
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for seed in range(SEEDS):
        for workload, folder, third, peers in contests(seed):
            for peer, comparison in compare(folder, third, seed, peers, out).items():
                groups.setdefault((workload, peer), []).append(comparison)
                yield [workload, peer, *row_of(seed, comparison)]
    for names, comparisons in groups.items():
        yield [*names, *median_row(comparisons)]
