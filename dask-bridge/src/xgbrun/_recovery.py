"""What a job's keywords say about waiting for an engine's workers, and about losing them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from xgbrun._encode import check_count, check_seconds
from xgbrun._errors import InputError

_DEFAULT_JOIN_SECONDS = 30.0
_DEFAULT_HEARTBEAT_SECONDS = 10.0
_LEAST_PATIENCE_SECONDS = 3.0
_SCALE_UP_SECONDS = 600.0
"""The default of `wait_for_hosts` on a cluster that grows on demand. A cloud takes minutes to start a machine."""


@dataclass(frozen=True)
class Recovery:
    """Each field is None if its keyword was not given. Without `workers`, a job takes all that there are."""

    workers: int | None = None
    min_workers: int | None = None
    max_restarts: int | None = None
    join_timeout: float | None = None
    wait_for_hosts: float | None = None
    heartbeat_timeout: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], workers: int | None) -> Self:
        def count(name: str, least: int) -> int | None:
            return check_count(name, given[name], least) if given.get(name) is not None else None

        def seconds(name: str) -> float | None:
            return check_seconds(name, given[name]) if given.get(name) is not None else None

        min_workers = count("min_workers", least=1)
        if workers and min_workers and min_workers > workers:
            raise InputError(f"min_workers is {min_workers}, but the job has only {workers} workers")
        return cls(
            workers=workers,
            min_workers=min_workers,
            max_restarts=count("max_restarts", least=0),
            join_timeout=seconds("join_timeout"),
            wait_for_hosts=seconds("wait_for_hosts"),
            heartbeat_timeout=seconds("heartbeat_timeout"),
        )

    @property
    def slot_wait(self) -> float:
        """How long a worker that the job needs has to answer."""
        return _DEFAULT_JOIN_SECONDS if self.join_timeout is None else self.join_timeout

    def host_wait(self, cluster_grows: bool) -> float:
        """Return how much longer than `slot_wait` a job waits for workers that it needs."""
        if self.wait_for_hosts is not None:
            return self.wait_for_hosts
        return _SCALE_UP_SECONDS if cluster_grows else 0

    @property
    def patience(self) -> float:
        """About how long it takes to notice that a worker has gone."""
        return max(self.heartbeat_timeout or _DEFAULT_HEARTBEAT_SECONDS, _LEAST_PATIENCE_SECONDS)
