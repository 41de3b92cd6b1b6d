"""Files that appear, change, vanish or stall while a job runs."""

import contextlib
import fcntl
import io
import os
import re
import signal
import threading

import pyarrow.parquet as pq
import pytest
from harness import binary, split, spoil, wait_for

TABLE = binary(600)
# It lasts long enough to be paused.
JOB = {"label": "y", "rounds": 300, "p": {"max_depth": 2}}
HALF_WRITTEN = b"PAR1 and no footer"


def add_files(folder):
    """Add what a writer leaves in a folder: a finished file, an unfinished one, and a link to one that is to come."""
    folder.mkdir(exist_ok=True)
    pq.write_table(binary(50, seed=1), folder / "a-new.parquet")
    (folder / "half.parquet").write_bytes(HALF_WRITTEN)
    (folder / "link.parquet").symlink_to("nowhere")


def lose_a_worker(run, meanwhile):
    """Kill the last rank of a training run, once something has happened to the files."""
    with run.paused(round=2):
        meanwhile()
        os.kill(run.events("worker")[-1]["pid"], signal.SIGKILL)
    return run


@contextlib.contextmanager
def stalled(path):
    """While we hold a lease, opening the file blocks, as on a dead file server."""
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with open(path, "r+b") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            yield
    finally:
        signal.signal(signal.SIGIO, previous)


def test_a_restart_leaves_out_new_files_and_a_new_run_takes_them(bench):
    data = bench.write("data/day=1", TABLE.slice(0, 300), [100]).parent
    bench.write("data/day=2", TABLE.slice(300))
    valid = bench.write("valid/day=1", binary(100, seed=2))
    job = {**JOB, "data": data, "valid": valid / "*.parquet", "workers": 2}
    calm = bench.train(**job)

    def grow():
        add_files(data / "day=unknown")  # The key would turn from a number into text.
        add_files(valid)

    run = lose_a_worker(bench.start("train", **job, checkpoint=bench.dir / "kept"), grow).finish()
    run.same_as(calm)
    assert run.summary["restarts"] == 1
    assert "day=unknown/link.parquet" in bench.refuse(**job, checkpoint=bench.dir / "kept")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.unlink(), "the job started with this file, but it is gone"),
        (lambda path: pq.write_table(spoil(TABLE, "a", 500, 99.0)[300:], path), "the file changed while the job ran"),
        (lambda path: path.write_bytes(HALF_WRITTEN), "the file is truncated"),
    ],
    ids=["gone", "changed", "damaged"],
)
def test_a_restart_names_a_file_that_is_not_as_it_was(bench, change, message):
    path = bench.write("data", TABLE, [300]) / "part-1.parquet"
    run = bench.start("train", data=path.parent, label="y", rounds=10**6, workers=2)
    assert lose_a_worker(run, lambda: change(path)).error().startswith(f"{path}: {message}")


def test_a_file_that_is_written_again_as_it_was_has_not_changed(bench):
    run = bench.start("train", **JOB, data=bench.write("data", TABLE, [300]), workers=2)
    assert lose_a_worker(run, lambda: bench.write("data", TABLE, [300])).finish().summary["restarts"] == 1


def test_each_host_keeps_its_own_list(bench):
    folders = [bench.write(f"{i}/data", split(part, [50] * i)) for i, part in enumerate(split(TABLE, [200]))]
    agents = [bench.agent(cwd=folder.parent, node=f"n{i}") for i, folder in enumerate(folders)]
    hosts = f"{agents[0].address},{agents[1].address} slots=2"
    run = bench.start("train", **JOB, data="data", hosts=hosts, local_data=True)

    def grow():
        pq.write_table(TABLE, folders[0] / "part-1.parquet")  # The other host's list has this name.
        add_files(folders[1])

    assert lose_a_worker(run, grow).finish().summary["restarts"] == 1
    run.same_as(bench.train(**JOB, data=bench.write("whole", TABLE)))


def test_a_file_that_only_one_host_has_is_still_refused(bench):
    folders = [bench.write(f"{i}/data", [TABLE] * (i + 1)) for i in range(2)]
    # Paths are made absolute for the hosts. This one leads each process to its own working folder.
    agents = [bench.agent(cwd=folder.parent, node=f"n{i}") for i, folder in enumerate(folders)]
    message = bench.refuse(data="/proc/self/cwd/data", hosts=",".join(agent.address for agent in agents))
    assert "part-1.parquet: rank 1 on n1 sees this file, but rank 0 on n0 does not" in message


@pytest.mark.parametrize("command", ["train", "cv", "predict"])
def test_a_stall_before_the_first_round_is_a_loss_and_keeps_the_list(bench, command):
    data = bench.write("data", TABLE, [300])
    job = {"data": data, "workers": 2}
    job |= {"model": bench.train(**job).model} if command == "predict" else {"label": "y", "rounds": 3}
    calm = bench.start(command, **job).finish()

    with stalled(data / "part-1.parquet"):
        run = bench.start(command, **job, read_timeout="2s")
        warning = run.until("warning")["message"]
        add_files(data)
        cause = run.until("restart")["cause"]
    run.finish()

    reading = rf"rank 1 on \S+: {re.escape(str(data))}/part-1.parquet: reading it has made no progress for"
    assert re.fullmatch(rf"{reading} 200ms; after 2s, that counts as a loss \(--read-timeout\)", warning)
    assert re.fullmatch(rf"{reading} 2s \(--read-timeout\)", cause)
    if command == "train":
        run.same_as(calm)
    elif command == "cv":
        assert run.summary["candidates"] == calm.summary["candidates"]
    else:
        assert run.table == calm.table


def test_a_job_whose_read_always_stalls_ends(bench):
    path = bench.dir / "data.csv"
    TABLE.to_pandas().to_csv(path, index=False)
    with stalled(path):
        run = bench.start("train", data=path, label="y", read_timeout="500ms", max_restarts=1)
        message = run.error(1)
    assert f"{path}: reading it has made no progress for 500ms" in message and "giving up" in message
    assert len(run.events("restart")) == 1


def upload(s3, prefix):
    for i, part in enumerate(split(TABLE, [300])):
        file = io.BytesIO()
        pq.write_table(part, file)
        s3.put(f"data/{prefix}/part-{i}.parquet", file.getvalue())
    return {**JOB, "data": f"s3://data/{prefix}", "workers": 2, "env": s3.env}


@pytest.mark.hosts
def test_a_restart_keeps_to_the_objects_of_a_bucket(bench, s3):
    job = upload(s3, "growing")
    run = lose_a_worker(bench.start("train", **job), lambda: s3.put("data/growing/half.parquet", HALF_WRITTEN))
    assert (run.finish().summary["restarts"], run.summary["rows"]) == (1, 600)

    job = upload(s3, "shrinking")
    run = lose_a_worker(bench.start("train", **job), lambda: s3.files.delete_file("data/shrinking/part-1.parquet"))
    assert run.error().startswith("s3://data/shrinking/part-1.parquet: the job started with this file, but it is gone")


@pytest.mark.hosts
def test_an_object_that_appears_between_two_listings_is_left_out(bench, s3):
    job, first, second = upload(s3, "racing"), threading.Lock(), threading.Lock()

    def lists(path):
        return re.search(r"prefix=racing%2F(&|$)", path)

    def add_before_the_second_listing(request):
        if lists(request.path) and not first.acquire(blocking=False) and second.acquire(blocking=False):
            wait_for(lambda: any(lists(path) for _, path, _ in s3.proxy.log), "the first listing")
            s3.put("data/racing/half.parquet", HALF_WRITTEN)

    s3.proxy.spoil = add_before_the_second_listing
    summary = bench.train(**{**job, "rounds": 2}).summary
    assert (summary["restarts"], summary["rows"]) == (0, 600) and "half.parquet" in s3.names("data/racing")


@pytest.mark.hosts
def test_a_bucket_that_stops_answering_is_a_loss(bench, s3):
    job, answering = upload(s3, "silent"), threading.Event()

    def hold(request):
        if "part-1.parquet" in request.path:
            answering.wait()

    s3.proxy.spoil = hold
    run = bench.start("train", **{**job, "rounds": 2}, read_timeout="3s")
    try:
        cause = run.until("restart")["cause"]
    finally:
        answering.set()
    assert "s3://data/silent/part-1.parquet: reading it has made no progress for 3s" in cause
    assert run.finish().summary["rows"] == 600
