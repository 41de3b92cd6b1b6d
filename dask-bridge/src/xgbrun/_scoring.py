"""Scoring with one model and one set of keywords. Every `predict` is a thin layer on this."""

import json
import operator
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from xgbrun._arrow import to_table
from xgbrun._columns import holder, mentioned
from xgbrun._encode import check_count, missing_values, names, predicate
from xgbrun._errors import InputError
from xgbrun._roles import free_names
from xgbrun._scorers import Scorers, SharedScorers, Warn

if TYPE_CHECKING:
    from xgbrun._predictor import Predictor


class Scoring:
    """It can be pickled for an engine's tasks, and then used by several threads at once.

    Each method that scores takes the `name` that errors give the rows, and a function that gets each warning.
    """

    def __init__(self, model: "Predictor", options: Mapping[str, Any], scorers: Scorers | None = None) -> None:
        """`options` are those of `PredictOptions`, with `base_margin` as names. Without `scorers`, tasks share some."""
        self.keep = names(options.get("keep"), "keep")
        self.job = _encode(options, model.rounds)
        self._features = model.features
        self._margins = self.job["base_margin"] or model._base_margin
        self._scorers = scorers or SharedScorers(model.model)

    def needed(self, columns: Sequence[str]) -> list[str]:
        """Name the columns that are read or kept, so that an engine need not compute the others."""
        for name in self.keep:
            if name not in columns:
                raise InputError(f'column "{name}" of `keep` is missing', column=name)
        wanted = {*self.keep, *self._inputs(columns), *mentioned(columns, self.job["where"])}
        return [name for name in columns if name in wanted]

    def arrow(self, table: pa.Table, name: str, warn: Warn) -> pa.Table:
        """Return the kept columns and the scores, of the rows that `where` leaves."""
        read = self._read(table.column_names)
        scores, rows = self.scores([table.select(read)], [table.column_names[i] for i in read], name, warn)
        kept = table.select(self.keep)
        if rows is not None:
            kept = kept.take(rows)
        return pa.Table.from_arrays([*kept.columns, *scores.columns], schema=pa.schema([*kept.schema, *scores.schema]))

    def pandas(self, frame: Any, name: str, warn: Warn) -> Any:
        """Do that for a pandas frame. The result has its index, and the kept columns have their own types."""
        import pandas as pd

        columns = [str(column) for column in frame.columns]
        table = self._untype_empty_features(to_table(frame.iloc[:, self._read(columns)], name))
        scores, rows = self.scores([table], table.column_names, name, warn)
        kept = frame.iloc[slice(None) if rows is None else rows, [columns.index(column) for column in self.keep]]
        result = pd.concat([kept.reset_index(drop=True), scores.to_pandas()], axis="columns")
        return result.set_axis(kept.index)

    def scores(
        self, tables: Iterable[pa.Table], columns: Sequence[str], name: str, warn: Warn
    ) -> tuple[pa.Table, np.ndarray[Any, Any] | None]:
        """Score all columns of some tables. Return only the scores and, with a filter, the positions of their rows."""
        extras = []
        if self.job["where"]:
            # A kept column numbers the rows. Those that only the filter reads are kept so that they are no positions.
            extras = free_names(["row"], set(columns))
            tables = _numbered(tables, extras[0])
            if self.job["by_position"]:
                inputs = set(self._inputs(columns))
                extras += [column for column in columns if column not in inputs]
        scores = self._scorers.score(json.dumps(self.job | {"keep": extras}), tables, name, warn)
        rows = scores[0].to_numpy() if extras else None
        scores = scores.drop_columns(extras)
        for column in self.keep:
            if column in scores.column_names:
                raise InputError(f'column "{column}" of `keep` has the name of an output', column=column)
        return scores, rows

    def _untype_empty_features(self, table: pa.Table) -> pa.Table:
        """pandas makes floats of a column that has only missing values. Without a type, it fits text as well."""
        floats = [i for i, field in enumerate(table.schema) if pa.types.is_floating(field.type)]
        empty = [i for i in floats if table[i].null_count == len(table)]
        if not empty:
            return table
        features = set(self._features).difference(mentioned(table.column_names, self.job["where"]))
        for position in empty:
            if (column := table.field(position).name) in features:
                table = table.set_column(position, column, pa.nulls(len(table)))
        return table

    def _read(self, columns: Sequence[str]) -> list[int]:
        """Return the positions of the columns that the plugin must see."""
        needed = self.needed(columns)
        read = {*self._inputs(needed), *mentioned(needed, self.job["where"])}
        return [position for position, name in enumerate(columns) if name in read]

    def _inputs(self, columns: Sequence[str]) -> Collection[str]:
        """Name the columns that hold the features and the base margins."""
        if self.job["by_position"]:  # Kept columns count only if there are too few without them.
            others = [name for name in columns if name not in self.keep or name in self._margins]
            return others if len(others) - len(self._margins) >= len(self._features) else columns
        present = set(columns)
        holders = set()
        for name in (*self._features, *self._margins):
            found = name if name in present else holder(name, present)
            if found is None:  # The plugin sees all columns, and says which is missing.
                return columns
            holders.add(found)
        # It also sees the surplus columns of an array, to warn of them.
        return [name for name in columns if name in holders or re.fullmatch(r"f\d+", name)]


def _numbered(tables: Iterable[pa.Table], column: str) -> Iterable[pa.Table]:
    start = 0
    for table in tables:
        yield table.append_column(column, pa.array(np.arange(start, start + len(table))))
        start += len(table)


def _encode(options: Mapping[str, Any], all_rounds: int) -> dict[str, Any]:
    """Return the plugin's job, without its data and its kept columns."""
    where = options.get("where")
    threads = options.get("threads")
    return {
        "output": options.get("output") or "value",
        "where": "" if where is None else predicate(where, "where"),
        "base_margin": names(options.get("base_margin"), "base_margin"),
        "rounds": _rounds(options.get("rounds"), options.get("iteration_range"), all_rounds),
        "missing": missing_values(options.get("missing")),
        "by_position": bool(options.get("by_position")),
        "codes": names(options.get("codes"), "codes"),
        "cluster": {} if threads is None else {"threads": check_count("threads", threads)},
    }


def _rounds(rounds: Any, iteration_range: Any, all_rounds: int) -> str:
    """XGBoost's range counts from 0, leaves out its end, and has 0 there for no end. A job's counts from 1."""
    if iteration_range is None:
        return "" if rounds is None else str(rounds)
    if rounds is not None:
        raise InputError("give either rounds or iteration_range, not both")
    try:
        begin, end = map(operator.index, iteration_range)
    except (TypeError, ValueError):
        raise TypeError(f"iteration_range takes two whole numbers, such as (0, 50), not {iteration_range!r}") from None
    if begin < 0 or (end != 0 and end <= begin):
        raise InputError(f"iteration_range {begin, end} has no rounds; it counts from 0, and leaves out its end")
    if (begin, end) == (0, 0):
        return "all"
    if max(begin + 1, end) > all_rounds:
        raise InputError(f"iteration_range {begin, end} goes beyond the model's {all_rounds} rounds")
    return f"{begin + 1}..{end or all_rounds}"
