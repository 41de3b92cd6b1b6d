"""Train on a Ray Dataset, with one actor beside each rank."""

import collections
import dataclasses
import itertools
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import ray
from ray.data import Dataset
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from xgbrun._arrow import to_table
from xgbrun._drive import drive
from xgbrun._errors import Error, InputError, LostError
from xgbrun._job import Job, NamedOptions, Task, check_count, name_sets
from xgbrun._rank import Rank
from xgbrun._reports import POLL_SECONDS, News, Report, Seat
from xgbrun._result import Result

__all__ = ["train"]

_CLEANUP_SECONDS = 10
_LOSSES = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ActorUnschedulableError)


@dataclasses.dataclass(frozen=True)
class _Piece:
    """Rows of a block in the object store."""

    set: int
    name: str
    block: Any
    rows: range


def train(
    data: Dataset,
    *,
    workers: int,
    cpus_per_worker: int = 1,
    valid: Dataset | list[Dataset] | Mapping[str, Dataset] | None = None,
    **options: Unpack[NamedOptions],
) -> Result:
    """Train a model on `workers` actors that are reserved together, with `cpus_per_worker` CPUs each.

    Every column of `data` without a role is a feature. The sets are materialized first.
    """
    workers, cpus = check_count("workers", workers), check_count("cpus_per_worker", cpus_per_worker)
    named = name_sets(valid)
    sets = [data, *named.values()]
    for each in sets:
        if not isinstance(each, Dataset):
            raise TypeError(f"a set must be a ray.data.Dataset, not {type(each).__name__}")
    if not ray.is_initialized():
        raise Error("Ray is not running; call ray.init() first")
    slots = sum(int(node["Resources"].get("CPU", 0) // cpus) for node in ray.nodes() if node["Alive"])
    if workers > slots:
        raise InputError(f"workers is {workers}, but the Ray cluster has slots for {slots}, at {cpus} CPUs each")

    sets = [_materialize(each) for each in sets]
    job = Job(options, named, sets[0].columns() or ())
    shares = _divide(job, sets, workers)
    return drive(job, lambda task: _attempt(task, job, shares, cpus))


def _materialize(data: Any) -> Any:
    data = Dataset.copy(data, _deep_copy=True)  # It has its own context.
    data.context.execution_options.preserve_order = True
    return data.materialize()


def _divide(job: Job, sets: Sequence[Any], workers: int) -> list[list[_Piece]]:
    """Give each rank equal and contiguous rows, or whole queries. Only those with training rows get others."""
    shares: list[list[_Piece]] = [[] for _ in range(workers)]
    for number, (name, data) in enumerate(zip(job.sets, sets, strict=True)):
        blocks = [entry for bundle in data.iter_internal_ref_bundles() for entry in bundle.blocks]
        pieces = [
            _Piece(number, f"{name} block {i}", block, range(about.num_rows))
            for i, (block, about) in enumerate(blocks)
            if about.num_rows
        ]
        takers = [share for share in shares if share] or shares
        if job.group is None or not pieces:
            parts = _by_rows(pieces, len(takers))
        else:
            job.check_group(data.columns(), name)
            parts = _by_queries(pieces, len(takers), job.group, job.dropped)
        for share, part in zip(takers, parts, strict=True):
            share += [piece for piece in part if piece.rows]
    return shares


def _by_rows(pieces: Sequence[_Piece], ranks: int) -> list[list[_Piece]]:
    starts = [0, *itertools.accumulate(len(piece.rows) for piece in pieces)]
    edges = [-(-starts[-1] * rank // ranks) for rank in range(ranks + 1)]
    return [
        [
            dataclasses.replace(piece, rows=piece.rows[max(low - at, 0) : max(high - at, 0)])
            for piece, at in zip(pieces, starts, strict=False)
        ]
        for low, high in itertools.pairwise(edges)
    ]


def _by_queries(pieces: Sequence[_Piece], ranks: int, group: str, dropped: list[str]) -> list[list[_Piece]]:
    """Shuffle by hash. Ray's own shuffles give rows another order each time, and so another model."""
    split = ray.remote(_split_queries).options(num_returns=ranks + 1)
    outputs: list[Any] = [split.remote(piece.block, piece.name, ranks, group, dropped) for piece in pieces]
    try:
        sizes = ray.get([output[-1] for output in outputs])
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    return [
        [
            _Piece(piece.set, f"{piece.name} (part {rank})", output[rank], range(size[rank]))
            for piece, output, size in zip(pieces, outputs, sizes, strict=True)
        ]
        for rank in range(ranks)
    ]


def _split_queries(block: Any, name: str, ranks: int, group: str, dropped: list[str]) -> list[Any]:
    table = _as_table(block, name, dropped)
    keys = table[group].cast(pa.string()).fill_null("").to_numpy()  # Blocks may differ in their integer types.
    owners = pd.util.hash_array(keys) % np.uint64(ranks)
    parts = [table.filter(owners == rank) for rank in range(ranks)]
    return [*parts, [len(part) for part in parts]]


def _as_table(block: Any, name: str, dropped: list[str]) -> pa.Table:
    if isinstance(block, pa.Table):
        return block.drop_columns([column for column in dropped if column in block.column_names])
    return to_table(block.drop(columns=dropped, errors="ignore"), name)


def _attempt(task: Task, job: Job, shares: Sequence[Sequence[_Piece]], cpus: int) -> Generator[News]:
    reserved = ray.util.placement_group([{"CPU": cpus}] * len(shares), strategy="PACK")
    actors: list[Any] = []
    try:
        if not reserved.wait(job.slot_wait):
            raise Error(f"Ray had no free slots for {len(shares)} workers of {cpus} CPUs within {job.slot_wait:g} s")
        for bundle, _ in (places := _places(reserved)):
            strategy = PlacementGroupSchedulingStrategy(reserved, bundle)
            actors.append(
                ray.remote(_Actor).options(num_cpus=cpus, max_concurrency=3, scheduling_strategy=strategy).remote()
            )
        env = _get(actors[0].start_tracker.remote(), 0)
        running = {
            actor.run.remote(task.of(index), Seat(index, len(actors), node, cpus), env, share, job.dropped): index
            for index, (actor, (_, node), share) in enumerate(zip(actors, places, shares, strict=True))
        }
        yield from _follow(actors[0], running)
    finally:
        if ray.is_initialized():
            if actors:  # The first rank must have let go of the checkpoint folder before the next attempt.
                ray.wait([actors[0].close.remote()], timeout=_CLEANUP_SECONDS)
            ray.util.remove_placement_group(reserved)


def _places(reserved: Any) -> list[tuple[int, str]]:
    """Return the bundle and the node's name for each rank, with the ranks of a node adjacent."""
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"]}
    counts = collections.Counter(hosts.values())
    names = {node: host if counts[host] == 1 else f"{host}-{node[:8]}" for node, host in hosts.items()}
    bundles = ray.util.placement_group_table(reserved)["bundles_to_node_id"]
    if not names.keys() >= set(bundles.values()):
        raise LostError("a Ray node left while the workers were being placed")
    return sorted(((bundle, names[node]) for bundle, node in bundles.items()), key=lambda place: place[::-1])


def _follow(first: Any, running: dict[Any, int]) -> Generator[News]:
    collecting = first.collect.remote()
    while True:
        news: News = []
        ready, _ = ray.wait([collecting, *running], timeout=POLL_SECONDS)
        for reference in ready:
            index = running.pop(reference, 0)
            try:
                news += [(index, report) for report in _get(reference, index)]
            except LostError as loss:
                news.append((index, loss))
            if reference == collecting:
                collecting = first.collect.remote()
        yield news


def _get(reference: Any, index: int) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except _LOSSES as error:
        raise LostError(f"rank {index}: its Ray actor is gone: {str(error).splitlines()[0]}") from None


class _Actor:
    """Its rank ends with its process, which ends with the placement group or the driver."""

    def __init__(self) -> None:
        self._rank: Any = None

    def start_tracker(self) -> Any:
        self._rank = Rank()
        return self._rank.start_tracker(ray.util.get_node_ip_address())

    def run(
        self, task: Task, seat: Seat, env: Mapping[str, str], share: Sequence[_Piece], dropped: list[str]
    ) -> list[Report]:
        """Upload the share. On all ranks but the first, whose reports the driver collects, also wait for the end."""
        rank = self._rank = self._rank or Rank()
        rank.start(
            task,
            seat,
            env,
            [
                (piece.set, piece.name + (f" after row {piece.rows.start}" if piece.rows.start else ""))
                for piece in share
            ],
        )
        for piece in itertools.takewhile(lambda _: not rank.ended.is_set(), share):
            rank.upload([_as_table(ray.get(piece.block), piece.name, dropped).slice(piece.rows.start, len(piece.rows))])
        if seat.index == 0:
            return []
        rank.ended.wait()
        return list(rank.collect())

    def collect(self) -> Any:
        return self._rank.collect(timeout=1)

    def close(self) -> None:
        if self._rank:
            self._rank.close()
