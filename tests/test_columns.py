"""Structs, Spark ML vectors, chosen columns and columns that some files lack give the model of a plain, flat copy."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xgboost
from harness import ROOT, binary, matrix, put, write_ipc

VECTOR = pa.struct(
    [("type", pa.int8()), ("size", pa.int32()), ("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))]
)


def struct(null=None, **fields):
    arrays = [a.combine_chunks() if isinstance(a, pa.ChunkedArray) else pa.array(a) for a in fields.values()]
    return pa.StructArray.from_arrays(arrays, list(fields), mask=None if null is None else pa.array(null))


def vectors(x):
    """Each row in the shorter of its two forms, as VectorAssembler stores it."""

    def vector(row):
        (at,) = row.nonzero()
        if 2 * len(at) > len(row):
            return {"type": 1, "values": row}
        return {"type": 0, "size": len(row), "indices": at, "values": row[at]}

    return pa.array(map(vector, x), VECTOR)


def mostly_zeros(rows=600, width=6):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, width)).round(1) * (rng.random((rows, width)) < rng.random((rows, 1)))
    return x, x[:, 0] + 2 * (x[:, 1] == 0)


def flat(table):
    while any(pa.types.is_struct(t) for t in table.schema.types):
        table = table.flatten()
    return table


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_fields_of_structs_serve_in_every_role(bench, kind):
    t, rng = binary(900), np.random.default_rng(1)
    queries = np.arange(900) // 10
    user = struct(rng.random(900) < 0.1, a=t["a"], home=struct(rng.random(900) < 0.1, city=t["city"], zip=t["n"]))
    meta = struct(y=t["y"], query=queries, weight=1.0 + queries % 3, raw=[b"\xff"] * 900)
    nested = pa.table({"user": user, "b": t["b"], "meta": meta})
    data = bench.dir / "nested"
    if kind == "parquet":
        bench.write("nested", nested, [1, 450], row_group_size=200)
    else:
        write_ipc(data, nested, rows=200)
    job = {"label": "meta.y", "group": "meta.query", "weight": "meta.weight", "categorical": "user.home.zip"}
    plain = bench.write("flat", flat(nested).drop_columns("meta.raw"))
    run = bench.train(data=data, drop="meta", workers=3, **job)
    run.same_as(bench.train(data=plain, **job))
    assert run.booster.feature_names == ["user.a", "user.home.city", "user.home.zip", "b"]

    scores = bench.predict(model=run.model, data=data, keep=["user.home.city", "user"], workers=2)
    np.testing.assert_array_equal(matrix(scores), bench.scores(run, plain))
    assert scores["user.home.city"].to_pylist() == flat(nested)["user.home.city"].to_pylist()
    assert scores["user"].to_pylist() == user.to_pylist()


def test_lists_and_vectors_in_structs(bench):
    """In Arrow IPC, the fields of a null struct may still hold values."""
    x, y = mostly_zeros(width=2)
    null = np.arange(len(x)) % 7 == 0
    kinds = {"list": pa.list_(pa.float64()), "fixed": pa.list_(pa.float64(), 2)}
    user = struct(null, **{name: pa.array(x.tolist(), kind) for name, kind in kinds.items()}, vector=vectors(x))
    write_ipc(ipc := bench.dir / "nested.arrow", pa.table({"user": user, "y": y}), rows=250)
    required = pa.struct([pa.field(f.name, kinds["list"] if f.name == "fixed" else f.type, False) for f in user.type])
    parquet = bench.write("nested", pa.table({"user": pa.array(user.to_pylist(), required), "y": y}), [100])
    plain = {f"user.{f.name}_{i}": pa.array(x[:, i], mask=null) for f in user.type for i in range(2)}
    expected = bench.train(data=bench.write("flat", pa.table({**plain, "y": y})))
    for data in (ipc, parquet):
        bench.train(data=data).same_as(expected)
        kept = bench.predict(model=expected.model, data=data, keep=[f"user.{f.name}" for f in user.type])
        for f in user.type:
            assert kept[f"user.{f.name}"].to_pylist() == [row and row[f.name] for row in user.to_pylist()]


def test_structs_conflict_only_on_the_fields_that_differ(bench):
    y = [0.0, 1.0, 2.0, 3.0]
    parts = [
        pa.table({"u": struct(a=y, b=y, old=y, name=y), "u.name": list("abab"), "y": y}),
        pa.table({"u": struct(name=y, b=list("abab"), a=y), "u.name": list("abab"), "y": y}),
    ]
    data = bench.write("data", parts)
    assert 'column "u.b" holds text' in bench.refuse(data=data, drop="u.old")
    assert "give --allow-missing-columns" in bench.refuse(data=data, drop="u.b")
    booster = bench.train(data=data, drop=["u.b", "u.old"]).booster
    assert (booster.feature_names, booster.feature_types) == (["u.a", "u.name"], ["float", "c"])


def test_spark_vectors_are_features(bench):
    x, y = mostly_zeros()
    data = bench.write("vectors", pa.table({"v": vectors(x), "y": y}), [250])
    for missing, absent in (([], 0.0), ("0", np.nan)):
        plain = pa.table({**{f"v_{i}": np.where(c == 0, absent, c) for i, c in enumerate(x.T)}, "y": y})
        run = bench.train(data=data, missing=missing, workers=2)
        run.same_as(bench.train(data=bench.write(f"flat{absent}", plain), missing=missing))


def test_a_model_without_names_scores_a_spark_vector(bench):
    """xgboost.spark trains on a dense matrix, or with enable_sparse_data_optim on a CSR one in which 0 is missing."""
    x, y = mostly_zeros()
    data = bench.write("vectors", pa.table({"id": range(len(x)), "y": y, "v": vectors(x)}))
    for missing, rows in (([], xgboost.DMatrix(x, y)), ("0", xgboost.DMatrix(scipy.sparse.csr_array(x), y, missing=0))):
        booster = xgboost.train({"nthread": 1}, rows, 3)
        booster.save_model(model := bench.dir / "spark.ubj")
        scores = bench.predict(model=model, data=data, by_position=True, missing=missing)
        np.testing.assert_array_equal(matrix(scores), booster.predict(rows))
    assert "give --by-position" in bench.start("predict", model=model, data=data).error()


def test_vectors_and_structs_as_spark_writes_them(bench):
    job = {"label": "id", "p": {"min_child_weight": 0}}
    plain = {"v_0": [1.5, 0, None, 0], "v_1": [0, 2, None, 0], "v_2": [3, 0, None, 0], "user.age": [30, None, None, 40]}
    run = bench.train(data=ROOT / "partition" / "files" / "testdata" / "spark-vectors.parquet", **job)
    run.same_as(bench.train(data=bench.write("flat", pa.table({"id": range(4), **plain})), **job))


def cluttered(table):
    """With columns that could not be features."""
    n = len(table)
    huge = pa.array([{"type": 0, "size": 1 << 20, "indices": [], "values": []}] * n, VECTOR)
    return put(table, tmp_ragged=[[1] * (i % 3) for i in range(n)], tmp_raw=[b"\xff"] * n, tmp_huge=huge)


def test_features_and_drop_choose_columns(bench):
    train, valid = binary(900), binary(300, 1)
    names = bench.dir / "names.txt"
    names.write_text("city\r\n\r\n [ab] \r\n", encoding="utf-16")
    plain = {"data": bench.write("flat", train.drop_columns("n")), "valid": bench.write("valid", valid)}
    expected = bench.train(**plain)
    job = {**plain, "data": bench.write("cluttered", cluttered(train), [400])}
    bench.train(**job, features=f"@{names}", workers=2).same_as(expected)
    assert "city" in bench.start("train", **job, label="y", features=f"@{names}", dry_run=True).finish().stdout
    assert "matches no column" in bench.refuse(**job, drop=["tmp_*", "temp_*"])
    assert "the limit is 100000 features" in bench.refuse(**job, features="tmp_huge")

    # A checkpoint knows the features, however they were chosen. So does an initial model.
    first = bench.train(**job, features=["a", "b", "city"], rounds=4, checkpoint=bench.dir / "saved")
    resumed = bench.train(**job, drop=["tmp_*", "n"], checkpoint=bench.dir / "saved")
    assert (len(resumed.events("round")), resumed.model.read_bytes()) == (6, expected.model.read_bytes())
    assert "the list of features changed" in bench.refuse(**job, features="?", checkpoint=bench.dir / "saved")
    more = {"init_model": first.model, "rounds": 2}
    bench.train(**job, features="*", **more).same_as(bench.train(**plain, **more))


def test_features_of_libsvm(bench):
    (data := bench.dir / "rows.svm").write_text("".join(f"{i % 3} 0:{i} 1:{i % 3} 2:{i % 2}\n" for i in range(60)))
    rows = np.arange(60)
    plain = bench.write("flat", pa.table({"label": rows % 3, "f1": rows % 3.0, "f2": rows % 2.0}))
    bench.train(data=data, label="label", features="f[12]").same_as(bench.train(data=plain, label="label"))


def test_columns_that_some_files_lack(bench):
    t = binary(900)
    x, _ = mostly_zeros(900, 3)
    new = pa.table({"u": struct(a=t["a"], city=t["city"]), "y": t["y"], "n": t["n"], "v": vectors(x)}).slice(600)
    data = bench.write("data", [pa.table({"u": struct(a=t["a"]), "y": t["y"]}).slice(0, 300)])
    pyarrow.csv.write_csv(t.select(["y", "n"]).slice(300, 300), data / "part-1.csv")
    pq.write_table(new, data / "part-2.parquet")

    def only(values, *parts):
        return [value if row // 300 in parts else None for row, value in enumerate(values)]

    plain = {
        "u.a": only(t["a"].to_pylist(), 0, 2),
        "u.city": only(t["city"].to_pylist(), 2),
        "y": t["y"],
        "n": only(t["n"].to_pylist(), 1, 2),
        **{f"v_{i}": only(x[:, i], 2) for i in range(3)},
    }
    run = bench.train(data=data, allow_missing_columns=True, workers=2)
    run.same_as(bench.train(data=bench.write("flat", pa.table(plain))))
    scores = bench.predict(model=run.model, data=data, allow_missing_columns=True, keep=["u.city", "n", "v"])
    np.testing.assert_array_equal(matrix(scores), bench.scores(run, bench.dir / "flat"))
    assert [scores[name].to_pylist() for name in ("u.city", "n")] == [plain["u.city"], plain["n"]]
    assert scores["v"].to_pylist() == only(vectors(x).to_pylist(), 2)


def test_a_dry_run_shows_structs_and_lists_by_their_parts(bench):
    table = pa.table({"user": [{"age": 30, "visits": [1, 2]}] * 4, "y": [0, 1, 0, 1]})
    preview = bench.start("train", data=bench.write("data", table), label="y", dry_run=True).finish().summary
    assert [column["name"] for column in preview["columns"]] == ["user.age", "user.visits_0", "user.visits_1", "y"]
