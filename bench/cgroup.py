"""A memory limit for a command, in cgroup version 1 or 2. It needs root."""

import contextlib
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def memory_limit(size: int) -> Iterator[list[str]]:
    """Yield the words to put before a command. Its page cache counts too."""
    own = re.search(r"^\d+:memory:/(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    parent, name = (MOUNT / "memory" / own[1], "memory.limit_in_bytes") if own else (MOUNT, "memory.max")
    group = Path(tempfile.mkdtemp(prefix="xgbrun-", dir=parent))
    members = group / "cgroup.procs"
    try:
        (group / name).write_text(str(size))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(members)]
    finally:
        deadline = time.monotonic() + 10
        while members.read_text() and time.monotonic() < deadline:
            time.sleep(0.05)
        group.rmdir()
