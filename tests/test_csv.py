"""CSV as people save it gives the model of a clean Parquet file, or a message that names the cause.

Each dialect and each message is tested in Go, beside the parser. These jobs show that it meets the other parts.
"""

import datetime
import gzip

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from harness import SOAK, binary, put

ROWS = 600


def table():
    rng = np.random.default_rng(1)
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(n)) for n in rng.integers(0, 300, ROWS)]
    notes = np.array(['a, "b"', "two\nlines", "café", "x;y"])[rng.integers(0, 4, ROWS)]
    base = binary(ROWS)
    return put(base, a=base["a"].to_numpy().round(3) * 2000, day=days, note=notes, flag=rng.random(ROWS) < 0.5)


def text(delimiter, null, number):
    def cell(value):
        if value is None:
            return null
        spelled = number(value) if isinstance(value, float) else str(value)
        if any(c in spelled for c in f'"\n{delimiter}'):
            return '"' + spelled.replace('"', '""') + '"'
        return spelled

    rows = [table().column_names] + [list(row.values()) for row in table().to_pylist()]
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture(scope="module")
def clean(shared_bench):
    return shared_bench.train(data=shared_bench.write("clean", table())).model.read_bytes()


def save(bench, content, name="data.csv"):
    path = bench.dir / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_same_model(bench, clean):
    assert bench.train(data=save(bench, table().to_pandas().to_csv())).model.read_bytes() == clean


def test_flags_settle_what_is_ambiguous(bench, clean):
    data = save(bench, ("Sales in 2024\n\n" + text(";", null="-", number=german)).encode("cp1252"))
    flags = {"decimal": ",", "thousands": ".", "skip_rows": 2, "encoding": "windows-1252"}
    assert '--missing "-"' in bench.refuse(data=data, **flags)
    assert bench.train(data=data, **flags, missing="-", workers=2).model.read_bytes() == clean


def test_no_header(bench):
    save(bench, "1,5;0;2,5\n3,5;1;4,5\n", "rows.txt")
    run = bench.start("train", "--header=false", data=bench.dir / "*.txt", decimal=",", label="f1", rounds=1).finish()
    assert run.summary["rows"] == 2
    assert (run.booster.feature_names, run.booster.feature_types) == (["f0", "f2"], ["float", "float"])


@pytest.mark.soak
@pytest.mark.parametrize("workers", [1, 3] if SOAK else [2])
def test_the_schema_comes_from_all_rows_of_all_files(bench, workers):
    """At full size, the files are long enough to be read from their middles."""
    rows = 240_000 if SOAK else 2400
    first, second = rows // 3, rows - rows // 3
    x = np.arange(rows) % 1000.0
    x[-1] = 0.5
    code = np.where(np.arange(rows) < rows * 3 // 8, np.arange(rows) % 7, "k")
    whole = pa.table({"x": x, "code": code, "note": ['line\n"two",3'] * rows, "y": x % 3 + (code == "3")})
    folder = bench.dir / "data"
    folder.mkdir()
    with gzip.open(folder / "part-2.csv.gz", "wb") as file:
        pyarrow.csv.write_csv(whole[:first], file)
    pyarrow.csv.write_csv(whole[first:], folder / "part-10.csv")
    job = {"rounds": 3, "workers": workers}
    bench.train(data=folder, **job).same_as(bench.train(data=bench.write("clean", whole), **job))

    with open(folder / "part-10.csv", "a") as file:
        file.write("1O,k,z,1\n")
    problem = f'column "x" seems to hold numbers, but has "1O" in line {2 * second + 2}'
    assert bench.refuse(data=folder, **job).startswith(f"{folder}/part-10.csv, row {second + 1}: {problem}")
    assert bench.train(data=folder, categorical="x", **job).booster.feature_types[0] == "c"
    assert bench.train(data=folder, drop="x", **job).summary["rows"] == rows + 1


def test_digits_stay_text_where_training_had_text(bench):
    train = save(bench, "id,zip,y\n" + "1,01,0\n2,02,9\n3,AB,5\n4,CD,5\n5,NA,3\n" * 9, "train.csv")
    new = save(bench, "id,zip,y\n007,02,9\n008,01,0\n", "new.csv")
    run = bench.train(data=train, valid=new, drop="id", literal="NA", rounds=40)
    assert run.summary["metrics"]["valid"]["rmse"] < 0.01
    assert run.booster.get_categories(export_to_arrow=True).to_arrow()[0][1].to_pylist() == [
        "01",
        "02",
        "AB",
        "CD",
        "NA",
    ]
    scoring = bench.start("predict", model=run.model, data=new, keep=["id", "y"]).finish()
    assert 'give --literal "NA"' in scoring.warnings[0]
    scores = scoring.table
    assert (scores["id"].to_pylist(), scores["y"].to_pylist()) == (["007", "008"], [9, 0])
    np.testing.assert_allclose(scores["prediction"], [9, 0], atol=0.01)


def test_features_can_be_kept(bench):
    train = save(bench, "code,zip,a,y\n1,01,5,0\nAB,02,-9,1\nCD,02,6,1\n")
    run = bench.train(data=train, missing="-9")
    scoring = bench.start("predict", model=run.model, data=save(bench, "code,zip,a\n1,01,5\n"), keep=["code", "zip"])
    assert scoring.finish().table.select(["code", "zip"]).to_pylist() == [{"code": "1", "zip": 1}]
    assert ['--missing "-9"' in scoring.warnings[0], '"zip" is a numeric feature' in scoring.warnings[1]] == [True] * 2


def test_categories_keep_their_spelling(bench):
    run = bench.train(data=save(bench, "zip,sex,y\n01,male,0\n1,Male,1\n1,female,0\n"), categorical="zip")
    assert run.booster.get_categories(export_to_arrow=True).to_arrow()[0][1].to_pylist() == ["01", "1"]
    assert run.warnings == ['column "sex" has both "Male" and "male", which count as different values']
