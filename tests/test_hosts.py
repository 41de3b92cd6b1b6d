"""Real networks: each host is a network namespace."""

import contextlib
import os
import shutil
import signal
import socket
from pathlib import Path

import psutil
import pytest
from harness import ENDLESS_JOB, SECRET, SHORT_JOB, alive, binary, spoil, wait_for

pytestmark = pytest.mark.hosts


def over_agents(bench, network, address=lambda host: host.ip):
    agents = [bench.agent(f"{address(h)}:0", prefix=h.prefix, env=SECRET) for h in network.hosts]
    return {"hosts": ",".join(a.address for a in agents), "env": SECRET}


@pytest.fixture(params=["ssh", "agents"])
def cluster(request, bench, network):
    return network.ssh if request.param == "ssh" else over_agents(bench, network)


def listening_ports(pid):
    table = [
        line.split()
        for name in ("tcp", "tcp6")
        for line in Path(f"/proc/{pid}/net/{name}").read_text().splitlines()[1:]
    ]
    return {int(row[1].split(":")[1], 16) for row in table if row[3] == "0A"}


def test_the_tracker_is_on_the_first_worker_and_admits_no_stranger(bench, network, undisturbed):
    run = bench.start("train", **SHORT_JOB, **network.ssh, ports="9100-9110", ring="plain")
    greetings = []
    with run.paused(round=1):
        assert not psutil.Process(run.process.pid).net_connections("inet")
        for port in listening_ports(run.pid(0)) & set(range(9100, 9111)):
            with socket.create_connection((network.a.ip, port)) as stranger:
                greetings.append(stranger.recv(4))
                for message in (b'{"rank":0,"task_id":"0","world_size":3}', b'{"cmd":3,"msg":"stop","code":0}'):
                    stranger.sendall(
                        (greetings[-1] if b"task" in message else b"") + len(message).to_bytes(4, "little") + message
                    )
    assert greetings == [(0xFF99).to_bytes(4, "little")]
    run.finish().same_as(undisturbed)


def test_a_stray_connection_to_the_library_costs_a_restart(bench, network, undisturbed):
    run = bench.start("train", **SHORT_JOB, **network.ssh, ring="plain")
    with run.paused(round=1):
        (error_port,) = listening_ports(run.pid(1)) - {22}
        with socket.create_connection((network.b.ip, error_port)) as stray:
            stray.sendall((1).to_bytes(4, "little"))
        wait_for(lambda: not alive(run.pid(1)) or run.events("restart"), "the library to end its worker")
    run.finish().same_as(undisturbed)
    (restart,) = run.events("restart")
    assert restart["cause"].startswith("rank 1 on node-b: the worker exited with status 255")


@pytest.mark.parametrize("ring", ["tls", "plain"])
def test_ipv6(bench, network, undisturbed, ring):
    for host in network.hosts:
        host.filter("iifname != lo meta nfproto ipv4 drop")
    cluster = over_agents(bench, network, lambda host: f"[{host.ip6}]")
    bench.train(**SHORT_JOB, **cluster, ring=ring).same_as(undisturbed)
    two_slots = f"{network.a.ip6} slots=2,{network.b.ip6}"
    bench.train(**SHORT_JOB, **{**network.ssh, "hosts": two_slots}, ring=ring).same_as(undisturbed)


def test_the_driver_as_the_first_host(bench, network, undisturbed):
    bench.train(**SHORT_JOB, **{**network.ssh, "hosts": "localhost slots=2,node-b"}).same_as(undisturbed)


@pytest.mark.parametrize("how", ["interface", "advertise"])
def test_a_second_network(bench, network, undisturbed, how):
    for host in network.hosts:
        host.filter("iifname eth0 ip saddr != 10.77.0.1 drop")
    options = {"interface": "eth1"}
    if how == "advertise":
        network.names.write_text("".join(f"{h.back_ip} back-{h.name}\n" for h in network.hosts))
        options = {"hosts": ",".join(f"{h.name} bind=0.0.0.0 advertise=back-{h.name}" for h in network.hosts)}
    bench.train(**SHORT_JOB, **{**network.ssh, **options}).same_as(undisturbed)


def test_an_advertised_address_behind_nat(bench, network, undisturbed):
    # The first host is reached only at an address that it does not have.
    outer = "10.77.0.200"
    rule = f"ip daddr {outer} dnat to {network.a.ip}"
    network.a.sh(f"nft 'table ip nat {{ chain pre {{ type nat hook prerouting priority 0; {rule}; }}; }}'")
    network.a.filter("iifname eth0 ip saddr != 10.77.0.1 ct state new ct status ! dnat drop")
    for host in (network.b, network.c):
        host.sh(f"ip route replace {outer} via {network.a.ip}")
    hosts = f"node-a bind={network.a.ip} advertise={outer},node-b,node-c"
    bench.train(**SHORT_JOB, **{**network.ssh, "hosts": hosts}).same_as(undisturbed)


def test_a_firewall_with_a_port_range(bench, network, undisturbed):
    for host in network.hosts:
        host.filter("iifname != lo tcp flags == syn tcp dport != { 22, 9200-9204 } drop")
    # The logins must fit into the same timeout, on a busy machine too.
    message = bench.start("train", **SHORT_JOB, **network.ssh, join_timeout="10s").error(1)
    assert "cannot reach rank 0 on node-a" in message and "--ports" in message
    hosts = "node-a slots=2,node-b"
    bench.train(**SHORT_JOB, **{**network.ssh, "hosts": hosts}, ports="9200-9204").same_as(undisturbed)


def test_a_restart_waits_for_the_ports_of_the_attempt_before(bench, undisturbed):
    run = bench.start("train", **SHORT_JOB, workers=3, ports="9300-9319", heartbeat_timeout="1h")
    run.until("round", round=5)
    run.process.send_signal(signal.SIGSTOP)
    for pid in run.survivors():
        os.kill(pid, signal.SIGKILL)
    wait_for(
        lambda: all(not alive(p) and psutil.Process(p).num_threads() == 1 for p in map(run.pid, range(3))), "the end"
    )
    with contextlib.ExitStack() as held:
        # Take the ports that are not still resting.
        for port in range(9300, 9320):
            with contextlib.suppress(OSError):
                held.enter_context(socket.socket()).bind(("", port))
        earlier = len(run.warnings)
        run.process.send_signal(signal.SIGCONT)
        assert "no port from 9300 to 9319 is free" in run.until("warning", count=earlier + 1)["message"]
    run.finish().same_as(undisturbed)


def test_a_name_that_resolves_late(bench, network, undisturbed):
    cluster = over_agents(bench, network)
    run = bench.start("train", **SHORT_JOB, **{**cluster, "hosts": cluster["hosts"].replace(network.b.ip, "late.test")})
    assert "late.test" in run.until("warning")["message"]
    network.names.write_text(f"{network.b.ip} late.test\n")
    run.finish().same_as(undisturbed)


def test_two_ranks_that_cannot_reach_each_other(bench, network):
    network.c.filter(f"ip saddr {network.b.ip} drop")
    message = bench.start("train", **SHORT_JOB, **network.ssh, heartbeat_timeout="2s").error(1)
    assert message.startswith(f"rank 1 on node-b: it cannot reach rank 2 on node-c, at {network.c.ip}:")


def test_a_link_between_two_ranks_is_cut_and_mended(bench, network, cluster, undisturbed):
    run = bench.start("train", **SHORT_JOB, **cluster, heartbeat_timeout="2s")
    with run.paused(round=5):
        network.c.filter(f"ip saddr {network.b.ip} drop")
    assert run.until("restart")["cause"].startswith("the group hangs")
    network.mend()
    run.finish().same_as(undisturbed)


def test_a_link_that_stays_cut_is_named(bench, network):
    run = bench.start("train", **ENDLESS_JOB, **network.ssh, heartbeat_timeout="2s", max_restarts=1)
    run.until("round")
    network.c.filter(f"ip saddr {network.b.ip} drop")
    message = run.error(1)
    assert message.startswith("rank 1 on node-b: it cannot reach rank 2 on node-c") and "giving up" in message


@pytest.mark.parametrize("index", [0, 1])
def test_a_host_is_cut_off_for_good(bench, network, cluster, index):
    run = bench.start("train", **SHORT_JOB, **cluster, heartbeat_timeout="2s")
    with run.paused(round=5):
        network.hosts[index].cut_off()
    assert run.until("restart")["cause"].startswith(f"rank {index} on {network.hosts[index].name}: ")
    summary = run.finish().summary
    assert (summary["rows"], len(summary["workers"])) == (3500, 2)
    run.same_as(bench.train(**SHORT_JOB))
    home = str(network.hosts[index].home)
    wait_for(
        lambda: not [p for p in psutil.process_iter(["exe"]) if home in (p.info["exe"] or "")], "the host to clean up"
    )


def test_a_host_is_cut_off_and_comes_back(bench, network, cluster, undisturbed):
    run = bench.start("train", **SHORT_JOB, **cluster, heartbeat_timeout="4s")
    with run.paused(round=5):
        network.b.cut_off()
    run.until("restart")
    network.mend()
    run.finish().same_as(undisturbed)


def test_files_that_differ_between_hosts(bench, network):
    table = binary(300)
    for host in network.hosts:
        shutil.copytree(bench.write("data", table, [100]), host.local / "data")
    options = {"data": network.local / "data", **network.ssh}
    assert bench.train(**options).summary["rows"] == 300

    odd = network.c.local / "data" / "part-1.parquet"
    shutil.copy(bench.write("edited", spoil(table, "a", 200, 99.0), [100]) / odd.name, odd)
    assert "rank 0 on node-a and rank 2 on node-c see different files" in bench.refuse(**options)
    odd.unlink()
    assert "part-1.parquet: rank 0 on node-a sees this file, but rank 2 on node-c does not" in bench.refuse(**options)
    assert bench.train(**options, local_data=True).summary["rows"] == 700
    shutil.rmtree(odd.parent)
    assert bench.refuse(**options).endswith("no such file or directory (on node-c)")
