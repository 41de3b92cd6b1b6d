"""What people and scripts see of xgbrun tune: its tables, its train command, job files and the report."""

import contextlib
import datetime
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import termios

import pyarrow.csv
import pytest
from browser import look
from harness import BINARY, PATIENCE, ROOT, binary, environment, flags, put

SPACE = {"eta": "0.05..0.5:log", "max_depth": "2..4"}
AWKWARD = "it's $(a) <b>"


def xgbrun(folder, *words, code=0):
    done = subprocess.run(
        [BINARY, *words], cwd=folder, capture_output=True, text=True, env=environment(), timeout=PATIENCE
    )
    assert done.returncode == code, done.stderr
    return done


def expect_same_bytes(command, model):
    """Run the command in a shell, from another folder."""
    tuned = model.read_bytes()
    model.unlink()
    subprocess.run(["sh", "-c", command], cwd="/", env=environment(), check=True, timeout=PATIENCE)
    assert model.read_bytes() == tuned


@pytest.fixture(scope="module")
def small(shared_bench):
    data = shared_bench.write("small", binary(1000))
    return {"data": data, "label": "y", "rounds": 20, "threads": 1}


@pytest.fixture(scope="module")
def dated(shared_bench):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row // 10) for row in range(900)]
    data = shared_bench.write("dated", put(binary(900), day=days))
    return {"data": data, "label": "y", "rounds": 20, "threads": 1, "time": "day", "gap": "3d", "folds": 2}


def test_a_search_in_a_pipe_ends_with_its_trials_and_a_command_for_the_same_bytes(tmp_path):
    table = binary(1000)
    table = put(table, **{AWKWARD: table["a"].to_numpy() ** 2})
    pyarrow.csv.write_csv(table, tmp_path / "my data.csv", pyarrow.csv.WriteOptions(delimiter=";"))
    fixed = {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"], "subsample": 0.8}
    fixed["monotone_constraints"] = json.dumps({AWKWARD: 1})
    job = {"data": "my data.csv", "delimiter": ";", "label": "y", "where": "city <> 'city 3'", "missing": -999}
    job |= {"valid_fraction": 0.3, "rounds": 30, "early_stopping": 5, "feature_weight": f"{AWKWARD}=2", "workers": 2}
    search = {**SPACE, "colsample_bytree": "0.6,0.9"}
    done = xgbrun(tmp_path, "tune", *flags(**job, p=fixed | search, trials=22, model="best model.json"))

    table, best, command = done.stdout.split("\n\n")
    heading, *rows, more = [line.split() for line in table.splitlines()]
    assert heading == ["trial", "valid-auc", "rounds", "state", "colsample_bytree", "eta", "max_depth"]
    assert (len(rows), more[:3]) == (20, ["and", "2", "more;"])
    assert [row[1] for row in rows] == sorted((row[1] for row in rows), reverse=True)
    number, value, _, _, *chosen = rows[0]
    settings = [f"{name}={text}" for name, text in zip(heading[4:], chosen, strict=True)]
    assert re.fullmatch(rf"best: trial {number}, valid-auc {value} at round \d+, with {' '.join(settings)}", best)
    assert sorted(map(int, re.findall(r"^trial (\d+)/22  ", done.stderr, re.M))) == list(range(1, 23))
    assert "saved best model.json: the best of 22 trials" in done.stderr and "\x1b" not in done.stderr

    command = command.splitlines()[1]
    assert set(settings) <= set(shlex.split(command))
    expect_same_bytes(command, tmp_path / "best model.json")


WRITE_TABLE = """
import sys, deltalake, pyarrow.parquet
deltalake.write_deltalake(sys.argv[2], pyarrow.parquet.read_table(sys.argv[1]), mode="append")
"""


def test_the_command_of_a_job_file_reads_each_table_as_the_search_did(bench, small):
    def append(*tables):
        script = [ROOT / ".tools/delta/bin/python", "-c", WRITE_TABLE]
        for table in tables:
            subprocess.run([*script, small["data"], bench.dir / table], check=True)

    append("sales", "sales", "later")
    (bench.dir / "job.yaml").write_text("""
data: sales
valid: [{name: next month, paths: later}]
label: y
params: {eta: 0.05..0.5:log, gamma: 0.5}
search: {max_depth: [2, 3], lambda: 1..9}
trials: 3
seed: -7
rounds: 10
model: m.ubj
""")
    done = xgbrun(bench.dir, "tune", "--config", "job.yaml", "-p", "reg_lambda=2", "--json", "--quiet")
    result = json.loads(done.stdout)
    assert result["search"] == {"eta": ["0.05..0.5:log"], "max_depth": ["2", "3"]}
    assert (len(result["trials"]), result["set"]) == (3, "next month")
    assert all(line.startswith("warning: ") for line in done.stderr.splitlines())
    append("sales")
    expect_same_bytes(result["command"], bench.dir / "m.ubj")


def test_one_job_file_serves_the_commands_that_it_can(tmp_path, small):
    training = f"data: {small['data']}\nlabel: y\nrounds: 5\nvalid_fraction: 0.2\nmodel: m.ubj\nparams: {{eta: 0.2}}\n"
    (tmp_path / "train.yaml").write_text(training)
    (tmp_path / "tune.yaml").write_text(training + "trials: 2\nsearch: {max_depth: 2..4}\n")

    result = json.loads(xgbrun(tmp_path, "tune", *flags(config="train.yaml", folds=2, trials=2, json=True)).stdout)
    assert result["set"] == "mean" and "max_depth" in result["search"] and "eta" not in result["search"]
    expect_same_bytes(result["command"], tmp_path / "m.ubj")
    assert "xgbrun tune --config" in xgbrun(tmp_path, "train", "--config", "tune.yaml", code=2).stderr
    assert "max_depth=2..4 is a range" in xgbrun(tmp_path, "cv", "--config", "tune.yaml", code=2).stderr
    grid = json.loads(xgbrun(tmp_path, "cv", *flags(config="tune.yaml", p={"max_depth": "2,3"}, json=True)).stdout)
    assert len(grid["candidates"]) == 2


def test_rolling_folds_show_their_periods_and_a_best_value_at_the_edge_warns(tmp_path, dated):
    # So few rounds with so small an eta leave much to learn, and the deeper trees learn more.
    search = flags(p={"eta": 0.05, "max_depth": "1..2"}, model="m.ubj")
    tuned, validated = xgbrun(tmp_path, "tune", *flags(**dated), *search), xgbrun(tmp_path, "cv", *flags(**dated))
    periods = r"^\d +2024-01-01 to (\S+) +(\d+) +(\S+) to (\S+) +\d+$"
    assert re.findall(periods, tuned.stdout, re.M) == re.findall(periods, validated.stdout, re.M)
    (*first, _), (*second, end) = re.findall(periods, tuned.stdout, re.M)
    assert end == "2024-03-30"
    for trained, rows, validated_from in (first, second):
        trained, validated_from = map(datetime.date.fromisoformat, (trained, validated_from))
        assert (int(rows), (validated_from - trained).days) == (10 * trained.timetuple().tm_yday, 4)
    assert "warning: in the best trial, max_depth=2 is at the high end of 1..2" in tuned.stderr
    expect_same_bytes(tuned.stdout.splitlines()[-1], tmp_path / "m.ubj")


class Terminal:
    """Runs a command on a terminal, and follows the few controls that xgbrun uses."""

    def __init__(self, stack, size, *words):
        self.ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, size)
        self.process = subprocess.Popen([BINARY, *words], stdout=theirs, stderr=theirs, env=environment(TERM="xterm"))
        os.close(theirs)
        self.written = b""
        for end in (lambda: os.close(self.ours), self.process.wait, self.process.kill):
            stack.callback(end)

    def until(self, pattern):
        while not re.search(pattern, self.written.decode(errors="ignore")):
            self.written += os.read(self.ours, 65536)

    def frames(self):
        """Wait for the end. Return the lines that are left on the screen, and each group of lines that was erased."""
        with contextlib.suppress(OSError):  # The other end has closed.
            self.until("(?!)")
        lines, erased = [], []
        for up, line in re.findall(r"\r?\x1b\[(\d+)A\x1b\[J|([^\x1b\r]*)\r\n", self.written.decode()):
            if up:
                erased.append(lines[-int(up) :])
                del lines[-int(up) :]
            else:
                lines.append(line)
        return lines, erased


@pytest.fixture
def terminal():
    with contextlib.ExitStack() as stack:
        yield lambda size, *words: Terminal(stack, size, *words)


def test_the_live_table_fits_a_small_terminal_and_a_loss_shows_above_it(bench, small, terminal):
    job = {**small, "valid_fraction": 0.2, "rounds": 200, "max_time": "1h", "model": bench.dir / "m.ubj"}
    shown = terminal((7, 60), "tune", *flags(**job, events=bench.dir / "events"))
    shown.until(r"complete[\s\S]* running ")
    events = map(json.loads, (bench.dir / "events").read_text().splitlines())
    os.kill(next(event["pid"] for event in events if event["event"] == "worker"), signal.SIGKILL)
    shown.until(r"going on with the search[\s\S]*trials ended")
    shown.process.terminate()

    lines, erased = shown.frames()
    for frame in erased:
        assert len(frame) < 7 and max(map(len, frame)) < 60
        assert re.fullmatch(r"(trial +valid-rmse .*…\n(\d+ .*\n)+)?\d+ trials ended .*", "\n".join(frame))
    (lost,) = [at for at, line in enumerate(lines) if line.startswith("lost rank 0")]
    (table,) = [at for at, line in enumerate(lines) if line.startswith("trial ")]  # A stop leaves it standing.
    assert lost < table and lines[-1].startswith("xgbrun: ")
    assert not re.search(rb"\x1b\[[\d;]*m", shown.written)


def test_the_result_replaces_the_live_table(bench, small, terminal):
    job = {**small, "valid_fraction": 0.2, "p": SPACE, "trials": 4, "model": bench.dir / "m.ubj"}
    lines, erased = terminal((24, 100), "tune", *flags(**job)).frames()
    assert "/4 trials ended" in erased[-1][-1]
    assert [sum(text in line for line in lines) for text in ("trial  valid-rmse", "trials ended")] == [1, 0]
    assert "the best of 4 trials" in lines[-1]


def test_the_fits_of_cv_share_one_bar(small, terminal):
    job = {**small, "rounds": 150, "folds": 2, "p": {"max_depth": "2,3"}, "workers": 2}
    lines, erased = terminal((24, 100), "cv", *flags(**job)).frames()
    (bar,) = [line for line in lines if line.startswith("fits ")]
    assert bar.startswith("fits 4/4 [====") and sum(": fold " in line for line in lines) == 4
    filled = [frame[0].count("=") for frame in erased]
    assert filled and filled == sorted(filled)


@pytest.mark.hosts  # Chromium looks for its makers' servers.
def test_the_report(bench, dated):
    job = {
        **dated,
        "rounds": 40,
        "early_stopping": 10,
        "p": {"eta": "0.001..0.05:log", "max_depth": "2,3"},
        "trials": 16,
    }
    model = bench.dir / f"{AWKWARD}.ubj"
    run = bench.start("tune", **job, model=model, report=bench.dir / "run.html", cwd=bench.dir).finish()
    result = run.summary
    page = look(
        bench.dir,
        """trials: rows('trials'), importance: rows('importance'), periods: rows('periods'),
        train: page.querySelector('#train').innerText, command: page.querySelector('#command').innerText,
        events: all('#events li').map(item => item.innerText),
        plots: all('#effects figure').map(plot => [...plot.querySelectorAll('circle')].map(
          dot => [dot.textContent, dot.cx.baseVal.value, dot.cy.baseVal.value, getComputedStyle(dot).fill]))""",
    )
    assert (page["title"], page["foreign"], page["overflows"]) == (f"{model} · xgbrun", 0, False)
    assert page["train"] == result["command"]
    assert shlex.split(page["command"]) == ["cd", str(bench.dir), *map(str, run.process.args)]
    assert "more --rounds" in page["events"][-1]
    assert page["events"] == [line.replace("w", "W", 1) for line in re.findall("^warning: .*", run.stderr, re.M)]
    assert (len(page["trials"]), int(page["trials"][0][0])) == (16, result["best"]["number"])
    assert [row[2] for row in page["periods"]] == ["{from} to {to}".format(**p["valid"]) for p in result["periods"]]
    assert page["importance"][0][:3] == ["eta", "0.001..0.05:log", result["best"]["params"]["eta"]]

    dots = [(result["trials"][int(note.split()[1][:-1]) - 1], *rest) for note, *rest in page["plots"][0]]
    assert len(dots) > 10
    by_eta = [x for _, x, _, _ in sorted(dots, key=lambda dot: float(dot[0]["params"]["eta"]))]
    by_loss = [y for _, _, y, _ in sorted(dots, key=lambda dot: -dot[0]["metrics"]["mean"]["rmse"])]
    assert by_eta == sorted(by_eta) and by_loss == sorted(by_loss)
    pruned, complete = ({fill for t, _, _, fill in dots if t["state"] == state} for state in ("pruned", "complete"))
    assert len(pruned) == 1 and complete and not pruned & complete
