"""The client's view of a Dask cluster's workers."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import distributed

from xgbrun._errors import Error, InputError, LostError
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
    may_see_gpu: bool
    """False if CUDA_VISIBLE_DEVICES hides all GPUs from it."""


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
