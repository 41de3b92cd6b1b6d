"""Progress shows while the job runs, in a real terminal and a real notebook kernel."""

import os
import pty
import subprocess
import sys
import termios

from jupyter_client.manager import start_new_kernel
from support import PATIENCE

ENDLESS = """
import dask.datasets, distributed, xgbrun.dask
client = distributed.Client({address!r})
frame = dask.datasets.timeseries(end="2000-01-03", freq="60s")
xgbrun.dask.train(client, frame, label="x", valid=frame, rounds=10**6, params={{"max_depth": 1}})
"""


def wait_for_the_bar(read):
    shown = ""
    while "valid-rmse" not in shown:
        shown += read()
    assert "rank 1 on" in shown
    assert "/1000000 [" in shown


def test_terminal(client):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS.format(address=client.scheduler.address)], stderr=theirs
    ) as caller:
        os.close(theirs)
        try:
            wait_for_the_bar(lambda: os.read(ours, 4096).decode(errors="replace"))
        finally:
            caller.kill()
            os.close(ours)


def test_notebook(client):
    manager, kernel = start_new_kernel(startup_timeout=PATIENCE)
    try:
        kernel.execute(ENDLESS.format(address=client.scheduler.address))
        wait_for_the_bar(lambda: kernel.get_iopub_msg(timeout=PATIENCE)["content"].get("text", ""))
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
