"""Jobs without an engine: on paths and on the frames of this process."""

import signal
import subprocess
import sys

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest
from support import (
    BINARY_JOB,
    ENDLESS_JOB,
    LONG_JOB,
    PATIENCE,
    cli_train,
    few_flights,
    killer,
    programs,
    rows,
    run_manual,
    write,
)

import xgbrun
from xgbrun._session import Session


def test_every_kind_of_frame_gives_the_model_of_the_command_line(tmp_path, polars):
    frame, valid = rows(900).assign(id=range(900)), rows(200, 1).assign(id=range(200))
    train, held = write(tmp_path / "train", frame, 3), write(tmp_path / "valid", valid)
    model, summary = cli_train(tmp_path, train, "--valid", held, "--drop", "id", **BINARY_JOB)
    kinds = [
        lambda rows: rows.assign(id=object()).set_axis(rows.index[::-1]),  # Neither the id nor the index is sent.
        lambda rows: pa.Table.from_pandas(rows).to_reader(max_chunksize=128),
        polars.from_pandas,
        lambda rows: polars.from_pandas(rows).cast({"city": polars.Categorical}),
    ]
    for data, other in [(train, held), *((kind(frame), kind(valid)) for kind in kinds)]:
        result = xgbrun.train(data, valid=other, drop="id", workers=2, progress=False, **BINARY_JOB)
        assert (result.model, result.metrics) == (model, summary["metrics"])
        assert [worker.rows for worker in result.workers] == [450, 450]


def test_hosts_are_those_of_the_flag(tmp_path):
    (tmp_path / "hosts").write_text("localhost slots=2\n")
    for hosts in (tmp_path / "hosts", ["localhost", "localhost"]):
        assert len(xgbrun.train(rows(100), hosts=hosts, **BINARY_JOB).workers) == 2


def test_the_plugin_restarts_after_a_loss_as_often_as_it_may():
    job = {**LONG_JOB, "rounds": 100, "workers": 2, "progress": False}
    result = xgbrun.train(rows(1000), on_event=killer("rank"), **job)
    assert (result.restarts, result.model) == (1, xgbrun.train(rows(1000), **job).model)
    with pytest.raises(xgbrun.LostError, match="rank 1"):
        xgbrun.train(rows(1000), on_event=killer("rank"), max_restarts=0, **job | ENDLESS_JOB)


def test_ctrl_c_stops_the_workers_and_keeps_the_rounds_so_far(tmp_path):
    data = write(tmp_path / "train", rows(1000))
    job = {**ENDLESS_JOB, "workers": 2, "checkpoint": str(tmp_path / "checkpoint")}
    script = (
        f"import sys, xgbrun\ntry: xgbrun.train({str(data)!r}, **{job})\nexcept KeyboardInterrupt: print('stopped')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as caller:
        next(line for line in caller.stderr if line.startswith(b"round 20/"))
        caller.send_signal(signal.SIGINT)
        assert caller.communicate(timeout=PATIENCE)[0] == b"stopped\n"
    assert not programs()

    def stop_at_resume(event):
        assert event["event"] != "round"
        if event["event"] == "resume":
            raise StopIteration(event["round"])

    with pytest.raises(StopIteration) as resumed:
        xgbrun.train(data, **job, on_event=stop_at_resume)
    assert resumed.value.value >= 20


def test_evaluate_takes_any_form_of_a_model_and_converts_only_its_columns(tmp_path):
    result = xgbrun.train(rows(500), valid=rows(200, 1), progress=False, **BINARY_JOB)
    result.save(tmp_path / "model.json")
    frame = rows(200, 1).assign(note=object())
    for model in (result, result.booster(), tmp_path / "model.json"):
        assert xgbrun.evaluate(model, frame, metric="logloss").metrics == pytest.approx(result.metrics["valid"])
    renamed = rows(200, 1).set_axis(["p", "q", "r", "y"], axis="columns").assign(id=7)[["id", "p", "q", "r", "y"]]
    by_position = xgbrun.evaluate(result, renamed, metric="logloss", by_position=True, drop="id")
    assert by_position.metrics == pytest.approx(result.metrics["valid"])
    with pytest.raises(xgbrun.InputError, match="model"):
        xgbrun.evaluate(result.model[:500], rows(10))


def test_the_manual(tmp_path, monkeypatch, capsys):
    few_flights(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = run_manual("python.md")
    tuned, verdict = names["tuned"], names["verdict"]
    assert verdict.metrics["auc"] == pytest.approx(tuned.metrics["valid"]["auc"])
    assert verdict.against.metrics["auc"] == pytest.approx(names["result"].metrics["valid"]["auc"])
    assert names["again"].model == tuned.model
    assert names["small"].booster().num_features() == 2
    assert list(names["scores"].columns) == ["late", "prediction"]
    assert names["folds"].table().num_rows == 2
    shown = capsys.readouterr().err
    assert all(f"trial {trial.number} {trial.state}: " in shown for trial in tuned.trials)
    assert "fold 3 max_depth=5" in shown


def test_bad_data_is_located():
    spoiled = rows(100).astype({"y": "float64"})
    spoiled.loc[10, "y"] = None
    with pytest.raises(xgbrun.InputError, match='valid, row 11: label "y" is null') as caught:
        xgbrun.train(rows(100), valid=spoiled, **BINARY_JOB)
    assert (caught.value.partition, caught.value.column, caught.value.row) == ("valid", "y", 11)


def test_the_error_of_a_stream_reaches_the_caller():
    table = pa.Table.from_pandas(rows(100))

    def batches():
        yield from table.to_batches()
        raise OSError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        xgbrun.train(pa.RecordBatchReader.from_batches(table.schema, batches()), **BINARY_JOB)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2], [3, 4]], "not builtins.list"),
        (pd.Series([1.0]), "not pandas.Series"),
        (dd.from_pandas(rows(10)), "use xgbrun.dask"),
    ],
)
def test_what_is_no_frame_is_refused(data, message):
    with pytest.raises(TypeError, match=message):
        xgbrun.train(data, **BINARY_JOB)


def test_a_session_can_be_closed_twice():
    """On Spark two threads close it. An error from the second would make Spark run the task again."""
    with Session() as session:
        assert len(programs()) == 1
        session.close()
    assert not programs()
