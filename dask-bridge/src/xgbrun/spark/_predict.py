"""Scoring on Spark."""

import functools
import warnings
from collections.abc import Iterator
from typing import Unpack

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from xgbrun._options import Names
from xgbrun._predictor import PredictOptions, check_options, load, warn
from xgbrun._result import Model
from xgbrun._scoring import Scoring


def predict(
    model: Model, data: DataFrame, *, base_margin: Names | None = None, **options: Unpack[PredictOptions]
) -> DataFrame:
    """Return lazy predictions, with the partitions of `data` and the order of its rows.

    The columns and the keywords are those of `xgbrun.Predictor.predict` for a frame, so `keep=data.columns` adds the
    scores to all of `data`. Each task has `spark.task.cpus` threads, unless `threads` says otherwise.
    """
    if not isinstance(data, DataFrame):
        raise TypeError(f"data must be a pyspark.sql.DataFrame, not {type(data).__name__}")
    given = check_options(options)
    if options.get("threads") is None:
        given["threads"] = int(data.sparkSession.conf.get("spark.task.cpus", "1") or 1)
    loaded = load(model)
    scoring = Scoring(loaded, {**given, "base_margin": base_margin})
    needed = set(scoring.needed(data.columns))
    data = data.drop(*(name for name in data.columns if name not in needed))
    numbered = data.toDF(*map(str, range(len(data.columns))))  # mapInArrow takes a dot in a name for a struct's field.
    return numbered.mapInArrow(functools.partial(_score, scoring, data.columns), _result_schema(scoring, data.schema))


def _result_schema(scoring: Scoring, inputs: StructType) -> StructType:
    """The columns of the result depend on the model, so score no rows to find them. That checks the inputs too."""
    scores = scoring.arrow(to_arrow_schema(inputs).empty_table(), "data", warn).drop_columns(scoring.keep)
    return StructType([*(inputs[name] for name in scoring.keep), *from_arrow_schema(scores.schema)])


def _score(scoring: Scoring, columns: list[str], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    task = TaskContext.get()
    assert task is not None
    for number, batch in enumerate(batches):
        name = f"partition {task.partitionId()}, batch {number}"
        table = pa.Table.from_batches([batch]).rename_columns(columns)
        yield from scoring.arrow(table, name, warnings.warn).to_batches()
