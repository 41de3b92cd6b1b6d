"""Gives the ranks of `run` the same categories: those of the training set."""

import collections
import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import distributed
import pandas as pd

if TYPE_CHECKING:
    import xgboost

type Reference = xgboost.DMatrix | xgboost.Booster | Literal["auto"] | None
type _Categories = dict[str, list[Any]]


@dataclasses.dataclass(frozen=True)
class _Census:
    """What the ranks have of a set, in all."""

    rows: int
    counts: dict[str, collections.Counter[Any]]

    def categories(self) -> _Categories:
        return {name: sorted(counts) for name, counts in self.counts.items()}


# The latest training set of the running function, for each list of columns.
_training_sets: contextvars.ContextVar[dict[tuple[str, ...], _Census]] = contextvars.ContextVar("training sets")


@contextlib.contextmanager
def remembering() -> Iterator[None]:
    """Remember training sets for the length of one call of a user's function."""
    previous = _training_sets.set({})
    try:
        yield
    finally:
        _training_sets.reset(previous)


def encode_categories(features: Any, ref: Reference, labelled: bool) -> Any:
    """XGBoost adds up histograms by category code, so a code must mean the same on every rank."""
    census = _take_census(features)
    if ref is None or ref == "auto":
        training_sets, columns = _training_sets.get(), tuple(features.columns)
        if ref is None or columns not in training_sets or (labelled and census.rows > training_sets[columns].rows):
            training_sets[columns] = census
        known = training_sets[columns].categories()
    else:
        known = _stored_categories(ref)
    categories = census.categories() | {name: values for name, values in known.items() if name in features}
    _warn_of_unseen(census, categories, guessed=ref == "auto")
    return features.assign(
        **{name: features[name].astype("category").cat.set_categories(values) for name, values in categories.items()}
    )


def _take_census(features: Any) -> _Census:
    from xgboost import collective

    own = {
        name: {value: count for value, count in values.value_counts(sort=False).to_dict().items() if count}
        for name, values in features.items()
        if isinstance(values.dtype, pd.CategoricalDtype) or pd.api.types.is_string_dtype(values.dtype)
    }
    rows = 0
    counts: dict[str, collections.Counter[Any]] = {}
    for root in range(collective.get_world_size()):
        their_rows, theirs = collective.broadcast((len(features), own), root)
        rows += their_rows
        for name, found in theirs.items():
            counts.setdefault(name, collections.Counter()).update(found)
    return _Census(rows, counts)


def _stored_categories(ref: Any) -> _Categories:
    if not hasattr(ref, "get_categories"):
        raise TypeError(f"ref must be a DMatrix, a Booster or None, not {type(ref).__name__}")
    columns = ref.get_categories(export_to_arrow=True).to_arrow()
    return {name: values.to_pylist() for name, values in columns if values is not None}


def _warn_of_unseen(census: _Census, categories: _Categories, guessed: bool) -> None:
    from xgboost import collective

    unseen = {
        name: sum(counts[value] for value in counts.keys() - categories[name]) for name, counts in census.counts.items()
    }
    total = sum(unseen.values())
    if total and collective.get_rank() == 0:
        columns = ", ".join(f'{count} in "{name}"' for name, count in sorted(unseen.items()) if count)
        advice = "; if these rows are a training set, pass ref=None to worker_dmatrix" if guessed else ""
        distributed.warn(
            f"values of categories unseen in training count as missing: {total} in all ({columns}){advice}"
        )
