"""Finds and starts the xgbrun program."""

import contextlib
import functools
import importlib.util
import os
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

from xgbrun._errors import Error, LostError

_STOP_SECONDS = 6
_LIBRARY = "XGBRUN_LIBXGBOOST"
# Variables that the program must not see. Engines set the first two for their own Python workers. go-plugin would take
# the other two as requests from its host.
_NOT_INHERITED = ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC")


class Program:
    """A running xgbrun command. `greeting` is the first line that it printed. It ends when this process does."""

    def __init__(self, *arguments: str, **variables: str) -> None:
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        environment = inherited | {_LIBRARY: os.environ.get(_LIBRARY) or _find_library()} | variables
        command = [_find_program(), *arguments]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # With no preexec_fn, Python uses vfork, which runs none of gRPC's fork handlers.
        self._process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, process_group=0
        )
        assert self._process.stdout
        self.greeting = self._process.stdout.readline().decode(errors="replace").strip()
        if not self.greeting:
            killed = self._process.wait() < 0
            message = f"{command[0]} {arguments[0]} did not start: {self.exit_reason()}"
            self.close()
            raise LostError(message) if killed else Error(message)

    def exit_reason(self) -> str:
        """Say how the program ended. Call it when the connection to the program has broken."""
        try:
            status = self._process.wait(1)
        except subprocess.TimeoutExpired:
            return "it stopped answering"
        if status < 0:
            return f"it was killed (signal {-status}), by someone or for lack of memory"
        log = os.pread(self._log.fileno(), 2000, 0).decode(errors="replace").strip()
        return log or f"it exited with status {status}"

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> None:
        """Ask the program to end, and wait until it has or should have."""
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)

    def close(self) -> None:
        """Kill the program. Several threads may do so, each more than once."""
        with self._process, contextlib.closing(self._log):
            self._process.kill()


def _find_program() -> str:
    bundled = Path(__file__).parent / "bin" / "xgbrun"
    if found := shutil.which(bundled) or shutil.which("xgbrun"):
        return found
    raise Error(f"there is no xgbrun program at {bundled} or on PATH; install the xgbrun wheel on every worker")


@functools.cache
def _find_library() -> str:
    """Ask the xgboost package for its library. Importing all of it would cost each worker seconds and memory."""
    package = importlib.util.find_spec("xgboost")
    if package is None or package.origin is None:
        raise Error(f"XGBoost is missing; install xgboost or xgboost-cpu on every worker, or set {_LIBRARY}")
    return str(runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["find_lib_path"]()[0])


def any_port(host: str) -> str:
    """Return an address to listen on, with a port that the system picks. An IPv6 host needs brackets."""
    return f"[{host}]:0" if ":" in host and not host.startswith("[") else f"{host}:0"
