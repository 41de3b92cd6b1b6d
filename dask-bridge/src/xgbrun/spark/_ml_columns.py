"""From the columns that Params name to those that xgbrun knows, and back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType

from xgbrun._columns import holder
from xgbrun._errors import InputError
from xgbrun._predictor import Predictor
from xgbrun._roles import free_names
from xgbrun.spark._predict import predict

_OUTPUT_PREFIXES = ("prediction", "contrib_", "class")


def column(name: str) -> Column:
    """Refer to a column whose name may have dots."""
    return sql.col("`" + name.replace("`", "``") + "`")


def require(data: DataFrame, name: str, param: str) -> str:
    """Return the column of `data` that is `name`, or that has it as a field or an element."""
    found = holder(name, data.columns)
    if found is None:
        hint = "; give it a vector's name, or a list of columns" if param == "features_col" else ""
        raise InputError(f'column "{name}" of {param} is missing{hint}', column=name)
    if data.columns.count(found) > 1:
        raise InputError(f'several columns are named "{found}"', column=found)
    return found


def features_first(data: DataFrame, features: Sequence[str]) -> DataFrame:
    """Order the columns as `features` does, since a model takes its order from the frame."""
    first = [require(data, name, "features_col") for name in features]
    others = [name for name, count in Counter(data.columns).items() if count == 1]  # A join may repeat a name.
    return data.select(*map(column, dict.fromkeys([*first, *others])))


def elements(data: DataFrame, name: str) -> list[str]:
    """Return xgbrun's names for the elements of a vector or an array, or else just `name`."""
    kind = data.schema[name].dataType if name in data.columns else None
    if not isinstance(kind, VectorUDT | ArrayType):
        return [name]
    values = vector_to_array(column(name)) if isinstance(kind, VectorUDT) else column(name)
    first = data.where(column(name).isNotNull()).select(sql.size(values)).first()
    return [f"{name}_{position}" for position in range(first[0] if first else 0)]


def with_scores(data: DataFrame, model: Predictor, inputs: Mapping[str, str], **options: Any) -> "Scored":
    """Score `data`, and keep all of its columns. `inputs` maps each that the model reads to the one that holds it."""
    # While they pass through `predict`, the columns have names that neither repeat nor clash with its outputs.
    kept = free_names([f"kept{position}" for position in range(len(data.columns))], {name.lower() for name in inputs})
    copies = {}
    for name, source in inputs.items():
        position = data.columns.index(source)
        if name.lower().startswith(_OUTPUT_PREFIXES) or kept[position] in inputs:
            copies[name] = column(source)
        else:
            kept[position] = name
    scored = predict(model, data.select("*", *copies.values()).toDF(*kept, *copies), keep=kept, **options)
    return Scored(scored, data.columns)


class Scored:
    """A frame with its scores, which `finish` turns into the columns that the user sees."""

    def __init__(self, frame: DataFrame, columns: list[str]) -> None:
        self._frame = frame
        self._columns = columns
        outputs = [name for name in frame.columns[len(columns) :] if name != "class"]
        self.values = [column(name).cast("double") for name in outputs]
        """The numbers that `predict` gave for a row."""

    def finish(self, outputs: Mapping[str | None, Column]) -> DataFrame:
        """Return the columns of the input, and those outputs that have a name. They replace any of the same name."""
        named = {name: value for name, value in outputs.items() if name}
        replaced = {name.lower() for name in named}
        pairs = zip(self._frame.columns, self._columns, strict=False)
        kept = [column(passing).alias(name) for passing, name in pairs if name.lower() not in replaced]
        return self._frame.select(*kept, *(value.alias(name) for name, value in named.items()))
