"""CSV as people save it gives the model of a clean Parquet file, or a message that names the cause."""

import datetime
import gzip

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from harness import binary, put

ROWS = 600


def table():
    rng = np.random.default_rng(1)
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(n)) for n in rng.integers(0, 300, ROWS)]
    notes = np.array(['a, "b"', "two\nlines", "café", "x;y"])[rng.integers(0, 4, ROWS)]
    base = binary(ROWS)
    return put(base, a=base["a"].to_numpy().round(3) * 2000, day=days, note=notes, flag=rng.random(ROWS) < 0.5)


def text(delimiter=",", end="\n", null="", pad="", number=repr, truth=str, day=str, header=True, quote_all=False):
    def cell(value):
        if value is None:
            return null
        spelled = {bool: truth, float: number, datetime.date: day}.get(type(value), str)(value)
        if quote_all or any(c in spelled for c in f'"\n{delimiter}'):
            spelled = '"' + spelled.replace('"', '""').replace("\n", end if end != "\r" else "\n") + '"'
        return pad + spelled + pad

    rows = [table().column_names] * header + [list(row.values()) for row in table().to_pylist()]
    return "".join(delimiter.join(map(cell, row)) + end for row in rows)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture(scope="module")
def clean(shared_bench):
    return shared_bench.train(data=shared_bench.write("clean", table())).model.read_bytes()


def save(bench, content, name="data.csv"):
    (path := bench.dir / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


SAME = {
    "plain": text,
    "excel": lambda: "\ufeff" + text(end="\r\n", truth=lambda v: str(v).upper()),
    "old mac": lambda: text(end="\r"),
    "semicolons": lambda: text(";", null="NA"),
    "excel's hint": lambda: "sep=;\n" + text(";"),
    "tabs": lambda: text("\t", null="null", truth=lambda v: str(v).lower()),
    "spaces": lambda: text(pad="  ", null="?"),
    "all quoted": lambda: text(quote_all=True, pad=" "),
    "blank rows": lambda: "\n" + text().replace(",True\n", ",True\n\n , ,,\n") + ",,,,,,,\n\n",
    "no last line end": lambda: text().rstrip("\n"),
    "empty last column": lambda: text().replace("flag\n", "flag,\n").replace("e\n", "e,\n"),
    "times": lambda: text(day=lambda d: f"{d} 02:00:00+02:00"),
    "exponents": lambda: text(number=lambda v: f"{v:+.17E}"),
    "gzip": lambda: gzip.compress(text().encode()),
    "pandas": lambda: table().to_pandas().to_csv(),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_model(bench, clean, name):
    assert bench.train(data=save(bench, SAME[name]())).model.read_bytes() == clean


SETTLED = {
    "decimal commas": (lambda: text(";", number=lambda v: repr(v).replace(".", ",")), "--decimal", {"decimal": ","}),
    "both marks": (lambda: text(";", number=german), "--thousands", {"decimal": ",", "thousands": "."}),
    "thousands": (lambda: text(number="{:,}".format), "--thousands", {"thousands": ","}),
    "title": (lambda: "Sales in 2024\n\n" + text(), "--skip-rows 2", {"skip_rows": 2}),
    "title with commas": (lambda: "Sales, by region, 2024\n" + text(), "--skip-rows 1", {"skip_rows": 1}),
    "padded title": (lambda: "Report,2024,,,,,,\n" + text(), "--skip-rows 1", {"skip_rows": 1}),
    "latin": (lambda: text().encode("cp1252"), "--encoding", {"encoding": "windows-1252"}),
    "utf-16": (lambda: text("\t").encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "dashes": (lambda: text(null="-"), '--missing "-"', {"missing": "-"}),
}


@pytest.mark.parametrize("name", SETTLED)
def test_a_flag_settles_what_is_ambiguous(bench, clean, name):
    make, advice, flags = SETTLED[name]
    data = save(bench, make())
    assert advice in bench.refuse(data=data)
    assert bench.train(data=data, **flags, workers=2).model.read_bytes() == clean


def test_no_header(bench):
    data = save(bench, text(header=False))
    assert "--header=false" in bench.refuse(data=data)
    run = bench.start("train", "--header=false", data=data, label="f4", rounds=1).finish()
    assert (run.summary["rows"], run.booster.feature_names) == (ROWS, ["f0", "f1", "f2", "f3", "f5", "f6", "f7"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,a,y\n1,2,0\n3,4,1\n", '2 columns are named "a"'),
        ("a,b,y\n1,2,0\n3,4\n5,6,1\n", "line 3 has 2 cells, but the first row has 3"),
        ('a,b,y\n1,"x,0\n3,4,1\n', "line 2 has a quote that is never closed"),
        ("a,y\n01/02/2024,0\n03/02/2024,1\n", "write dates as 2024-01-31"),
        ("a,y\n$5,0\n$7,1\n", "without units"),
        ("a,y\n1,0\n2,1\n3,maybe\n", 'row 3: column "y" seems to hold numbers, but has "maybe" in line 4'),
        ("a,,y\n1,2,0\n3,4,1\n", "column 2 has no name"),
        ("a,why\n1,0\n", 'the label column "y" is missing'),
        ("a,y\n", "has no rows"),
        (gzip.compress(b"a,y\n" + b"1,0\n2,1\n" * 999)[:-9], "truncated"),
        ('a,y\n"' + "x" * (40 << 20), "more than 16 MiB"),
        ("c," * 100_000 + "y\n", "the limit is 100000"),
    ],
    ids=range(12),
)
def test_refused(bench, content, message):
    assert message in bench.refuse(data=save(bench, content))


def test_a_mistyped_column_gets_a_suggestion(bench):
    assert 'did you mean "note"' in bench.refuse(data=save(bench, text()), drop="ntoe")


@pytest.mark.parametrize("workers", [1, 3])
def test_the_schema_comes_from_all_rows_of_all_files(bench, workers):
    """The files are long enough to be read from their middles."""
    rows = 240_000
    x = np.arange(rows) % 1000.0
    x[-1], code = 0.5, np.where(np.arange(rows) < 90_000, np.arange(rows) % 7, "k")
    whole = pa.table({"x": x, "code": code, "note": ['line\n"two",3'] * rows, "y": x % 3 + (code == "3")})
    (folder := bench.dir / "data").mkdir()
    for name, part in (("part-2.csv", whole[:80_000]), ("part-10.csv", whole[80_000:])):
        pyarrow.csv.write_csv(part, folder / name)
    (folder / "part-2.csv.gz").write_bytes(gzip.compress((folder / "part-2.csv").read_bytes()))
    (folder / "part-2.csv").unlink()
    job = {"rounds": 3, "workers": workers}
    bench.train(data=folder, **job).same_as(bench.train(data=bench.write("clean", whole), **job))

    with open(folder / "part-10.csv", "a") as file:
        file.write("1O,k,z,1\n")
    message = bench.refuse(data=folder, **job)
    assert message.startswith(
        f'{folder}/part-10.csv, row 160001: column "x" seems to hold numbers, but has "1O" in line 320002'
    )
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


def test_two_spellings_of_one_category_draw_a_warning(bench):
    run = bench.train(data=save(bench, "sex,y\nmale,0\nMale,1\nfemale,0\n"))
    assert run.warnings == ['column "sex" has both "Male" and "male", which count as different values']


def test_features_can_be_kept(bench):
    train = save(bench, "code,zip,a,y\n1,01,5,0\nAB,02,-9,1\nCD,02,6,1\n")
    run = bench.train(data=train, missing="-9")
    scoring = bench.start("predict", model=run.model, data=save(bench, "code,zip,a\n1,01,5\n"), keep=["code", "zip"])
    assert scoring.finish().table.select(["code", "zip"]).to_pylist() == [{"code": "1", "zip": 1}]
    assert ['--missing "-9"' in scoring.warnings[0], '"zip" is a numeric feature' in scoring.warnings[1]] == [True] * 2


def test_declared_categories_keep_their_zeros(bench):
    run = bench.train(data=save(bench, "zip,y\n01,0\n1,1\n"), categorical="zip")
    assert run.booster.get_categories(export_to_arrow=True).to_arrow()[0][1].to_pylist() == ["01", "1"]


def test_commas_that_only_seem_to_part_cells(bench):
    save(bench, "1,5;2,5;0\n3,5;4,5;1\n", "rows.txt")
    run = bench.start("train", "--header=false", data=bench.dir / "*.txt", decimal=",", label="f2", workers=2).finish()
    assert run.booster.feature_types == ["float", "float"]
