"""Spark ML's interface to training."""

import copy
from typing import Any

from pyspark.ml import Estimator
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import BooleanType, NumericType

from xgbrun._encode import names
from xgbrun._errors import InputError
from xgbrun._sklearn_forms import take_functions
from xgbrun.spark._ml_columns import column, elements, features_first, require
from xgbrun.spark._ml_models import VALIDATION_SET, ClassifierModel, FittedModel, RankerModel, RegressorModel
from xgbrun.spark._ml_params import TRAIN_KEYWORDS, XGBOOST_PARAMS, ClassifierParams, RankerParams, SharedParams
from xgbrun.spark._ml_storage import Storable
from xgbrun.spark._train import train

_BY_POSITION = ("feature_names", "feature_types", "feature_weights")
_PROBABILISTIC = ("binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax")
"""The objectives whose margins a ClassifierModel can turn into probabilities."""


class _Estimator[Fitted: FittedModel](Estimator[Fitted], SharedParams, Storable):
    _model_class: type[Fitted]

    def __init__(self, **params: Any) -> None:
        """Take any Param by name, and XGBoost's other parameters too. `explainParams` lists the Params."""
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> Fitted:
        features = self._feature_columns()
        dataset = features_first(dataset, features)
        require(dataset, self.getLabelCol(), "label_col")
        dataset, defaults = self._prepare(dataset)
        training, valid = self._split(dataset)
        options = {
            "features": features,
            "label": self.getLabelCol(),
            "weight": self._value("weightCol"),
            "valid": valid,
            "init_model": self._initial_model(),
            **{keyword: self._value(name) for name, keyword in TRAIN_KEYWORDS.items()},
            # Callbacks keep state, and the fits of a search must not share it.
            "callbacks": copy.deepcopy(self._value("callbacks")),
            **self._xgboost_options(defaults),
            **self._roles(dataset),
        }
        options = {name: value for name, value in options.items() if value is not None} | self._options()
        result = train(training, **options | self._feature_options(dataset))

        model = self._model_class()
        model._take(result, vector=None if self._value("features_cols") else self.getFeaturesCol())
        return self._copyValues(model._resetUid(self.uid))  # The same uid lets a search's Params apply to the model.

    def _prepare(self, dataset: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        """Return the frame to train on, and the parameters that its labels suggest."""
        return dataset, {}

    def _roles(self, dataset: DataFrame) -> dict[str, Any]:
        margin = self._value("base_margin_col")
        return {"base_margin": elements(dataset, margin) if margin else None}

    def _split(self, dataset: DataFrame) -> tuple[DataFrame, dict[str, DataFrame]]:
        name = self._value("validationIndicatorCol")
        if name is None:
            return dataset, {}
        if name not in dataset.columns or not isinstance(dataset.schema[name].dataType, BooleanType):
            raise InputError(
                f'validation_indicator_col must name a column of booleans, and "{name}" is none', column=name
            )
        is_held_out = column(name).eqNullSafe(True)
        return dataset.where(~is_held_out), {VALIDATION_SET: dataset.where(is_held_out)}

    def _initial_model(self) -> Any:
        given = self._value("xgb_model")
        return given._predictor if isinstance(given, FittedModel) else given

    def _xgboost_options(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """Return `params`, and the keywords for an objective or a metric that is a function."""
        given = {name: self._value(name) for name in XGBOOST_PARAMS} | (self._value("other_params") or {})
        given = {name: value for name, value in given.items() if value is not None}
        params, functions = take_functions(given, by_query=isinstance(self, RankerParams))
        return {"params": defaults | params, **functions}

    def _feature_options(self, dataset: DataFrame) -> dict[str, Any]:
        """Return the keywords for the Params that have an entry for each feature."""
        lists = {name: value for name in _BY_POSITION if (value := self._value(name)) is not None}
        options = {}
        if hasattr(lists.get("feature_weights"), "items"):
            options["feature_weights"] = lists.pop("feature_weights")
        if not lists:
            return options
        features = [each for name in self._feature_columns() for each in elements(dataset, name)]
        for name, values in lists.items():
            if len(values) != len(features):
                raise InputError(f"there are {len(features)} features, but {name} has {len(values)} entries")
        if "feature_weights" in lists:
            options["feature_weights"] = dict(zip(features, lists["feature_weights"], strict=True))
        if "feature_types" in lists:
            marked = [name for name, kind in zip(features, lists["feature_types"], strict=True) if kind == "c"]
            options["categorical"] = marked + names(self._options().get("categorical"), "categorical")
        return options


class Regressor(_Estimator[RegressorModel]):
    """The counterpart of xgboost.spark's SparkXGBRegressor."""

    __module__ = "xgbrun.spark"  # A saved estimator names its class, so that name must last.
    _model_class = RegressorModel

    def _prepare(self, dataset: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        return dataset, {} if self._value("xgb_model") is not None else {"objective": "reg:squarederror"}


class Ranker(_Estimator[RankerModel], RankerParams):
    """The counterpart of xgboost.spark's SparkXGBRanker. The rows of a query may be anywhere in the frame."""

    __module__ = "xgbrun.spark"
    _model_class = RankerModel

    def _roles(self, dataset: DataFrame) -> dict[str, Any]:
        if self._value("qid_col") is None:
            raise InputError("a Ranker needs qid_col, the column that says which query a row belongs to")
        return super()._roles(dataset) | {"group": self._value("qid_col")}


class Classifier(_Estimator[ClassifierModel], ClassifierParams):
    """The counterpart of xgboost.spark's SparkXGBClassifier. A label is a number from 0, a boolean or text."""

    __module__ = "xgbrun.spark"
    _model_class = ClassifierModel

    def _prepare(self, dataset: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        name, objective = self.getLabelCol(), self._value("objective")
        if isinstance(objective, str) and objective not in _PROBABILISTIC:
            raise InputError(
                f"a Classifier's objective is one of {', '.join(_PROBABILISTIC)}; use a Regressor for {objective}"
            )
        if name not in dataset.columns:
            raise InputError(f'label "{name}" is a part of a column; make it a column of its own', column=name)
        field = dataset.schema[name]
        if not isinstance(field.dataType, NumericType | BooleanType):
            return dataset, {}  # xgbrun finds the classes of text by itself.
        if isinstance(field.dataType, BooleanType):
            dataset = dataset.withColumn(name, column(name).cast("double"))
        if self._value("xgb_model") is not None:
            return dataset, {}

        labels = dataset.select(sql.nanvl(column(name).cast("double"), sql.lit(0)).alias("label"))
        [(least, most)] = labels.select(sql.min("label"), sql.max("label")).collect()
        if least is not None and not 0 <= least <= most < 2**24:
            found = least if least < 0 else most
            raise InputError(f'label "{name}" has {found:g}, but classes count from 0; or make it text', column=name)
        # A StringIndexer lists the classes, and a fold may lack the last of them.
        listed = field.metadata.get("ml_attr", {}).get("vals", [])
        count = self._value("num_class") or max(int(most or 0) + 1, len(listed))
        if not isinstance(objective, str):
            objective = "multi:softprob" if count > 2 or self._value("num_class") else "binary:logistic"
        if objective.startswith("multi:"):
            return dataset, {"objective": objective, "num_class": max(count, 2)}
        return dataset, {"objective": objective}
