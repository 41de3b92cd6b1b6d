"""A real Slurm, with everything in one folder.

Its default partition is this machine. The partition "far" has a node on each further host, by a name of Slurm's own.
Each of those has two GPUs, which are links to other devices.
"""

import os
import pty
import select
import socket
import subprocess

from harness import BINARY, PATIENCE, environment, wait_for


class Slurm:
    def __init__(self, folder, address, hosts):
        self.dir, node = folder, socket.gethostname().partition(".")[0]
        far = {f"label{i}": host for i, host in enumerate(hosts)}
        far_nodes = "\n".join(f"NodeName={name} NodeAddr={host.ip} CPUs=8 Gres=gpu:2" for name, host in far.items())
        for number, device in enumerate(("/dev/null", "/dev/zero")):
            (folder / f"gpu{number}").symlink_to(device)
        (folder / "gres.conf").write_text(f"NodeName={','.join(far)} Name=gpu File={folder}/gpu[0-1]\n")
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o400)
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={node}({address})
            SlurmUser=root
            AuthInfo=socket={folder}/munge,cred_expire=5
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool-%n
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd-%n.pid
            MailProg=/bin/true
            ProctrackType=proctrack/linuxproc
            GresTypes=gpu
            TaskPlugin=task/none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            LaunchParameters=use_interactive_step
            SchedulerParameters=sched_interval=1,batch_sched_delay=0
            SlurmdParameters=config_overrides
            NodeName={node} NodeAddr={address} CPUs=8
            PartitionName=all Nodes={node} Default=YES State=UP
            {far_nodes}
            PartitionName=far Nodes={",".join(far)} State=UP
        """)
        self.env = {"SLURM_CONF": folder / "slurm.conf", "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.daemons = [self.start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)]
        wait_for((folder / "munge").exists, "munged")
        self.daemons += [self.start("slurmctld", "-D"), self.start("slurmd", "-D")]
        self.daemons += [self.start("slurmd", "-D", "-N", name, prefix=host.prefix) for name, host in far.items()]
        wait_for(self.idle, "the nodes")

    def start(self, daemon, *args, prefix=()):
        with open(self.dir / f"{daemon}.log", "a") as log:
            words = [*prefix, f"/usr/sbin/{daemon}", *args]
            return subprocess.Popen(words, stdout=log, stderr=log, env=environment(**self.env))

    def idle(self):
        assert all(d.poll() is None for d in self.daemons), [log.read_text() for log in self.dir.glob("*.log")]
        return self.run("sinfo", "--noheader", "--format=%t", check=False) == "idle"

    def run(self, *words, check=True, **options):
        done = subprocess.run(words, env=environment(**self.env), capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def on_terminal(self, *words, typed=None, cwd):
        """Run a command on a terminal, and return what that showed. If it starts a shell, type a line there."""
        ours, theirs = pty.openpty()
        env = environment(**self.env, SHELL="/bin/bash", HOME=cwd, PROMPT_COMMAND="echo ready")
        process = subprocess.Popen(
            ["setsid", "--ctty", *words], stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd
        )
        os.close(theirs)
        shown = ""
        try:
            while True:
                assert select.select([ours], [], [], PATIENCE)[0], shown
                try:
                    shown += os.read(ours, 4096).decode(errors="replace")
                except OSError:  # The last process has let go of the terminal.
                    break
                if typed and "ready" in shown:
                    os.write(ours, f"{typed}; exit\n".encode())
                    typed = None
            assert process.wait(PATIENCE) == 0, shown
        finally:
            process.kill()
            os.close(ours)
        return shown

    def state(self, job):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")

    def close(self):
        self.run("scancel", "--user=root", check=False)
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
