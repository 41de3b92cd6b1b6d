"""Hosts that have nothing but an sshd."""

import shutil
import stat
import subprocess
from pathlib import Path

import psutil
import pytest
from harness import ENDLESS_JOB, ROOT, SHORT_JOB, binary

pytestmark = pytest.mark.hosts


def on_one(network, **env):
    return {"hosts": "node-a", "env": {**network.ssh["env"], **env}}


def new_cache(network):
    """Have the first host's logins keep their cache in an empty folder."""
    (network.a.home / ".bashrc").write_text(f"export XDG_CACHE_HOME={network.local}/cache; umask 002\n")
    return network.a.local / "cache" / "xgbrun"


def test_ssh_copies_once_and_keeps_its_traffic_inside(bench, network):
    cache = network.a.home / ".cache" / "xgbrun"
    shutil.rmtree(cache, ignore_errors=True)
    (network.a.home / ".bashrc").write_text("printf 'Welcome!\\nno line break'\n")
    for host in network.hosts:
        host.filter("ip saddr 10.77.0.1 tcp dport != 22 drop")

    def copies():
        run = bench.train(data=bench.write("data", binary(300)), **network.ssh)
        assert [w["host"] for w in run.summary["workers"]] == ["node-a", "node-b", "node-c"]
        return {p.name: p.stat().st_ino for p in cache.glob("*/*")}

    first = copies()
    assert {"xgbrun", "libxgboost.so", "libgomp.so.1", "libstdc++.so.6"} <= set(first) and "libc.so.6" not in first
    assert copies() == first


def test_ssh_that_cannot_log_in_fails_at_once(bench, network):
    options = {**network.ssh, "hosts": "node-a,nobody@node-b", "join_timeout": "1h"}
    message = bench.start("train", **ENDLESS_JOB, **options).error(1)
    assert message.startswith("host nobody@node-b: ")


def test_a_worker_loads_only_the_copies_and_the_c_library(bench, network):
    run = bench.start("train", **ENDLESS_JOB, **on_one(network))
    run.until("round")
    loaded = [Path(m.path) for m in psutil.Process(run.pid(0)).memory_maps() if ".so" in m.path]
    own = {p.name.split(".")[0] for p in loaded if not p.is_relative_to(network.a.home)}
    assert "libc" in own and all(
        n.startswith("ld-") or n in ("libc", "libm", "libdl", "libpthread", "librt", "libresolv") for n in own
    )


def test_a_library_that_is_needed_under_the_name_of_a_link(bench, network):
    """As in conda environments where libgomp.so.1 leads to libomp.so."""
    real = (ROOT / "lib/libxgboost.so").resolve()
    for name in ("libgomp.so.1", "libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(real.parent / name, bench.dir)
    (bench.dir / "liblink.so.1").symlink_to("libgomp.so.1")
    library = bench.dir / "custom.so"
    library.write_bytes(real.read_bytes().replace(b"libgomp.so.1\0", b"liblink.so.1\0"))
    run = bench.train(data=bench.write("data", binary(300)), **on_one(network, XGBRUN_LIBXGBOOST=library))
    assert run.summary["rows"] == 300


def test_jobs_fill_a_private_cache_at_the_same_time(bench, network):
    cache, data = new_cache(network), bench.write("data", binary(300))
    runs = [bench.start("train", data=data, label="y", rounds=3, **on_one(network)) for _ in range(3)]
    assert len({run.finish().model.read_bytes() for run in runs}) == 1
    assert {stat.S_IMODE(p.stat().st_mode) for p in [cache, *cache.rglob("*")]} == {0o700}
    assert not list(cache.rglob(".*"))


@pytest.mark.parametrize("name", ["xgbrun", "libxgboost.so"])
def test_a_copy_that_a_crash_cut_short_is_replaced(bench, network, name):
    cache, data = new_cache(network), bench.write("data", binary(300))
    bench.train(data=data, **on_one(network))
    (copy,) = cache.glob(f"*/{name}")
    size = copy.stat().st_size
    copy.unlink()
    copy.touch(0o700)
    assert not bench.train(data=data, **on_one(network)).warnings
    assert copy.stat().st_size == size


@pytest.mark.parametrize(
    "options, expected", [("size=1m", "No space left"), ("noexec", "Permission denied"), ("ro", "Read-only")]
)
def test_a_cache_that_cannot_be_used(bench, network, options, expected):
    new_cache(network)
    mount = f"mkdir -p $XDG_CACHE_HOME; mount -t tmpfs -o {options} none $XDG_CACHE_HOME\n"
    with open(network.a.home / ".bashrc", "a") as login:
        login.write(mount)
    try:
        message = bench.start("train", **ENDLESS_JOB, **on_one(network), join_timeout="1h").error(1)
    finally:
        unmount = ["nsenter", f"--target={network.a.sshd.pid}", "--mount", "umount", "--lazy", network.local / "cache"]
        subprocess.run(unmount, check=True)
    assert message.startswith("host node-a: cannot start xgbrun there: ") and expected in message


def test_a_host_of_another_architecture(bench, network):
    uname = bench.dir / "uname"
    uname.write_text("#!/bin/sh\necho Linux s390x\n")
    uname.chmod(0o755)
    (network.a.home / ".bashrc").write_text(f"PATH={bench.dir}:$PATH\n")
    message = bench.start("train", **ENDLESS_JOB, **on_one(network), join_timeout="1h").error(1)
    assert message.startswith("host node-a: the host is Linux s390x, but this xgbrun is built for ")


def test_a_broken_ssh_connection_is_a_loss(bench, network, undisturbed):
    run = bench.start("train", **SHORT_JOB, **network.ssh, heartbeat_timeout="1h")
    with run.paused(round=5):
        (ssh,) = [p for p in psutil.Process(run.process.pid).children() if "node-b" in p.cmdline()]
        ssh.kill()
    run.finish().same_as(undisturbed)
    (restart,) = run.events("restart")
    assert restart["cause"].startswith("rank 1 on node-b: ")


def test_the_driver_on_a_first_host_that_knows_itself_as_loopback(bench, network, undisturbed):
    """Debian gives a machine's own name the address 127.0.1.1."""
    network.names.write_text(f"{network.a.ip} own-name.test\n")
    options = {**network.ssh, "hosts": "own-name.test slots=2,node-b", "prefix": network.a.prefix}
    bench.train(**SHORT_JOB, **options).same_as(undisturbed)


@pytest.mark.parametrize(
    "host, expected", [("node[1-2]", "list each host"), ("node[1]", "list each host"), ("me@node-a:2222", "ssh config")]
)
def test_an_address_that_would_be_misread(bench, network, host, expected):
    assert expected in bench.start("train", **ENDLESS_JOB, **{**network.ssh, "hosts": host}).error()


@pytest.mark.parametrize("form", ["{}", "[{}]", "root@{}", "root@[{}]"])
def test_ipv6_addresses(bench, network, form):
    run = bench.start("exec", "--", "hostname", **{**network.ssh, "hosts": form.format(network.b.ip6)})
    assert run.finish().stdout == "[0] node-b\n"
