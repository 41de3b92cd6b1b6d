"""Runs the suites that are named, or else all, and writes their tables to dist/bench.md. Start it by `make bench`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from statistics import median as middle

from cgroup import memory_limit
from hosts import two_hosts
from measure import Command, Run, interleave, measure, median, ratio
from models import models
from pruning import pruning
from tuning import tuning
from workloads import LARGE, MIXED, PARAMS, ROUNDS, SUBSAMPLE, TALL, TEN_TALL, TINY, WIDE, Workload

HERE = Path(__file__).parent
SPARK_PYTHON = HERE.parent / ".tools" / "bridge" / "bin" / "python"
"""The tests' environment has Spark and Java already."""
REPEATS = int(os.environ.get("REPEATS", 3))
CLOSE_REPEATS = int(os.environ.get("REPEATS", 21))
"""For differences that are smaller than the noise between two runs."""
RING_REPEATS = 7
DRAWS = 5
"""The tables of each workload over which the loss is averaged."""

type Table = Iterator[list[object]]
"""A heading, and then rows."""


def train(workload: Workload, out: Path, *flags: object, rounds: int = ROUNDS, **params: object) -> Command:
    folder = workload.make()
    given = [f"-p{name}={value}" for name, value in (PARAMS | params).items()]
    sets = ["--data", folder / "train", "--valid", folder / "valid", "--label", "label"]
    return ["xgbrun", "train", *sets, *given, "--rounds", rounds, "--model", out / "model.ubj", "--json", *flags]


def peer(name: str, workload: Workload, model: Path) -> Command:
    return [sys.executable, HERE / "peers.py", name, workload.make(), model]


def seconds(run: Run) -> float:
    return run.seconds


def mib(run: Run) -> float:
    return run.mib


def loss(run: Run) -> float:
    return float(run.printed.get("loss") or run.printed["metrics"]["valid"]["logloss"])


def warm(run: Run) -> float:
    return float(run.printed["warm_seconds"])


def round_time(run: Run) -> float:
    return float(run.printed["seconds"]["boost"] / run.printed["rounds"])


def cost(runs: list[Run]) -> str:
    return f"{median(runs, seconds):.1f} s, {median(runs, mib):.0f} MiB"


def peers(out: Path) -> Table:
    yield ["Workload", "Workers", "xgbrun", "Peer", "Its cost", "Speed", "Memory", "Loss"]
    for workload in (TALL, WIDE, MIXED):
        commands = {"1": train(workload, out), "python": peer("python", workload, out / "peer.ubj")}
        commands |= {"dask": peer("dask", workload, out / "peer.ubj"), "2": train(workload, out, "--workers", 2)}
        runs = interleave(commands | {"ray": peer("ray", workload, out / "peer.ubj")}, REPEATS)
        for workers, name in (("1", "python"), ("2", "dask"), ("2", "ray")):
            ours, theirs = runs[workers], runs[name]
            ratios = f"{ratio(theirs, ours, seconds):.2f}x", f"{ratio(ours, theirs, mib):.2f}"
            yield [
                workload.name,
                workers,
                cost(ours),
                name,
                cost(theirs),
                *ratios,
                f"{ratio(ours, theirs, loss) - 1:+.2%}",
            ]


def sampling(out: Path) -> Table:
    yield [f"With subsample={SUBSAMPLE}", "xgbrun", "python", "Speed", "Memory", "Loss"]
    commands = {"ours": train(TALL, out, subsample=SUBSAMPLE), "python": peer("sampled", TALL, out / "peer.ubj")}
    ours, theirs = interleave(commands, REPEATS).values()
    ratios = f"{ratio(theirs, ours, seconds):.2f}x", f"{ratio(ours, theirs, mib):.2f}"
    yield [TALL.name, cost(ours), cost(theirs), *ratios, f"{ratio(ours, theirs, loss) - 1:+.2%}"]


def quality(out: Path) -> Table:
    yield ["Workload", "xgbrun's loss", "Python's loss", "Difference", "Difference for each draw"]
    for workload in (TALL, WIDE, MIXED):
        draws = [workload.redrawn(seed) for seed in range(DRAWS)]
        ours = [loss(measure(train(draw, out))) for draw in draws]
        theirs = [loss(measure(peer("python", draw, out / "peer.ubj"))) for draw in draws]
        each = ", ".join(f"{a / b - 1:+.2%}" for a, b in zip(ours, theirs, strict=True))
        yield [workload.name, f"{mean(ours):.5f}", f"{mean(theirs):.5f}", f"{mean(ours) / mean(theirs) - 1:+.2%}", each]


def on_warm_cluster(commands: dict[str, Command], repeats: int) -> Table:
    """Compare jobs that time themselves. The last is the peer."""
    yield ["On `tall`", "On the warm cluster", "Speed there", "Whole process", "Memory", "Loss"]
    runs = interleave(commands, repeats)
    *_, theirs = runs.values()
    for name, own in runs.items():
        speed, memory = f"{ratio(theirs, own, warm):.2f}x", f"{ratio(own, theirs, mib):.2f}"
        yield [name, f"{median(own, warm):.1f} s", speed, cost(own), memory, f"{median(own, loss):.4f}"]


def bridge(out: Path) -> Table:
    names = {"xgbrun.dask": "bridge", "xgboost.dask": "dask"}
    return on_warm_cluster({label: peer(name, TALL, out / "peer.ubj") for label, name in names.items()}, CLOSE_REPEATS)


def spark(_: Path) -> Table:
    script, folder = [SPARK_PYTHON, HERE / "spark_peers.py"], TALL.make_joined(files=2)
    return on_warm_cluster({f"{name}.spark": [*script, name, folder] for name in ("xgbrun", "xgboost")}, REPEATS)


def predict(out: Path) -> Table:
    yield ["Workload", "xgbrun predict", "pyarrow and `inplace_predict`", "Speed"]
    model = out / "model.ubj"
    for workload in (WIDE, MIXED, TALL, TEN_TALL):
        if workload is not TEN_TALL:
            measure(train(workload, out))
        ours: Command = ["xgbrun", "predict", "--model", model, "--data", workload.make() / "train", "--json"]
        commands = {"ours": [*ours, "--out", out / "scores.parquet"], "peer": peer("predict", workload, model)}
        runs = interleave(commands, REPEATS)
        yield [
            workload.name,
            cost(runs["ours"]),
            cost(runs["peer"]),
            f"{ratio(runs['peer'], runs['ours'], seconds):.2f}x",
        ]


def overheads(out: Path) -> Table:
    yield ["Figure", "Value"]
    commands = {name: train(TALL, out, rounds=30, eval_metric=name) for name in ("logloss", "auc")}
    # A round on next to no rows is all of xgbrun's part, and some of the library's.
    runs = interleave(commands | {"idle": train(TINY, out, "--workers", 2, rounds=2000, max_depth=1)}, CLOSE_REPEATS)
    saving = median(runs["logloss"], lambda run: run.printed["seconds"]["checkpoint"] / run.printed["seconds"]["boost"])
    yield ["A round on `tall`", f"{1000 * median(runs['logloss'], round_time):.0f} ms"]
    yield ["xgbrun's own part of it, at most", f"{ratio(runs['idle'], runs['logloss'], round_time):.1%}"]
    yield ["Checkpoints add", f"{saving:.1%}"]
    yield ["Exact AUC in place of log loss adds", f"{ratio(runs['auc'], runs['logloss'], round_time) - 1:.1%}"]
    starts = [first_round(train(TINY, out, "--workers", 4)) for _ in range(11)]
    yield ["From launch to the end of the first round, 4 workers, `tiny`", f"{middle(starts):.2f} s"]


def first_round(command: Command) -> float:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        return [time.perf_counter() - start for line in process.stderr if line.startswith(b"round 1/")].pop()


def scale(out: Path) -> Table:
    yield ["Workload", "Cost", "Time, against `tall`", "Memory, against `tall`", "Memory, against the raw data"]
    runs = interleave({workload.name: train(workload, out) for workload in (TALL, TEN_TALL)}, REPEATS)
    for workload in (TALL, TEN_TALL):
        own = runs[workload.name]
        growth = [f"{ratio(own, runs['tall'], figure):.1f}x" for figure in (seconds, mib)]
        yield [workload.name, cost(own), *growth, f"{median(own, mib) / workload.all_mib:.2f}x"]


def external(out: Path) -> Table:
    yield ["Limit", "Raw features", "Storage", "Cost of 10 rounds", "Model"]
    first = None
    for limit in (8192, 1400, int(LARGE.raw_mib / 4)):
        with memory_limit(limit << 20) as limited:
            run = measure([*limited, *train(LARGE, out, "--scratch", LARGE.make(), "--max-restarts", 0, rounds=10)])
        model = (out / "model.ubj").read_bytes()
        verdict, first = "" if first is None else "the same bytes" if model == first else "other bytes", first or model
        yield [f"{limit} MiB", f"{LARGE.raw_mib:.0f} MiB", run.printed["workers"][0]["storage"], cost([run]), verdict]


def allreduce(_: Path) -> Table:
    sizes = {"1 KB": 10**3, "10 KB": 10**4, "100 KB": 10**5, "1 MB": 10**6, "10 MB": 10**7, "100 MB": 10**8}
    yield ["Milliseconds", *sizes]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "tcp,self"]
    mpirun += ["--mca", "btl_tcp_if_include", "lo"]
    for ranks in ("2", "4"):
        commands = {
            "libxgboost's ring": ["xgbrun", "exec", "--workers", ranks, "--", "allreduce"],
            "Open MPI over TCP": [*mpirun, "-n", ranks, sys.executable, str(HERE / "allreduce" / "mpi.py")],
        }
        times: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
        for name, command in [*commands.items()] * REPEATS:
            printed = subprocess.check_output([*command, *map(str, sizes.values())], text=True)
            times[name].append(json.loads(printed[printed.index("{") : printed.index("}") + 1]))
        for name, runs in times.items():
            cells = [f"{1000 * middle(run[str(size)] for run in runs):.3g}" for size in sizes.values()]
            yield [f"{name}, {ranks} ranks", *cells]


def ring(out: Path) -> Table:
    yield ["Workload", "`--ring plain`", "`--ring tls`", "The tunnel adds", "To a round it adds"]
    with two_hosts() as on_hosts:
        for workload in (TALL, WIDE):
            commands = {kind: on_hosts(train(workload, out, "--ring", kind)) for kind in ("plain", "tls")}
            plain, tls = interleave(commands, RING_REPEATS).values()
            added = [f"{ratio(tls, plain, figure) - 1:+.1%}" for figure in (seconds, round_time)]
            yield [workload.name, f"{median(plain, seconds):.1f} s", f"{median(tls, seconds):.1f} s", *added]


def main() -> None:
    in_order = (peers, sampling, quality, bridge, spark, predict, overheads, scale, external, allreduce, ring, models)
    suites = {suite.__name__: suite for suite in (*in_order, pruning, tuning)}
    if not suites.keys() >= set(sys.argv[1:]):
        sys.exit(f"the suites are: {' '.join(suites)}")
    report = HERE.parent / "dist" / "bench.md"
    report.parent.mkdir(exist_ok=True)
    with report.open("w") as file, tempfile.TemporaryDirectory() as out:
        for name in sys.argv[1:] or suites:
            print(f"\n## {name}\n", file=file)
            for number, row in enumerate(suites[name](Path(out))):
                print(
                    "|",
                    " | ".join(map(str, row)),
                    "|" + ("" if number else "\n|" + "---|" * len(row)),
                    file=file,
                    flush=True,
                )
    print(report.read_text())


if __name__ == "__main__":
    main()
