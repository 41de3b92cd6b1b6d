"""One search with Optuna: `tuning_peers.py NAME FOLDER THIRD SEED TRIALS`. It prints its figures as JSON.

The study is that of Optuna's example for XGBoost: TPE, and the median pruner after five warm-up rounds.
The clock starts after the imports, with Dask's cluster up and the categories known, and includes reading the files.
"""

import importlib
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import optuna
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost
import xgboost.dask
from peers import CORES, Categories, dask_client, dask_trainer, files_of, read
from workloads import ROUNDS, SPACE, TUNED_PARAMS, log_loss

STARTUP_TRIALS = 5
"""The median pruner's default."""
WARMUP_ROUNDS = 5

type Fit = Callable[[optuna.Trial, dict[str, Any]], tuple[xgboost.Booster, float]]
"""Trains with a trial's parameters, and returns the model and its loss, or raises `TrialPruned`."""


def suggest(trial: optuna.Trial, name: str) -> float:
    ends, _, scale = SPACE[name].partition(":")
    low, high = ends.split("..")
    if name == "max_depth":
        return int(trial.suggest_int(name, int(low), int(high)))
    return float(trial.suggest_float(name, float(low), float(high), log=scale == "log"))


def report(trial: optuna.Trial, step: int, loss: float) -> None:
    trial.report(loss, step)
    if trial.should_prune():
        raise optuna.TrialPruned


class Pruning(xgboost.callback.TrainingCallback):
    """Does what `XGBoostPruningCallback` does, without the package optuna-integration."""

    def __init__(self, trial: optuna.Trial) -> None:
        self.trial = trial

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        report(self.trial, epoch, evals_log["valid"]["logloss"][-1])
        return False


class PruningOnWorkers(xgboost.callback.TrainingCallback):
    """Stops where the median pruner will. It has the medians, which spares the workers a call in each round."""

    def __init__(self, study: optuna.Study) -> None:
        complete = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        self.limits = [math.inf] * ROUNDS
        if len(complete) >= STARTUP_TRIALS:
            for step in range(WARMUP_ROUNDS, ROUNDS):
                self.limits[step] = median(trial.intermediate_values[step] for trial in complete)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return bool(min(evals_log["valid"]["logloss"]) > self.limits[epoch])


def in_process(folder: Path, categories: Categories) -> Fit:
    def load(part: str, ref: Any) -> Any:
        features, labels = read(files_of(folder / part), categories)
        return xgboost.QuantileDMatrix(features, labels, ref=ref, nthread=CORES, enable_categorical=True)

    train = load("train", None)
    watched = [(load("valid", train), "valid")]

    def fit(trial: optuna.Trial, params: dict[str, Any]) -> tuple[xgboost.Booster, float]:
        history = dict[str, Any]()
        options: Any = {"evals": watched, "evals_result": history, "verbose_eval": False, "callbacks": [Pruning(trial)]}
        booster = xgboost.train(params | {"nthread": CORES}, train, ROUNDS, **options)
        return booster, history["valid"]["logloss"][-1]

    return fit


def on_workers(client: Any, folder: Path, categories: Categories) -> Fit:
    train = dask_trainer(client, folder, categories)

    def fit(trial: optuna.Trial, params: dict[str, Any]) -> tuple[xgboost.Booster, float]:
        result = train(params, num_boost_round=ROUNDS, callbacks=[PruningOnWorkers(trial.study)])
        losses = result["history"]["valid"]["logloss"]
        for step, loss in enumerate(losses):
            report(trial, step, loss)
        assert len(losses) == ROUNDS, "the workers stopped a trial that Optuna keeps"
        return result["booster"], losses[-1]

    return fit


def search(load: Callable[[], Fit], seed: int, trials: int) -> tuple[xgboost.Booster, dict[str, float]]:
    """Return the best model, its loss, the seconds after which it was found, and those of the whole search."""
    start = time.perf_counter()
    fit = load()
    found: dict[int, tuple[xgboost.Booster, float]] = {}

    def objective(trial: optuna.Trial) -> float:
        booster, loss = fit(trial, TUNED_PARAMS | {name: suggest(trial, name) for name in SPACE})
        found[trial.number] = booster, time.perf_counter() - start
        return loss

    pruner = optuna.pruners.MedianPruner(n_startup_trials=STARTUP_TRIALS, n_warmup_steps=WARMUP_ROUNDS)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    study.optimize(objective, n_trials=trials)
    seconds = time.perf_counter() - start
    best, found_after = found[study.best_trial.number]
    return best, {"loss": study.best_value, "found_after": found_after, "seconds": seconds}


def all_categories(folder: Path) -> Categories:
    """One file is too small to have them all."""
    table = pq.read_table(folder / "train")
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    return {name: sorted(table[name].unique().to_pylist()) for name in text}


def main(name: str, folder: Path, third: Path, seed: int, trials: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    categories = all_categories(folder)
    if name == "python":
        best, figures = search(lambda: in_process(folder, categories), seed, trials)
    else:
        with dask_client() as client:
            client.run(lambda: importlib.import_module("xgboost.dask").__name__)
            best, figures = search(lambda: on_workers(client, folder, categories), seed, trials)
    features, labels = read(files_of(third), categories)
    print(json.dumps(figures | {"third_loss": log_loss(labels, best.inplace_predict(features))}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
