"""A Dask cluster as the driver sees it: the workers that answer, and a demand for those that are missing."""

import concurrent.futures
import contextlib
import math
import os
import re
import socket
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xgbrun._encode import check_count
from xgbrun._engine import Offer
from xgbrun._errors import Error, InputError, LostError
from xgbrun._gather import gather
from xgbrun._recovery import Recovery
from xgbrun._roster import Roster
from xgbrun.dask import _cluster
from xgbrun.dask._cluster import Slot
from xgbrun.dask._demand import Demand, adaptive_maximum

_LEAVING = ("closing_gracefully", "closing", "closed")


def parse_workers(given: Any) -> tuple[int | None, set[str] | None]:
    """Take the keyword `workers`. Return how many the job wants, and the names or addresses that it is limited to."""
    if given is None:
        return None, None
    if isinstance(given, str) or (isinstance(given, Iterable) and not list(given)):
        raise InputError("workers must be a number, or a list of the addresses or names of Dask workers")
    if not isinstance(given, Iterable):
        return check_count("workers", given), None
    names = {str(name) for name in given}
    return len(names), names


class Workers:
    """The supply of one job. Close it, so that a cluster that adapts may shrink again."""

    def __init__(self, client: Any, names: set[str] | None, on_gpu: bool, most_useful: float) -> None:
        """Workers beyond `most_useful` would get no rows, so the job asks for them only if it names their number."""
        self._client = client
        self._names = names
        self._on_gpu = on_gpu
        self._most_useful = most_useful
        self._maximum = adaptive_maximum(client)
        self._default_size = 0
        if self._maximum is not None and self._maximum < math.inf:
            self._default_size = int(min(self._maximum, most_useful))
        self._grows = self._maximum is not None
        self._gpus_are_declared = False
        """Whether any worker has had the resource "GPU". While those are gone, the others are no substitute."""
        self._demand = Demand(client)
        self._size = 0
        """How many workers the cluster is asked for."""
        self._held: list[str] = []
        """The addresses of the latest attempt."""
        self._is_running = False
        self._asked: dict[str, concurrent.futures.Future[Slot]] = {}
        self._slots: dict[str, Slot] = {}
        """Those of the last offer, by their names in it."""

    def offer(self, needed: int, wanted: int | None) -> Offer:
        listed = self._client.scheduler_info(n_workers=-1)["workers"]
        present = self._suitable(listed)
        self._check_can_fit(needed, len(present))
        self._size = wanted or max(self._size, needed, self._default_size)
        self._demand.ask_for(self._size, self._held)

        self._asked = {address: self._asked.get(address) or self._ask(address) for address in present}
        answers = {address: answer for address, answer in self._asked.items() if answer.done()}
        errors = {address: error for address, answer in answers.items() if (error := answer.exception())}
        slots = [answer.result() for address, answer in answers.items() if address not in errors]
        self._slots = {_name(slot.address): slot for slot in _in_order(slots) if slot.may_see_gpu or not self._on_gpu}

        coming = len(present) - len(answers)
        if not self._held and not wanted and not self._names:
            coming += max(self._default_size - len(listed), 0)
        if len(present) < self._size and not self._is_running:
            self._grows = self._grows or self._demand.is_heard()  # It stays so while the new workers start.
        return Offer(
            ready=list(self._slots),
            coming=coming,
            grows=self._grows,
            most_useful=self._most_useful,
            unfit={_name(address): error for address, error in errors.items() if not isinstance(error, LostError)},
        )

    def hold(self, workers: Sequence[str]) -> list[Slot]:
        """Keep the cluster from retiring some workers of the last offer, and return them."""
        slots = [self._slots[name] for name in workers]
        self._held = [slot.address for slot in slots]
        self._is_running = True
        self._size = max(self._size, len(slots))
        self._demand.ask_for(self._size, self._held)
        return slots

    def forget_answers(self) -> None:
        """After an attempt, have the next offer ask all workers again. One that is still listed may have frozen."""
        self._is_running = False
        for answer in self._asked.values():
            answer.cancel()
        self._asked = {}

    def shortage(self, ready: int, needed: int, seconds: float) -> Error:
        kind = "Dask workers with a GPU" if self._on_gpu else "Dask workers"
        return Error(f"{ready} {kind} answered within {seconds:g} s, but the job needs {needed}")

    def close(self) -> None:
        self.forget_answers()
        self._demand.withdraw()

    def _suitable(self, listed: Mapping[str, Any]) -> list[str]:
        """Return the addresses of the workers that the job may use, as far as the scheduler knows."""
        addresses = [address for address, about in listed.items() if about["status"] not in _LEAVING]
        if self._names is not None:
            return [address for address in addresses if {address, str(listed[address]["name"])} & self._names]
        with_gpu = [address for address in addresses if listed[address]["resources"].get("GPU", 0) > 0]
        self._gpus_are_declared |= bool(with_gpu)
        return with_gpu if self._on_gpu and self._gpus_are_declared else addresses

    def _check_can_fit(self, needed: int, present: int) -> None:
        if self._maximum is not None and needed > max(self._maximum, present):
            raise InputError(f"the job needs {needed} workers, but the Dask cluster adapts up to {self._maximum:g}")

    def _ask(self, address: str) -> concurrent.futures.Future[Slot]:
        return _cluster.ask(self._client, address, _describe)


@contextlib.contextmanager
def hold_all(client: Any) -> Iterator[list[Slot]]:
    """Hold the workers that there are, for work without restarts. An idle cluster that adapts is asked for one."""
    rules = Recovery()
    roster = Roster(rules, lambda event: warnings.warn(event["message"], stacklevel=1), trains=False)
    with contextlib.closing(Workers(client, None, on_gpu=False, most_useful=1)) as workers:
        yield workers.hold(gather(rules, workers, roster, time))


def _name(address: str) -> str:
    return f"the Dask worker {address}"


def _describe(dask_worker: Any) -> Slot:
    ip = "127.0.0.1" if dask_worker.address.startswith("inproc:") else dask_worker.ip
    may_see_gpu = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    threads = dask_worker.state.nthreads
    return Slot(dask_worker.address, str(dask_worker.name), socket.gethostname(), ip, threads, may_see_gpu)


def _natural_name(slot: Slot) -> str:
    """Pad the numbers in a worker's name, so that worker-2 sorts before worker-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), slot.name)


def _in_order(slots: Sequence[Slot]) -> list[Slot]:
    """Sort by name, with the workers of a node adjacent."""
    nodes: dict[str, list[Slot]] = {}
    for slot in sorted(slots, key=_natural_name):
        nodes.setdefault(slot.node, []).append(slot)
    return [slot for node in nodes.values() for slot in node]
