"""The page of --report, as Chromium shows it."""

import os
import re
import shlex
import signal

import numpy as np
import pytest
from browser import look
from harness import binary, put

pytestmark = pytest.mark.hosts  # Chromium looks for its makers' servers.

NAME, CATEGORY = '</td><img src=x onerror="document.title=1">', "<script>document.title=2</script> & 'more'"
FIELDS = """
    curves: all('polyline').map(line => [line.points.length, line.getBBox().height]),
    bars: all('#importance .bar').map(bar => bar.offsetWidth), importance: rows('importance'), workers: rows('workers'),
    events: all('#events li').map(item => item.innerText), command: page.querySelector('#command').innerText"""


def test_the_page(bench):
    table = binary(30_000)
    table = put(table, **{NAME: np.where(table["y"].to_numpy() & (table["n"].to_numpy() > 9), CATEGORY, "plain")})
    job = {"data": bench.write("my data", table), "label": "y", "valid_fraction": 0.2, "rounds": 200, "workers": 2}
    run = bench.start("train", **job, p={"eval_metric": ["rmse", "mae"]}, report=bench.dir / "run.html", cwd=bench.dir)
    run.until("round")
    os.kill(run.pid(1), signal.SIGKILL)
    run.finish()

    page = look(bench.dir, FIELDS)
    assert (page["title"], page["foreign"], page["overflows"]) == (f"{run.model} · xgbrun", 0, False)
    assert [(points, height > 100) for points, height in page["curves"]] == [(200, True)] * 2
    assert (page["importance"][0][0], page["importance"][0][-1]) == (NAME, f"2: {CATEGORY}, plain")
    assert page["bars"] == sorted(page["bars"], reverse=True) and page["bars"][0] > 10 * page["bars"][-1]
    assert [row[3] for row in page["workers"]] == [f"{w['rows']:,}" for w in run.summary["workers"]]
    assert all(
        re.fullmatch(r"[\d.]+ s.*CPU [\d.]+ s · \d+ MiB", cell, re.S) for row in page["workers"] for cell in row[5:]
    )
    assert [event[:11] for event in page["events"]] == ["Lost rank 1"]
    assert shlex.split(page["command"]) == ["cd", str(bench.dir), *map(str, run.process.args)]
