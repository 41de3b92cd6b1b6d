"""The Params that Spark ML's estimators and their models share. They have the names of those of xgboost.spark."""

from typing import Any, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasValidationIndicatorCol,
    HasWeightCol,
)

XGBOOST_PARAMS = """
    base_score booster colsample_bylevel colsample_bynode colsample_bytree device eval_metric gamma grow_policy
    huber_slope interaction_constraints lambdarank_num_pair_per_sample lambdarank_pair_method learning_rate max_bin
    max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves min_child_weight monotone_constraints
    multi_strategy ndcg_exp_gain num_class num_parallel_tree objective one_drop quantile_alpha random_state rate_drop
    reg_alpha reg_lambda sampling_method scale_pos_weight skip_drop subsample tree_method tweedie_variance_power
    validate_parameters verbosity
""".split()  # noqa: SIM905 (A list would take a line for each.)

TRAIN_KEYWORDS = {
    "n_estimators": "rounds",
    "early_stopping_rounds": "early_stopping",
    "verbose": "progress",
    "num_workers": "workers",
    **{name: name for name in ("missing", "min_delta", "train_metrics", "eta_schedule", "class_weight")},
    **{name: name for name in ("obj", "custom_metric", "maximize")},
}
"""The Params whose values go to `train` as they are, and the keyword of each."""

_SPARK_NAMES = {
    "features_col": "featuresCol",
    "label_col": "labelCol",
    "weight_col": "weightCol",
    "prediction_col": "predictionCol",
    "probability_col": "probabilityCol",
    "raw_prediction_col": "rawPredictionCol",
    "validation_indicator_col": "validationIndicatorCol",
}
_OTHER_SPELLINGS = {"eta": "learning_rate", "alpha": "reg_alpha", "lambda": "reg_lambda", "seed": "random_state"}
# These choose among xgboost.spark's own ways to move the data. None of them says what model to train.
_NEEDLESS = (
    "enable_categorical",
    "enable_sparse_data_optim",
    "force_repartition",
    "importance_type",
    "launch_tracker_on_driver",
    "repartition_random_shuffle",
)
_REFUSED = {
    "coll_cfg": 'give options such as {"join_timeout": 60, "ports": (9000, 9100)}',
    "use_gpu": 'give device="cuda"',
    "output_margin": "a Classifier has its margins in raw_prediction_col",
    "qid_col": "only a Ranker has queries",
    **dict.fromkeys(("probabilityCol", "rawPredictionCol"), "only a Classifier has that column"),
    **dict.fromkeys(("n_jobs", "nthread"), "each worker has spark.task.cpus threads"),
    **dict.fromkeys(("sample_weight", "sample_weight_eval_set"), "give weight_col"),
    **dict.fromkeys(("base_margin", "base_margin_eval_set"), "give base_margin_col"),
    **dict.fromkeys(("eval_set", "evals"), "give validation_indicator_col"),
    **dict.fromkeys(("group", "qid", "eval_group", "eval_qid"), "give a Ranker qid_col"),
}
"""Keywords that users of XGBoost may try, and what to do instead. They are refused where they are not Params."""


def _plain(value: Any) -> Any:
    """Turn NumPy's values, which a grid often has, into those that Spark can save."""
    return value.tolist() if hasattr(value, "tolist") else value


def new_param(name: str, doc: str) -> Param[Any]:
    return Param(Params._dummy(), name, doc, _plain)


class SharedParams(HasFeaturesCol, HasLabelCol, HasWeightCol, HasPredictionCol, HasValidationIndicatorCol):
    features_cols = new_param("features_cols", "the plain columns that are features, in place of featuresCol")
    base_margin_col = new_param("base_margin_col", "the column of base margins: a number, or a vector for classes")
    pred_contrib_col = new_param("pred_contrib_col", "the column that gets each feature's contribution")
    feature_names = new_param("feature_names", "a name for each feature, in get_booster and the importances")
    feature_types = new_param("feature_types", 'for each feature, "c" if its numbers are categories')
    feature_weights = new_param("feature_weights", "each feature's weight in column sampling, by position or by name")
    iteration_range = new_param("iteration_range", "the rounds that transform uses, as in XGBoost")
    xgb_model = new_param("xgb_model", "a model to add rounds to")
    callbacks = new_param("callbacks", "XGBoost's TrainingCallbacks, of which each fit gets a copy")
    options = new_param("options", "further keywords of xgbrun.spark.train")
    other_params = new_param("other_params", "the parameters of XGBoost that have no Param of their own")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{each.name: None for each in self.params if each.typeConverter is _plain})
        self._setDefault(n_estimators=100, num_workers=1, verbose=False)

    def setParams(self, **values: Any) -> Self:
        """Set Params by name. `features_col` takes a vector's name, or a list of plain columns. None unsets one."""
        for given, value in values.items():
            name = _SPARK_NAMES.get(given) or _OTHER_SPELLINGS.get(given, given)
            if name == "featuresCol":
                self.clear(self.features_cols)
                if value is not None and not isinstance(value, str):
                    name, value = "features_cols", list(value)
            if name in _NEEDLESS:
                continue
            if name in _REFUSED and not self.hasParam(name) and value is not None:
                raise TypeError(f"{type(self).__name__} takes no {given}; {_REFUSED[name]}")
            if not self.hasParam(name):  # Fitting refuses a name that XGBoost does not know.
                self._set(other_params={**(self._value("other_params") or {}), name: _plain(value)})
            elif value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def setFeaturesCol(self, value: str | list[str]) -> Self:
        return self.setParams(featuresCol=value)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)

    def set_device(self, value: str) -> Self:
        return self._set(device=value)

    def _value(self, name: str) -> Any:
        """Return the value of a Param, or None. In Spark ML, a column is also turned off by an empty name."""
        value = self.getOrDefault(name) if self.isDefined(name) else None
        return None if isinstance(value, str) and not value else value

    def _feature_columns(self) -> list[str]:
        columns = self._value("features_cols")
        return [self.getFeaturesCol()] if columns is None else list(columns)

    def _options(self) -> dict[str, Any]:
        return dict(self._value("options") or {})


for _name in XGBOOST_PARAMS:
    setattr(SharedParams, _name, new_param(_name, f"XGBoost's parameter {_name}"))
for _name, _keyword in TRAIN_KEYWORDS.items():
    setattr(SharedParams, _name, new_param(_name, f"the keyword {_keyword} of xgbrun.spark.train"))


class ClassifierParams(SharedParams, HasProbabilityCol, HasRawPredictionCol):
    def setProbabilityCol(self, value: str) -> Self:
        return self._set(probabilityCol=value)

    def setRawPredictionCol(self, value: str) -> Self:
        return self._set(rawPredictionCol=value)


class RankerParams(SharedParams):
    qid_col = new_param("qid_col", "the column that says which query a row belongs to")
