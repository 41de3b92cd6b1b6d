"""Clients of either kind, and XGBoost's settings for the connections between workers."""

import asyncio
from collections.abc import Callable
from typing import Any

import distributed
from xgboost import collective

from xgbrun._errors import InputError
from xgbrun.dask._fit import client_or_default

_SPARE_PORTS = 99


def call(client: Any, function: Callable[[Any], Any]) -> Any:
    """Return `function(client)`, or with an asynchronous client an awaitable of that.

    Such a client blocks like any other when it is used from a thread that is not its event loop's.
    """
    if client is not None and not isinstance(client, distributed.Client):
        raise TypeError(f"the client must be a distributed.Client or None, not {type(client).__name__}")
    with client_or_default(client) as chosen:
        return asyncio.to_thread(function, chosen) if chosen.asynchronous else function(chosen)


def connection_options(client: Any, config: collective.Config | None) -> dict[str, Any]:
    """Return the keywords of `train` that come closest to a `coll_cfg`. Its other fields have no use here."""
    if config is None:
        return {}
    for name in ("timeout", "tracker_timeout", "retry"):
        if (getattr(config, name) or 0) < 0:
            raise InputError(f"coll_cfg has a negative {name}")
    options: dict[str, Any] = {"join_timeout": config.tracker_timeout or None}
    if callable(config.worker_port):
        asked = [client.submit(config.worker_port, workers=[address], pure=False) for address in client.nthreads()]
        worker_ports = client.gather(asked)
    else:
        worker_ports = [config.worker_port]
    ports = [port for port in (config.tracker_port, *worker_ports) if port]
    if ports:  # xgbrun takes a range, since workers may share a host.
        options["ports"] = (min(ports), min(max(ports) + _SPARE_PORTS, 65535))
    return options


class CommunicatorContext(collective.CommunicatorContext):
    """XGBoost's context for collective calls in a task of your own. Ranks follow the names of the Dask workers."""

    def __init__(self, **args: Any) -> None:
        worker = distributed.get_worker()
        super().__init__(**{**args, "dmlc_task_id": f"{worker.name} {worker.address}"})
