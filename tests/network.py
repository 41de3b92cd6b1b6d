"""Three hosts on a bridge. Each has its own network, name, disk and sshd."""

import functools
import os
import shutil
import socket
import subprocess
from pathlib import Path

import psutil
from harness import ROOT, wait_for


def sh(script, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", script], check=True, stdout=subprocess.DEVNULL)


@functools.cache
def isolate():
    """Refuse a machine's own namespaces, where bridges and mounts over /etc/hosts would do harm. Start loopback."""
    advice = "these tests need namespaces of their own; run make test-clusters"
    for kind in ("net", "mnt"):
        if os.readlink(f"/proc/self/ns/{kind}") == os.readlink(f"/proc/{os.getppid()}/ns/{kind}"):
            raise RuntimeError(f"{advice} (the {kind} namespace is the parent's)")
    if any(device.isup for device in psutil.net_if_stats().values()):
        raise RuntimeError(f"{advice} (a network interface is up)")
    if " shared:" in Path("/proc/self/mountinfo").read_text():
        raise RuntimeError(f"{advice} (mounts would propagate)")
    sh("ip link set lo up")


class Host:
    def __init__(self, network, number, letter):
        self.name, self.ip, self.ip6 = f"node-{letter}", f"10.77.0.{number}", f"fd77::{number}"
        # A second network, which the driver is not on.
        self.back_ip = f"10.78.0.{number}"
        self.home = network.dir / f"home of {letter}'s"
        self.home.mkdir()
        self.process = subprocess.Popen(["unshare", "--net", "--mount", "--uts", "sleep", "infinity"])
        pid = self.process.pid
        wait_for(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n", "the namespaces")
        self.prefix = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts"]
        for device, bridge in (("eth0", "front"), ("eth1", "back")):
            port = f"{bridge}{number}"
            sh(f"ip link add {port} type veth peer {device} netns {pid}; ip link set {port} master {bridge} up")
        self.sh(f"""
            hostname {self.name}; mount -t tmpfs disk {network.local}
            ip addr add {self.ip}/24 dev eth0; ip addr add {self.ip6}/64 dev eth0 nodad
            ip addr add {self.back_ip}/24 dev eth1
            ip link set lo up; ip link set eth0 up; ip link set eth1 up""")
        # Its own files under network.local, as the test reaches them.
        self.local = Path(f"/proc/{pid}/root{network.local}")

        config = network.dir / f"sshd-{letter}"
        config.write_text(f"""
            HostKey {network.dir}/key
            AuthorizedKeysFile {network.dir}/key.pub
            StrictModes no
            UsePAM no
            PidFile none
            SetEnv "HOME={self.home}"
        """)
        # What logs in sees neither xgbrun nor its library.
        hide = "; ".join(
            f"mount -t tmpfs none '{p}'" for p in (ROOT / "bin", (ROOT / "lib/libxgboost.so").resolve().parent)
        )
        start = f"{hide}; mount -t tmpfs none /run; mkdir /run/sshd; exec /usr/sbin/sshd -D -E {config}.log -f {config}"
        self.sshd = subprocess.Popen([*self.prefix, "unshare", "--mount", "sh", "-ec", start])
        wait_for(self.answers, "sshd")

    def answers(self):
        assert self.sshd.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex((self.ip, 22)) == 0

    def sh(self, script):
        sh(script, self.prefix)

    def filter(self, *rules):
        """Apply nftables rules to what arrives here."""
        body = "; ".join(rules)
        self.sh(f"nft 'table inet test {{ chain input {{ type filter hook input priority 0; {body}; }}; }}'")

    def cut_off(self):
        self.filter("iifname != lo drop")
        self.sh("nft 'table inet test { chain output { type filter hook output priority 0; oifname != lo drop; }; }'")

    def close(self):
        for process in (self.sshd, self.process):
            process.kill()
            process.wait()


class Network:
    def __init__(self, folder):
        isolate()
        self.dir, self.local = folder, folder / "local"
        self.local.mkdir()
        self.names = folder / "hosts"
        self.names.write_text("127.0.0.1 localhost\n")
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        sh(f"""
            mount --bind {self.names} /etc/hosts; mount --bind {folder}/resolv.conf /etc/resolv.conf
            for bridge in front back; do ip link add $bridge type bridge; ip link set $bridge up; done
            ip link set front address 02:00:00:00:00:01
            ip addr add 10.77.0.1/24 dev front; ip addr add fd77::1/64 dev front nodad
            ssh-keygen -q -t ed25519 -N '' -f {folder}/key""")
        self.hosts = self.a, self.b, self.c = [Host(self, 2 + i, letter) for i, letter in enumerate("abc")]

        # Only ssh knows the hosts by name, as with aliases in a user's config.
        aliases = "".join(f"Host {h.name}\nHostName {h.ip}\n" for h in self.hosts)
        aliases += "Host own-name.test\nHostName 127.0.1.1\n"
        (folder / "ssh_config").write_text(f"""{aliases}Host *
            IdentityFile {folder}/key
            StrictHostKeyChecking accept-new
            UserKnownHostsFile {folder}/known
            LogLevel ERROR
            # The default key exchange doubles the time of a login, and all hosts share this machine's cores.
            KexAlgorithms curve25519-sha256
        """)
        ssh = folder / "path" / "ssh"
        ssh.parent.mkdir()
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
        ssh.chmod(0o755)
        self.ssh = {
            "hosts": ",".join(h.name for h in self.hosts),
            "env": {"PATH": f"{ssh.parent}:{os.environ['PATH']}"},
        }

    def mend(self):
        self.names.write_text("127.0.0.1 localhost\n")
        for host in self.hosts:
            host.sh(f"nft flush ruleset; rm -rf {self.local}/*")
            (host.home / ".bashrc").unlink(missing_ok=True)

    def close(self):
        for host in self.hosts:
            host.close()
