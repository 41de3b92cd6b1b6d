"""Decides which rank gets which rows of Ray's blocks."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import ray
from ray.data import Dataset

from xgbrun._arrow import to_table
from xgbrun._job import Job


@dataclasses.dataclass(frozen=True)
class Piece:
    """Rows of a block in the object store."""

    set: int
    name: str
    block: Any
    rows: range


def materialize(data: Any) -> Any:
    data = Dataset.copy(data, _deep_copy=True)  # A copy has its own context, so the caller's settings stay as they are.
    data.context.execution_options.preserve_order = True
    return data.materialize()


class Shares:
    """The rows of a job's materialized sets. Their order over the ranks is the same for any number of ranks."""

    def __init__(self, job: Job, sets: Sequence[Any], workers: int) -> None:
        self._by_query = job.group is not None
        self._sets: list[list[list[Piece]]] = []
        """The buckets of each set. With queries, there is one for each of the workers that the job wants."""
        for number, (name, data) in enumerate(zip(job.sets, sets, strict=False)):
            pieces = _pieces(number, name, data)
            if job.group is None or not pieces:
                self._sets.append([pieces])
            else:
                job.check_group(data.columns(), name)
                self._sets.append(_by_queries(pieces, workers, job.group, job.dropped))
        self._blocks = list({piece.block for buckets in self._sets for bucket in buckets for piece in bucket})

    def among(self, ranks: int) -> list[list[Piece]]:
        """Give each rank an equal, contiguous share, or whole buckets. Validation rows go only to ranks that train."""
        shares: list[list[Piece]] = [[] for _ in range(ranks)]
        for buckets in self._sets:
            takers = [share for share in shares if share] or shares
            parts = _by_buckets(buckets, len(takers)) if self._by_query else _by_rows(buckets[0], len(takers))
            for share, part in zip(takers, parts, strict=True):
                share += [piece for piece in part if piece.rows]
        return shares

    def are_being_rebuilt(self) -> bool:
        """Tell whether blocks have gone with a node, and Ray has yet to compute them again."""
        if not self._blocks:
            return False
        _, missing = ray.wait(self._blocks, num_returns=len(self._blocks), timeout=0, fetch_local=False)
        return bool(missing)


def _pieces(number: int, name: str, data: Any) -> list[Piece]:
    # The form of a bundle's `blocks` differs between releases of Ray. These two properties stay.
    bundles = data.iter_internal_ref_bundles()
    blocks = [pair for bundle in bundles for pair in zip(bundle.block_refs, bundle.metadata, strict=True)]
    return [
        Piece(number, f"{name} block {i}", block, range(about.num_rows))
        for i, (block, about) in enumerate(blocks)
        if about.num_rows
    ]


def _by_buckets(buckets: Sequence[list[Piece]], ranks: int) -> list[list[Piece]]:
    shares: list[list[Piece]] = [[] for _ in range(ranks)]
    for number, bucket in enumerate(buckets):
        shares[number * ranks // len(buckets)] += bucket
    return shares


def _by_rows(pieces: Sequence[Piece], ranks: int) -> list[list[Piece]]:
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


def _by_queries(pieces: Sequence[Piece], buckets: int, group: str, dropped: list[str]) -> list[list[Piece]]:
    """Shuffle by hash. Ray's own shuffles give rows another order each time, and so another model."""
    split = ray.remote(_split_queries).options(num_returns=buckets + 1)
    outputs: list[Any] = [split.remote(piece.block, piece.name, buckets, group, dropped) for piece in pieces]
    try:
        sizes = ray.get([output[-1] for output in outputs])
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    return [
        [
            Piece(piece.set, f"{piece.name} (part {bucket})", output[bucket], range(size[bucket]))
            for piece, output, size in zip(pieces, outputs, sizes, strict=True)
        ]
        for bucket in range(buckets)
    ]


def _split_queries(block: Any, name: str, buckets: int, group: str, dropped: list[str]) -> list[Any]:
    """Return a table for each bucket, and last a list of their lengths."""
    table = as_table(block, name, dropped)
    keys = table[group].cast(pa.string()).fill_null("").to_numpy()  # Blocks may differ in their integer types.
    owners = pd.util.hash_array(keys) % np.uint64(buckets)
    parts = [table.filter(owners == bucket) for bucket in range(buckets)]
    return [*parts, [len(part) for part in parts]]


def as_table(block: Any, name: str, dropped: list[str]) -> pa.Table:
    if isinstance(block, pa.Table):
        return block.drop_columns([column for column in dropped if column in block.column_names])
    return to_table(block.drop(columns=dropped, errors="ignore"), name)
