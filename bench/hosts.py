"""A second host for a benchmark: a network namespace with an agent, at the other end of a virtual cable."""

import contextlib
import os
import secrets
import subprocess
from collections.abc import Callable, Iterator

from measure import Command
from workloads import DATA

HERE, THERE, AGENT_PORT = "10.79.0.1", "10.79.0.2", 7070


@contextlib.contextmanager
def two_hosts() -> Iterator[Callable[[Command], Command]]:
    """Yield a function that makes a job run on one worker here and one there. They share this machine's cores."""
    DATA.mkdir(parents=True, exist_ok=True)
    secret = f"XGBRUN_SECRET={secrets.token_hex(16)}"
    start = f"""
        ip link add there type veth peer here netns {os.getpid()}
        ip addr add {THERE}/24 dev there; ip link set there up; ip link set lo up
        exec xgbrun worker --listen {THERE}:{AGENT_PORT} --data-root "$0"
    """
    command = ["env", secret, "unshare", "--net", "sh", "-ec", start, str(DATA)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stdout
            if "listening on" not in (line := agent.stdout.readline()):
                raise RuntimeError(f"the agent did not start: {line}")
            subprocess.run(["sh", "-ec", f"ip addr add {HERE}/24 dev here; ip link set here up"], check=True)
            yield lambda job: ["env", secret, *job, "--hosts", f"localhost,{THERE}:{AGENT_PORT}"]
        finally:
            agent.kill()
