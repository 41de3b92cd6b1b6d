"""What a Ray cluster has room for, and whether its autoscaler is adding to that."""

import collections
import json
import math
import time
from dataclasses import dataclass
from typing import Any

import ray

from xgbrun._errors import Error, InputError
from xgbrun._recovery import Recovery

_LAUNCH_GAP_SECONDS = 20
"""An autoscaler acts every 5 s, and starts nodes in batches. After so long without any, it has done what it can."""
_STATUS_SECONDS = 1


class Cluster:
    """The cluster as one job sees it. Ray does not tell how large it can grow, only whether nodes are on their way."""

    def __init__(self, cpus: int, on_gpu: bool, rules: Recovery) -> None:
        self.bundle = {"CPU": cpus, "GPU": 1} if on_gpu else {"CPU": cpus}
        """What one rank reserves."""
        self._rules = rules
        self._each = f"{cpus} CPUs and a GPU" if on_gpu else f"{cpus} CPUs"
        self._autoscaler = _Autoscaler()
        self._next_reading = self._last_launch = -math.inf

    def check_can_fit(self) -> None:
        """Refuse a job that is too large for a cluster of a fixed size, unless it is told to wait for nodes."""
        needed = self._rules.min_workers or self._rules.workers or 1
        if not self._rules.wait_for_hosts and self._slots() < needed and self._read_autoscaler().is_absent:
            raise self.shortage(needed, 0)

    def note_all_placed(self) -> None:
        """Count that as a launch. Actors take time to start, and an autoscaler to notice that a node is lost."""
        self._last_launch = time.monotonic()

    def grows(self) -> bool:
        return not self._read_autoscaler().is_absent and time.monotonic() - self._last_launch < _LAUNCH_GAP_SECONDS

    def shortage(self, needed: int, seconds: float) -> Error:
        slots = self._slots()
        if slots >= needed:
            return Error(f"Ray had no free slots for {needed} workers of {self._each} within {seconds:g} s")
        keyword = "workers" if needed == self._rules.workers else "min_workers"
        message = f"{keyword} is {needed}, but the Ray cluster has slots for {slots}, at {self._each} each"
        if not self.grows() and not self._autoscaler.is_absent:
            message += ", and no autoscaler is starting more nodes"
        return InputError(message)

    def _slots(self) -> int:
        def slots_of(node: Any) -> int:
            return int(min(node["Resources"].get(name, 0) // amount for name, amount in self.bundle.items()))

        return sum(slots_of(node) for node in ray.nodes() if node["Alive"])

    def _read_autoscaler(self) -> "_Autoscaler":
        now = time.monotonic()
        if now >= self._next_reading:
            self._next_reading = now + _STATUS_SECONDS
            self._autoscaler = _autoscaler_status()
            if self._autoscaler.is_launching:
                self._last_launch = now
        return self._autoscaler


def node_names() -> dict[str, str]:
    """Name each node that is alive, by its id. Nodes that share a host name get the end of their id too."""
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"]}
    counts = collections.Counter(hosts.values())
    return {node: host if counts[host] == 1 else f"{host}-{node[-8:]}" for node, host in hosts.items()}


@dataclass(frozen=True)
class _Autoscaler:
    """Both are False if nothing is known."""

    is_absent: bool = False
    is_launching: bool = False


def _autoscaler_status() -> _Autoscaler:
    """Read what `ray status` does. Ray has no public call for it, so a release that differs only leaves it unknown."""
    try:
        from ray.experimental.internal_kv import _internal_kv_get

        if text := _internal_kv_get("__autoscaling_status"):  # Only the first version of the autoscaler writes that.
            report = json.loads(text)["autoscaler_report"]
            # Without an autoscaler, Ray still reports, and makes up a node type for each node.
            is_absent = any(node_type == f"node_{node}" for node, node_type in report["node_type_mapping"].items())
            return _Autoscaler(is_absent, bool(report["pending_launches"] or report["pending_nodes"]))

        from ray.autoscaler.v2.sdk import get_cluster_status

        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        return _Autoscaler(is_launching=bool(status.pending_launches or status.pending_nodes))
    except Exception:
        return _Autoscaler()
