"""`predict` on Ray and Spark gives what the command line gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import Ray, Spark
from support import command, rows, write

import xgbrun

pytestmark = pytest.mark.isolated


def check_predict(engine, predict, collect, folder):
    """`collect` turns the engine's result into a pandas frame."""
    known, new = rows(400), rows(300, 1).assign(id=range(300))
    new.loc[::7, "city"] = "unseen"
    model = xgbrun.train(known.assign(y=np.where(known.y, "late", "on time")), label="y", rounds=4, progress=False)
    model.save(folder / "model.ubj")
    data = engine.read(write(folder / "new", new, 3))
    cases = [
        ({}, []),
        ({"where": "id >= 100 AND a > 0", "rounds": 2}, ["--where", "id >= 100 AND a > 0", "--rounds", 2]),
        ({"output": "contribs", "base_margin": "a"}, ["--output", "contribs", "--base-margin", "a"]),
    ]
    for options, flags in cases:
        out = folder / "scores.parquet"
        command("predict", "--model", folder / "model.ubj", "--data", folder / "new", "--keep=id", "--out", out, *flags)
        got = collect(predict(model, data, keep="id", **options)).sort_values("id", ignore_index=True)
        pd.testing.assert_frame_equal(got, pd.read_parquet(out), check_exact=True)

    with pytest.raises(xgbrun.InputError, match='"city" is missing'):
        predict(model, engine.read(write(folder / "narrow", new.drop(columns="city"))))
    predict(model, engine.broken(data))  # It is lazy.
    with pytest.raises(TypeError, match="data must be a"):
        predict(model, new)


def collect_from_ray(scores):
    """The Dataset's own to_pandas needs an older pandas."""
    return scores.take_batch(10**6, batch_format="pyarrow").to_pandas()


def test_ray(tmp_path):
    with Ray.start() as engine:
        import ray.data

        import xgbrun.ray

        check_predict(engine, xgbrun.ray.predict, collect_from_ray, tmp_path)

        matrix = np.random.default_rng(0).standard_normal((200, 3))
        table = pa.table({"data": matrix.tolist(), "y": matrix[:, 1]})
        model = xgbrun.train(table, label="y", rounds=3, progress=False)
        scores = collect_from_ray(xgbrun.ray.predict(model, ray.data.from_numpy(matrix)))
        np.testing.assert_array_equal(scores.prediction, model.booster().inplace_predict(matrix))


@pytest.mark.spark
def test_spark(tmp_path):
    with Spark.start() as engine:
        from pyspark.ml.linalg import Vectors

        import xgbrun.spark

        check_predict(engine, xgbrun.spark.predict, lambda scores: scores.toPandas(), tmp_path)

        matrix = np.random.default_rng(0).integers(0, 3, (60, 3)).astype(float)
        vectors = [Vectors.dense(row[:2]) if row[0] else Vectors.sparse(2, {1: row[1]}) for row in matrix]
        listed = [(v, {"age": row[2]}, sum(row)) for v, row in zip(vectors, matrix.tolist(), strict=True)]
        schema = engine.session.createDataFrame([(vectors[0],)], ["v"]).schema.add("user", "double")
        data = engine.session.createDataFrame([(v, u["age"], y) for v, u, y in listed], schema.add("y", "double"))
        data = data.selectExpr("v", "named_struct('age', user) AS user", "y").withMetadata("y", {"unit": "kg"})
        model = engine.train(data, label="y", rounds=3)
        assert model.booster().feature_names == ["v_0", "v_1", "user.age"]
        scores = xgbrun.spark.predict(model, data, keep=data.columns)
        assert scores.drop("prediction").schema == data.schema
        got = scores.collect()
        assert [row.v for row in got] == vectors
        np.testing.assert_array_equal([row.prediction for row in got], model.booster().inplace_predict(matrix))
