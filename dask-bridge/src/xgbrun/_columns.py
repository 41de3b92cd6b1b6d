"""Finds the columns of a frame that a job cannot need, so that the engine neither reads nor converts them.

The Go side decides what names, globs and filters mean. These rules only have to err on the side of sending a column.
"""

import codecs
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from xgbrun._errors import InputError


def expand_files(entries: Iterable[str], columns: Collection[str]) -> list[str]:
    """Replace each "@FILE" on this machine by its lines, since the workers may not have it. Others are left to them."""
    expanded = []
    for entry in entries:
        if entry.startswith("@") and entry not in columns and os.path.isfile(entry[1:]):
            expanded += _read_names(entry[1:])
        else:
            expanded.append(entry)
    return expanded


def _read_names(path: str) -> list[str]:
    try:
        data = Path(path).read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        lines = re.split(r"[\r\n]", data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot read the names of columns: {error}") from None
    listed = [line.strip() for line in lines if line.strip()]
    if not listed:
        raise InputError(f"{path}: the file names no column")
    return listed


def unused(
    columns: Collection[str], *, roles: Sequence[str], features: Sequence[str], drop: Sequence[str], filters: str
) -> list[str]:
    """Return the columns that `drop` names or `features` rules out, unless a role or a filter needs them."""
    known = set(columns)
    wanted = _may_select(features, known) if features else known
    parts = [name for name in (*roles, *features, *drop) if name not in known]
    needed = {*roles, *(whole for part in parts for whole in _wholes(part)), *mentioned(columns, filters)}
    dropped = set(drop)
    return [name for name in columns if (name in dropped or name not in wanted) and name not in needed]


def mentioned(columns: Iterable[str], filters: str) -> list[str]:
    """Return the columns that some SQL may name, in any case and with any quotes: those whose words it has."""
    present = _words(filters)
    return [name for name in columns if _words(name) <= present] if filters else []


def holder(name: str, columns: Collection[str]) -> str | None:
    """Return the column that has a name, or else the struct or list that the name may be a part of."""
    return next((each for each in (name, *reversed(_wholes(name))) if each in columns), None)


def has_names(features: Iterable[str]) -> bool:
    """Tell whether a model has other features than f0, f1 and so on. An array's columns then go by position."""
    return not all(re.fullmatch(r"f\d+", name) for name in features)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _may_select(entries: Iterable[str], columns: set[str]) -> set[str]:
    """Return the columns of which some names or globs may select the whole or a part."""
    selected = set()
    for entry in entries:
        if entry in columns:
            selected.add(entry)
            continue
        start = re.split(r"[*?\[\\{]", entry)[0]  # Whatever a glob matches starts with this.
        related = {name for name in columns if name.startswith(start)} | columns.intersection(_wholes(entry))
        if start != entry:
            related |= {name for name in columns if start.startswith(name)}
        if not related:  # It is a mistake or a file on the workers, and they need all columns to tell.
            return columns
        selected |= related
    return selected


def _wholes(name: str) -> list[str]:
    """Return the structs and lists that a column may be a part of, such as "user" for "user.age"."""
    return [name[: separator.start()] for separator in re.finditer(r"\.|\[|_(?=[\d*?\[])", name)]
