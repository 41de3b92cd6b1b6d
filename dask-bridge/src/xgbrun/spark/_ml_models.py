"""The fitted models of Spark ML's estimators."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from xgbrun._predictor import load
from xgbrun._result import Result
from xgbrun.spark._ml_columns import Scored, elements, require, with_scores
from xgbrun.spark._ml_params import ClassifierParams, RankerParams, SharedParams
from xgbrun.spark._ml_storage import Storable

if TYPE_CHECKING:
    import xgboost

VALIDATION_SET = "validation"


@dataclass(frozen=True)
class TrainingSummary:
    """By metric, a value for each round. Those of the training rows need `train_metrics=True`."""

    train_objective_history: dict[str, list[float]]
    validation_objective_history: dict[str, list[float]]


class FittedModel(Model, SharedParams, Storable):
    result: Result | None = None
    """What `xgbrun.spark.train` returned. It is not saved."""
    training_summary: TrainingSummary

    def _take(self, result: Result, vector: str | None) -> None:
        """`vector` names the column that held all features, if one did."""
        self.result = result
        self._predictor = load(result)
        self._vector = vector
        valid = result.history.get(VALIDATION_SET) or result.history.get("valid", {})  # The second is held out.
        self.training_summary = TrainingSummary(result.history.get("train", {}), valid)

    def _state(self) -> tuple[bytes, dict[str, Any]]:
        return self._predictor.model, {"vector": self._vector, "summary": dataclasses.asdict(self.training_summary)}

    def _restore(self, model: bytes, state: Mapping[str, Any]) -> None:
        self._predictor = load(model)
        self._vector = state["vector"]
        self.training_summary = TrainingSummary(**state["summary"])

    def get_booster(self) -> "xgboost.Booster":
        """Load the model into a new booster."""
        booster = self._predictor.booster()
        if names := self._value("feature_names"):
            booster.feature_names = list(names)
        return booster

    def get_feature_importances(self, importance_type: str = "weight") -> dict[str, float | list[float]]:
        """Return `Booster.get_score`: by name, the importance of each feature that a tree splits on."""
        return self.get_booster().get_score(importance_type=importance_type)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        # Contributions come first, since an output of the predictions may replace a column that the model reads.
        if name := self._value("pred_contrib_col"):
            scored = self._score(dataset, "contribs")
            dataset = scored.finish({name: self._contributions(scored.values)})
        return self._with_predictions(dataset)

    def _with_predictions(self, dataset: DataFrame) -> DataFrame:
        scored = self._score(dataset, "value")
        prediction = scored.values[0] if len(scored.values) == 1 else _vector(scored.values)
        return scored.finish({self.getPredictionCol(): prediction})

    def _contributions(self, values: list[Column]) -> Column:
        return _vector(values) if len(values) == len(self._predictor.features) + 1 else self._by_output(values)

    def _by_output(self, values: list[Column]) -> Column:
        width = len(self._predictor.features) + 1  # The last is the bias.
        return sql.array(*(sql.array(*values[start : start + width]) for start in range(0, len(values), width)))

    def _score(self, dataset: DataFrame, output: str) -> Scored:
        if self._vector:  # It may have another name now. Plain columns are always found by their names in training.
            inputs = {self._vector: require(dataset, self.getFeaturesCol(), "features_col")}
        else:
            holders = (require(dataset, name, "the model") for name in self._predictor.features)
            inputs = {name: name for name in holders}
        margins = None
        if name := self._value("base_margin_col"):
            found = require(dataset, name, "base_margin_col")
            inputs[found] = found
            margins = elements(dataset, name)
        return with_scores(
            dataset,
            self._predictor,
            inputs,
            output=output,
            base_margin=margins,
            missing=self._options().get("missing", self._value("missing")),
            iteration_range=self._value("iteration_range"),
        )


class RegressorModel(FittedModel):
    """`transform` adds the prediction: a number, or a vector if the model has several outputs."""

    __module__ = "xgbrun.spark"  # A saved model names its class, so that name must last.


class RankerModel(FittedModel, RankerParams):
    """`transform` adds the prediction, by which to sort the rows of a query."""

    __module__ = "xgbrun.spark"


class ClassifierModel(FittedModel, ClassifierParams):
    """`transform` adds vectors of the margins and of the probabilities, and the most probable class."""

    __module__ = "xgbrun.spark"

    @property
    def classes(self) -> list[str] | None:
        """If the label was text, the class at each position of the vectors. The prediction is then one of these."""
        return self._predictor.classes

    def _with_predictions(self, dataset: DataFrame) -> DataFrame:
        scored = self._score(dataset, "margin")
        if len(scored.values) == 1:
            [margin] = scored.values
            margins = sql.array(-margin, margin)
            probabilities = sql.array(1 / (1 + sql.exp(margin)), 1 / (1 + sql.exp(-margin)))
        else:
            margins = sql.array(*scored.values)
            probabilities = _softmax(margins)
        best = (sql.array_position(margins, sql.array_max(margins)) - 1).cast("int")
        return scored.finish(
            {
                self.getRawPredictionCol(): array_to_vector(margins),
                self.getProbabilityCol(): array_to_vector(probabilities),
                self.getPredictionCol(): sql.lit(self.classes)[best] if self.classes else best.cast("double"),
            }
        )

    def _contributions(self, values: list[Column]) -> Column:
        return self._by_output(values)


def _vector(values: list[Column]) -> Column:
    return array_to_vector(sql.array(*values))


def _softmax(margins: Column) -> Column:
    """Spark would compute a term inside a lambda again for each element, so the shared ones are repeated as arrays."""
    count = sql.size(margins)
    powers = sql.zip_with(
        margins, sql.array_repeat(sql.array_max(margins), count), lambda each, top: sql.exp(each - top)
    )
    total = sql.aggregate(powers, sql.lit(0.0), lambda so_far, each: so_far + each)
    return sql.zip_with(powers, sql.array_repeat(total, count), lambda each, whole: each / whole)
