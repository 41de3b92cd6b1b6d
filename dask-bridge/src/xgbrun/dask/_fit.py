"""What the estimators and the layer for xgboost.dask share: their sets, their classes and their client."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import distributed
import numpy as np
import pandas as pd

from xgbrun._arrays import feature_names
from xgbrun._errors import InputError
from xgbrun.dask._frames import as_frame

# For each role, the keyword of `fit` that gives it for the sets of `eval_set`.
_EVAL_KEYWORDS = {"weight": "sample_weight_eval_set", "base_margin": "base_margin_eval_set", "group": "eval_qid"}


@dataclass(frozen=True, eq=False)
class Rows:
    """A set: its features, and a collection for each of the roles that it has, by `train`'s keyword."""

    features: Any
    roles: Mapping[str, Any]

    @classmethod
    def of(cls, features: Any, **roles: Any) -> "Rows":
        return cls(features, {role: values for role, values in roles.items() if values is not None})

    def with_roles(self, **roles: Any) -> "Rows":
        return Rows.of(self.features, **{**self.roles, **roles})

    def is_made_of_the_same(self, other: "Rows") -> bool:
        same_roles = self.roles.keys() == other.roles.keys()
        return (
            self.features is other.features
            and same_roles
            and all(values is other.roles[role] for role, values in self.roles.items())
        )


def eval_sets(pairs: Sequence[tuple[Any, Any]] | None, **roles: Sequence[Any] | None) -> dict[str, Rows]:
    """Name the sets of `eval_set` as XGBoost does. `roles` has a list for each further role, or None."""
    pairs = pairs or ()
    given = {role: listed for role, listed in roles.items() if listed is not None}
    for role, listed in given.items():
        if len(listed) != len(pairs):
            raise InputError(f"eval_set has {len(pairs)} sets, but {_EVAL_KEYWORDS[role]} has {len(listed)}")
    return {
        f"validation_{i}": Rows.of(features, label=labels, **{role: listed[i] for role, listed in given.items()})
        for i, (features, labels) in enumerate(pairs)
    }


def set_keywords(training: Rows, valid: Mapping[str, Rows]) -> dict[str, Any]:
    """Return the keywords that give `train` these sets."""
    if "weight" not in training.roles and any("weight" in rows.roles for rows in valid.values()):
        training = training.with_roles(weight=constant_like(training.features, 1))
    pairs = {name: (rows.features, rows.roles) for name, rows in valid.items()}
    return {"data": training.features, **training.roles, "valid": pairs}


def constant_like(collection: Any, value: float | Sequence[float]) -> Any:
    """Return a collection that is partitioned like another, and has the same value or values in each row."""
    row = np.atleast_1d(np.asarray(value, "float32"))
    frame = as_frame(collection, "X")
    return frame.map_partitions(_repeat, row, meta=_repeat(frame._meta, row))


def _repeat(partition: Any, row: Any) -> Any:
    return pd.DataFrame(np.tile(row, (len(partition), 1)), partition.index)


def column_names(features: Any) -> list[str]:
    """Return the names that training gives to the features."""
    if isinstance(features, da.Array):
        return feature_names(features.shape[1] if features.ndim == 2 else 1)
    return list(as_frame(features, "X").columns)


def weights_by_name(weights: Any, features: Any) -> Any:
    """XGBoost takes `feature_weights` by position, and `train` by name."""
    if weights is None or hasattr(weights, "items"):
        return weights
    columns, weights = column_names(features), np.asarray(weights)
    if len(weights) != len(columns):
        raise InputError(f"X has {len(columns)} columns, but feature_weights has {len(weights)} weights")
    return dict(zip(columns, weights, strict=True))


def find_classes(client: Any, labels: Any) -> Any:
    """Return the distinct values in all columns of the labels, sorted."""
    distinct = as_frame(labels, "y").map_partitions(_distinct, meta=(None, object), enforce_metadata=False)
    return np.array(sorted(set(client.compute(distinct, sync=True))))


def _distinct(labels: Any) -> Any:
    found = [value for _, column in labels.items() for value in column.dropna().drop_duplicates().astype(object)]
    return pd.Series(found, dtype=object)


@contextlib.contextmanager
def client_or_default(client: Any) -> Iterator[Any]:
    """Yield the given client, or else the current one. A task gives up its thread meanwhile, which the job may need."""
    if client is None and _in_a_task():
        with distributed.worker_client() as own:
            yield own
    else:
        yield distributed.get_client() if client is None else client


def _in_a_task() -> bool:
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True
