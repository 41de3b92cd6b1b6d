"""No output holds up a job or its end, and a finished model is never lost."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from harness import BINARY, ENDLESS_JOB, PATIENCE, SHORT_JOB, alive, environment, flags, wait_for

# A long name makes the events, and the lines on standard error, several times what a pipe holds.
WORDY_JOB = {**SHORT_JOB, "valid": f"{'v' * 8000}={SHORT_JOB['valid']}", "workers": 1, "early_stopping": 30}
LONGER_JOB = {**ENDLESS_JOB, "rounds": 300}
ROUNDS = list(range(1, SHORT_JOB["rounds"] + 1))


@pytest.fixture
def start(tmp_path):
    """Start xgbrun with streams of the test's choice. Standard error goes to the file stderr by default."""
    started = []

    def start(command, *args, stdout=subprocess.DEVNULL, stderr=None, **options):
        with open(tmp_path / "stderr", "w") as log:
            words = [BINARY, command, *flags(**options), *args]
            streams = {"stdout": stdout, "stderr": stderr or log}
            started.append(subprocess.Popen(words, **streams, env=environment(), cwd=tmp_path))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def last_line(tmp_path):
    return lambda: (tmp_path / "stderr").read_text().splitlines()[-1]


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    yield writer
    os.close(reader)
    os.close(writer)


def rounds_in(lines):
    return [event["round"] for event in map(json.loads, lines) if event["event"] == "round"]


def test_readers_that_come_after_the_model_get_everything(start, tmp_path, fifo):
    process = start("train", **WORDY_JOB, model="m.ubj", events=fifo, stderr=subprocess.PIPE)
    wait_for((tmp_path / "m.ubj").exists, "the model")
    with subprocess.Popen(["cp", fifo, tmp_path / "events"]):
        _, stderr = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    assert rounds_in((tmp_path / "events").read_text().splitlines()) == ROUNDS
    assert [line.split()[1] for line in stderr.decode().splitlines() if line.startswith("round ")] == [
        f"{n}/{len(ROUNDS)}" for n in ROUNDS
    ]


def test_outputs_that_nobody_reads_are_given_up(start, tmp_path, fifo, full_pipe, last_line):
    process = start("train", **WORDY_JOB, model="m.ubj", events="fifo", json=True, stdout=full_pipe)
    assert process.wait(PATIENCE) == 0
    assert (tmp_path / "m.ubj").exists()
    assert last_line() == (
        "warning: the model is saved as m.ubj, but not the events in fifo (the reader has taken nothing for 10s), "
        "nor the summary (the reader has taken nothing for 10s)"
    )


def test_closed_streams_cost_nothing(start, tmp_path, closed_pipe, undisturbed):
    process = start("train", **SHORT_JOB, model="m.ubj", json=True, stdout=closed_pipe, stderr=closed_pipe)
    assert process.wait(PATIENCE) == 0
    assert (tmp_path / "m.ubj").read_bytes() == undisturbed.model.read_bytes()


def test_a_result_that_is_only_printed_is_not_lost_in_silence(start, closed_pipe, last_line):
    assert start("cv", **{**ENDLESS_JOB, "rounds": 1}, folds=2, stdout=closed_pipe).wait(PATIENCE) == 1
    expected = "xgbrun: the job has finished, but could not write the result (the reader has closed the pipe)"
    assert last_line() == expected


def test_events_on_standard_output_come_before_the_summary(start):
    process = start("train", **WORDY_JOB, model="m.ubj", events="/dev/stdout", json=True, stdout=subprocess.PIPE)
    *events, summary = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert rounds_in(events) == ROUNDS
    assert json.loads(summary) == json.loads(events[-1])["summary"]


def test_a_full_disk_under_the_events_and_the_summary_is_told_apart_from_the_model(start, tmp_path, last_line):
    with open("/dev/full", "w") as full:
        process = start("train", **SHORT_JOB, model="m.ubj", events="/dev/full", json=True, stdout=full)
    assert process.wait(PATIENCE) == 1
    assert (tmp_path / "m.ubj").exists()
    assert last_line() == (
        "xgbrun: the model is saved as m.ubj, but not the events in /dev/full (no space left on device), "
        "nor the summary (no space left on device)"
    )


def start_without_folder(bench, folder, **options):
    """Start LONGER_JOB, and remove a folder after the job has checked that it can write there."""
    folder.mkdir()
    run = bench.start("train", **LONGER_JOB, cwd=bench.dir, **options)
    with run.paused(round=1):
        folder.rmdir()
    return run


def test_a_report_that_fails_is_told_apart_from_the_model(bench):
    run = start_without_folder(bench, bench.dir / "gone", report="gone/run.html", model="m.ubj")
    expected = "the model is saved as m.ubj, but not the report (cannot write into gone: no such file or directory)"
    assert run.error(1) == expected
    assert run.summary["rounds"] == 300


def test_a_model_is_saved_once_its_folder_is_back(bench):
    run = start_without_folder(bench, bench.dir / "gone", model=bench.dir / "gone" / "m.ubj")
    assert "trying again for 30s" in run.until("warning")["message"]
    (bench.dir / "gone").mkdir()
    assert run.finish().booster.num_boosted_rounds() > 0


def test_sigterm_while_a_model_cannot_be_saved_puts_it_with_the_checkpoints(bench):
    run = start_without_folder(bench, bench.dir / "gone", model="gone/m.ubj", checkpoint="kept")
    run.until("warning")
    run.process.terminate()
    problem, _, where = run.error(1).partition(", so it is saved as ")
    assert problem == "cannot save the model as gone/m.ubj (cannot write into gone: no such file or directory)"
    assert Path(where).parent == bench.dir / "kept"
    expected = bench.train(**LONGER_JOB)
    assert Path(where).read_bytes() == expected.model.read_bytes()


@pytest.mark.hosts
def test_a_model_whose_disk_is_full_is_saved_in_the_working_folder(bench, undisturbed):
    (full := bench.dir / "full").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=4k none "$0" && exec "$@"', full]
    run = bench.start("train", **SHORT_JOB, model="full/m.ubj", prefix=mounted, cwd=bench.dir)
    message = run.error(1)
    (rescued,) = bench.dir.glob("m-rescued-*.ubj")
    assert message == f"cannot save the model as full/m.ubj (no space left on device), so it is saved as {rescued}"
    assert rescued.read_bytes() == undisturbed.model.read_bytes()


def start_endless(start, tmp_path, **options):
    """Return a job that has reached its rounds, and its workers."""
    process = start("train", **ENDLESS_JOB, model="m.ubj", workers=2, checkpoint="kept", **options)
    wait_for(lambda: list(tmp_path.glob("kept/round-*")), "a checkpoint")
    return process, [child.pid for child in psutil.Process(process.pid).children()]


def test_sigterm_stops_a_job_whose_outputs_are_all_blocked(start, tmp_path, fifo, full_pipe):
    streams = {"events": fifo, "stdout": full_pipe, "stderr": full_pipe}
    process, workers = start_endless(start, tmp_path, checkpoint_every="1s", **streams)
    process.terminate()
    assert process.wait(PATIENCE) == 1
    assert len(workers) == 2 and not any(map(alive, workers))


def test_a_second_signal_stops_at_once(start, tmp_path, fifo, last_line):
    process, workers = start_endless(start, tmp_path, checkpoint_every="1s", events=fifo)
    while process.poll() is None:  # After the first, the job would wait a second for a reader of its events.
        process.send_signal(signal.SIGINT)
        time.sleep(0.02)
    assert process.returncode == 1
    assert last_line() == "xgbrun: stopped at once by a second signal"
    wait_for(lambda: not any(map(alive, workers)), "the workers to end")


def test_sigterm_stops_a_job_whose_model_file_never_answers(start, fifo, last_line):
    """A read of a FIFO hangs as one of a dead file server does."""
    process = start("predict", model=fifo, data=SHORT_JOB["data"], out="scores.csv")

    def opened():
        with contextlib.suppress(OSError):  # There is no reader yet.
            return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)

    writer = wait_for(opened, "the job to open the model")
    process.terminate()
    assert process.wait(PATIENCE) == 1
    os.close(writer)
    assert last_line() == "xgbrun: the job was stopped: terminated signal received"


def test_a_slow_reader_gets_all_that_a_program_prints(start, tmp_path):
    lines, width = 400, 100_000  # This is more than xgbrun holds for a reader.
    program = f"import sys\nfor i in range({lines}): print(i, 'x' * {width})\nprint('over', file=sys.stderr)"
    process = start("exec", "--", sys.executable, "-c", program, workers=1, quiet=True, stdout=subprocess.PIPE)
    first = process.stdout.readline()
    time.sleep(2)
    assert [first, *process.stdout] == [f"[0] {i} {'x' * width}\n".encode() for i in range(lines)]
    assert process.wait(PATIENCE) == 0
    assert "[0] over\n" in (tmp_path / "stderr").read_text()


def test_an_agent_whose_log_is_closed_still_serves(start, bench, closed_pipe):
    options = {"listen": "127.0.0.1:0", "data_root": SHORT_JOB["data"].parent}
    agent = start("worker", **options, stdout=subprocess.PIPE, stderr=closed_pipe)
    address = agent.stdout.readline().decode().split()[-1]
    assert bench.train(**SHORT_JOB, hosts=address).summary["restarts"] == 0
    agent.terminate()
    assert agent.wait(PATIENCE) == 0
