"""The ring between hosts is encrypted, and libxgboost's own ports are closed to other hosts."""

import contextlib
import os
import random
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from harness import BINARY, EXEC_EXAMPLE, ROOT, SECRET, SHORT_JOB, Bench, alive, wait_for

pytestmark = pytest.mark.hosts

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all", "--no-new-privs"]
# For Python programs: root can read the interpreter wherever that is, and without capabilities has no other privilege.
NO_CAPABILITIES = ["setpriv", "--inh-caps=-all", "--bounding-set=-all", "--no-new-privs"]
# What ends a worker when it reaches libxgboost's error port.
FATAL = (1).to_bytes(4, "little")
JUNK = [FATAL, b"", (0xFF99).to_bytes(4, "little") + b"\xff" * 4, b"\x16\x03\x01\x02\x00", random.randbytes(5000)]


class Unprivileged(Bench):
    """Runs copies of xgbrun and of the data as a user without privileges, who may not be able to read the originals."""

    def __post_init__(self):
        super().__post_init__()
        self.dir.chmod(0o777)
        for library in ("libxgboost.so", "libgomp.so.1", "libstdc++.so.6", "libgcc_s.so.1"):
            shutil.copy((ROOT / "lib/libxgboost.so").resolve().parent / library, self.dir)
        self.job = {**SHORT_JOB, **{name: shutil.copy(SHORT_JOB[name], self.dir) for name in ("data", "valid")}}
        env = {**SECRET, "XGBRUN_LIBXGBOOST": self.dir / "libxgboost.so", "TMPDIR": self.dir, "HOME": self.dir}
        self.program = {"binary": shutil.copy(BINARY, self.dir), "env": env, "cwd": self.dir}

    def on(self, host, command, *args, **options):
        umask = os.umask(0)  # The job writes into a folder that is made for it.
        try:
            return self.start(command, *args, prefix=[*host.prefix, *NOBODY], **self.program, **options)
        finally:
            os.umask(umask)

    def agent_on(self, host, **options):
        prefix = [*host.prefix, *NOBODY]
        return self.agent(f"{host.ip}:0", prefix=prefix, data_root=self.dir, **self.program, **options).address


@pytest.fixture(scope="module")
def nobody():
    with tempfile.TemporaryDirectory() as folder:
        made = Unprivileged(Path(folder))
        yield made
        made.close()


@pytest.fixture(scope="module")
def five_slots(nobody, hosts):
    """A worker list for a driver on the first host. With five ranks, the library also dials some that are not next."""
    return f"localhost slots=2,{nobody.agent_on(hosts.b)} slots=2,{nobody.agent_on(hosts.c)}"


@pytest.fixture(scope="module")
def alone(nobody, hosts):
    return nobody.on(hosts.a, "train", **nobody.job).finish()


@contextlib.contextmanager
def in_background(step):
    """Take a step again and again."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def capture(port):
    """Yield the frames that pass a port of the bridge, in both directions."""
    frames, all_protocols, force_receive_buffer = bytearray(), 3, 33
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(all_protocols)) as tap:
        tap.setsockopt(socket.SOL_SOCKET, force_receive_buffer, 1 << 28)
        tap.bind((port, all_protocols))
        yield frames
        with contextlib.suppress(BlockingIOError):
            while True:
                frames += tap.recv(1 << 17, socket.MSG_DONTWAIT)


def count_histograms(frames):
    """Count the runs of 16 bins. A bin is two float64 sums, and that of the Hessians is from 1/32 to 4096."""
    gradient, hessian = rb".{7}[\x3f\x40\xbf\xc0]", rb".{6}(?:[\xa0-\xff]\x3f|[\x00-\xaf]\x40)"
    return len(re.findall(b"(?s)(?:" + gradient + hessian + b"){16}", frames))


def listening(host):
    """The address, in the kernel's notation, and the port of each socket that listens, but for sshd's."""
    tables = [Path(f"/proc/{host.process.pid}/net/{name}").read_text() for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    sockets = [row[1].split(":") for row in rows if row[3] == "0A"]
    return {(address, int(port, 16)) for address, port in sockets if int(port, 16) != 22}


def listening_ports(host):
    return {port for _, port in listening(host)}


class Stranger:
    """Connects from the test's own namespace, which has no part in the job, to every port that some hosts listen on."""

    def __init__(self, hosts):
        # What listens before the job does, such as an agent, is not the job's.
        self.hosts = {host: listening_ports(host) for host in hosts}
        self.reached, self.refused, self.held = set(), set(), []

    def sweep(self, junk=None):
        for host, earlier in self.hosts.items():
            for port in listening_ports(host) - earlier:
                try:
                    self.held.append(socket.create_connection((host.ip, port), timeout=1))
                    self.reached.add((host.ip, port))
                    self.held[-1].sendall(junk or random.choice(JUNK))
                except ConnectionRefusedError:
                    self.refused.add((host.ip, port))
                except OSError:
                    pass
        while len(self.held) > 500:
            self.held.pop(0).close()

    def close(self):
        for connection in self.held:
            connection.close()


@contextlib.contextmanager
def pestered(*hosts):
    with contextlib.closing(Stranger(hosts)) as stranger, in_background(stranger.sweep):
        yield stranger


@pytest.mark.parametrize("ring", ["default", "plain"])
def test_a_capture_holds_histograms_and_a_secret_only_in_a_plain_ring(nobody, network, five_slots, alone, ring):
    options = {"ring": "plain"} if ring == "plain" else {}
    with capture("front3") as frames:  # That is the second host's cable.
        nobody.on(network.a, "train", **nobody.job, hosts=five_slots, **options).finish().same_as(alone)
    assert len(frames) > 1_000_000
    histograms, secrets = count_histograms(frames), re.findall(rb'"task_id":"\w+:', frames)
    if ring == "plain":
        assert histograms > 100 and secrets
    else:
        assert histograms == 0 and not secrets
    assert SECRET["XGBRUN_SECRET"].encode() not in frames


def test_junk_to_every_port_causes_no_restart(nobody, network, five_slots, alone):
    with pestered(*network.hosts) as stranger:
        run = nobody.on(network.a, "train", **nobody.job, hosts=five_slots, max_restarts=0)
        with run.paused(round=1):
            # Five tunnels and the tracker answer. Each library's error port does not.
            wait_for(lambda: len(stranger.reached) >= 6 and len(stranger.refused) >= 5, "the stranger")
        run.finish().same_as(alone)
    assert run.warnings == alone.warnings


def test_junk_while_the_ring_forms_again_and_again(nobody, network, five_slots):
    job = {"data": nobody.job["data"], "label": "late", "rounds": 2, "folds": 6}
    with pestered(*network.hosts) as stranger:
        run = nobody.on(network.a, "cv", **job, hosts=five_slots, max_restarts=0).finish()
    assert stranger.reached and stranger.refused
    assert run.summary["candidates"] == nobody.on(network.a, "cv", **job).finish().summary["candidates"]


def test_local_workers_are_closed_to_other_hosts(nobody, network, alone):
    with pestered(network.a) as stranger:
        run = nobody.on(network.a, "train", **nobody.job, workers=3, max_restarts=0)
        with run.paused(round=1):
            wait_for(lambda: len(stranger.refused) >= 3, "the stranger")
            # They were never open, not even for a moment.
            assert {address for address, _ in listening(network.a)} == {"0100007F"}
        run.finish().same_as(alone)
    assert not stranger.reached


def test_two_jobs_share_hosts_and_a_narrow_range_of_ports(bench, network, undisturbed):
    options = {**network.ssh, "hosts": "node-a slots=2,node-b", "ports": "9400-9407"}
    runs = [bench.start("train", **SHORT_JOB, **options, max_restarts=0) for _ in range(2)]
    for run in runs:
        run.finish().same_as(undisturbed)


# It joins the ring, says so, and waits for a signal before it trains.
WAITING_PROGRAM = """
import json, os, signal, sys
sys.modules.update(pandas=None, sklearn=None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
import numpy
from xgboost import collective
with collective.CommunicatorContext(**json.loads(os.environ["XGBRUN_RABIT_ARGS"])):
    print("joined as", os.getpid())
    signal.sigwait([signal.SIGUSR1])
    print("sum", collective.allreduce(numpy.ones(1), collective.Op.SUM)[0])
"""


@pytest.mark.parametrize("hosts_list", ["localhost slots=3", "localhost slots=2,node-b"])
def test_the_library_of_a_program_is_closed_too(bench, network, hosts_list):
    stranger = Stranger([network.a, network.b])
    options = {**network.ssh, "hosts": hosts_list, "prefix": [*network.a.prefix, *NO_CAPABILITIES]}
    run = bench.start("exec", "--", sys.executable, "-c", WAITING_PROGRAM, **options)
    wait_for(lambda: run.stdout.count("joined as") == 3 or not alive(run.process.pid), "the programs")
    with contextlib.closing(stranger):
        stranger.sweep(FATAL)
    assert len(stranger.refused) >= 3
    for pid in re.findall(r"joined as (\d+)", run.stdout):
        os.kill(int(pid), signal.SIGUSR1)
    assert run.finish().stdout.count("sum 3.0") == 3 and not run.warnings


def test_a_program_trains_through_the_tunnel(bench, network):
    with capture("front3") as frames:
        run = bench.start("exec", "--", *EXEC_EXAMPLE, **{**network.ssh, "hosts": "node-a slots=2,node-b slots=2"})
        assert run.finish().stdout.count("of 4 trained on 4000 rows") == 4
    assert len(frames) > 1_000_000 and count_histograms(frames) == 0 and b"task_id" not in frames


def test_ports_that_cannot_be_closed_get_a_warning(bench, network):
    """The program plays libxgboost's start, and forbids tracing, as some container runtimes do."""
    program = """
import ctypes, json, os, socket
set_dumpable = 4
ctypes.CDLL(None).prctl(set_dumpable, 0, 0, 0, 0)
peers, errors = socket.create_server(("", 0)), socket.create_server(("", 0))
tracker = socket.create_connection((os.environ["DMLC_TRACKER_URI"], os.environ["DMLC_TRACKER_PORT"]))
tracker.sendall((0xFF99).to_bytes(4, "little"))
start = {"cmd": 1, "port": peers.getsockname()[1], "error_port": errors.getsockname()[1]}
for message in map(json.dumps, [{"task_id": os.environ["DMLC_TASK_ID"]}, start]):
    tracker.sendall(len(message).to_bytes(4, "little") + message.encode())
assert b"world_size" in tracker.makefile("rb").read()
"""
    run = bench.start(
        "exec", "--", sys.executable, "-c", program, prefix=[*network.a.prefix, *NO_CAPABILITIES]
    ).finish()
    (warning,) = run.warnings
    assert (
        warning.startswith("cannot close libxgboost's ports") and "node-a" in warning and "permission denied" in warning
    )
