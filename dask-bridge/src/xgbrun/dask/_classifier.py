"""scikit-learn's classifier on Dask."""

import os
from typing import Any, Self

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from xgbrun._encode import names
from xgbrun._errors import InputError
from xgbrun._predictor import load
from xgbrun._result import Model
from xgbrun._roles import free_names
from xgbrun.dask._classes import label_column, number_labels, stored_classes, with_classes
from xgbrun.dask._estimator import IterationRange, _Estimator, like
from xgbrun.dask._fit import Rows, column_names, find_classes
from xgbrun.dask._frames import Collection


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier on Dask collections. Labels may be text, bools or any numbers."""

    __module__ = "xgbrun.dask"

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict(
        self,
        X: Collection,
        *,
        output_margin: bool = False,
        base_margin: Collection | None = None,
        iteration_range: IterationRange = None,
    ) -> Collection:
        """Return the lazy class of each row: an array for an array, and otherwise a Series.

        `output_margin` gives a margin for each of `classes_` instead or, of two, that of the second.
        """
        margins = self._margins(X, base_margin, iteration_range)
        if output_margin:
            return like(X, margins[margins.columns[0]] if len(margins.columns) == 1 else margins)
        return like(X, margins.map_partitions(_decide, self.classes_, meta=_decide(margins._meta, self.classes_)))

    def predict_proba(
        self, X: Collection, *, base_margin: Collection | None = None, iteration_range: IterationRange = None
    ) -> Collection:
        """Return lazy probabilities, with a column for each of `classes_`. `[:, 1]` works on a DataFrame too."""
        margins = self._margins(X, base_margin, iteration_range)
        meta = _probabilities(margins._meta, self.classes_)
        odds = margins.map_partitions(_probabilities, self.classes_, meta=meta)
        return like(X, _Probabilities(odds.expr))  # type: ignore[no-untyped-call]

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """Return the accuracy, computed on the cluster."""
        frame, columns = self._compare(X, y, sample_weight)
        label, prediction, weight = (frame[columns[role][0]] for role in ("label", "prediction", "weight"))
        right = label.astype(prediction.dtype) == prediction
        weight = weight.astype("float64")
        return float(self._compute((weight * right).sum() / weight.sum()))

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write a stock XGBoost model, from which `load_model` restores `classes_` too."""
        model = load(self._model())
        with_classes(model, self.classes_.tolist()[:: -1 if self._first_is_positive() else 1]).save(path)

    def load_model(self, model: Model) -> Self:
        loaded = load(model)
        classes = stored_classes(loaded)
        self.classes_ = np.array(sorted(classes))
        return super().load_model(loaded)

    def _margins(self, X: Any, base_margin: Any, iteration_range: IterationRange) -> Any:
        """Return a margin for each of `classes_` or, of two, for the second, whichever the model takes as positive."""
        margins = self._scores(X, "margin", base_margin, iteration_range)
        return -margins if self._first_is_positive() else margins

    def _first_is_positive(self) -> bool:
        if self._loaded is None:
            return self._positive_place() == 0
        return bool(stored_classes(self._loaded)[0] != self.classes_[0])

    def _positive_place(self) -> int | None:
        """Return the place in `classes_` of the option `positive`, if that is given."""
        positive = (self.options or {}).get("positive")
        if positive is None:
            return None
        classes = self.classes_.tolist()
        if positive not in classes:
            raise InputError(f"positive={positive!r} is not one of the classes {classes}")
        return int(classes.index(positive))

    def _train_options(self, X: Any) -> dict[str, Any]:
        options = super()._train_options(X)
        positive = self._positive_place()
        if self._numbers_classes:
            options["positive"] = positive
        elif self.classes_.dtype.kind not in "Ub":
            label = free_names(["label"], set(column_names(X)))
            options["categorical"] = [*names(options.get("categorical"), "categorical"), *label]
        return options

    def _inspect_labels(self, client: Any, y: Any, initial: Model | None) -> dict[str, Any]:
        self.classes_ = find_classes(client, label_column(y))
        count = len(self.classes_)
        if count < 2:
            raise InputError(f"a classifier needs at least 2 classes, but y has {count}")
        objective = self._params.get("objective")
        if not isinstance(objective, str):  # With a function, this one still turns margins into predictions.
            objective = "binary:logistic" if count == 2 else "multi:softprob"
        # Training stores the names of classes, and its messages use them. So it gets the labels as they are if it can
        # take them: text, bools and small integers, unless the model to continue knows its classes only by number.
        kind = self.classes_.dtype.kind
        named = kind in "iu" and np.abs(self.classes_).max() < 10**7 and objective.startswith(("binary:", "multi:"))
        self._numbers_classes = kind not in "Ub" and not (named and (initial is None or load(initial).classes))
        # A filter may leave out a class. With names, training would then give the model fewer outputs than `classes_`.
        if count > 2 and any((self.options or {}).get(name) for name in ("where", "valid_where")):
            self._numbers_classes = True
        return {"objective": objective, "num_class": count if objective.startswith("multi:") else None}

    def _encode(self, rows: Rows) -> Rows:
        """Replace each label by the number of its class, unless training does that, in the same order."""
        return (
            rows.with_roles(label=number_labels(rows.roles["label"], self.classes_)) if self._numbers_classes else rows
        )


class _Probabilities(dd.DataFrame):
    """A DataFrame whose columns can also be taken by position, as from the array that scikit-learn's users expect."""

    def __getitem__(self, key: Any) -> Any:
        return self.iloc[key] if isinstance(key, tuple) else super().__getitem__(key)  # type: ignore[no-untyped-call]


def _probabilities(margins: Any, classes: Any) -> Any:
    values = margins.to_numpy()
    if values.shape[1] == 1:
        values = np.hstack([np.zeros_like(values), values])
    odds = np.exp(values - values.max(axis=1, keepdims=True))
    return pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), margins.index, classes)


def _decide(margins: Any, classes: Any) -> Any:
    values = margins.to_numpy()
    chosen = (values[:, 0] > 0).astype(int) if values.shape[1] == 1 else values.argmax(axis=1)
    return pd.Series(classes[chosen], margins.index, name="prediction")
