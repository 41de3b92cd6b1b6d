"""LIBSVM files, lists, Hive folders and pandas indexes give the model of the same table in plain columns."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xgboost
from harness import SOAK, binary, matrix, put


def sparse_rows(rows, width, per_row, seed=0):
    rng = np.random.default_rng(seed)
    x = scipy.sparse.random_array((rows, width), density=per_row / width, format="csr", dtype=np.float32, rng=rng)
    x.data = (x.data * 4).round(2) - 1  # Some are zeros, which are values.
    return x, (x[:, :: max(width // 200, 1)].sum(axis=1) > 0) * 1, rng.integers(0, rows // 10, rows)


def libsvm(x, y, queries=None):
    lines = ["# made for a test"]
    for i, label in enumerate(y):
        span = slice(x.indptr[i], x.indptr[i + 1])
        pairs = [f"{k}:{v}" for k, v in zip(x.indices[span], x.data[span], strict=True)]
        lines.append(" ".join([str(label), *([] if queries is None else [f"qid:{queries[i]}"]), *pairs]))
    return "\r\n".join(lines)


def dense(x, y, queries):
    values, cells = np.full(x.shape, np.nan, np.float32), x.tocoo()
    values[cells.row, cells.col] = cells.data
    return pa.table({"label": y, "qid": queries, **{f"f{i}": column for i, column in enumerate(values.T)}})


LIBSVM_JOBS = [
    {"drop": "qid"},
    {"group": "qid"},
    {"drop": "qid", "storage": "external"},
    {"drop": "qid", "sketch": "library"},
]


@pytest.mark.soak
@pytest.mark.parametrize("job", LIBSVM_JOBS if SOAK else LIBSVM_JOBS[:1])
def test_libsvm(bench, job):
    train, valid = sparse_rows(3000, 30, 8), sparse_rows(500, 25, 8, 1)
    (bench.dir / "train.txt").write_text(libsvm(*train))
    (bench.dir / "valid.svm.gz").write_bytes(gzip.compress(libsvm(*valid).encode()))
    padded = put(dense(*valid), **{f"f{i}": np.full(500, np.nan) for i in range(25, 30)})
    tables = {"data": bench.write("train", dense(*train)), "valid": bench.write("valid", padded)}
    job = {**job, "label": "label", "rounds": 4}
    run = bench.train(data=bench.dir / "train.txt", valid=bench.dir / "valid.svm.gz", workers=2, **job)
    run.same_as(bench.train(**tables, workers=2, **job))
    for output in ("value", "contribs"):
        scores = (bench.scores(run, data, output=output) for data in (bench.dir / "valid.svm.gz", tables["valid"]))
        np.testing.assert_array_equal(*scores)


def test_libsvm_rows_can_be_held_out(bench):
    rows, job = sparse_rows(2000, 20, 5), {"label": "label", "group": "qid", "valid_fraction": 0.3, "rounds": 4}
    (bench.dir / "rows.svm").write_text(libsvm(*rows))
    bench.train(data=bench.dir / "rows.svm", **job).same_as(bench.train(data=bench.write("rows", dense(*rows)), **job))


@pytest.mark.soak
def test_libsvm_stays_sparse(bench):
    """As a table it would take 1.5 GiB, or 11 GiB at full size."""
    x, y, _ = sparse_rows(20_000, 150_000, 20) if SOAK else sparse_rows(40_000, 10_000, 2)
    data = bench.dir / "wide.libsvm"
    data.write_text(libsvm(x, y))
    run = bench.train(data=data, label="label", rounds=2, p={"max_depth": 2}, memory="1GiB")
    (worker,) = run.summary["workers"]
    assert worker["storage"] == "memory"
    assert max(phase["peak_memory"] for phase in worker["usage"]["phases"].values()) < 1 << 30
    expected = run.booster.predict(xgboost.DMatrix(x), validate_features=False)
    np.testing.assert_allclose(matrix(bench.predict(model=run.model, data=data)), expected, atol=1e-6)


LISTS = [pa.list_(pa.float32(), 3), pa.list_(pa.float64()), pa.large_list(pa.int16())]


@pytest.mark.soak
@pytest.mark.parametrize("kind", LISTS if SOAK else LISTS[:1], ids=str)
def test_lists(bench, kind):
    values = np.random.default_rng(0).integers(0, 9, (900, 3)).tolist()
    values[0], values[5][1] = None, None
    y = [row[2] if row else 0 for row in values]
    flat = pa.table({**{f"v_{i}": [row and row[i] for row in values] for i in range(3)}, "y": y})
    data = bench.write("lists", pa.table({"v": pa.array(values, kind), "y": y}), [1, 400])
    run = bench.train(data=data, workers=2)
    run.same_as(bench.train(data=bench.write("flat", flat), workers=2))
    scores = bench.predict(model=run.model, data=data, keep="v")
    assert scores["v"].to_pylist() == values
    np.testing.assert_array_equal(matrix(scores), bench.scores(run, bench.dir / "flat"))


def test_the_keys_of_hive_folders_are_columns(bench):
    base, parts = binary(1200), []
    for i, (region, folder) in enumerate(
        [("007", "007"), (None, "__HIVE_DEFAULT_PARTITION__"), ("a/b", "a%2Fb"), ("NA", "NA")]
    ):
        part = base.slice(300 * i, 300)
        bench.write(f"run=1/data/year={2020 + i}/region={folder}", part)
        parts.append(put(part, year=[2020 + i] * 300, region=pa.array([region] * 300, pa.string())))
    data = bench.dir / "run=1" / "data"
    job = {"workers": 2, "categorical": "region", "rounds": 4}
    run = bench.train(data=data, **job)
    run.same_as(bench.train(data=bench.write("flat", parts), **job))
    assert bench.train(data=list(map(str, sorted(data.iterdir()))), **job).model.read_bytes() == run.model.read_bytes()

    one = bench.predict(model=run.model, data=data / "year=2020", keep=["year", "region"])
    assert one.select(["year", "region"]).slice(0, 1).to_pylist() == [{"year": 2020, "region": "007"}]
    np.testing.assert_array_equal(matrix(one), bench.scores(run, bench.dir / "flat")[:300])


def test_a_named_pandas_index_is_not_a_feature(bench):
    frame = binary(300).to_pandas().assign(id=np.arange(300) ** 2).set_index("id")
    data = bench.dir / "data.parquet"
    pq.write_table(pa.Table.from_pandas(frame), data)
    run = bench.train(data=data)
    assert run.booster.feature_names == ["a", "b", "n", "city"]
    assert bench.predict(model=run.model, data=data, keep="id")["id"].to_pylist() == frame.index.tolist()


def test_a_key_beside_sparse_features_is_not_lost_in_silence(bench):
    folder = bench.dir / "data" / "year=2024"
    folder.mkdir(parents=True)
    (folder / "part.svm").write_text("1 1:2\n0 2:1\n")
    assert '"year" cannot be a feature' in bench.refuse(data=folder.parent, label="label")
    assert bench.train(data=folder.parent, label="label", drop="year").summary["rows"] == 2


def test_lists_must_be_as_long_as_in_training(bench):
    short, long = (bench.write(f"data{n}", pa.table({"v": [[1] * n, [2] * n], "y": [0, 1]})) for n in (2, 3))
    message = 'list "v" has 3 values, but had 2 in training'
    assert message in bench.refuse(data=short, valid=long)
    run = bench.start("predict", model=bench.train(data=short).model, data=long).finish()
    assert run.warnings == ['list "v" has 3 values, which is more than the model uses']
