"""Keywords in messages: those that a function does not take, and those that the program knows as flags."""

import difflib
import re
from collections.abc import Collection, Iterable

from xgbrun._options import KEYWORDS

_KNOWN = KEYWORDS | {"data", "valid", "model", "keep", "output"}
_RENAMED = {"class": "classes", "feature_weight": "feature_weights"}
_KEYS_OF_TEXT = {"delimiter", "decimal", "thousands", "encoding", "skip_rows", "header", "literal", "one_based"}
_FROM_XGBOOST = {
    "early_stopping_rounds": "early_stopping",
    "eval_set": "valid",
    "evals": "valid",
    "feval": "custom_metric",
    "n_estimators": "rounds",
    "nfold": "folds",
    "num_boost_round": "rounds",
    "output_margin": "output",
    "pred_contribs": "output",
    "pred_interactions": "output",
    "pred_leaf": "output",
    "qid": "group",
    "sample_weight": "weight",
    "verbose": "progress",
    "verbose_eval": "progress",
    "xgb_model": "init_model",
}
"""XGBoost's own keywords, and those that take their place."""

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORD = r"true|false|best|all|global|library|balanced|qid|windows-1252|utf-16"
_VALUE = rf"{_QUOTED}|(?:-?\d+(?:\.\d+)?|{_WORD})(?![\w/-]|\.\w)"
_QUOTED_OR_FLAG = re.compile(rf"{_QUOTED}|(?<![\w/-])--(?P<name>[a-z][a-z-]*)(?:[ =](?P<value>{_VALUE}))?")


def check_keywords(options: Iterable[str], function: str, known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"{function}() has no option {name!r}{_hint(name, known)}")


def _hint(name: str, known: Collection[str]) -> str:
    if name == "evals_result":
        return "; the result has those values as its `history`"
    if name in _FROM_XGBOOST:
        meant = _FROM_XGBOOST[name]
        is_taken = meant in known or (meant == "valid" and "valid_fraction" in known)  # `valid` is an argument.
        return f"; did you mean {meant!r}?" if is_taken else ""
    if close := difflib.get_close_matches(name, known, n=1):
        return f"; did you mean {close[0]!r}?"
    return "; XGBoost's parameters go in params" if "params" in known else ""


def with_keywords(text: str) -> str:
    """Give the flags in a message their Python spelling. What stands in quotes is the user's, and stays."""
    return _QUOTED_OR_FLAG.sub(_respell, text)


def _respell(found: re.Match[str]) -> str:
    name = (found["name"] or "").replace("-", "_")
    name = _RENAMED.get(name, name)
    value = found["value"] and _as_python(found["value"])
    if name in _KEYS_OF_TEXT:
        if name == "literal" and value:
            value = f"[{value}]"
        return f'`text={{"{name}": {value or ("True" if name == "one_based" else "...")}}}`'
    if name in _KNOWN:
        return f"`{name}={value}`" if value else f"`{name}`"
    return found[0]  # Such as a flag of an agent, which is a command of its own.


def _as_python(value: str) -> str:
    if value in ("true", "false"):
        return value.title()
    return f'"{value}"' if value[0].isalpha() else value
