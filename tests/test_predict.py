"""Prediction: order, columns, outputs and formats."""

import contextlib
import datetime
import re
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import xgboost
from harness import SOAK, dmatrix, features, matrix, put, split, spoil, write_ipc

X, MARGIN = features(5000)
TABLE = put(X, id=np.arange(5000), y=MARGIN > 0, z=np.array(["lo", "mid", "up"])[np.digitize(MARGIN, [-1, 1])])
FEATURES = ["a", "b", "n", "city"]


@pytest.fixture(scope="module")
def data(shared_bench):
    return shared_bench.write("data", TABLE, [7, 7, 10, 11, 12, 13, 14, 15, 16, 17, 4000], row_group_size=600)


@pytest.fixture(scope="module")
def two_classes(shared_bench, data):
    return shared_bench.train(data=data, drop=["id", "z"])


@pytest.fixture(scope="module")
def three_classes(shared_bench, data):
    return shared_bench.train(data=data, label="z", drop=["id", "y"], p={"max_depth": 3})


@pytest.mark.soak
@pytest.mark.parametrize("workers", [1, 4] if SOAK else [2])
@pytest.mark.parametrize(
    "name, read",
    [
        ("out.parquet", pa.parquet.read_table),
        ("out.arrow", lambda p: pa.ipc.open_file(p).read_all()),
        ("out.csv", pa.csv.read_csv),
    ],
)
def test_order_and_formats(bench, data, two_classes, workers, name, read):
    bench.start(
        "predict", model=two_classes.model, data=data, keep=["id", "a"], out=bench.dir / name, workers=workers
    ).finish()
    scored = read(bench.dir / name)
    assert scored.column_names == ["id", "a", "prediction", "class"]
    assert scored.select(["id", "a"]).to_pydict() == TABLE.select(["id", "a"]).to_pydict()
    np.testing.assert_allclose(scored["prediction"], two_classes.booster.predict(dmatrix(X)), atol=1e-6, rtol=0)


def test_columns_are_matched_by_name(bench, data, two_classes):
    shuffled = bench.write("shuffled", put(X.select(FEATURES[::-1]), other=[[1]] * 5000))
    np.testing.assert_array_equal(bench.scores(two_classes, shuffled), bench.scores(two_classes, data))
    codes = bench.write("codes", put(X, city=X["n"]))
    assert "the model was trained on text" in bench.start("predict", model=two_classes.model, data=codes).error()


MODELS = [("three_classes", ["lo_", "mid_", "up_"]), ("two_classes", [""])]


@pytest.mark.soak
@pytest.mark.parametrize("model, prefixes", MODELS if SOAK else MODELS[:1])
def test_outputs(bench, data, request, model, prefixes):
    run = request.getfixturevalue(model)
    margins, contribs, leaves = (
        bench.predict(model=run.model, data=data, output=o, workers=2) for o in ("margin", "contribs", "leaf")
    )
    np.testing.assert_allclose(matrix(margins), run.booster.predict(dmatrix(X), output_margin=True), atol=1e-6)

    assert contribs.column_names == [f"contrib_{p}{name}" for p in prefixes for name in [*FEATURES, "bias"]]
    np.testing.assert_allclose(
        matrix(contribs), run.booster.predict(dmatrix(X), pred_contribs=True).reshape(5000, -1), atol=1e-6
    )
    np.testing.assert_allclose(matrix(contribs).reshape(5000, -1, 5).sum(axis=2).squeeze(), matrix(margins), atol=1e-5)

    assert leaves.column_names == [f"leaf_{i}" for i in range(10 * len(prefixes))]
    np.testing.assert_array_equal(matrix(leaves), run.booster.predict(dmatrix(X), pred_leaf=True))


def test_outputs_are_named_for_targets(bench):
    data = bench.write("data", put(X, y=MARGIN, size=-MARGIN))
    targets = bench.train(data=data, label=["y", "size"], rounds=1)
    assert bench.predict(model=targets.model, data=data).column_names == ["prediction_y", "prediction_size"]


def test_a_base_margin_is_never_forgotten(bench):
    data = bench.write("data", put(X, y=MARGIN, offset=np.full(5000, 100.0)))
    run = bench.train(data=data, base_margin="offset")
    contribs = bench.scores(run, data, output="contribs")
    margins = bench.scores(run, data, output="margin")
    np.testing.assert_allclose(contribs.sum(axis=1), margins, atol=1e-4)
    renamed = bench.write("renamed", put(X, start=np.full(5000, 101.0)))
    assert 'base margin column "offset" is missing' in bench.start("predict", model=run.model, data=renamed).error()
    np.testing.assert_allclose(bench.scores(run, renamed, base_margin="start"), margins + 1, atol=1e-4)


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_kept_columns_get_one_type(bench, two_classes, name):
    when = datetime.datetime(2020, 1, 2, 3, 4, 5)
    table = put(TABLE, when=[when] * 5000, tags=[["x", None]] * 5000)
    first, second, third = split(table, [100, 200])
    folder = bench.write("mixed", [put(first, id=first["id"].cast(pa.int16()), city=first["city"].dictionary_encode())])
    write_ipc(
        folder / "part-1",
        put(second, city=second["city"].cast(pa.string_view()), when=second["when"].cast("timestamp[s]")),
    )
    write_ipc(folder / "part-2", put(third, id=third["id"].combine_chunks().dictionary_encode()))
    keep = ["id", "city", "when", "tags"]
    bench.start("predict", model=two_classes.model, data=folder, keep=keep, out=bench.dir / name, workers=2).finish()
    scored = (
        pa.parquet.read_table(bench.dir / name) if "parquet" in name else pa.ipc.open_file(bench.dir / name).read_all()
    )
    assert scored.select(keep).to_pydict() == table.select(keep).to_pydict()


def test_no_rows_and_fewer_rows_than_workers(bench, two_classes):
    for rows in (0, 2):
        scored = bench.predict(model=two_classes.model, data=bench.write(f"rows-{rows}", X.slice(0, rows)), workers=3)
        assert (scored.column_names, len(scored)) == (["prediction", "class"], rows)


def test_a_model_without_feature_names(bench):
    x = np.random.default_rng(0).random((100, 2))
    booster = xgboost.train({}, xgboost.DMatrix(x, x[:, 0]), 3)
    booster.save_model(bench.dir / "bare.json")
    data = bench.write("data", pa.table({"f1": x[:, 1], "f0": x[:, 0]}))
    np.testing.assert_allclose(
        bench.predict(model=bench.dir / "bare.json", data=data)["prediction"], booster.inplace_predict(x), atol=1e-6
    )


@pytest.mark.soak
@pytest.mark.parametrize("workers", [1, 2] if SOAK else [2])
def test_memory_does_not_grow_with_the_rows(bench, workers):
    rng = np.random.default_rng(0)
    part = pa.table({"x": rng.random(50_000), **{f"wide{i}": rng.random(50_000) for i in range(15)}})
    model = bench.train(data=bench.write("train", pa.table({"x": part["x"], "y": part["x"]})), rounds=1).model

    def peak(copies):
        """The most that the driver or any worker held."""
        folder = bench.write(f"data-{copies}", part, compression="none", use_dictionary=False)
        for i in range(1, copies):
            (folder / f"part-{i}.parquet").hardlink_to(folder / "part-0.parquet")
        out = bench.dir / "out.arrow"
        run = bench.start("predict", model=model, data=folder, keep=part.column_names, out=out, workers=workers)
        most = 0
        while run.process.poll() is None:
            for pid in [run.process.pid, *run.survivors()]:
                with contextlib.suppress(OSError):
                    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
                    most = max(most, 1024 * int(found[1]) if found else 0)
            time.sleep(0.05)
        assert run.finish().summary["rows"] == copies * len(part)
        out.unlink()
        return most

    few, many = (16, 96) if SOAK else (8, 32)
    with_few, with_many = peak(few), peak(many)
    assert 0 < with_many < with_few + (many - few) * part.nbytes / 4


def test_refusals_leave_no_output(bench, data, two_classes):
    bad = bench.write("bad", spoil(TABLE, "a", 4900, np.inf))
    (message,) = {bench.start("predict", model=two_classes.model, data=bad, workers=w).error() for w in (1, 3)}
    assert message.startswith(f'{bad}/part-0.parquet, row 4901: feature "a"')

    cut = bench.dir / "cut.ubj"
    cut.write_bytes(two_classes.model.read_bytes()[:-500])
    assert bench.start("predict", model=cut, data=data).error().startswith(f"{cut}: cannot load the model")
    assert "unknown output" in bench.start("predict", model=two_classes.model, data=data, output="shap").error()
    file = data / "part-0.parquet"
    assert "replace the input" in bench.start("predict", model=two_classes.model, data=file, out=file).error()
