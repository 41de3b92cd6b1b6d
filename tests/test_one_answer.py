"""The split of the data does not change the answer."""

import json

import numpy as np
import pyarrow as pa
import pytest
import xgboost
from harness import SOAK, binary, dmatrix, features, put, split, write_ipc

pytestmark = pytest.mark.soak

# More than the 65,536 values that are sampled for bins, and than the 131,072 rows from which a worker reorders them.
MANY_ROWS = 150_000 if SOAK else 132_000
WEIGHTED, UNWEIGHTED = pytest.param({"weight": "w"}, id="weighted"), pytest.param({"drop": "w"}, id="unweighted")


def test_the_seed_alone_decides_the_samples(bench):
    data = bench.write("data", binary(5000), [100, 4000])
    params = {"objective": "binary:logistic", "subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.7}
    job = {"data": data, "rounds": 10 if SOAK else 2}
    models = {bytes(bench.train(**job, p=params, workers=w).learned) for w in ((1, 2, 4, 4) if SOAK else (1, 3))}
    assert len(models) == 1
    first, second = (bench.train(**job, p={"subsample": 0.6, "seed": seed}).learned for seed in (0, 1))
    assert first != second


def awkward_table(rows):
    """More rows than are sampled, with a sorted, a sparse, a rare and a mostly zero column, and skewed weights."""
    rng = np.random.default_rng(1)
    table, margin = features(rows, seed=1)
    sparse, kept = rng.standard_normal(rows), rng.random(rows) < 0.01
    rare, spike = rng.random(rows) < 0.0005, rng.exponential(size=rows) * (rng.random(rows) < 0.02)
    return put(
        table,
        sorted=np.sort(rng.standard_normal(rows)),
        sparse=pa.array(sparse, mask=~kept),
        rare=rare,
        spike=spike,
        w=rng.lognormal(sigma=1.5, size=rows).astype(np.float32),
        y=margin + 3 * kept * sparse + 10 * rare + 2 * spike + np.linspace(-1, 1, rows) ** 2,
    )


def relayout(bench, name, table, rng):
    """Write the same rows in the same order, with everything else drawn at random."""
    folder = bench.dir / name
    folder.mkdir()
    cuts = sorted(rng.integers(0, len(table), rng.integers(0, 12)))
    for i, part in enumerate(split(table, cuts)):
        city = part["city"].combine_chunks()
        if rng.random() < 0.5:  # a dictionary of its own, shuffled, with an entry that no row uses
            entries = pa.array(rng.permutation([*city.unique().drop_null().to_pylist(), f"unused {i}"]))
            city = pa.DictionaryArray.from_arrays(pa.compute.index_in(city, entries).cast(pa.int8()), entries)
        part = put(part, city=city, n=part["n"].cast(rng.choice(["uint8", "int32", "int64", "float64"])))
        if i > 0:
            part = part.select(list(rng.permutation(part.column_names)))
        rows, path = int(rng.choice([500, 7_000, 1_000_000])), folder / f"part-{i}"
        if rng.random() < 0.6:
            pa.parquet.write_table(part, path, row_group_size=rows, compression=rng.choice(["none", "snappy", "zstd"]))
        else:
            new = pa.ipc.new_file if rng.random() < 0.5 else pa.ipc.new_stream
            write_ipc(path, part, new, rows, compression=rng.choice([None, "lz4", "zstd"]))
    return folder


@pytest.mark.parametrize("roles", [WEIGHTED, UNWEIGHTED] if SOAK else [WEIGHTED])
def test_one_table_many_layouts_one_result(bench, roles):
    table, rng = awkward_table(MANY_ROWS), np.random.default_rng(7)
    plain = bench.write("plain", table)
    options = {"p": {"colsample_bytree": 0.8, "subsample": 0.8}, "rounds": 25 if SOAK else 3, **roles}
    first = bench.train(data=plain, valid=plain, **options)
    expected = bench.scores(first, plain)
    for workers in (1, 2, 3, 5, 8) if SOAK else (3,):
        data = relayout(bench, f"layout-{workers}", table, rng)
        run = bench.train(
            data=data, valid=data, workers=workers, threads=rng.integers(1, 3) if workers < 3 else 1, **options
        )
        run.same_as(first)
        np.testing.assert_array_equal(bench.scores(run, data, workers=workers), expected)


@pytest.mark.parametrize("roles", [WEIGHTED, UNWEIGHTED] if SOAK else [UNWEIGHTED])
def test_loss_is_no_worse_than_with_the_library_sketch(bench, roles):
    table = awkward_table(400_000 if SOAK else MANY_ROWS)
    held_out = np.arange(len(table)) % 2 == 0
    train, valid = bench.write("train", table.filter(~held_out)), bench.write("valid", table.filter(held_out))
    options = {"data": train, "valid": valid, "rounds": 60 if SOAK else 10, "p": {"eta": 0.15}, **roles}
    ours, theirs = (bench.train(sketch=s, **options).summary["metrics"]["valid"]["rmse"] for s in ("global", "library"))
    assert ours < 1.003 * theirs


def test_scattered_queries_on_any_number_of_workers(bench):
    table, margin = features(MANY_ROWS if SOAK else 70_000)
    queries = np.random.default_rng(0).integers(0, 10_000, len(table))
    data = bench.write("data", put(table, y=np.digitize(margin, [-1, 0, 1]), q=queries), [len(table) * 7 // 15])
    job = {"data": data, "group": "q", "rounds": 10 if SOAK else 2}
    bench.train(**job, workers=3).same_as(bench.train(**job))


def test_a_value_in_three_rows_gets_its_own_bin(bench):
    rows = 300_000
    x = np.zeros(rows)
    x[[5, 150_000, 299_999]] = [1, 2, 3]
    data = bench.write("data", pa.table({"x": x, "y": 100 * x}))
    run = bench.train(data=data, p={"eta": 1, "lambda": 0}, rounds=1, workers=2)
    np.testing.assert_allclose(bench.scores(run, data), 100 * x, atol=1e-3)


def test_an_outlier_is_on_the_same_side_in_training_and_prediction(bench):
    x = np.random.default_rng(0).random(100_000)
    x[77] = 1e6
    missing = np.arange(len(x)) % 2 == 0
    data = bench.write("data", pa.table({"x": pa.array(x, mask=missing), "y": 1.0 * missing}))
    run = bench.train(data=data, p={"eta": 1, "lambda": 0, "max_depth": 1}, rounds=1)
    np.testing.assert_allclose(bench.scores(run, data), missing, atol=1e-5)


@pytest.mark.parametrize(
    "sampled, weighted", [(False, False), (True, True)] + ([(False, True), (True, False)] if SOAK else [])
)
def test_library_sketch_reproduces_python(bench, sampled, weighted):
    table, rounds = put(binary(MANY_ROWS), w=np.random.default_rng(0).random(MANY_ROWS)), 10 if SOAK else 2
    sampling = {"subsample": 0.7, "colsample_bylevel": 0.7} if sampled else {}
    params = {"objective": "binary:logistic", **sampling}
    roles = {"weight": "w"} if weighted else {"drop": "w"}
    run = bench.train(data=bench.write("data", table, [10, 90_000]), p=params, rounds=rounds, sketch="library", **roles)
    data = dmatrix(table, quantile=True, label=table["y"], weight=table["w"] if weighted else None)
    theirs = xgboost.train({**params, "seed_per_iteration": True, "nthread": 1}, data, rounds)
    ours, theirs = (json.loads(b.save_raw("json"))["learner"] for b in (run.booster, theirs))
    assert ours["gradient_booster"]["model"]["trees"] == theirs["gradient_booster"]["model"]["trees"]
    assert ours["learner_model_param"] == theirs["learner_model_param"]


def test_partitions_with_opposite_dictionaries(bench):
    def part(entries):
        codes = np.arange(500) % 2
        city = pa.DictionaryArray.from_arrays(codes, entries)
        return pa.table({"city": city, "y": np.array(entries)[codes] == "good"})

    data = bench.write("data", [part(["good", "bad"]), part(["bad", "good"])])
    assert bench.train(data=data, valid=data, p={"eval_metric": "auc"}, workers=2).summary["metrics"] == {
        "valid": {"auc": 1}
    }
