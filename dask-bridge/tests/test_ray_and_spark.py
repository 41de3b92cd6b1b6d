"""Slots and allotments on Ray and Spark, and the way to score that the manual shows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xgboost
from engines import Ray, Spark
from support import BINARY_JOB, ROOT, cli_train, rows, run_manual, stock_scores, write

import xgbrun

pytestmark = pytest.mark.isolated


def check_scores(result, scored):
    assert result.rows == 120_000
    assert len(scored) == len(pd.read_parquet("testdata/flights/valid"))
    known = pd.read_parquet("testdata/flights/train")
    scored = scored[scored.origin.isin(known.origin) & scored.destination.isin(known.destination)]
    np.testing.assert_allclose(scored.prediction, stock_scores(result.model, scored), atol=1e-6)


def test_ray(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with Ray.start() as engine:
        import ray

        data = engine.read(write(tmp_path / "train", rows(100), 2))
        assert [w.threads for w in engine.train(data, workers=1, cpus_per_worker=2, **BINARY_JOB).workers] == [2]
        with pytest.raises(xgbrun.InputError, match="workers is 2, but the Ray cluster has slots for 1"):
            engine.train(data, cpus_per_worker=2, **BINARY_JOB)

        data, taken = data.materialize(), ray.util.placement_group([{"CPU": 1}])
        ray.get(taken.ready())
        with pytest.raises(xgbrun.Error, match="no free slots for 2 workers"):
            engine.train(data, join_timeout=1, **BINARY_JOB)
        ray.util.remove_placement_group(taken)

        names = run_manual("ray.md")
        check_scores(names["result"], names["scores"].take_batch(10**6, batch_format="pyarrow").to_pandas())


def use_the_bundles_of_ray_2_56(monkeypatch):
    """From that release on, an entry of a bundle's `blocks` is an object that cannot be unpacked."""
    from ray.data import Dataset

    def bundles(data, installed=Dataset.iter_internal_ref_bundles):
        for bundle in installed(data):
            refs, metadata = bundle.block_refs, bundle.metadata
            entries = tuple(SimpleNamespace(ref=r, metadata=m) for r, m in zip(refs, metadata, strict=True))
            yield SimpleNamespace(blocks=entries, block_refs=refs, metadata=metadata)

    monkeypatch.setattr(Dataset, "iter_internal_ref_bundles", bundles)


def test_ranks_follow_the_nodes_of_a_newer_ray(tmp_path, monkeypatch):
    with Ray.start(nodes=2) as engine:
        use_the_bundles_of_ray_2_56(monkeypatch)
        result = engine.train(engine.read(write(tmp_path / "train", rows(100), 2)), workers=4, **BINARY_JOB)
    assert [(w.node_rank, w.local_rank, w.rows) for w in result.workers] == [
        (0, 0, 25),
        (0, 1, 25),
        (1, 0, 25),
        (1, 1, 25),
    ]


@pytest.mark.spark
def test_spark(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with Spark.start("local[4]", **{"spark.task.cpus": "2"}) as engine:
        data = engine.read(write(tmp_path / "train", rows(100), 2))
        assert [w.threads for w in engine.train(data, **BINARY_JOB).workers] == [2, 2]
        with pytest.raises(xgbrun.InputError, match="workers is 3, but the Spark cluster has slots for 2"):
            engine.train(data, workers=3, **BINARY_JOB)

    with Spark.start() as engine:
        names = run_manual("spark.md", spark=engine.session)
        check_scores(names["result"], names["scores"].toPandas())
        check_structs_and_vectors(engine, tmp_path)


def check_structs_and_vectors(engine, folder):
    """A frame with a struct, and with dense and sparse vectors, gives the model of the files that Spark makes of it."""
    from pyspark.ml.linalg import Vectors
    from pyspark.sql import Row

    def vector(number, value):
        return Vectors.dense([value, 0.0, 1.0]) if number % 2 else Vectors.sparse(3, {0: value})

    made = [Row(user=Row(age=i % 50), v=vector(i, row.a), y=row.y) for i, row in enumerate(rows(400).itertuples())]
    data = engine.session.createDataFrame(made).coalesce(1)
    data.write.parquet(str(folder / "nested"))
    model, _ = cli_train(folder, folder / "nested", **BINARY_JOB)
    result = engine.train(data, valid=data, **BINARY_JOB)
    assert result.booster().feature_names == ["user.age", "v_0", "v_1", "v_2"]
    assert result.booster().get_dump() == xgboost.Booster(model_file=bytearray(model)).get_dump()
    assert result.metrics["valid"]["logloss"] < 0.6
