"""One job with another way to run XGBoost: `peers.py NAME FOLDER OUT`. It prints its figures as JSON.

Each peer has two cores, imports only what it needs, and gets its best case: files that are dealt
out evenly, categories that are known beforehand, and quantile matrices.
"""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xgboost
from workloads import PARAMS, ROUNDS, SUBSAMPLE

CORES = 2

Categories = dict[str, list[str]]  # Ray cannot pickle a `type` statement.


def files_of(folder: Path) -> list[str]:
    return sorted(map(str, folder.iterdir()))


def find_categories(folder: Path) -> Categories:
    first = files_of(folder / "train")[0]
    text = [field.name for field in pq.read_schema(first) if pa.types.is_string(field.type)]
    return {name: sorted(pq.read_table(first, columns=[name])[name].unique().to_pylist()) for name in text}


def in_pandas(table: Any, categories: Categories) -> Any:
    frame = table.to_pandas()
    for name, values in categories.items():
        frame[name] = frame[name].cat.set_categories(values)
    return frame


def read(files: list[str], categories: Categories) -> tuple[Any, Any]:
    """Return features and labels. Numbers alone go to XGBoost as Arrow."""
    table = pq.read_table(files, read_dictionary=list(categories))
    features = table.drop_columns("label")
    return in_pandas(features, categories) if categories else features, table["label"].to_numpy()


def boost(
    folder: Path, threads: int, rank: int = 0, ranks: int = 1, subsample: float = 1
) -> tuple[xgboost.Booster, float]:
    categories, history = find_categories(folder), dict[str, Any]()

    def load(part: str, ref: Any) -> Any:
        features, labels = read(files_of(folder / part)[rank::ranks], categories)
        return xgboost.QuantileDMatrix(features, labels, ref=ref, nthread=threads, enable_categorical=True)

    train = load("train", None)
    watched = [(load("valid", train), "valid")]
    params = PARAMS | {"nthread": threads, "subsample": subsample}
    booster = xgboost.train(params, train, ROUNDS, evals=watched, evals_result=history, verbose_eval=False)
    return booster, float(history["valid"]["logloss"][-1])


def python(folder: Path, out: Path, subsample: float = 1) -> dict[str, float]:
    booster, loss = boost(folder, CORES, subsample=subsample)
    booster.save_model(out)
    return {"loss": loss}


def sampled(folder: Path, out: Path) -> dict[str, float]:
    return python(folder, out, SUBSAMPLE)


def dask_client() -> Any:
    import distributed

    settings: Any = {"host": "127.0.0.1", "dashboard_address": None}
    return distributed.Client(n_workers=CORES, threads_per_worker=1, **settings)


def on_dask(job: Any) -> dict[str, float]:
    """Time a job on a cluster that is up already."""
    with dask_client() as client:
        start = time.perf_counter()
        return {"loss": job(client), "warm_seconds": time.perf_counter() - start}


def dask_trainer(client: Any, folder: Path, categories: Categories) -> Any:
    """Load both sets onto the workers, and return `xgboost.dask.train` with them filled in."""
    import dask.dataframe as dd
    import xgboost.dask

    workers = list(client.nthreads())

    def features(file: str) -> Any:
        return in_pandas(pq.read_table(file, read_dictionary=list(categories)).drop_columns("label"), categories)

    def labels(file: str) -> Any:
        return pq.read_table(file, columns=["label"])["label"].to_pandas()

    def load(part: str, ref: Any) -> Any:
        places = [(file, workers[i % CORES]) for i, file in enumerate(files_of(folder / part))]
        parts = ([client.submit(f, file, workers=worker) for file, worker in places] for f in (features, labels))
        x, y = (dd.from_delayed(futures, verify_meta=False) for futures in parts)
        return xgboost.dask.DaskQuantileDMatrix(client, x, y, ref=ref, enable_categorical=True)

    train, tracker = load("train", None), xgboost.collective.Config(tracker_host_ip="127.0.0.1")
    watched = [(load("valid", train), "valid")]
    return partial(xgboost.dask.train, client, dtrain=train, evals=watched, verbose_eval=False, coll_cfg=tracker)


def dask(folder: Path, out: Path) -> dict[str, float]:
    import xgboost.dask  # noqa: F401 (It takes a while, and the warm cluster's clock must not count that.)

    categories = find_categories(folder)

    def job(client: Any) -> Any:
        result = dask_trainer(client, folder, categories)(PARAMS, num_boost_round=ROUNDS)
        result["booster"].save_model(out)
        return result["history"]["valid"]["logloss"][-1]

    return on_dask(job)


def bridge(folder: Path, out: Path) -> dict[str, float]:
    """Not a peer: xgbrun on the same Dask cluster."""
    import dask.dataframe as dd

    import xgbrun.dask

    def job(client: Any) -> Any:
        train, valid = (dd.read_parquet(folder / part) for part in ("train", "valid"))
        result = xgbrun.dask.train(client, train, "label", valid=valid, params=PARAMS, rounds=ROUNDS, progress=False)
        result.save(out)
        return result.metrics["valid"]["logloss"]

    return on_dask(job)


def ray(folder: Path, out: Path) -> dict[str, float]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Stay on loopback.
    import ray.train.xgboost

    def rank() -> None:
        own = ray.train.get_context().get_world_rank()
        booster, loss = boost(folder, 1, own, CORES)
        if own == 0:
            booster.save_model(out)
            out.with_suffix(".loss").write_text(repr(loss))

    ray.init(num_cpus=CORES, include_dashboard=False, _node_ip_address="127.0.0.1")
    scaling, run = ray.train.ScalingConfig(num_workers=CORES), ray.train.RunConfig(storage_path=str(out.parent))
    ray.train.xgboost.XGBoostTrainer(rank, scaling_config=scaling, run_config=run).fit()
    return {"loss": float(out.with_suffix(".loss").read_text())}


def predict(folder: Path, model: Path) -> dict[str, float]:
    """Score the training files, into a Parquet file beside the model."""
    features, _ = read(files_of(folder / "train"), find_categories(folder))
    scores = xgboost.Booster({"nthread": CORES}, model_file=model).inplace_predict(features)
    pq.write_table(pa.table({"prediction": scores}), model.with_suffix(".parquet"))
    return {}


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (python, sampled, dask, bridge, ray, predict)}
    print(json.dumps(peers[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))))
