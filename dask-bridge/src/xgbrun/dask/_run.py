"""Runs a user's function on every Dask worker, inside one XGBoost group."""

import contextlib
import contextvars
import json
import math
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import cloudpickle
import distributed

from xgbrun._program import Program, any_port
from xgbrun._reports import POLL_SECONDS, Seat
from xgbrun.dask import _categories, _cluster, _posts
from xgbrun.dask._workers import hold_all

current_seat: contextvars.ContextVar[Seat] = contextvars.ContextVar("seat")

_CAUSE_SECONDS = 10
_THREADS = "OMP_NUM_THREADS"


def run[T](client: distributed.Client, func: Callable[..., T], /, *args: Any, **kwargs: Any) -> dict[str, T]:
    """Call `func(*args, **kwargs)` on every worker, and return what it gave, by address in the order of ranks.

    `xgboost.collective` is set up around the call, so `xgboost.train` trains one model on all
    workers. Dask collections arrive as they are, for `local_data` and `worker_dmatrix`.
    The function runs in the Dask worker's own process: it cannot be interrupted, and is not retried.
    """
    _cluster.check_client(client)
    work = cloudpickle.dumps((func, args, kwargs))  # As plain arguments, Dask would compute the collections in them.
    with hold_all(client) as slots:
        return _run_on(client, slots, work)


def _run_on(client: Any, slots: Sequence[_cluster.Slot], work: bytes) -> dict[str, Any]:
    token, secret = secrets.token_hex(16), secrets.token_hex(16)
    futures: list[Any] = []

    def submit(slot: _cluster.Slot, function: Callable[..., Any], *arguments: Any) -> Any:
        key = (f"xgbrun-run-{token}", len(futures))
        futures.append(
            client.submit(function, *arguments, key=key, workers=[slot.address], priority=_cluster.HIGH_PRIORITY)
        )
        return futures[-1]

    try:
        tracker = submit(slots[0], _hold_tracker, token, slots[0].ip, len(slots), secret)
        while True:
            env = _cluster.ask(client, slots[0].address, _posts.tracker_env, token).result()
            if env is not None:
                break
            _check_present(client, slots)
            if tracker.done():
                _cluster.outcome(tracker)  # It raises the error that ended the tracker.
            time.sleep(POLL_SECONDS / 2)
        ranks = [
            submit(slot, _call, work, Seat(index, len(slots), slot.node, slot.threads), env, secret)
            for index, slot in enumerate(slots)
        ]
        _wait(client, slots, ranks)
        return {slot.address: future.result() for slot, future in zip(slots, ranks, strict=True)}
    finally:
        _cluster.stop(client, slots[:1], futures, token)


def _check_present(client: Any, slots: Sequence[_cluster.Slot]) -> None:
    losses = _cluster.gone(client, slots)
    if losses:
        _, first = losses[0]
        raise first


def _wait(client: Any, slots: Sequence[_cluster.Slot], ranks: Sequence[Any]) -> None:
    """Wait for all ranks. If some fail, raise the cause and not the broken connections that follow from it."""
    deadline = math.inf
    while True:
        ended = all(future.done() for future in ranks)
        _check_present(client, slots)
        failures = [_failure(future) for future in ranks if future.done()]
        errors = [error for error in failures if error]
        for error in errors:
            if not _is_broken_group(error):
                raise error
        if errors:
            deadline = min(deadline, time.monotonic() + _CAUSE_SECONDS)
            if time.monotonic() >= deadline:
                raise errors[0]
        elif ended:
            return
        time.sleep(POLL_SECONDS)


def _failure(future: Any) -> Exception | None:
    try:
        if future.status != "finished":
            _cluster.outcome(future)
    except Exception as error:
        return error
    return None


def _is_broken_group(error: Exception) -> bool:
    """Tell whether XGBoost only lost its connection to another rank."""
    from xgboost.core import XGBoostError

    return isinstance(error, XGBoostError) and "collective/" in str(error).partition("Stack trace")[0]


def _hold_tracker(token: str, host: str, size: int, secret: str) -> None:
    arguments = ("tracker", "--workers", str(size), "--listen", any_port(host), "--watch-stdin")
    with _posts.hold(token) as post, contextlib.closing(Program(*arguments, XGBRUN_SECRET=secret)) as tracker:
        post.env = json.loads(tracker.greeting)
        post.wait()


def _call(work: bytes, seat: Seat, env: Mapping[str, Any], secret: str) -> Any:
    distributed.secede()  # The partitions that the function asks for need a thread.
    import xgboost

    func, args, kwargs = cloudpickle.loads(work)
    # OpenMP reads its variable only when it is loaded, so XGBoost is also told directly.
    with _omp_threads(seat.cores), xgboost.config_context(nthread=seat.cores), _categories.remembering():
        xgboost.collective.init(**env, dmlc_task_id=f"{secret}:{seat.index}@{seat.node}")
        previous = current_seat.set(seat)
        try:
            result = func(*args, **kwargs)
        except BaseException:
            with contextlib.suppress(xgboost.core.XGBoostError):  # An error from finalize would hide the real one.
                xgboost.collective.finalize()
            raise
        finally:
            current_seat.reset(previous)
        xgboost.collective.finalize()
        return result


_lock = threading.Lock()
_saved: list[str | None] = []


@contextlib.contextmanager
def _omp_threads(threads: int) -> Iterator[None]:
    """Set the variable until the last of the calls that overlap in this process has ended."""
    with _lock:
        _saved.append(os.environ.get(_THREADS))
        os.environ[_THREADS] = str(threads)
    try:
        yield
    finally:
        with _lock:
            value = _saved.pop()
            if value is None:
                os.environ.pop(_THREADS, None)
            else:
                os.environ[_THREADS] = value
