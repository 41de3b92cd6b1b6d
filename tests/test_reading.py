"""A job reads the rows and values that were meant, or says that it may not have."""

import bz2
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from harness import FLIGHTS, ROOT, binary, put, write_ipc

ROWS = 400
RNG = np.random.default_rng(0)
X, Z = RNG.standard_normal((2, ROWS)).round(3)
TABLE = pa.table({"x": X, "z": Z, "y": (X + Z > 0) * 1})
LOGISTIC = {"objective": "binary:logistic"}


def libsvm(path, table, first=0, weights=None):
    lines = []
    for i, row in enumerate(table.to_pylist()):
        label = row.pop("y") if weights is None else f"{row.pop('y')}:{weights[i]}"
        pairs = [f"{k}:{value}" for k, value in enumerate(row.values(), first) if value is not None]
        lines.append(" ".join([str(label), *pairs]) + "\n")
    path.write_text("".join(lines))
    return path


def test_ordinary_data_gets_no_warning(bench):
    rng = np.random.default_rng(1)
    rows = 20_000
    table = put(
        binary(rows),
        cents=rng.integers(0, 10**9, rows),
        store_id=rng.integers(0, 300, rows),
        price=rng.integers(0, 9, rows) * 0.1 + rng.integers(0, 9, rows) * 0.1,
        latitude=47.6 + rng.random(rows) / 100,
        seen=pa.array(1_700_000_000 + rng.integers(0, 86_400 * 7, rows), pa.timestamp("s")),
        w=rng.random(rows),
    )
    data = bench.write("data", table, [7000])
    p = {**LOGISTIC, "eval_metric": "aucpr"}
    run = bench.train(data=data, valid=data, weight="w", early_stopping=2, p=p, workers=2, rounds=2)
    assert run.warnings + bench.start("predict", model=run.model, data=data, keep="y").finish().warnings == []
    assert bench.train(data=FLIGHTS / "train", label="late", rounds=1).warnings == []


def test_compressed_text_gives_the_same_model(bench):
    """One file in each compression, in a folder."""
    parts = [TABLE.slice(100 * i, 100).to_pandas().to_csv(index=False) for i in range(4)]
    folder = bench.dir / "packed"
    folder.mkdir()
    with pa.output_stream(folder / "1.csv.zst", compression="zstd") as file:
        file.write(parts[0].encode())
    (folder / "2.csv.bz2").write_bytes(bz2.compress(parts[1].encode("utf-16")))
    (folder / "3.csv.xz").write_bytes(lzma.compress(parts[2].encode()))
    with zipfile.ZipFile(folder / "4.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", parts[3])
    bench.train(data=folder, workers=3).same_as(bench.train(data=bench.write("plain", TABLE)))

    for path in sorted(folder.iterdir()):
        path.write_bytes(path.read_bytes()[:-20])
        assert bench.refuse(data=path).startswith(f"{path}: the file is truncated")


def test_what_is_skipped_and_what_is_a_table_reach_the_user(bench):
    data = bench.write("data", TABLE)
    (data / "part-0.parquet").rename(data / "licensed-2024.parquet")
    (data / "README.md").write_text((ROOT / "README.md").read_text())
    run = bench.train(data=data, workers=2, rounds=1)
    (warning,) = run.warnings
    assert run.summary["rows"] == ROWS and warning.startswith(f"skipped {data}/README.md")

    (data / "_delta_log").mkdir()
    assert "Delta" in bench.refuse(data=data)
    assert "is a Delta table" in bench.refuse(data=data / "*.parquet")
    assert "--plain-files" in bench.start("predict", model=run.model, data=data / "*.parquet").error()
    assert bench.train(data=data, plain_files=True, rounds=1).summary["rows"] == ROWS
    assert len(bench.predict(model=run.model, data=data, plain_files=True)) == ROWS


def test_a_validation_file_that_is_trained_on(bench):
    data = bench.write("data", TABLE, [300])
    (bench.dir / "link.parquet").symlink_to(data / "part-1.parquet")
    (warning,) = bench.train(data=data, valid=bench.dir / "link.parquet", rounds=1).warnings
    assert "link.parquet" in warning and "--data" in warning


def test_doubtful_columns_get_advice_on_any_number_of_workers(bench):
    table = put(TABLE, row=RNG.permutation(ROWS), day=RNG.integers(20240301, 20240329, ROWS), y=(X + Z) * 1e-5)
    table = put(table, w=np.full(ROWS, 1 / ROWS))
    for fold in range(2):
        bench.write(f"data/fold={fold}", table.slice(fold * 200, 200))
    job = {"data": bench.dir / "data", "rounds": 1, "weight": "w"}
    warnings = bench.train(**job).warnings
    expected = ['"row", with another', '"fold", from the names', '"day" are equal', '"w" adds up', '"y" are too small']
    assert [words in warning for words, warning in zip(expected, warnings, strict=True)] == [True] * 5
    assert bench.train(**job, workers=3).warnings == warnings
    assert (
        bench.train(**{**job, "weight": []}, label="z", drop=["row", "y"], categorical=["fold", "day"]).warnings == []
    )


def test_missing_is_the_same_in_every_format(bench):
    gaps = RNG.random((2, ROWS)) < 0.3
    table = pa.table(
        {"f0": pa.array(X, mask=gaps[0]), "f1": pa.array((Z * 9).astype(int), mask=gaps[1]), "y": TABLE["y"]}
    )
    want = bench.train(data=bench.write("nulls", table), p=LOGISTIC)
    marked = put(table, f0=table["f0"].fill_null(-999).cast(pa.float32()), f1=table["f1"].fill_null(-999))
    write_ipc(bench.dir / "marked.arrow", marked)
    put(marked, f0=table["f0"].fill_null(-999)).to_pandas().to_csv(bench.dir / "marked.csv", index=False)
    sets = [bench.write("marked", marked), bench.dir / "marked.arrow", bench.dir / "marked.csv"]
    scores = bench.scores(want, bench.dir / "nulls")
    for data in [*sets, libsvm(bench.dir / "marked.libsvm", marked)]:
        label = "label" if data.suffix == ".libsvm" else "y"
        run = bench.train(data=data, label=label, missing="-9.99e2", p=LOGISTIC, workers=2)
        np.testing.assert_array_equal(bench.scores(run, data, missing=-999), scores)
    scoring = bench.start("predict", model=bench.train(data=sets[0], missing=-999).model, data=sets[0], keep="f1")
    assert '--missing "-999"' in scoring.finish().warnings[0]
    assert bench.predict(model=want.model, data=sets[2], keep="f1", missing=-999)["f1"].equals(marked["f1"])


def test_a_label_of_0_is_never_missing_but_a_marked_one_is(bench):
    table = put(TABLE, x=np.where(Z > 0, X, 0))
    want = bench.train(data=bench.write("nulls", put(TABLE, x=np.where(Z > 0, X, np.nan))), drop="z")
    pyarrow.csv.write_csv(table, bench.dir / "zeros.csv")
    for data in (bench.write("zeros", table), bench.dir / "zeros.csv"):
        assert bench.train(data=data, missing=0, drop="z").learned == want.learned
    marked = bench.write("marked", put(TABLE, y=np.where(np.arange(ROWS) == 6, -999, X)))
    assert 'row 7: label "y" is -999, which --missing makes' in bench.refuse(data=marked, missing=-999)
    (warning,) = bench.train(data=bench.write("minus", put(TABLE, y=X.round())), missing=-1, workers=2).warnings
    assert 'label "y" has the value -1, which is trained on' in warning


def test_kept_cells_reach_csv_as_they_are(bench):
    model = bench.train(data=bench.write("data", TABLE), rounds=1).model
    text = "code,x,z,when,flag,land\n1.10,-1.50,0,2024-01-02 03:04,TRUE,NA\n"
    text += '1e3,007,0,2024-01-02T03:04:05+02:00,false," a "\n'
    (bench.dir / "store=01").mkdir()
    (bench.dir / "store=01" / "new.csv").write_text(text)
    keep = ["code", "x", "when", "flag", "land", "store"]
    run = bench.start(
        "predict", model=model, data=bench.dir / "store=01", keep=keep, out=bench.dir / "out.csv"
    ).finish()
    assert pd.read_csv(run.out, dtype=str, keep_default_na=False)[keep].to_numpy().tolist() == [
        ["1.10", "-1.50", "2024-01-02 03:04", "TRUE", "NA", "01"],
        ["1e3", "007", "2024-01-02T03:04:05+02:00", "false", " a ", "01"],
    ]
    assert run.warnings == []


def test_libsvm_weights_count_unless_they_are_dropped(bench):
    weights = 1 + np.arange(ROWS) % 3
    named = TABLE.rename_columns(["f0", "f1", "label"])
    job = {"data": libsvm(bench.dir / "rows.libsvm", TABLE, weights=weights), "label": "label"}
    weighted = bench.train(data=bench.write("plain", put(named, w=weights)), label="label", weight="w")
    np.testing.assert_array_equal(*(bench.scores(run, job["data"]) for run in (bench.train(**job), weighted)))
    plain = bench.train(data=libsvm(bench.dir / "plain.libsvm", TABLE), label="label")
    assert bench.train(**job, drop="weight").learned == plain.learned != weighted.learned
    (warning,) = bench.train(data=bench.dir / "plain.libsvm", valid=job["data"], label="label", rounds=1).warnings
    assert "rows.libsvm are ignored" in warning


def test_a_validation_set_without_weights_counts_its_rows_equally(bench):
    data, valid = bench.write("data", put(TABLE, w=RNG.random(ROWS))), bench.write("valid", TABLE)
    run = bench.train(data=data, valid=valid, weight="w", workers=2)
    errors = bench.scores(run, valid) - TABLE["y"].to_numpy()
    assert run.summary["metrics"]["valid"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert run.notes == ['the validation set valid has no column "w", so its rows count equally in the metrics']


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_memory_estimate_counts_text(bench, form):
    table = put(TABLE, note=[f"{i:03}" + "x" * 100_000 for i in range(ROWS)])
    data = bench.write("data", table) if form == "parquet" else bench.dir / "data.csv"
    if form == "csv":
        pyarrow.csv.write_csv(table, data)
    assert "is for text" in bench.refuse(data=data, memory="150MiB", threads=1)
    assert 'categories of column "note" have too much text' in bench.refuse(data=data, memory="250MiB", threads=1)
    assert bench.train(data=data, memory="150MiB", threads=1, drop="note", rounds=1).summary["rows"] == ROWS


@pytest.mark.parametrize("p", [{"num_class": 10_000}, {"num_parallel_tree": 50_000}])
def test_the_memory_estimate_counts_trees_and_heeds_ulimit(bench, p):
    limit = ["prlimit", f"--as={4 << 30}"]
    assert "trees, so lower --rounds" in bench.refuse(data=bench.write("data", TABLE), p=p, rounds=100, prefix=limit)
