"""Awkward ways to split a table."""

import os

import numpy as np
import pyarrow as pa
import pytest
from harness import SOAK, binary, features, put, split, spoil

TABLE = binary(900)
SAMPLING = {"objective": "binary:logistic", "subsample": 0.8, "colsample_bytree": 0.8, "min_child_weight": 0}


def train(bench, **options):
    return bench.train(rounds=3, **options)


@pytest.fixture(scope="module")
def plain_model(shared_bench):
    return train(shared_bench, data=shared_bench.write("plain", TABLE)).model.read_bytes()


def test_empty_files(bench, plain_model):
    # Tools guess the types of a partition without rows, or write no columns at all.
    guessed = pa.table({"y": pa.array([], pa.string()), "other": pa.nulls(0)})
    data = bench.write("data", [guessed, *split(TABLE, [0, 400, 400]), pa.table({})])
    assert train(bench, data=data, workers=3).model.read_bytes() == plain_model


def test_more_workers_than_files(bench, plain_model):
    run = train(bench, data=bench.write("data", TABLE), workers=7)
    assert [w["rows"] for w in run.summary["workers"]] == [129] * 4 + [128] * 3
    assert run.model.read_bytes() == plain_model


def test_workers_without_rows_stand_by(bench):
    data, valid = bench.write("data", TABLE.slice(0, 3)), bench.write("valid", TABLE)
    run = train(bench, data=data, valid=valid, p=SAMPLING, workers=5)
    assert [w.get("standby", False) for w in run.summary["workers"]] == [False] * 3 + [True] * 2
    assert "2 of 5 workers have no training rows, and stand by" in run.warnings
    three = train(bench, data=data, valid=valid, p=SAMPLING, workers=3)
    assert (run.model.read_bytes(), run.history) == (three.model.read_bytes(), three.history)


def test_workers_without_validation_rows(bench):
    params = {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"]}
    two_rows = pa.concat_tables(TABLE.filter(pa.compute.field("y") == y).slice(0, 1) for y in (0, 1))
    options = {"data": bench.write("data", TABLE), "valid": bench.write("valid", two_rows), "p": params}
    many, one = (train(bench, workers=w, **options).summary["metrics"]["valid"] for w in (4, 1))
    assert many == pytest.approx(one, abs=1e-7)


def test_no_rows_at_all(bench):
    empty, nothing = bench.write("empty", TABLE.slice(0, 0)), bench.write("nothing", [])
    assert bench.refuse(data=empty, workers=2) == f"{empty}: the training data has no rows"
    assert bench.refuse(data=nothing) == f"{nothing}: the training data has no rows"
    assert "the validation set valid has no rows" in bench.refuse(data=bench.write("data", TABLE), valid=empty)


def test_column_order_and_width(bench, plain_model):
    first, second = split(TABLE, [450])
    second = put(second, n=second["n"].cast(pa.int32()), city=second["city"].cast(pa.large_string()))
    data = bench.write("data", [first, second.select(second.column_names[::-1])])
    assert train(bench, data=data, workers=2).model.read_bytes() == plain_model


def test_a_column_that_is_all_null_in_one_file(bench):
    first, second = split(TABLE, [300])
    models = {
        train(
            bench, data=bench.write(str(kind), [put(first, city=pa.nulls(300, kind)), second]), workers=3
        ).model.read_bytes()
        for kind in (pa.null(), pa.string())
    }
    assert len(models) == 1


def test_a_text_column_without_any_value(bench):
    data = bench.write("data", put(TABLE, city=pa.nulls(900, pa.string())))
    run = train(bench, data=data, valid=bench.write("valid", TABLE), workers=2)
    assert "city" not in run.booster.get_score()
    assert len(bench.scores(run, data)) == 900


def test_a_column_missing_from_a_file(bench):
    first, second, third = split(TABLE, [300, 600])
    data = bench.write("data", [first, second, third.drop_columns("b")])
    assert bench.refuse(data=data, workers=3).startswith(f'{data}/part-2.parquet: column "b" is missing')
    assert train(bench, data=data, drop="b").booster.feature_names == ["a", "n", "city"]


def test_text_in_one_file_and_numbers_in_another(bench):
    first, second = split(TABLE, [450])
    data = bench.write("data", [first, put(second, n=second["n"].cast(pa.string()))])
    message = bench.refuse(data=data, workers=2)
    assert message.startswith(f'{data}/part-1.parquet: column "n" holds text') and "part-0.parquet" in message


def test_a_class_and_a_category_on_only_one_worker(bench):
    table, margin = features(900)
    city, label = table["city"].to_pylist(), np.where(margin > 0, "up", "down").tolist()
    city[-40:], label[-40:] = ["atlantis"] * 40, ["sunk"] * 40
    data = bench.write("data", put(table, city=city, y=label))
    run = train(bench, data=data, workers=3)
    assert bench.predict(model=run.model, data=data)["class"].to_pylist()[-40:] == ["sunk"] * 40
    assert run.model.read_bytes() == train(bench, data=data).model.read_bytes()


@pytest.mark.soak
@pytest.mark.parametrize("classes", [5, 10] if SOAK else [10])
def test_unequal_threads_with_many_classes(bench, classes):
    """Left to itself, libxgboost finds a base score on each rank whose last bits depend on the threads, and aborts."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    assert len(cpus) == 2, "this test needs two CPUs"
    agents = [bench.agent(prefix=["taskset", "-c", ",".join(map(str, cpus[:n]))]) for n in (1, 2)]
    table, margin = features(20_000)
    data = bench.write("data", put(table, y=np.digitize(margin, np.linspace(-2, 2, classes - 1))))
    job = {"data": data, "rounds": 3, "p": {"objective": "multi:softprob"}}
    run = bench.train(**job, hosts=",".join(a.address for a in agents), threads=2)
    assert run.summary["restarts"] == 0 and "has 1 CPUs" in run.warnings[0]
    np.testing.assert_allclose(bench.scores(run, data), bench.scores(bench.train(**job), data), atol=1e-5, rtol=0)


def test_unseen_categories_are_missing(bench):
    data = bench.write("data", TABLE)
    unseen, blank = TABLE, TABLE
    for row, name in [(0, "atlantis"), (450, "atlantis"), (899, "el dorado")]:
        unseen, blank = spoil(unseen, "city", row, name), spoil(blank, "city", row, None)
    unseen, blank = bench.write("unseen", unseen), bench.write("blank", blank)
    warning = 'values of categories unseen in training count as missing: 3 in all (3 in "city")'

    run = train(bench, data=data, valid=[f"unseen={unseen}", f"blank={blank}"], workers=3)
    assert run.summary["metrics"]["unseen"] == run.summary["metrics"]["blank"]
    assert run.warnings == [warning]
    scored = bench.start("predict", model=run.model, data=unseen, workers=3).finish()
    assert scored.table == bench.predict(model=run.model, data=blank)
    assert scored.warnings == [warning]


@pytest.mark.soak
def test_a_column_like_an_id(bench):
    data = bench.write("data", put(TABLE, user=[f"u{i}" for i in range(900)]))
    (warning,) = train(bench, data=data, workers=2).warnings
    assert '"user"' in warning and "--drop" in warning
    assert train(bench, data=data, drop="user").warnings == []

    rows = 100_001
    many = bench.write("many", pa.table({"user": [f"u{i}" for i in range(rows)], "y": np.zeros(rows)}))
    (message,) = {bench.refuse(data=many, workers=workers) for workers in ((1, 3) if SOAK else (3,))}
    assert '"user" has more than 100000 distinct values' in message and "--drop" in message
