"""What holds on Dask, Ray and Spark alike, and in part without an engine."""

import dataclasses
import datetime
import json

import numpy as np
import pandas as pd
import psutil
import pytest
import xgboost
from engines import ENGINES
from sklearn.metrics import roc_auc_score
from support import (
    BINARY_JOB,
    ENDLESS_JOB,
    LONG_JOB,
    Watcher,
    append_to_delta,
    cli_train,
    command,
    few_flights,
    killer,
    queries,
    rows,
    stock_scores,
    write,
)

import xgbrun

ALSO_LOCAL = pytest.mark.parametrize("engine", [*ENGINES, "local"], indirect=True)
# For what the other engines do with the code that the tests of training cover.
ONLY_DASK = pytest.mark.parametrize("engine", ["dask"], indirect=True)

PARAMS = {"objective": "binary:logistic", "subsample": 0.8}
FLAGS = ["--label", "y", "--json", *(f"-p{name}={value}" for name, value in PARAMS.items())]
SEARCH = {"eta": "0.05..0.5:log", "max_depth": [2, 3]}
SEARCH_FLAGS = ["-peta=0.05..0.5:log", "-pmax_depth=2,3"]


@pytest.fixture(scope="module")
def data(engine, tmp_path_factory):
    return engine.read(write(tmp_path_factory.mktemp("data") / "train", rows(1000), parts=4))


@pytest.fixture(scope="module")
def undisturbed(engine, data):
    return engine.train(data, **LONG_JOB, progress=False)


def test_the_model_is_that_of_the_command_line(engine, tmp_path):
    flights, params = few_flights(tmp_path), {"objective": "binary:logistic", "eval_metric": "auc", "max_depth": 3}
    job = {"label": "late", "rounds": 30, "params": {**params, "subsample": 0.8}}
    model, summary = cli_train(tmp_path, flights / "train", "--valid", flights / "valid", "--early-stopping", 5, **job)
    watcher = Watcher()
    result = engine.train(
        engine.read(flights / "train"), valid=engine.read(flights / "valid"), early_stopping=5, on_event=watcher, **job
    )

    held_out = pd.read_parquet(flights / "valid")
    known = pd.read_parquet(flights / "train")
    held_out = held_out[held_out.origin.isin(known.origin) & held_out.destination.isin(known.destination)]
    scores = stock_scores(result.model, held_out)
    assert result.model == model
    assert roc_auc_score(held_out.late, scores) > 0.6
    assert result.metrics["valid"]["auc"] == summary["metrics"]["valid"]["auc"]
    assert (result.rows, result.rounds, result.best_round) == (12_000, summary["rounds"], summary["best_round"])
    assert result.booster().num_boosted_rounds() == result.best_round
    assert result.history["valid"]["auc"] == [e["metrics"]["valid"]["auc"] for e in watcher.of("round")]
    assert len(result.history["valid"]["auc"]) == result.rounds
    assert [(w.rank, w.local_rank, w.node_rank, w.threads) for w in result.workers] == [(0, 0, 0, 1), (1, 1, 0, 1)]
    assert all(w.rows for w in result.workers)
    assert watcher.events[-1]["summary"]["rows"] == 12_000


def test_roles_and_options_mean_what_the_flags_do(engine, tmp_path):
    def made(count, seed):
        frame = rows(count, seed)
        return frame.assign(w=frame.a.abs(), start=frame.a / 9, code=np.arange(count) % 7, id=np.arange(count))

    train, one, two = (
        write(tmp_path / name, made(n, n), 3) for name, n in (("train", 3000), ("one", 300), ("two", 200))
    )
    flags = ["--weight", "w", "--base-margin", "start", "--categorical", "code", "--drop", "id"]
    first, _ = cli_train(tmp_path, train, *flags, **BINARY_JOB)
    flags += ["--init-model", tmp_path / "cli.ubj", "--valid", f"one={one}", "--valid", f"two={two}", "--workers", 2]
    model, summary = cli_train(tmp_path, train, *flags, **BINARY_JOB)

    roles = {"weight": "w", "base_margin": "start", "categorical": "code", "drop": ["id"]}
    cluster = {"threads": 2, "scratch": tmp_path, "storage": "disk", "heartbeat_timeout": 30, "join_timeout": 90.5}
    valid = {"one": engine.read(one), "two": engine.read(two)}
    result = engine.train(engine.read(train), valid=valid, init_model=first, **roles, **cluster, **BINARY_JOB)
    np.testing.assert_allclose(
        stock_scores(result.model, (probe := made(500, 9).astype({"code": "category"}))),
        stock_scores(model, probe),
        atol=1e-5,
    )
    assert result.metrics == {name: pytest.approx(values) for name, values in summary["metrics"].items()}
    assert [(w.threads, w.storage) for w in result.workers] == [(2, "disk")] * 2


def dated(count):
    """Rows with a day for filters, and columns that are no features."""
    number = np.arange(count)
    return rows(count).assign(day=pd.to_datetime(number * 7 % 30, unit="D"), id=number, tmp_1=number % 3, tmp_2=0.5)


def test_columns_and_rows_are_chosen_as_in_a_copy_of_just_those(engine, tmp_path):
    frame = dated(1500)
    kept = frame[frame.id >= 100]
    late = kept.day >= "1970-01-25"
    copies = (
        write(tmp_path / name, part[["a", "city", "y"]])
        for name, part in (("early", kept[~late]), ("late", kept[late]))
    )
    model, summary = cli_train(tmp_path, next(copies), "--valid", next(copies), **BINARY_JOB)

    (tmp_path / "names.txt").write_text("a\nci*\ntmp_*\n")
    chosen = {"features": [f"@{tmp_path / 'names.txt'}", "i?"], "drop": ["id", "tmp_[0-9]"]}
    filters = {"where": "id >= 100", "valid_where": "\"day\" >= DATE '1970-01-25'"}
    result = engine.train(engine.read(write(tmp_path / "all", frame, 3)), **chosen, **filters, **BINARY_JOB)
    assert result.model == model
    assert (result.rows, result.metrics) == (summary["rows"], summary["metrics"])
    assert {each["format"] for each in result.lineage["inputs"]} == {"frame"}
    assert "frame" in result.lineage["caveats"][0]

    # The job of the lineage trains on files, too.
    (tmp_path / "job.json").write_text(json.dumps(result.lineage["job"]))
    command("train", "--config", tmp_path / "job.json", "--data", tmp_path / "all", "--model", tmp_path / "again.ubj")
    assert (tmp_path / "again.ubj").read_bytes() == model


def test_the_workers_read_a_table_by_its_path(engine, tmp_path, monkeypatch):
    first, later, valid = (
        write(tmp_path / name, rows(n, n)) for name, n in (("first", 900), ("later", 400), ("valid", 200))
    )
    append_to_delta(tmp_path / "table", first, later)
    model, summary = cli_train(tmp_path, first, "--valid", valid, **BINARY_JOB)

    monkeypatch.chdir(tmp_path)
    result = engine.train("table", valid={"valid": [valid]}, as_of=0, **BINARY_JOB)
    assert (result.model, result.metrics) == (model, summary["metrics"])
    assert [w.rows for w in result.workers] == [450, 450]
    assert result.lineage["job"]["table_versions"] == {str(tmp_path / "table"): "0"}
    with pytest.raises(xgbrun.InputError, match="must all be paths"):
        engine.train("table", valid=engine.read(valid), **BINARY_JOB)


def test_scattered_queries_stay_whole(engine, tmp_path):
    train, valid = write(tmp_path / "train", queries(2000), 4), write(tmp_path / "valid", queries(600, 1), 3)
    job = {"label": "y", "rounds": 5, "params": {"objective": "rank:ndcg", "eval_metric": "ndcg@10", "max_depth": 3}}
    _, summary = cli_train(tmp_path, train, "--valid", valid, "--group", "query", **job)
    result = engine.train(engine.read(train), valid=engine.read(valid), group="query", **job)
    assert result.metrics["valid"] == pytest.approx(summary["metrics"]["valid"], abs=1e-4)
    assert result.rows == 2000
    assert all(w.rows for w in result.workers)


def test_the_rows_that_are_held_out_are_those_of_the_command_line(engine, tmp_path):
    train = write(tmp_path / "train", rows(2000), 4)
    _, summary = cli_train(tmp_path, train, "--valid-fraction", 0.25, **BINARY_JOB)
    result = engine.train(engine.read(train), valid_fraction=0.25, **BINARY_JOB)
    assert (result.rows, result.metrics["valid"]) == (summary["rows"], pytest.approx(summary["metrics"]["valid"]))


def test_a_worker_without_training_rows_gets_no_validation_rows(engine, tmp_path):
    train, valid = write(tmp_path / "train", rows(1)), write(tmp_path / "valid", rows(200, 1), 2)
    _, summary = cli_train(tmp_path, train, "--valid", valid)
    result = engine.train(engine.read(train), valid=engine.read(valid), label="y", rounds=10)
    assert [w.rows for w in result.workers] == [1, 0]
    assert result.metrics["valid"] == pytest.approx(summary["metrics"]["valid"])


@pytest.mark.parametrize(("victim", "rank"), [("rank", 1), ("plugin", 0), ("engine", 0), ("engine", 1)])
@pytest.mark.cluster
def test_a_loss_resumes_from_a_checkpoint_to_the_same_model(engine, data, undisturbed, victim, rank):
    watcher = killer(victim, rank)
    result = engine.train(data, **LONG_JOB, on_event=watcher, progress=False, join_timeout=120)
    assert result.model == undisturbed.model
    assert result.restarts == len(watcher.of("restart")) == 1
    assert watcher.of("resume")[0]["round"] == watcher.of("restart")[0]["round"] > 0


@pytest.mark.cluster
def test_a_checkpoint_folder_outlives_a_job_that_runs_out_of_restarts(engine, data, undisturbed, tmp_path):
    job = {**LONG_JOB, "checkpoint": tmp_path, "progress": False}
    with pytest.raises(xgbrun.LostError, match=r"^rank 1"):
        engine.train(data, **job, on_event=killer("rank"), max_restarts=0)
    watcher = Watcher()
    assert engine.train(data, **job, on_event=watcher).model == undisturbed.model
    assert watcher.of("round")[0]["round"] == watcher.of("resume")[0]["round"] + 1 > 1


def test_max_time_gives_the_model_of_the_rounds_so_far(engine, data):
    job = {**BINARY_JOB, "progress": False}
    result = engine.train(data, **job | {"rounds": 10**7}, max_time=3, checkpoint_every=1, ring="plain")
    assert result.stopped_by == "max_time"
    assert result.booster().num_boosted_rounds() == result.rounds < 10**7


def test_failures_give_their_root_cause_and_leave_the_cluster_usable(engine, data, tmp_path):
    spoiled = rows(1000).astype({"y": "float64"})
    spoiled.loc[510, "y"] = None
    watcher = Watcher()
    with pytest.raises(xgbrun.InputError, match=r'train .*, row \d+: label "y" is null') as caught:
        engine.train(engine.read(write(tmp_path / "spoiled", spoiled, 2)), **BINARY_JOB, on_event=watcher)
    assert (caught.value.column, caught.value.row) == ("y", 11)
    with pytest.raises(xgbrun.InputError, match="`early_stopping` needs a `valid` set"):
        engine.train(data, **BINARY_JOB, early_stopping=3, on_event=watcher)
    with pytest.raises(xgbrun.InputError, match='group "q" is missing'):
        engine.train(data, **BINARY_JOB, group="q")
    with pytest.raises(Exception, match="division by zero"):
        engine.train(engine.broken(data), **BINARY_JOB, on_event=watcher)
    assert not watcher.of("restart")
    assert engine.train(data, **BINARY_JOB).rows == 1000


def test_an_interrupt_stops_everything(engine, data):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        engine.train(data, **ENDLESS_JOB, on_event=Watcher(interrupt), progress=False)
    assert engine.train(data, **BINARY_JOB).rows == 1000


def as_text(params):
    return {name: str(value) for name, value in params.items()}


@ALSO_LOCAL
def test_evaluate_gives_the_numbers_of_the_command_line(engine, tmp_path):
    other, _ = cli_train(tmp_path, write(tmp_path / "few", rows(300)[["n", "y"]]), **BINARY_JOB)
    (tmp_path / "other.ubj").write_bytes(other)
    model, _ = cli_train(tmp_path, write(tmp_path / "train", rows(1000).drop(columns="n")), **BINARY_JOB)
    frame = rows(600, 1).assign(w=np.arange(600) % 3 + 1.0, shop=np.arange(600) % 4, id=np.arange(600), unused=0.5)
    data = write(tmp_path / "test", frame, 3)
    flags = ["--weight", "w", "--by", "shop", "--metric", "auc", "--metric", "f1", "--threshold", 0.4, "--seed", 7]
    flags += ["--where", "id >= 50", "--model", tmp_path / "cli.ubj", "--against", tmp_path / "other.ubj"]
    expected = json.loads(command("eval", "--data", data, "--json", *flags))

    options = {"weight": "w", "by": "shop", "metric": ["auc", "f1"], "threshold": 0.4, "seed": 7, "where": "id >= 50"}
    result = engine.call("evaluate", model, engine.read(data), against=tmp_path / "other.ubj", **options)
    assert (result.rows, result.metrics, result.confusion) == (550, expected["metrics"], expected["confusion"])
    assert dataclasses.asdict(result.against) == expected["against"]
    assert [dataclasses.asdict(segment) for segment in result.by["shop"]] == expected["by"]["shop"]
    assert result.table("shop")["against-f1"].to_pylist() == [each["against"]["f1"] for each in expected["by"]["shop"]]
    kept = frame[50:]
    assert result.metrics["auc"] == pytest.approx(
        roc_auc_score(kept.y, stock_scores(model, kept), sample_weight=kept.w)
    )
    assert len(result.workers) == 2


@ONLY_DASK
def test_evaluate_keeps_scattered_queries_whole(engine, tmp_path):
    data = write(tmp_path / "data", queries(600), 3)
    model, _ = cli_train(tmp_path, data, "--group", "query", rounds=3, params={"objective": "rank:ndcg"})
    expected = json.loads(
        command("eval", "--model", tmp_path / "cli.ubj", "--data", data, "--group", "query", "--json")
    )
    result = engine.call("evaluate", model, engine.read(data))  # The model names its group.
    assert result.metrics == pytest.approx(expected["metrics"])


@ALSO_LOCAL
def test_cv_gives_the_numbers_and_periods_of_the_command_line(engine, tmp_path):
    # The rows are in the order of time, so in the first folds the last rank has none to train on.
    data = write(tmp_path / "data", rows(900).assign(day=pd.to_datetime(np.arange(900) // 20, unit="D")), 4)
    flags = ["--features", "a", "--features", "city", "--time", "day", "--gap", "2d", "--folds", 3, "--rounds", 5]
    expected = json.loads(command("cv", "--data", data, "-pmax_depth=2,3", *flags, *FLAGS))

    options = {"features": ["a", "city"], "time": "day", "gap": datetime.timedelta(days=2), "folds": 3, "rounds": 5}
    result = engine.call("cv", engine.read(data), label="y", params=PARAMS, search={"max_depth": [2, 3]}, **options)
    assert sorted(result.table()["max_depth"].to_pylist()) == [2, 3]
    for candidate, printed in zip(result.candidates, expected["candidates"], strict=True):
        assert (as_text(candidate.params), candidate.best_round) == (printed["params"], printed["best_round"])
        assert candidate.history["mean"]["logloss"] == [each["mean"]["logloss"] for each in printed["history"]]
        assert candidate.metrics["mean"]["logloss"] == min(candidate.history["mean"]["logloss"])
    assert [(period.train.rows, period.valid.rows) for period in result.periods] == [
        (period["train"]["rows"], period["valid"]["rows"]) for period in expected["periods"]
    ]
    assert all(pd.Timestamp(p.valid.first) - pd.Timestamp(p.train.last) > pd.Timedelta(days=2) for p in result.periods)


@ALSO_LOCAL
def test_tune_gives_the_trials_and_the_model_of_the_command_line(engine, tmp_path):
    data, valid = write(tmp_path / "train", rows(900), 3), write(tmp_path / "valid", rows(300, 1), 2)
    flags = ["--valid", valid, "--trials", 5, "--seed", 3, "--rounds", 8]
    expected = json.loads(command("tune", "--data", data, "--model", tmp_path / "m.ubj", *flags, *SEARCH_FLAGS, *FLAGS))

    options = {"valid": engine.read(valid), "trials": 5, "seed": 3, "rounds": 8}
    result = engine.call("tune", engine.read(data), label="y", params=PARAMS, search=SEARCH, **options)
    assert result.model == (tmp_path / "m.ubj").read_bytes()
    assert [{**dataclasses.asdict(each), "params": as_text(each.params)} for each in result.trials] == expected[
        "trials"
    ]
    assert (result.best.number, result.metrics) == (expected["best"]["number"], expected["best"]["metrics"])
    assert result.booster().num_boosted_rounds() == result.rounds
    assert min(result.table()[f"{result.set}-logloss"].to_pylist()) == result.metrics[result.set]["logloss"]
    assert xgbrun.train(data, label="y", params=result.params, rounds=result.rounds).model == result.model


@ONLY_DASK
@pytest.mark.cluster
def test_a_loss_resumes_a_search_from_its_checkpoint(engine, tmp_path):
    data = write(tmp_path / "train", rows(1000), 4)
    job = {"label": "y", "params": PARAMS, "search": SEARCH, "folds": 2, "trials": 8, "rounds": 40, "progress": False}
    undisturbed = xgbrun.tune(data, **job)
    watcher = killer("engine")
    result = engine.call("tune", engine.read(data), **job, on_event=watcher, checkpoint_every=0.1, join_timeout=120)
    assert (result.model, result.trials) == (undisturbed.model, undisturbed.trials)
    assert result.restarts == len(watcher.of("restart")) == 1
    assert watcher.of("resume")[0]["round"] == watcher.of("restart")[0]["round"] > 0


@ALSO_LOCAL
def test_callbacks_an_objective_and_a_metric_give_the_same_bytes_after_a_loss(engine, data):
    def logistic(margins, rows):
        odds = 1 / (1 + np.exp(-margins))
        return odds - rows.get_label(), odds * (1 - odds)

    def median(margins, rows):
        return "median", np.median(margins[rows.get_label() == 1])

    class Wandering(xgboost.callback.TrainingCallback):
        """Its state would change the model, were it called twice for a round."""

        def __init__(self, act):
            self.rng, self.act = np.random.default_rng(0), act

        def after_iteration(self, model, epoch, evals_log):
            model.set_param("eta", self.rng.uniform(0.1, 0.5))
            model.set_attr(trees=len(model.get_dump()), median=evals_log["train"]["median"][-1])
            if epoch == 3:
                self.act()
            return epoch == 7

    job = {**LONG_JOB, "obj": logistic, "custom_metric": median, "train_metrics": True, "progress": False}
    watcher = Watcher()

    def kill():
        psutil.Process(watcher.of("worker")[1]["pid"]).kill()

    want = xgbrun.train(rows(1000), callbacks=[Wandering(lambda: None)], workers=1, threads=1, **job)
    result = engine.train(data, callbacks=[Wandering(kill)], on_event=watcher, **job)
    assert (result.restarts, result.rounds, result.booster().attr("trees")) == (1, 8, "8")
    assert (result.model, result.history) == (want.model, want.history)

    rows_seen = xgbrun.Metric("rows", sums=lambda scores, _: [len(scores)], value=sum)
    counted = engine.train(data, custom_metric=rows_seen, train_metrics=True, **BINARY_JOB)
    assert counted.metrics["train"]["rows"] == 1000
