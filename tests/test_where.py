"""A filter gives the model of a plain copy of the rows that it leaves. pyarrow makes those copies."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import binary, put, spoil, write_ipc

ROWS = 3000
FIRST_DAY = datetime.date(2024, 1, 1)
TABLE = put(
    binary(ROWS),
    day=[FIRST_DAY + datetime.timedelta(row // 50) for row in range(ROWS)],
    query=np.arange(ROWS) // 7,
)
JOB = {"p": {"objective": "binary:logistic", "subsample": 0.7}, "rounds": 4}

WHERE = "day >= '2024-01-11' AND city NOT IN ('city 3', 'city 4')"
KEPT = TABLE.filter(
    (pc.field("day") >= datetime.date(2024, 1, 11))
    & pc.field("city").is_valid()
    & ~pc.field("city").isin(["city 3", "city 4"])
)


def shares(run):
    return [worker["rows"] for worker in run.summary["workers"]]


@pytest.fixture(scope="module")
def copy(shared_bench):
    return shared_bench.train(data=shared_bench.write("copy", KEPT), workers=1, **JOB)


@pytest.mark.parametrize(("form", "workers"), [("parquet", 1), ("parquet", 4), ("arrow", 3), ("csv", 2)])
def test_a_filter_gives_the_model_of_a_copy_with_even_shares(bench, copy, form, workers):
    data = bench.dir / f"data.{form}"
    if form == "parquet":
        data = bench.write("data", TABLE, [400, 1700], row_group_size=130)
    elif form == "arrow":
        write_ipc(data, put(TABLE, city=TABLE["city"].cast(pa.string_view())), rows=700)
    else:
        pyarrow.csv.write_csv(TABLE, data)
    run = bench.train(data=data, where=WHERE, workers=workers, **JOB)
    run.same_as(copy)
    assert sum(shares(run)) == len(KEPT) and max(shares(run)) - min(shares(run)) <= 1


def test_valid_where_takes_its_rows_from_those_that_where_leaves(bench):
    # Where b is null, the second filter is neither true nor false, and the row is trained on.
    held = pc.fill_null(pc.greater(KEPT["b"], 0.5), False)
    train, valid = bench.write("train", KEPT.filter(pc.invert(held))), bench.write("valid", KEPT.filter(held))
    expected = bench.train(data=train, valid=valid, workers=1, early_stopping=2, **JOB)
    data = bench.write("data", TABLE, [1000], row_group_size=300)
    run = bench.train(data=data, where=WHERE, valid_where="b > 0.5", workers=3, early_stopping=2, **JOB)
    run.same_as(expected)
    assert run.warnings == expected.warnings
    inputs = [(i["set"], i["path"], i["rows"]) for i in run.summary["lineage"]["inputs"]]
    assert inputs == [("data", str(data), len(KEPT) - pc.sum(held).as_py()), ("valid", str(data), pc.sum(held).as_py())]


def test_where_applies_to_validation_sets_to_queries_to_cv_and_to_predict(bench, copy):
    data, plain = bench.write("data", TABLE, [1500], row_group_size=200), bench.write("plain", KEPT)
    ranking = {"group": "query", "p": {"objective": "rank:ndcg"}, "rounds": 3}
    filtered = bench.train(data=data, valid=data, where=WHERE, workers=3, **ranking)
    filtered.same_as(bench.train(data=plain, valid=plain, workers=1, **ranking))

    def cv(**options):
        return bench.start("cv", label="y", folds=2, **JOB, **options).finish().summary["candidates"]

    assert cv(data=data, where=WHERE, workers=2) == cv(data=plain, workers=1)
    scores = bench.predict(model=copy.model, data=data, where=WHERE, keep=["day", "city"], workers=3)
    assert scores == bench.predict(model=copy.model, data=plain, keep=["day", "city"], workers=1)


def test_keys_and_statistics_keep_files_and_row_groups_from_being_read(bench):
    for month in (1, 2, 3):
        bench.write(f"data/month={month:02}", TABLE, row_group_size=500)
    (bench.dir / "data/month=01/part-0.parquet").write_bytes(b"PAR1 is all that is left")
    # Only the first row group has January's first ten days.
    path = bench.dir / "data/month=02/part-0.parquet"
    group, damaged = pq.read_metadata(path).row_group(0), bytearray(path.read_bytes())
    end = group.column(group.num_columns - 1).data_page_offset
    damaged[4:end] = bytes(end - 4)
    path.write_bytes(damaged)

    run = bench.train(data=bench.dir / "data", where=f"month = 2 AND {WHERE}", workers=2, **JOB)
    run.same_as(bench.train(data=bench.write("copy", put(KEPT, month=np.full(len(KEPT), 2))), workers=1, **JOB))
    assert "month=02" in bench.refuse(data=bench.dir / "data", where="month = 2")
    assert "month=01" in bench.refuse(data=bench.dir / "data", where=WHERE)


def test_a_bad_value_counts_only_if_it_is_selected_and_is_named_by_its_row_in_the_file(bench):
    data = bench.write("data", spoil(spoil(TABLE, "y", 3, None), "y", 2001, None), row_group_size=900)
    assert bench.train(data=data, where="y IS NOT NULL", workers=2, rounds=1).summary["rows"] == ROWS - 2
    where = f"query > 0 AND (n < 25 OR query = {2001 // 7})"
    assert bench.refuse(data=data, where=where, workers=2).startswith(f'{data}/part-0.parquet, row 2002: label "y"')


def test_files_that_lack_a_column_need_a_flag(bench):
    data = bench.write("data", [TABLE.slice(0, 1000).drop_columns("query"), TABLE.slice(1000)])
    assert "--allow-missing-columns" in bench.refuse(data=data)
    assert "--allow-missing-columns" in bench.refuse(data=data, drop="query", where="query > 5")
    whole = put(TABLE, query=pa.array(np.arange(ROWS) // 7, mask=np.arange(ROWS) < 1000))
    kept = whole.filter(pc.field("query").is_null() | (pc.field("query") > 300))
    run = bench.train(data=data, allow_missing_columns=True, where="query IS NULL OR query > 300", workers=3, **JOB)
    run.same_as(bench.train(data=bench.write("copy", kept), workers=1, **JOB))


def test_a_column_keeps_its_type_if_the_filter_leaves_only_files_that_lack_it(bench):
    old, new = TABLE.slice(0, 1000), TABLE.slice(1000)
    bench.write("data/month=1", old.drop_columns("city"))
    bench.write("data/month=2", new)
    old = put(old.drop_columns("city"), city=pa.nulls(1000, pa.string()), month=np.full(1000, 1))
    plain, valid = bench.write("old", old), bench.write("new", put(new, month=np.full(2000, 2)))
    given = {"data": bench.dir / "data", "allow_missing_columns": True, "workers": 2}
    expected = bench.train(data=plain, workers=1, **JOB)
    for where in ("month = 1", "day < '2024-01-21'"):
        bench.train(where=where, **given, **JOB).same_as(expected)
    bench.train(valid_where="month = 2", **given, **JOB).same_as(bench.train(data=plain, valid=valid, workers=1, **JOB))
    scoring = {"model": expected.model, "keep": ["city"]}
    assert bench.predict(where="month = 1", **given, **scoring) == bench.predict(data=plain, **scoring)


def test_a_list_that_is_null_in_all_selected_rows_has_missing_elements(bench):
    x = np.random.default_rng(0).standard_normal((300, 2))
    rows = {"id": np.arange(300), "y": x.sum(axis=1)}
    data = bench.write("data", pa.table(rows | {"v": [None] * 100 + x[100:].tolist()}))
    x[:100] = np.nan
    plain = bench.write("plain", pa.table(rows | {"v_0": x[:, 0], "v_1": x[:, 1]}))
    job = {"valid_where": "id < 100", "rounds": 3}
    run = bench.train(data=data, workers=2, **job)
    run.same_as(bench.train(data=plain, workers=1, **job))
    for where, count in (("id < 100", 100), ("id < 0", 0)):
        scores = bench.predict(model=run.model, data=data, where=where)
        assert len(scores) == count and scores == bench.predict(model=run.model, data=plain, where=where)
    assert "no row to train on shows its length" in bench.refuse(data=data, where="id < 100")
    assert "cannot look at the elements of lists" in bench.refuse(data=data, where="v_1 > 0")


def test_libsvm_in_folders_with_keys(bench):
    lines = [f"{row % 3} 1:{row} 3:{row % 7}\n" for row in range(90)]
    for month in (1, 2):
        (bench.dir / f"data/month={month}").mkdir(parents=True)
        (bench.dir / f"data/month={month}/rows.svm").write_text("".join(lines))
    data, plain = bench.dir / "data", bench.dir / "plain.svm"
    plain.write_text("".join(line for line in lines if line[0] != "1"))
    where, job = "month = 2 AND label <> 1", {"label": "label", "rounds": 3}
    run = bench.train(data=data, where=where, drop="month", workers=2, **job)
    run.same_as(bench.train(data=plain, workers=1, **job))
    assert bench.predict(model=run.model, data=data, where=where) == bench.predict(model=run.model, data=plain)
    assert "nor at the features of LIBSVM" in bench.refuse(data=plain, where="f3 > 0", **job)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "n > > 3"}, ["--where: ", "character 5"]),
        ({"valid_where": "cty = 'x'"}, ["--valid-where: ", '"city"']),
        ({"where": "n < 0 AND cty > 1"}, ["--where: ", '"city"']),
        ({"where": "n < 0"}, ["the training data has no rows that satisfy --where"]),
        ({"where": "n < 9", "valid_where": "n >= 9"}, ["no rows that satisfy both --where and --valid-where"]),
        ({"valid_where": "n > 9", "valid_fraction": 0.1}, ["neither --valid nor --valid-fraction"]),
        ({"as_of": 3}, ["--as-of needs a Delta or Iceberg table"]),
        ({"as_of": "yesterday"}, ['--as-of "yesterday" is neither']),
    ],
)
def test_mistakes(bench, options, words):
    message = bench.refuse(data=bench.write("data", TABLE), workers=2, **options)
    assert all(word in message for word in words), message
