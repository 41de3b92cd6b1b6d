"""Train, tune and judge on a Ray Dataset, with one actor beside each rank."""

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
from xgbrun._encode import check_count
from xgbrun._errors import Error, InputError, LostError
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, Task, name_sets
from xgbrun._options import (
    CV,
    EVALUATE,
    TRAIN,
    TUNE,
    Kind,
    NamedCVOptions,
    NamedEvalOptions,
    NamedOptions,
    NamedTuneOptions,
)
from xgbrun._paths import Paths, paths_of
from xgbrun._rank import Rank
from xgbrun._reports import POLL_SECONDS, Done, News, Report, Seat
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune

__all__ = ["cv", "evaluate", "train", "tune"]

type _Set = Dataset | Paths
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None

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
    data: Dataset | Paths,
    *,
    workers: int,
    cpus_per_worker: int = 1,
    valid: _Valid = None,
    **options: Unpack[NamedOptions],
) -> Result:
    """Train a model on `workers` actors that are reserved together, with `cpus_per_worker` CPUs each.

    Every column of `data` without a role is a feature. The sets are materialized first.
    They may instead be the paths of files or tables, which the xgbrun workers then read themselves.
    """
    return parse_result(_run(TRAIN, data, valid, workers, cpus_per_worker, options))


def cv(data: _Set, *, workers: int, cpus_per_worker: int = 1, **options: Unpack[NamedCVOptions]) -> CVResult:
    """Cross-validate as `xgbrun.cv` does, with the data and the workers of `train`."""
    return parse_cv(_run(CV, data, None, workers, cpus_per_worker, options))


def tune(
    data: _Set, *, workers: int, cpus_per_worker: int = 1, valid: _Valid = None, **options: Unpack[NamedTuneOptions]
) -> TuneResult:
    """Search for parameters as `xgbrun.tune` does, with the data and the workers of `train`."""
    return parse_tune(_run(TUNE, data, valid, workers, cpus_per_worker, options))


def evaluate(
    model: Model, data: _Set, *, workers: int, cpus_per_worker: int = 1, **options: Unpack[NamedEvalOptions]
) -> EvalResult:
    """Judge a model as `xgbrun.evaluate` does, with the data and the workers of `train`."""
    return parse_eval(_run(EVALUATE, data, None, workers, cpus_per_worker, options, model))


def _run(
    kind: Kind,
    data: _Set,
    valid: _Valid,
    workers: int,
    cpus: int,
    options: Mapping[str, Any],
    model: Model | None = None,
) -> Done:
    workers = check_count("workers", workers)
    cpus = check_count("cpus_per_worker", cpus)
    named = name_sets(valid)
    sets: list[Any] = [data, *named.values()]
    paths = paths_of(sets)
    for each in sets:
        if not paths and not isinstance(each, Dataset):
            raise TypeError(f"a set must be a ray.data.Dataset or a path, not {type(each).__name__}")
    if not ray.is_initialized():
        raise Error("Ray is not running; call ray.init() first")
    slots = sum(int(node["Resources"].get("CPU", 0) // cpus) for node in ray.nodes() if node["Alive"])
    if workers > slots:
        raise InputError(f"workers is {workers}, but the Ray cluster has slots for {slots}, at {cpus} CPUs each")

    if paths:
        job = Job(options, named, paths=paths, kind=kind, model=model)
        shares: list[list[_Piece]] = [[] for _ in range(workers)]
    else:
        sets = [_materialize(each) for each in sets]
        job = Job(options, named, sets[0].columns() or (), kind=kind, model=model)
        shares = _divide(job, sets, workers)
    return drive(job, lambda task: _attempt(task, job, shares, cpus))


def _materialize(data: Any) -> Any:
    data = Dataset.copy(data, _deep_copy=True)  # A copy has its own context, so the caller's settings stay as they are.
    data.context.execution_options.preserve_order = True
    return data.materialize()


def _divide(job: Job, sets: Sequence[Any], workers: int) -> list[list[_Piece]]:
    """Give each rank an equal, contiguous share, or whole queries. Validation rows go only to ranks that train."""
    shares: list[list[_Piece]] = [[] for _ in range(workers)]
    for number, (name, data) in enumerate(zip(job.sets, sets, strict=True)):
        # The form of a bundle's `blocks` differs between releases of Ray. These two properties stay.
        bundles = data.iter_internal_ref_bundles()
        blocks = [pair for bundle in bundles for pair in zip(bundle.block_refs, bundle.metadata, strict=True)]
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
    """Cut the pieces into a share for each rank. A share lists every piece, with no rows of those that it lacks."""
    starts = [0, *itertools.accumulate(len(piece.rows) for piece in pieces)]
    total = starts.pop()
    edges = [(total * rank + ranks - 1) // ranks for rank in range(ranks + 1)]  # rounded up
    return [
        [
            dataclasses.replace(piece, rows=piece.rows[max(low - start, 0) : max(high - start, 0)])
            for piece, start in zip(pieces, starts, strict=True)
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
    """Return a table for each rank, and last a list of their lengths."""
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
        places = _places(reserved)
        for bundle, _ in places:
            strategy = PlacementGroupSchedulingStrategy(reserved, bundle)
            actors.append(
                ray.remote(_Actor).options(num_cpus=cpus, max_concurrency=3, scheduling_strategy=strategy).remote()
            )
        env = _get(actors[0].start_tracker.remote(), 0)
        running = {}
        for index, (actor, (_, node), share) in enumerate(zip(actors, places, shares, strict=True)):
            seat = Seat(index, len(actors), node, cpus)
            running[actor.run.remote(task.of(index), seat, env, share, job.dropped)] = index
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
    places = [(bundle, names[node]) for bundle, node in bundles.items()]
    return sorted(places, key=lambda place: (place[1], place[0]))


def _follow(first: Any, running: dict[Any, int]) -> Generator[News]:
    """Yield the reports of the first actor as they come, and those of the others when their `run` returns."""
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
    """Holds one rank. That ends with the actor's process, which Ray ends when the placement group or driver goes."""

    def __init__(self) -> None:
        self._rank: Any = None

    def start_tracker(self) -> Any:
        self._rank = Rank()
        return self._rank.start_tracker(ray.util.get_node_ip_address())

    def run(
        self, task: Task, seat: Seat, env: Mapping[str, str], share: Sequence[_Piece], dropped: list[str]
    ) -> list[Report]:
        """Upload the share. On all ranks but the first, whose reports the driver collects, also wait for the end."""
        self._rank = self._rank or Rank()  # The first actor has one already, for the tracker.
        rank = self._rank
        rank.start(task, seat, env, [(piece.set, _upload_name(piece)) for piece in share])
        for piece in share:
            if rank.ended.is_set():
                break
            table = _as_table(ray.get(piece.block), piece.name, dropped)
            rank.upload([table.slice(piece.rows.start, len(piece.rows))])
        if seat.index == 0:
            return []
        rank.ended.wait()
        return list(rank.collect())

    def collect(self) -> Any:
        return self._rank.collect(timeout=1)

    def close(self) -> None:
        if self._rank:
            self._rank.close()


def _upload_name(piece: _Piece) -> str:
    """Name a piece for messages, whose row numbers count from the piece's own start."""
    return f"{piece.name} after row {piece.rows.start}" if piece.rows.start else piece.name
