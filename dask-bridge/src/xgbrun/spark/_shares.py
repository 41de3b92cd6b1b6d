"""Has Spark bring each rank its rows of all sets, in one partition."""

import itertools
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from xgbrun._job import Job

_MOST_QUERIES_TO_BROADCAST = 1_000_000


def column_of(number: int) -> str:
    """Name the struct that holds a row of a set. That way each set keeps its own schema."""
    return f"set{number}"


class Shares:
    """The rows of a job, in an order that does not depend on the number of ranks."""

    def __init__(self, job: Job, sets: Sequence[Any]) -> None:
        self._session = sets[0].sparkSession
        self._sets: list[_Rows | _Queries] = []
        for name, data in zip(job.sets, sets, strict=True):
            job.check_group(data.columns, name)
        for number, data in enumerate(sets):
            row = sql.struct("*").alias(column_of(number))
            rows = _planned(data.drop(*job.dropped)).select(row, sql.monotonically_increasing_id().alias("id"))
            if job.group is None:
                self._sets.append(_Rows(rows))
            else:
                self._sets.append(_Queries(rows, sql.col(column_of(number))[job.group]))

    def divide(self, workers: int) -> Any:
        """Return a frame with a partition for each rank, sorted by "set" and then in the order of the input.

        Each rank gets an even, contiguous share. Validation rows go only to ranks that train.
        """
        keys = _routing_keys(self._session, workers)
        ranks = workers
        united = None
        for number, each in enumerate(self._sets):
            rows, taken = each.place(ranks)
            key = _numbers(keys)[sql.col("rank").cast("int")]
            rows = rows.withColumns({"set": sql.lit(number), "key": key}).drop("rank")
            if united is None:
                united, ranks = rows, taken
            else:
                united = united.unionByName(rows, allowMissingColumns=True)
        assert united is not None
        order = [name for name in ("first", "id") if name in united.columns]
        return united.repartition(workers, "key").sortWithinPartitions("set", *order).drop("key", *order)


class _Rows:
    """A set that may be cut anywhere."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows
        # An id has its partition's number in the bits from 33 on, and its place in that partition below.
        partition = sql.shiftright("id", 33).cast("int")
        counts = dict(rows.groupBy(partition).count().collect())
        starts = [0, *itertools.accumulate(counts.get(i, 0) for i in range(max(counts, default=0) + 1))]
        self._count = starts[-1]
        self._number = sql.get(_numbers(starts), partition) + sql.col("id") % (1 << 33)

    def place(self, ranks: int) -> tuple[Any, int]:
        """Return the rows with the "rank" of each, and how many ranks get any. Those are the first ones."""
        ranks = max(min(ranks, self._count), 1)
        rank = sql.floor(self._number * ranks / max(self._count, 1))
        # A frame that is not deterministic may have more rows when it is computed again. Those go to the last rank.
        return self._rows.withColumn("rank", sql.least(rank, sql.lit(ranks - 1))), ranks


class _Queries:
    """A set whose queries stay whole. They are in the order of their first rows, whose id each row gets as "first"."""

    def __init__(self, rows: Any, group: Any) -> None:
        self._rows = rows.withColumn("query", group.cast("string"))
        found = self._rows.groupBy("query").agg(sql.min("id").alias("first"), sql.count("*").alias("size"))
        self._queries = _planned(found.withColumnRenamed("query", "known"))  # Spark then reads the rows only once.
        [(self._count, self._last)] = self._queries.select(sql.count("*"), sql.max("first")).collect()

    def place(self, ranks: int) -> tuple[Any, int]:
        """Return the rows with the "rank" of each, and how many ranks get any. Those are the first ones."""
        ends = self._ends(ranks)
        rank = sql.size(sql.filter(_numbers(ends), lambda end: end < sql.col("first")))
        queries = self._queries.select("known", "first", rank.alias("rank"))
        if self._count <= _MOST_QUERIES_TO_BROADCAST:
            queries = sql.broadcast(queries)
        rows = self._rows.join(queries, sql.col("query").eqNullSafe(sql.col("known")), "left").drop("query", "known")
        # A frame that is not deterministic may have new queries when it is computed again.
        return rows.withColumn("rank", sql.coalesce("rank", sql.lit(len(ends)))), len(ends) + 1

    def _ends(self, ranks: int) -> list[int]:
        """Return the "first" of the last query of each rank but the last, for about as many rows on each."""
        if ranks == 1 or self._count == 0:
            return []
        rows = self._queries.select("first", sql.explode(sql.array_repeat(sql.lit(0), sql.col("size").cast("int"))))
        fractions = [rank / ranks for rank in range(1, ranks)]
        [(ends,)] = rows.select(sql.percentile_approx("first", fractions)).collect()
        return sorted({end for end in ends if end < self._last})


def _planned(data: Any) -> Any:
    """Return the same rows, in partitions that no longer change.

    Spark plans each query anew, and splits files by the cores that the cluster has at that moment. So once an executor
    had come or gone, the rows would be in other partitions than were counted, and in another order than at first.
    """
    session = data.sparkSession
    partitions = data._jdf.queryExecution().toRdd()
    return DataFrame(session._jsparkSession.internalCreateDataFrame(partitions, data._jdf.schema(), False), session)


def _numbers(values: list[int]) -> Any:
    """Return a constant array. It takes one call to the JVM, however long it is."""
    return sql.from_json(sql.lit(str(values)), "array<long>")


def _routing_keys(session: Any, workers: int) -> list[int]:
    """Find, for each partition, a key that `repartition` sends there."""
    candidates = session.range(0, 64 * workers, numPartitions=1)
    found = dict(candidates.select(sql.pmod(sql.hash("id"), sql.lit(workers)), "id").collect())
    return [found[partition] for partition in range(workers)]
