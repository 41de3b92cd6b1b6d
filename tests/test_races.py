"""A data race in a worker fails the test that started it."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest
from harness import ENDLESS_JOB, RACE_BINARY, ROOT, environment

RACY_PROGRAM = """package main

func main() {
	count, done := 0, make(chan bool)
	go func() { count++; done <- true }()
	count++
	<-done
}
"""


@pytest.fixture(scope="module")
def careless_parent(tmp_path_factory):
    """A command that succeeds though its child has a race, as a driver does after a restart."""
    folder = tmp_path_factory.mktemp("racy")
    (folder / "racy.go").write_text(RACY_PROGRAM)
    subprocess.run(["go", "build", "-trimpath", "-race", "-ldflags=-s", "racy.go"], cwd=folder, check=True)
    return ["sh", "-c", '"$0" 2>/dev/null || true', folder / "racy"]


def test_a_race_under_a_go_test_fails_it(careless_parent):
    wrapper = ROOT / "tests" / "fail-on-race.sh"
    done = subprocess.run([wrapper, *careless_parent], capture_output=True, text=True)
    assert done.returncode == 66 and "DATA RACE" in done.stdout
    assert [subprocess.run([wrapper, command]).returncode for command in ("true", "false")] == [0, 1]


def test_a_race_under_a_python_test_leaves_a_report(careless_parent, race_reports):
    subprocess.run(careless_parent, env=environment(), check=True)
    (report,) = race_reports.iterdir()
    assert "DATA RACE" in report.read_text()
    report.unlink()


def test_workers_have_the_race_detector_and_its_settings(bench):
    run = bench.start("train", **ENDLESS_JOB, workers=2, binary=RACE_BINARY)
    run.until("round")
    for rank in range(2):
        assert b"\nbuild\t-race=true\n" in Path(f"/proc/{run.pid(rank)}/exe").read_bytes()
        assert psutil.Process(run.pid(rank)).environ()["GORACE"] == os.environ["GORACE"]
