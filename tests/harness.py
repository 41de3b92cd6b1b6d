"""Runs the built xgbrun as a user would, and makes data for it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost

ROOT = Path(__file__).parent.parent
BINARY = Path(os.environ.get("XGBRUN_TEST_BINARY", ROOT / "bin" / "xgbrun"))
RACE_BINARY = ROOT / "bin" / "xgbrun-race"  # It has the race detector, and so have the workers that it starts.
FLIGHTS = ROOT / "testdata" / "flights"
PATIENCE = 120  # Only a hang takes this long.
# Set by make soak. A test that is marked "soak" reads it to choose between all of its cases and a short slice.
SOAK = os.environ.get("XGBRUN_SOAK") == "1"

SECRET = {"XGBRUN_SECRET": "sixteen characters or more"}

# A job that is long enough to disturb, with sampling and early stopping.
SAMPLED_JOB = {
    "data": FLIGHTS / "train",
    "valid": FLIGHTS / "valid",
    "label": "late",
    "rounds": 60,
    "early_stopping": 20,
    "p": {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"], "subsample": 0.8, "colsample_bytree": 0.8},
}
# The same on 3,500 rows. Its rounds take a fraction of a second in all, so disturb it at once, or use Run.paused.
SHORT_JOB = {
    **SAMPLED_JOB,
    "data": FLIGHTS / "train" / "part-2.parquet",
    "valid": FLIGHTS / "train" / "part-4.parquet",
    "rounds": 30,
    "p": {**SAMPLED_JOB["p"], "eta": 0.05, "max_depth": 3},
}
ENDLESS_JOB = {"data": SHORT_JOB["data"], "label": "late", "rounds": 100_000}

# The example for xgbrun exec. xgboost imports pandas and scikit-learn if it can, which takes longer than all the rest.
EXEC_EXAMPLE = [
    sys.executable,
    "-c",
    "import runpy, sys; sys.modules.update(pandas=None, sklearn=None); runpy.run_path(sys.argv[1], {}, '__main__')",
    ROOT / "examples" / "exec" / "train.py",
]


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XGBRUN_", "OMP_", "CUDA_", "NCCL_"))}
    # Spinning OpenMP threads run ten times slower on a machine that is busy with other work.
    return {**inherited, "OMP_WAIT_POLICY": "passive", **{k: str(v) for k, v in more.items()}}


def flags(**options):
    """Turn early_stopping=5 into --early-stopping 5, lists into repeats, and p={...} into parameters."""
    words = []
    for name, given in options.items():
        if name == "p":
            given = [f"{k}={v}" for k, values in given.items() for v in listed(values)]
        for value in listed(given):
            flag = "-p" if name == "p" else "--" + name.replace("_", "-")
            words += [flag] if value is True else [flag, str(value)]
    return words


def listed(value):
    return value if isinstance(value, list) else [value]


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Run:
    """One xgbrun command with events, from its start. Its files go into a new folder under parent."""

    def __init__(self, parent, command, *args, env=None, cwd=None, prefix=(), binary=BINARY, **options):
        self.dir = Path(parent) / f"run-{uuid.uuid4().hex[:8]}"
        self.dir.mkdir()
        self._events, self._read = [], 0
        if command == "train":
            self.model = Path(options.setdefault("model", self.dir / "model.ubj"))
        if command == "predict":
            self.out = Path(options.setdefault("out", self.dir / "out.parquet"))
        if command != "exec":
            options["json"] = True
        words = [*prefix, binary, command, *flags(events=self.dir / "events", **options), *args]
        with open(self.dir / "stdout", "w") as out, open(self.dir / "stderr", "w") as err:
            self.process = subprocess.Popen(words, stdout=out, stderr=err, env=environment(**env or {}), cwd=cwd)

    @property
    def stdout(self):
        return (self.dir / "stdout").read_text()

    @property
    def stderr(self):
        return (self.dir / "stderr").read_text()

    @property
    def summary(self):
        return json.loads(self.stdout)

    @property
    def warnings(self):
        return [e["message"] for e in self.events("warning")]

    @property
    def notes(self):
        return [e["message"] for e in self.events("note")]

    @property
    def learned(self):
        """The model without what xgbrun stores of its job and its columns."""
        booster = self.booster
        booster.set_attr(xgbrun=None)
        return booster.save_raw()

    @property
    def history(self):
        """The metrics of each round. One that was repeated after a restart must have come out the same."""
        rounds = {}
        for e in self.events("round"):
            assert rounds.setdefault(e["round"], e["metrics"]) == e["metrics"]
        return rounds

    @property
    def booster(self):
        return xgboost.Booster(model_file=self.model)

    @property
    def table(self):
        return pq.read_table(self.out)

    def events(self, kind=None):
        # Waiting polls this, so it parses each line only once.
        with contextlib.suppress(FileNotFoundError), open(self.dir / "events", "rb") as file:
            file.seek(self._read)
            for line in file.read().split(b"\n")[:-1]:
                self._events.append(json.loads(line))
                self._read += len(line) + 1
        return [e for e in self._events if kind in (None, e["event"])]

    def until(self, kind, count=1, **at_least):
        """Wait for an event, and return it."""

        def found():
            running = self.process.poll() is None
            matches = [e for e in self.events(kind) if all(e[k] >= v for k, v in at_least.items())]
            assert running or len(matches) >= count, f"the job ended before {kind}:\n{self.stderr}"
            return matches[count - 1 :]

        return wait_for(found, kind)[0]

    def pid(self, rank):
        return [e["pid"] for e in self.events("worker") if e["rank"] == rank][-1]

    @contextlib.contextmanager
    def paused(self, round):
        """Hold the job soon after a round, by stopping its last rank, for less than the heartbeat timeout."""
        self.until("round", round=round)
        pid = self.events("worker")[-1]["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def survivors(self):
        return [e["pid"] for e in self.events("worker") if alive(e["pid"])]

    def finish(self, code=0):
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        assert self.process.returncode == code, self.stderr[-3000:]
        wait_for(lambda: not self.survivors(), "the workers to end")
        return self

    def same_as(self, other):
        assert self.model.read_bytes() == other.model.read_bytes()
        assert self.history == other.history
        assert all(self.summary[key] == other.summary[key] for key in ("rounds", "best_round", "rows", "metrics"))

    def error(self, code=2):
        """Wait for the job to fail cleanly, and return its one message."""
        self.finish(code)
        (message,) = [line for line in self.stderr.splitlines() if line.startswith("xgbrun: ")]
        assert "goroutine" not in self.stderr and "Stack trace" not in self.stderr
        assert {f.name for f in self.dir.iterdir()} <= {"events", "stdout", "stderr"}
        return message.removeprefix("xgbrun: ")


class Agent:
    """A running xgbrun worker. Its address is known once it listens."""

    def __init__(self, parent, listen="127.0.0.1:0", env=None, cwd=None, prefix=(), binary=BINARY, **options):
        self.log = Path(parent) / f"agent-{uuid.uuid4().hex[:8]}.log"
        words = [*prefix, binary, "worker", *flags(listen=listen, **{"data_root": [parent, FLIGHTS], **options})]
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(words, stdout=log, stderr=log, env=environment(**env or {}), cwd=cwd)
        self.address = self.until(r"listening on (\S+)\n")[1]

    def until(self, pattern):
        def found():
            running, match = self.process.poll() is None, re.search(pattern, self.log.read_text())
            assert running or match, self.log.read_text()
            return match

        return wait_for(found, pattern)


def listing(*agents):
    return ",".join(a.address for a in agents)


@dataclass
class Bench:
    """Runs jobs and writes data in a test's folder."""

    dir: Path

    def __post_init__(self):
        self.runs, self.agents = [], []

    def agent(self, *args, **options):
        self.agents.append(Agent(self.dir, *args, **options))
        return self.agents[-1]

    def start(self, command, *args, **options):
        self.runs.append(Run(self.dir, command, *args, **options))
        return self.runs[-1]

    def train(self, **options):
        return self.start("train", **{"label": "y", "rounds": 10, **options}).finish()

    def refuse(self, **options):
        return self.start("train", **{"label": "y", "rounds": 10, **options}).error()

    def predict(self, **options):
        return self.start("predict", **options).finish().table

    def scores(self, run, data, **options):
        return matrix(self.predict(model=run.model, data=data, **options))

    def write(self, name, table, cuts=(), **options):
        """Write a table, cut at the given rows, or a list of tables, as Parquet files in a folder."""
        folder = self.dir / name
        folder.mkdir(parents=True, exist_ok=True)
        parts = table if isinstance(table, list) else split(table, cuts)
        for i, part in enumerate(parts):
            pq.write_table(part, folder / f"part-{i}.parquet", **options)
        return folder

    def close(self):
        for started in self.runs + self.agents:
            started.process.kill()
            started.process.wait()


def write_ipc(path, table, new=pa.ipc.new_file, rows=None, **options):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


def split(table, cuts):
    edges = [0, *cuts, len(table)]
    return [table.slice(edges[i], edges[i + 1] - edges[i]) for i in range(len(edges) - 1)]


def matrix(predictions):
    names = [n for n in predictions.column_names if n.startswith(("prediction", "contrib_", "leaf_"))]
    return np.column_stack([predictions[n].to_numpy() for n in names]).squeeze()


def put(table, **columns):
    for name, values in columns.items():
        values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        at = table.schema.get_field_index(name)
        table = table.set_column(at, name, values) if at >= 0 else table.append_column(name, values)
    return table


def spoil(table, name, row, value):
    values = table[name].to_pylist()
    values[row] = value
    return put(table, **{name: pa.array(values, table[name].type)})


def features(rows, seed=0, coarse=False):
    """Features with nulls and categories, and a margin that depends on all of them.

    Coarse ones have so few values that every sketch finds the same cuts.
    """
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, rows))
    if coarse:
        a, b = a.round(1), b.round(1)
    n, city = rng.integers(0, 50, rows), rng.integers(0, 12, rows)
    table = pa.table(
        {
            "a": a,
            "b": pa.array(b, mask=rng.random(rows) < 0.1),
            "n": n,
            "city": pa.array([f"city {k}" for k in city], mask=rng.random(rows) < 0.05),
        }
    )
    return table, a + np.sin(2 * b) + (n - 25) / 40 + np.cos(3.0 * city) + rng.standard_normal(rows) / 2


def binary(rows, seed=0, coarse=False):
    table, margin = features(rows, seed, coarse)
    return put(table, y=(margin > 0).astype(np.int64))


def frame(table, columns=("a", "b", "n", "city")):
    """A table's features as Python's xgboost wants them."""
    data = table.select(list(columns)).to_pandas()
    return data.astype(dict.fromkeys(data.select_dtypes("str"), "category"))


def dmatrix(table, quantile=False, **options):
    kind = xgboost.QuantileDMatrix if quantile else xgboost.DMatrix
    return kind(frame(table), enable_categorical=True, **options)
