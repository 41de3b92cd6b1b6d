"""Has Spark bring each rank its rows of all sets, in one partition."""

import itertools
from collections.abc import Sequence
from typing import Any

from pyspark.sql import functions as sql

from xgbrun._job import Job


def column_of(number: int) -> str:
    """Name the struct that holds a row of a set. That way each set keeps its own schema."""
    return f"set{number}"


def divide(job: Job, sets: Sequence[Any], workers: int) -> Any:
    """Return a frame with a partition for each rank, sorted by "set" and then in the order of the input.

    Each rank gets an equal, contiguous share, or whole queries. Validation rows go only to ranks that train.
    """
    keys = _routing_keys(sets[0].sparkSession, workers)
    united = None
    for number, (name, data) in enumerate(zip(job.sets, sets, strict=True)):
        job.check_group(data.columns, name)
        column = column_of(number)
        rows = data.drop(*job.dropped).select(
            sql.struct("*").alias(column), sql.monotonically_increasing_id().alias("id")
        )
        if job.group is None:
            place, taken = _by_rows(rows, len(keys))
        else:
            place = sql.pmod(sql.xxhash64(sql.col(column)[job.group].cast("string")), sql.lit(len(keys)))
            # Finding the ranks that get rows costs a pass over them, so do it only if validation sets follow.
            valid_follows = number == 0 and len(sets) > 1
            taken = sorted(row[0] for row in rows.select(place).distinct().collect()) if valid_follows else []
        rows = rows.withColumns({"set": sql.lit(number), "key": sql.lit(keys).cast("array<long>")[place.cast("int")]})
        if united is None:
            united = rows
            if taken:  # Later sets go only to these ranks.
                keys = [keys[rank] for rank in taken]
        else:
            united = united.unionByName(rows, allowMissingColumns=True)
    assert united is not None
    return united.repartition(workers, "key").sortWithinPartitions("set", "id").drop("key", "id")


def _by_rows(rows: Any, ranks: int) -> tuple[Any, list[int]]:
    """Return an expression for each row's rank, and the ranks that get any."""
    # An id has its partition's number in the bits from 33 on, and its place in that partition below.
    partition = sql.shiftright("id", 33).cast("int")
    place = sql.col("id") % (1 << 33)
    counts = dict(rows.groupBy(partition).count().collect())
    starts = [0, *itertools.accumulate(counts.get(i, 0) for i in range(max(counts, default=0) + 1))]
    ranks = max(min(ranks, starts[-1]), 1)
    table = sql.from_json(sql.lit(str(starts)), "array<long>")  # One call to the JVM, however long it is.
    rank = sql.floor((sql.get(table, partition) + place) * ranks / max(starts[-1], 1))
    # A frame that is not deterministic may have more rows when it is computed again. Those go to the last rank.
    return sql.least(rank, sql.lit(ranks - 1)), list(range(ranks))


def _routing_keys(session: Any, workers: int) -> list[int]:
    """Find, for each partition, a key that `repartition` sends there."""
    candidates = session.range(0, 64 * workers, numPartitions=1)
    found = dict(candidates.select(sql.pmod(sql.hash("id"), sql.lit(workers)), "id").collect())
    return [found[partition] for partition in range(workers)]
