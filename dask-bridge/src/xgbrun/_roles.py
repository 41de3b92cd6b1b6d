"""Roles that are given beside the features, as in train(X, y). They get the same columns with and without Dask."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from xgbrun._errors import InputError
from xgbrun._options import ROLES

type Columns = dict[str, list[str]]
"""The names of the columns of each role."""


def name_columns(role: str, width: int, own: Sequence[str] | None, taken: Collection[str]) -> list[str]:
    """Name the columns of a role. `own` has the names that they have already, if they are those of a frame."""
    wanted = [role] if width == 1 else own or [f"{role}{i}" for i in range(width)]
    return free_names(list(wanted), set(taken))


def free_names(wanted: list[str], taken: set[str]) -> list[str]:
    """Lengthen names until none of them is taken."""
    while not taken.isdisjoint(wanted):
        wanted = [f"{name}_" for name in wanted]
    return wanted


def as_options(columns: Columns) -> dict[str, Any]:
    """Return the keywords that name these columns."""
    return {role: names[0] if len(names) == 1 else names for role, names in columns.items()}


def split_valid(given: Any, name: str, columns: Columns) -> tuple[Any, Mapping[str, Any]]:
    """Take a validation set apart into its features and its roles, which must be those of the training set."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    features, roles = given if is_pair else (given, {})
    if isinstance(roles, str):  # That is the form of XGBoost's `evals`.
        raise InputError(f'to name a validation set, give it as valid={{"{roles}": ...}}')
    if not isinstance(roles, Mapping):
        roles = {"label": roles}
    if roles.keys() not in (columns.keys(), columns.keys() - {"weight"}):
        wanted = ", ".join(f'"{role}": ...' for role in ROLES if role in columns)
        form = f"(features, {{{wanted}}})" if columns else "one collection with all its columns"
        raise InputError(f'the set "{name}" must have the roles of the training set; give it as {form}')
    return features, roles


def renamed_as(own: Columns, training: Columns) -> dict[str, str]:
    """Map the names that a validation set's roles have got to those of the training set, where they differ."""
    return {
        old: new
        for role in own
        for old, new in zip(own[role], training[role], strict=False)
        if old not in training[role]
    }
