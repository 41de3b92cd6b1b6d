"""What a model says of itself. The program reads it, since a damaged model could crash a process that loads it."""

import contextlib
import json
import tempfile
from typing import Any

from xgbrun._errors import Error, InputError
from xgbrun._program import Program


def inspect_model(model: bytes, path: str | None = None) -> dict[str, Any]:
    """Return what `xgbrun inspect` says. `path` is where the model came from, for errors."""
    with tempfile.NamedTemporaryFile(prefix="xgbrun-") as file:
        file.write(model)
        file.flush()
        try:
            program = Program("inspect", file.name, "--json")
        except Error as error:
            _, names_the_file, problem = str(error).partition(f"{file.name}: ")
            if not names_the_file:
                raise
            raise InputError(f"{path}: {problem}" if path else problem, path) from None
    with contextlib.closing(program):
        return dict(json.loads(program.greeting))


def describe_model(model: bytes) -> dict[str, Any] | None:
    """Return that, or None if it cannot be had. The job then meets the problem itself."""
    with contextlib.suppress(Error, OSError):
        return inspect_model(model)
    return None
