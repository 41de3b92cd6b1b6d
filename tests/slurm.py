"""A real Slurm of one node, with everything in one folder."""

import os
import socket
import subprocess

from harness import BINARY, environment, wait_for


class Slurm:
    def __init__(self, folder, address):
        self.dir, node = folder, socket.gethostname().partition(".")[0]
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o400)
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={node}({address})
            SlurmUser=root
            AuthInfo=socket={folder}/munge,cred_expire=5
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            MailProg=/bin/true
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            SelectType=select/cons_tres
            SchedulerParameters=sched_interval=1,batch_sched_delay=0
            SlurmdParameters=config_overrides
            NodeName={node} NodeAddr={address} CPUs=8
            PartitionName=all Nodes={node} Default=YES State=UP
        """)
        self.env = {"SLURM_CONF": folder / "slurm.conf", "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.daemons = [self.start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)]
        wait_for((folder / "munge").exists, "munged")
        self.daemons += [self.start("slurmctld", "-D"), self.start("slurmd", "-D")]
        wait_for(self.idle, "the node")

    def start(self, daemon, *args):
        with open(self.dir / f"{daemon}.log", "w") as log:
            return subprocess.Popen([f"/usr/sbin/{daemon}", *args], stdout=log, stderr=log, env=environment(**self.env))

    def idle(self):
        assert all(d.poll() is None for d in self.daemons), [log.read_text() for log in self.dir.glob("*.log")]
        return self.run("sinfo", "--noheader", "--format=%t", check=False) == "idle"

    def run(self, *words, check=True, **options):
        done = subprocess.run(words, env=environment(**self.env), capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def state(self, job):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")

    def close(self):
        self.run("scancel", "--user=root", check=False)
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
