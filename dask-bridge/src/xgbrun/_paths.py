"""Sets that are paths or tables. The xgbrun workers read those themselves, and the engine only holds the ranks."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from xgbrun._errors import InputError

type Path = str | os.PathLike[str]
type Paths = Path | Sequence[Path]


def paths_of(sets: Iterable[Any]) -> list[list[str]]:
    """Return the paths of each set, or an empty list if the sets are the engine's own."""
    listed = [each if isinstance(each, list | tuple) and each else [each] for each in sets]
    are_paths = [all(isinstance(item, str | os.PathLike) for item in each) for each in listed]
    if not any(are_paths):
        return []
    if not all(are_paths):
        raise InputError("the training set and the validation sets must all be paths, or all be frames")
    return [[absolute(path) for path in each] for each in listed]


def absolute(path: Path) -> str:
    """Workers have working folders of their own, so a relative path is resolved in the caller's."""
    text = os.fspath(path)
    if not text or "://" in text or os.path.isabs(text):
        return text
    folder = os.getcwd()
    if re.search(r"[*?\[{]", text) and not os.path.exists(text):  # The folder's name is no part of a glob.
        folder = re.sub(r"[*?\[\]{}]", r"\\\g<0>", folder)
    return os.path.join(folder, text)  # abspath would take "link/.." for ".".
