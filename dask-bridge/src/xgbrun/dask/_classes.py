"""A classifier's classes: how labels become their numbers, and how a model's file keeps them."""

import json
import re
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from xgbrun._errors import InputError
from xgbrun._predictor import Predictor, load
from xgbrun.dask._frames import as_frame

# A model has the names of its classes as text, or not at all. If those do not do, this attribute has their values.
_ATTRIBUTE = "xgbrun_classes"


def label_column(y: Any) -> Any:
    frame = as_frame(y, "y")
    if len(frame.columns) != 1:
        raise InputError(f"a classifier takes one column of labels, not {len(frame.columns)}")
    return frame[frame.columns[0]]


def number_labels(y: Any, classes: Any) -> Any:
    """Replace each label by the place of its class."""
    if isinstance(y, da.Array):
        return da.map_blocks(_number, y, classes, dtype="float32")
    return label_column(y).map_partitions(_number_series, classes, meta=("label", "float32"))


def _number(labels: Any, classes: Any) -> Any:
    codes = pd.Index(classes).get_indexer(labels.ravel()).reshape(labels.shape)
    unknown = (codes < 0) & pd.notna(labels)
    if unknown.any():
        raise InputError(f"label {labels[unknown][0]} is in eval_set, but not in y")
    # A null label stays null, so that training reports it with its row.
    return np.where(codes < 0, np.nan, codes).astype("float32")


def _number_series(labels: Any, classes: Any) -> Any:
    return pd.Series(_number(labels.to_numpy(), classes), labels.index, name="label")


def stored_classes(model: Predictor) -> list[Any]:
    """Return a model's classes in its own order. Of two, the second is the positive one."""
    booster = model.booster()
    if values := booster.attr(_ATTRIBUTE):
        return list(json.loads(values))
    learner = json.loads(booster.save_config())["learner"]
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    if model.classes is None and (
        objective.startswith(("count:", "rank:", "survival:")) or int(shape["num_target"]) > 1
    ):
        raise InputError(
            f"the model has {shape['num_target']} targets and the objective {objective}, so it is no classifier"
        )
    if model.classes is None:
        return list(range(max(int(shape["num_class"]), 2)))
    if all(re.fullmatch(r"true|false", name) for name in model.classes):
        return [name == "true" for name in model.classes]
    if all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in model.classes):
        numbers = [int(name) for name in model.classes]
        if len(numbers) == 2 or numbers == sorted(numbers):  # Otherwise they were sorted as text.
            return numbers
    return list(model.classes)


def with_classes(model: Predictor, classes: list[Any]) -> Predictor:
    """Return a model from which `stored_classes` reads these. Where it already does, its bytes stay as they are."""
    if repr(stored_classes(model)) == repr(classes):  # 1, 1.0 and True are equal, but not the same class.
        return model
    if not all(isinstance(value, str | int | float) for value in classes):
        raise InputError(f"a model's file cannot hold classes such as {classes[0]!r}; pickle the classifier instead")
    booster = model.booster()
    booster.set_attr(**{_ATTRIBUTE: json.dumps(classes)})
    return load(booster)
