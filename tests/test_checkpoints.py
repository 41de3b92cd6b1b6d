"""Checkpoints that outlive the driver."""

import shutil
import signal

import numpy as np
import pytest
from harness import FLIGHTS, ROOT, SAMPLED_JOB, SOAK, binary, put, spoil

TABLE = binary(1000)


def files(folder):
    return sorted(p.name for p in folder.iterdir())


@pytest.fixture(scope="module")
def long_job(shared_bench):
    """A job that lasts long enough to be stopped, and its undisturbed run."""
    job = {**SAMPLED_JOB, "workers": 3}
    if not SOAK:
        sets = {"data": shared_bench.write("long", binary(10_000)), "valid": shared_bench.write("short", TABLE)}
        job |= {**sets, "label": "y", "workers": 2}
    return job, shared_bench.train(**job)


@pytest.mark.soak
@pytest.mark.parametrize(
    "harm, code", [(signal.SIGTERM, 1), (signal.SIGKILL, -9)] + ([(signal.SIGINT, 1)] if SOAK else [])
)
def test_the_same_command_resumes(bench, long_job, harm, code):
    job, undisturbed = long_job
    job = {**job, "checkpoint": bench.dir / "kept"}
    first = bench.start("train", **job)
    first.until("round", round=20 if SOAK else 5)
    first.process.send_signal(harm)
    first.finish(code)
    assert not first.model.exists()

    second = bench.train(**job)
    (resume,) = second.events("resume")
    assert resume["round"] >= first.events("checkpoint")[-1]["round"] >= 1
    assert second.model.read_bytes() == undisturbed.model.read_bytes()
    assert min(second.history) == resume["round"] + 1
    assert first.history | second.history == undisturbed.history
    assert len(files(bench.dir / "kept")) == 2


@pytest.fixture(scope="module")
def ten_rounds(shared_bench):
    """A job, its run of 10 rounds, and the checkpoints of that."""
    sets = {"data": shared_bench.write("data", TABLE), "valid": shared_bench.write("valid", binary(200, seed=1))}
    options, folder = {**sets, "p": {"eta": 0.2}}, shared_bench.dir / "kept"
    return options, shared_bench.train(**options, checkpoint=folder), folder


@pytest.fixture
def job(bench, ten_rounds):
    """A job that has run for 10 rounds."""
    options, _, folder = ten_rounds
    return {**options, "checkpoint": shutil.copytree(folder, bench.dir / "kept")}


@pytest.mark.parametrize("rounds", [4, 10, 15])
def test_any_number_of_rounds_may_be_asked_for(bench, job, rounds):
    resumed, fresh = bench.train(**job, rounds=rounds), bench.train(**{**job, "checkpoint": []}, rounds=rounds)
    assert list(resumed.history) == list(range(11, rounds + 1))
    assert (resumed.model.read_bytes(), resumed.summary["metrics"]) == (
        fresh.model.read_bytes(),
        fresh.summary["metrics"],
    )


def test_dropout_resumes_from_rounds_that_were_fetched_together(bench):
    """Its trees soon take too long to save after every round."""
    job = {"data": bench.write("data", TABLE), "p": {"rate_drop": 0.1}, "rounds": 70}
    bench.train(**{**job, "rounds": 60}, checkpoint=bench.dir / "kept", workers=2)
    resumed = bench.train(**job, checkpoint=bench.dir / "kept")
    assert resumed.model.read_bytes() == bench.train(**job, checkpoint_every="1ns").model.read_bytes()


def test_dropout_cannot_go_back_to_fewer_rounds(bench):
    job = {"data": bench.write("data", TABLE), "p": {"rate_drop": 0.5}, "checkpoint": bench.dir / "kept"}
    bench.train(**job, rounds=6)
    assert "the checkpoint has 6 rounds, and dropout has rescaled the first 4" in bench.refuse(**job, rounds=4)


def test_a_torn_checkpoint_falls_back_to_the_one_before(bench, job, ten_rounds):
    _, whole, _ = ten_rounds
    older, newest = files(job["checkpoint"])
    torn = job["checkpoint"] / newest
    torn.write_bytes(torn.read_bytes()[:-100])
    (job["checkpoint"] / "notes.txt").write_text("mine")
    run = bench.train(**job)
    assert str(torn) in run.warnings[0]
    assert f"round-{run.events('resume')[0]['round']:06}.checkpoint" == older
    assert run.model.read_bytes() == whole.model.read_bytes()
    assert "notes.txt" in files(job["checkpoint"])


def test_another_job_is_refused(bench, job):
    before = files(job["checkpoint"])
    renamed = put(TABLE, city=[c and c + "!" for c in TABLE["city"].to_pylist()])
    for change, expected in [
        ({"p": {"eta": 0.3}}, "parameter eta was 0.2 and is now 0.3"),
        ({"data": bench.write("short", TABLE.slice(1))}, "the row count of the training data was 1000 and is now 999"),
        ({"data": bench.write("edited", spoil(TABLE, "a", 500, 0.0))}, 'column "a" of the training data changed'),
        ({"data": bench.write("renamed", renamed)}, 'the list of categories in "city" changed'),
        ({"valid": bench.write("other", binary(200, seed=2))}, "of the validation set valid changed"),
    ]:
        assert expected in bench.refuse(**{**job, **change})
    assert files(job["checkpoint"]) == before


def test_the_same_rows_elsewhere_are_the_same_job(bench, job):
    moved = bench.write("moved", TABLE, [1, 700], compression="zstd")
    run = bench.train(**{**job, "data": moved, "p": {"learning_rate": 0.2}}, rounds=12, workers=3)
    assert list(run.history) == [11, 12] and not run.warnings


def resume_stored(bench, format, workers):
    """Resume a checkpoint in testdata, whose README has the commands that wrote it, and check the stored scores."""
    folder = shutil.copytree(ROOT / "testdata" / f"checkpoint-v{format}", bench.dir / f"kept by {workers}")
    job = {**SAMPLED_JOB, "p": {**SAMPLED_JOB["p"], "max_depth": 3}, "checkpoint": folder, "workers": workers}
    bench.train(**job | {"rounds": 6})  # The checkpoint that this writes must go on in the same way.
    run = bench.train(**job | {"rounds": 8})
    assert list(run.history) == [7, 8]
    stored = np.loadtxt(folder / "scores.csv", np.float32, skiprows=1)
    np.testing.assert_array_equal(bench.scores(run, FLIGHTS / "train" / "part-4.parquet"), stored)
    return run


def test_format_1_still_resumes(bench):
    (warning,) = resume_stored(bench, 1, workers=2).warnings
    assert warning.startswith("with a checkpoint of xgbrun's first release, libxgboost computes the gradients")


def test_format_2_still_resumes(bench):
    assert not resume_stored(bench, 2, workers=3).warnings


def test_format_3_still_resumes(bench):
    assert not resume_stored(bench, 3, workers=1).warnings


def test_a_large_model_is_kept_in_parts(bench):
    kept = bench.dir / "kept"
    job = {"data": bench.write("data", TABLE), "label": "a"}
    job["p"] = {"num_parallel_tree": 30, "max_depth": 0, "eta": 0.01, "lambda": 0, "max_bin": 32}
    bench.train(**job, rounds=10, checkpoint=kept)
    parts = {part: part.stat().st_ino for part in kept.glob("trees-*.part")}
    resumed = bench.train(**job, rounds=12, checkpoint=kept, workers=2)
    assert list(resumed.history) == [11, 12] and not resumed.warnings
    assert resumed.model.read_bytes() == bench.train(**job, rounds=12).model.read_bytes()
    assert parts and all(part.stat().st_ino == inode for part, inode in parts.items())
    assert max(file.stat().st_size for file in kept.iterdir()) < 9 << 20 < resumed.model.stat().st_size
