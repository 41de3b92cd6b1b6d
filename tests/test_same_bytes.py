"""The same rows and job give the same file. Each seed draws a table, a job, and a way to run it."""

import contextlib
import os
import signal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import SOAK, put, split, write_ipc

pytestmark = pytest.mark.soak

# For each task: its parameters, how its labels follow from a signal, and metrics that suit it.
TASKS = [
    ({"objective": "binary:logistic"}, "binary", ["logloss", "auc", "aucpr", "error"]),
    ({"objective": "reg:squarederror"}, "number", ["rmse", "mae", "mphe"]),
    ({"objective": "multi:softprob"}, "classes", ["mlogloss", "merror", "auc"]),
    ({"objective": "rank:ndcg"}, "grades", ["ndcg@5", "ndcg-", "auc"]),
    ({"objective": "survival:cox"}, "times", ["cox-nloglik"]),
    ({"objective": "reg:quantileerror", "quantile_alpha": "[0.2,0.9]"}, "number", ["quantile"]),
    ({"objective": "reg:absoluteerror"}, "two numbers", ["mae", "rmse"]),
    ({"objective": "survival:aft"}, "bounds", ["aft-nloglik", "interval-regression-accuracy"]),
    ({"objective": "binary:logistic", "scale_pos_weight": 4}, "two binary", ["logloss", "auc"]),
    ({"objective": "count:poisson"}, "counts", ["poisson-nloglik", "rmse"]),
    ({"objective": "rank:map"}, "binary", ["map", "pre@3", "aucpr"]),
    ({"objective": "reg:expectileerror", "expectile_alpha": "[0.3,0.6]"}, "number", ["expectile"]),
    ({"objective": "reg:tweedie"}, "counts", ["tweedie-nloglik@1.5"]),
    ({"objective": "reg:gamma"}, "positive", ["gamma-deviance", "gamma-nloglik", "mape"]),
    ({"objective": "reg:pseudohubererror"}, "two numbers", ["mphe"]),
    ({"objective": "rank:pairwise"}, "grades", ["ndcg"]),
    ({"objective": "binary:hinge"}, "binary", ["error", "ams@0.2"]),
    ({"objective": "reg:squaredlogerror"}, "positive", ["rmsle"]),
    ({"objective": "multi:softmax"}, "classes", ["merror", "aucpr"]),
    ({"objective": "binary:logitraw"}, "binary", ["auc", "ndcg@50", "map@50"]),
    ({"objective": "reg:logistic"}, "chances", ["logloss", "rmse"]),
]
CLASSES = 4
# From so many rows on, a worker reorders them.
REORDERED_ROWS = 131_072


def labels_of(kind, signal, rng):
    grades, time = np.digitize(signal, [-1, 0, 1]), np.exp(signal).round(1) + 0.1
    seen = rng.random(len(signal)) < 0.7
    return {
        "number": [signal],
        "two numbers": [signal, 1e4 * np.sin(signal)],
        "binary": [1 * (signal > 0)],
        "two binary": [1 * (signal > 0), 1 * (signal > 1.5)],
        "chances": [1 / (1 + np.exp(-signal))],
        "positive": [time],
        "counts": [np.floor(time)],
        "classes": [grades],
        "grades": [grades],
        "times": [np.where(seen, time, -time)],
        "bounds": [time, np.where(seen, time, np.inf)],
    }[kind]


def draw_table(rng, rows, kind, outputs):
    """Return features that make many splits tie, with labels y0..., weights w, queries q and margins m0..."""
    a, b = rng.standard_normal((2, rows))
    few, city = rng.integers(0, 4, rows), rng.integers(0, 9, rows)
    signal = a + np.sin(2 * b) + few / 3 + np.cos(3.0 * city) + rng.standard_normal(rows) / 2 - 0.5
    queries = rng.integers(0, rows // 12, rows)
    table = pa.table(
        {
            "a": a,
            "copy": a,
            "mirror": -a.round(1),
            "b": pa.array(b, mask=rng.random(rows) < 0.1),
            "few": few,
            "city": [f"city {k}" for k in city],
            "q": queries,
            "w": (10 ** rng.uniform(-3, 6, rows // 12))[queries],
        }
    )
    table = put(table, **{f"y{i}": labels for i, labels in enumerate(labels_of(kind, signal, rng))})
    table = put(table, **{f"m{i}": rng.normal(scale=0.3, size=rows) for i in range(outputs)})
    # If the rows are sorted, a worker may get only one class, or have no missing value.
    return table.take(np.argsort(signal)) if rng.random() < 0.3 else table


def draw_params(rng, given, metrics):
    def chance(p):
        return rng.random() < p

    params = {**given, "eval_metric": list(rng.permutation(metrics)), "seed": rng.integers(1000)}
    params |= {"max_depth": rng.choice([3, 6, 12]), "min_child_weight": rng.choice([0, 1]), "eta": 0.3}
    if chance(0.7):
        params |= {"subsample": 0.7, "sampling_method": "gradient_based" if chance(0.25) else "uniform"}
    elif chance(0.3):
        params["num_parallel_tree"] = 2
    if chance(0.4):
        params[rng.choice(["colsample_bytree", "colsample_bylevel", "colsample_bynode"])] = 0.6
    if chance(0.2):
        params |= {"grow_policy": "lossguide", "max_leaves": 12, "max_depth": 0}
    if chance(0.2):
        params |= {"rate_drop": 0.3, "one_drop": rng.integers(2)}
    if chance(0.3):
        params["multi_strategy"] = "multi_output_tree"
    if given["objective"].startswith("rank:") and chance(0.5):
        params |= {"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 2}
    if given["objective"] == "survival:aft":
        params["aft_loss_distribution"] = rng.choice(["normal", "logistic", "extreme"])
    return params


def draw_job(seed, rng):
    """Return a job without its files, and the tables of its sets."""
    given, kind, metrics = TASKS[seed % len(TASKS)]
    ranks = given["objective"].startswith("rank:")
    takes_weights = ranks or "ndcg@50" not in metrics  # Ranking metrics weigh queries, not rows.
    targets = 2 if kind.startswith("two") else 1
    outputs = CLASSES if kind == "classes" else 2 if any(name.endswith("_alpha") for name in given) else targets
    job = {"p": draw_params(rng, given, metrics), "rounds": 6, "label": [f"y{i}" for i in range(targets)], "drop": []}
    if kind == "bounds":
        job |= {"label": [], "label_lower": "y0", "label_upper": "y1"}
    for role, columns, used in [
        ("group", ["q"], ranks),
        ("weight", ["w"], rng.random() < 0.6 and takes_weights),
        ("base_margin", [f"m{i}" for i in range(outputs)], rng.random() < 0.3),
    ]:
        job.setdefault(role if used else "drop", []).extend(columns)
    if "rate_drop" not in job["p"] and rng.random() < 0.4:
        job |= {"early_stopping": 2, "rounds": 12}
        if rng.random() < 0.5:  # Rounds then change only the last bits of the metrics, or nothing.
            job["p"]["eta"] = 1e-7

    rows = int(rng.integers(600, 3000))
    if seed % 25 == 24:
        rows += REORDERED_ROWS * 5 // 4
        job["p"]["max_depth"] = 3
    tables = {"data": draw_table(rng, rows, kind, outputs)}
    if rng.random() < 0.3:
        job["valid_fraction"] = 0.2
    else:
        tables["valid"] = draw_table(rng, int(rng.integers(40, 1000)), kind, outputs)
    return job, tables


def draw_files(rng, folder, table):
    """Write the rows in their order, in files of one format and of any sizes."""
    folder.mkdir()
    form = rng.choice(["parquet", "arrow", "csv"])
    for i, part in enumerate(split(table, sorted(rng.integers(0, len(table), rng.integers(0, 6))))):
        path, rows = folder / f"part-{i}.{form}", int(rng.choice([100, 100_000]))
        if form == "parquet":
            pq.write_table(part, path, row_group_size=rows)
        elif form == "arrow":
            write_ipc(path, part, rows=rows)
        else:
            pyarrow.csv.write_csv(part, path)
    return folder


def draw_cluster(seed, rng):
    most = 16 if seed % 8 == 0 else 4
    storage = rng.choice(["memory", "disk", "external"])
    return {"workers": rng.integers(most // 2 - 1, most + 1), "threads": rng.integers(1, 5), "storage": storage}


@pytest.mark.parametrize("seed", range(1000 if SOAK else 42))
def test_same_bytes(bench, seed):
    rng = np.random.default_rng(seed)
    job, tables = draw_job(seed, rng)
    plain = bench.train(**job, **{name: bench.write(name, table) for name, table in tables.items()}, threads=1)
    assert not [warning for warning in plain.warnings if "another model" in warning]

    job |= {name: draw_files(rng, bench.dir / f"other {name}", table) for name, table in tables.items()}
    course, history = rng.choice(["whole", "resumed", "killed"], p=[0.5, 0.3, 0.2]), {}
    if course == "resumed":  # It goes on with more or fewer workers.
        job["checkpoint"] = bench.dir / "kept"
        history = bench.train(**job | {"rounds": 2}, **draw_cluster(seed, rng)).history
    run = bench.start("train", **job, **draw_cluster(seed, rng))
    if course == "killed":
        kill_a_worker(run)
    run.finish()
    assert run.model.read_bytes() == plain.model.read_bytes()
    assert history | run.history == plain.history


def kill_a_worker(run):
    """Kill the last rank soon after the first checkpoint. A short job may have ended by then."""
    run.until("checkpoint")
    with contextlib.suppress(ProcessLookupError):
        os.kill(run.events("worker")[-1]["pid"], signal.SIGKILL)
