"""Decides which worker gets which partitions, and has Dask compute them there."""

import collections
import itertools
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
from dask._task_spec import convert_legacy_graph
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Alias, Task, TaskRef
from dask.utils import key_split

type Key = Any


def contiguous(partitions: int, ranks: int) -> list[range]:
    """Divide partition numbers as evenly as can be. The first ranks get the larger shares."""
    size, extra = divmod(partitions, ranks)
    edges = [rank * size + min(rank, extra) for rank in range(ranks + 1)]
    return [range(start, end) for start, end in itertools.pairwise(edges)]


class Partitions:
    """The partitions of a collection, and the tasks that make them."""

    def __init__(self, collection: Any) -> None:
        # Dask's tuning would merge small files into partitions, by an amount that depends on the columns that are read.
        with dask.config.set({"optimization.tune.active": False}):
            parts = collection.to_delayed()
        parts = parts if isinstance(parts, list) else list(parts.flat)  # An array gives a grid.
        self._keys = [part.key for part in parts]
        self._tasks = convert_legacy_graph(dict(parts[0].dask) if parts else {})
        # Two kinds of task are not pinned to a worker, and keep their keys: those that several tasks use, and the
        # barriers of shuffles (marked by block_fusion), which Dask finds by their keys.
        users = collections.Counter(key for task in self._tasks.values() for key in task.dependencies)
        self._shared = {key for key, task in self._tasks.items() if users[key] > 1 or task.block_fusion}

    def __len__(self) -> int:
        return len(self._keys)

    def fold(
        self, client: Any, shares: Mapping[str, Sequence[int]], step: Callable[..., Any], start: Any, *arguments: Any
    ) -> dict[str, Any]:
        """On each worker, call `value = step(value, number, partition, *arguments)` for its partitions in turn.

        Return the futures of the last values, for the workers that have any. No partition outlives its step.
        """
        suffix = uuid.uuid4().hex
        owners = self._owners(shares)
        # A task that one worker alone needs is pinned there. Dask remembers pins by key, so the task gets a new key.
        renamed = {
            key: (f"{key_split(key)}-{suffix}", i)
            for i, (key, owner) in enumerate(owners.items())
            if owner and isinstance(self._tasks.get(key), Task | Alias)
        }
        # There is a layer of pinned tasks for each worker, and one named "" for the tasks that Dask places.
        layers: dict[str, dict[Key, Any]] = {address: {} for address in ("", *shares)}
        for key in owners.keys() & self._tasks.keys():
            new_key = renamed.get(key, key)
            layer = owners[key] if key in renamed else ""
            layers[layer][new_key] = self._tasks[key].substitute(renamed, key=new_key)

        last = {}
        for address, numbers in shares.items():
            value = start
            for number in numbers:
                key = (f"xgbrun-{step.__name__.strip('_')}-{suffix}", number)
                last[address] = key
                partition = TaskRef(renamed.get(self._keys[number], self._keys[number]))
                layers[address][key] = Task(key, step, value, number, partition, *arguments)
                value = TaskRef(key)

        graph = HighLevelGraph(
            {
                f"{suffix}{address}": MaterializedLayer(tasks, annotations={"workers": [address]} if address else None)
                for address, tasks in layers.items()
            },
            {f"{suffix}{address}": {suffix} if address else set() for address in layers},
        )
        ends = [Delayed(key, graph, layer=f"{suffix}{address}") for address, key in last.items()]
        return dict(zip(last, client.compute(ends, optimize_graph=False), strict=True)) if ends else {}

    def _owners(self, shares: Mapping[str, Sequence[int]]) -> dict[Key, str]:
        """Map each task that the shares need to the one worker that it is for, or else to ""."""
        owners: dict[Key, str] = {}
        pending = [(self._keys[number], address) for address, numbers in shares.items() for number in numbers]
        while pending:
            key, owner = pending.pop()
            if key in self._shared or owners.get(key, owner) != owner:
                owner = ""
            if owners.get(key) != owner:
                owners[key] = owner
                pending += [(dependency, owner) for dependency in getattr(self._tasks.get(key), "dependencies", ())]
        return owners
