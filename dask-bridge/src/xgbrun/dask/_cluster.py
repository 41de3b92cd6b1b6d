"""The client's view of a Dask cluster's workers."""

import asyncio
import concurrent.futures
import re
import socket
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import distributed

from xgbrun._errors import Error, InputError, LostError
from xgbrun._reports import POLL_SECONDS
from xgbrun.dask import _posts

HIGH_PRIORITY = 1_000_000
"""The Dask priority of tasks that others wait for."""

_CLEANUP_SECONDS = 10


@dataclass(frozen=True)
class Slot:
    """A Dask worker."""

    address: str
    name: str
    node: str
    ip: str
    threads: int


def check_client(client: Any) -> None:
    if not isinstance(client, distributed.Client):
        raise TypeError(f"the first argument must be a distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise InputError("xgbrun needs a client that is not asynchronous")


def ask(client: Any, address: str, function: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future[Any]:
    """Call a quick function on a worker's event loop. That needs no free thread, and the caller need not wait."""

    async def call() -> Any:
        try:
            answers = await client.run(function, *arguments, workers=[address], on_error="return")
        except OSError as error:
            raise Error(f"cannot reach the Dask scheduler: {error}") from None
        answer = answers[address]
        if isinstance(answer, OSError):
            raise LostError(f"the Dask worker {address}: {answer}")
        if isinstance(answer, Exception):
            raise answer
        return answer

    return asyncio.run_coroutine_threadsafe(call(), client.loop.asyncio_loop)


def find_slots(client: Any, wanted: Collection[str] | None, expected: int, timeout: float) -> list[Slot]:
    """Return the workers that answer, in the order of their ranks: by name, with those of a node adjacent.

    While there are fewer than `expected`, wait for more. With `wanted`, only those names and addresses count.
    """
    deadline = time.monotonic() + timeout
    asked: dict[str, concurrent.futures.Future[Slot]] = {}
    try:
        while True:
            listed = client.scheduler_info(n_workers=-1)["workers"]
            present = [
                address
                for address, about in listed.items()
                if wanted is None or address in wanted or str(about["name"]) in wanted
            ]
            asked |= {address: ask(client, address, _describe) for address in present if address not in asked}
            _, silent = concurrent.futures.wait([asked[address] for address in present], POLL_SECONDS)
            answers = [asked[address] for address in present if asked[address] not in silent]
            slots = [answer.result() for answer in answers if not isinstance(answer.exception(), LostError)]
            if (not silent and len(slots) >= expected) or time.monotonic() >= deadline:
                return _in_order(slots)
            time.sleep(POLL_SECONDS)
    finally:
        for answer in asked.values():
            answer.cancel()


def _describe(dask_worker: Any) -> Slot:
    ip = "127.0.0.1" if dask_worker.address.startswith("inproc:") else dask_worker.ip
    return Slot(dask_worker.address, str(dask_worker.name), socket.gethostname(), ip, dask_worker.state.nthreads)


def _natural_name(slot: Slot) -> str:
    """Pad the numbers in a worker's name, so that worker-2 sorts before worker-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), slot.name)


def _in_order(slots: Sequence[Slot]) -> list[Slot]:
    nodes: dict[str, list[Slot]] = {}
    for slot in sorted(slots, key=_natural_name):
        nodes.setdefault(slot.node, []).append(slot)
    return [slot for node in nodes.values() for slot in node]


def gone(client: Any, slots: Sequence[Slot]) -> list[tuple[int, LostError]]:
    """Return the ranks whose workers have left. Tasks that are pinned there would wait for ever."""
    present = client.nthreads()
    return [
        (index, LostError(f"rank {index} on {slot.node}: the Dask worker {slot.address} is gone"))
        for index, slot in enumerate(slots)
        if slot.address not in present
    ]


def outcome(future: Any) -> Any:
    """Return the result of a finished task, or raise its own exception."""
    try:
        return future.result(timeout=_CLEANUP_SECONDS)
    except (distributed.KilledWorker, distributed.TimeoutError) as error:
        raise LostError(f"a Dask worker died with {future.key}: {error}") from None
    except concurrent.futures.CancelledError as error:
        raise Error(f"Dask cancelled a task of the job, or lost data that it cannot compute again: {error}") from None


def stop(client: Any, slots: Sequence[Slot], futures: Sequence[Any], token: str) -> None:
    """Cancel a job's tasks, and wait for its processes to end. A worker that is not reached sees the cancellation."""
    if client.status != "running":
        return
    present = client.nthreads()
    client.cancel(list(futures))
    answers = [ask(client, slot.address, _posts.release, token) for slot in slots if slot.address in present]
    for late in concurrent.futures.wait(answers, _CLEANUP_SECONDS).not_done:
        late.cancel()
