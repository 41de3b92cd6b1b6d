"""Spark ML's estimators, against xgbrun without Spark, stock XGBoost and Spark's own tools."""

import re

import numpy as np
import pandas as pd
import pytest
import xgboost
from engines import Spark
from sklearn.metrics import roc_auc_score
from support import ROOT, queries, rows, run_manual, stock_scores

import xgbrun

pytestmark = [pytest.mark.isolated, pytest.mark.spark]

FEATURES = ["city", "n", "a"]  # Not in the order of the frame.
SMALL = {"n_estimators": 5, "max_depth": 3, "num_workers": 2}


@pytest.fixture(scope="module")
def spark():
    with Spark.start(**{"spark.sql.execution.arrow.pyspark.enabled": "true"}) as engine:
        yield engine.session


def local(frame, features, params=None, **options):
    """Train the model of SMALL without Spark."""
    given = {"label": "y", "rounds": 5, "params": {"max_depth": 3, **(params or {})}, "progress": False, **options}
    return xgbrun.train(frame[[*features, *frame.columns.drop(features)]], features=features, **given)


def collect(scored, name):
    """Return a column of numbers, arrays or vectors as one array."""
    return np.array([each.toArray() if hasattr(each, "toArray") else each for (each,) in scored.select(name).collect()])


def with_zeros(count):
    """Four columns, of which some rows have only zeros and others none."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((count, 4)) * (rng.random((count, 1)) < rng.random((count, 4)))
    frame = pd.DataFrame(values, columns=[f"features_{i}" for i in range(4)])
    return frame.assign(y=(values[:, 0] > 0) + (values[:, 1] < 0) * 1.0)


def assembled(spark, frame, name="features"):
    from pyspark.ml.feature import VectorAssembler

    columns = list(frame.filter(like="features_"))
    return VectorAssembler(inputCols=columns, outputCol=name).transform(spark.createDataFrame(frame)).drop(*columns)


def test_a_search_over_a_pipeline_fits_side_by_side_and_is_saved(spark, tmp_path):
    from pyspark.ml import Pipeline
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.ml.feature import StringIndexer
    from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

    from xgbrun.spark import Classifier

    frame = rows(600).assign(fold=np.arange(600) % 2)
    data = spark.createDataFrame(frame.assign(y=frame.y.map({0: "no", 1: "yes"})))
    classifier = Classifier(features_col=FEATURES, subsample=0.8, **SMALL)
    search = CrossValidator(
        estimator=Pipeline(
            stages=[StringIndexer(inputCol="y", outputCol="label", stringOrderType="alphabetAsc"), classifier]
        ),
        estimatorParamMaps=ParamGridBuilder().addGrid(classifier.min_child_weight, np.array([1000, 2])).build(),
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        foldCol="fold",
        parallelism=2,
    )
    fitted = search.fit(data)
    params = {"objective": "binary:logistic", "subsample": 0.8, "min_child_weight": 2}
    expected = local(frame.rename(columns={"y": "label"}), FEATURES, params, label="label").model
    assert fitted.bestModel.stages[-1].result.model == expected
    assert fitted.avgMetrics[0] == 0.5  # No split is allowed.
    assert fitted.avgMetrics[1] > 0.75

    fitted.save(str(tmp_path / "saved"))
    loaded = CrossValidatorModel.load(str(tmp_path / "saved"))
    assert [path.read_bytes() for path in tmp_path.rglob("model.ubj")] == [expected]
    assert [list(each.values()) for each in loaded.getEstimatorParamMaps()] == [[1000], [2]]
    scored = loaded.transform(data).toPandas()
    assert list(scored) == [*frame, "label", "rawPrediction", "probability", "prediction"]
    chance, margin = stock_scores(expected, frame), stock_scores(expected, frame, output_margin=True)
    np.testing.assert_allclose([each.toArray() for each in scored.probability], np.c_[1 - chance, chance], atol=1e-6)
    np.testing.assert_allclose([each.toArray() for each in scored.rawPrediction], np.c_[-margin, margin], atol=1e-6)
    assert list(scored.prediction) == list((chance > 0.5) * 1.0)


@pytest.mark.parametrize(
    ("missing", "objective"), [(None, "multi:softprob"), pytest.param(0.0, None, marks=pytest.mark.soak)]
)
def test_a_zero_means_the_same_in_dense_and_sparse_vectors(spark, missing, objective):
    from xgbrun.spark import Classifier

    frame = with_zeros(400)
    data = assembled(spark, frame)
    assert {type(each).__name__ for (each,) in data.select("features").collect()} == {"DenseVector", "SparseVector"}
    model = Classifier(label_col="y", missing=missing, objective=objective, **SMALL).fit(data)
    features = list(frame.columns.drop("y"))
    expected = local(frame, features, {"objective": "multi:softprob", "num_class": 3}, missing=missing).booster()
    assert model.get_booster().get_dump() == expected.get_dump()

    scored = model.setFeaturesCol("other").transform(data.withColumnRenamed("features", "other"))
    chances = expected.predict(xgboost.DMatrix(frame[features], missing=missing))
    np.testing.assert_allclose(collect(scored, "probability"), chances, atol=1e-6)
    assert list(collect(scored, "prediction")) == list(chances.argmax(1))


@pytest.mark.soak
def test_the_models_are_those_of_xgboost_spark(spark):
    """On one worker and with the library's bins, the trees are the same. So must all columns be."""
    from xgboost.spark import SparkXGBClassifier, SparkXGBRanker, SparkXGBRegressor

    from xgbrun.spark import Classifier, Ranker, Regressor

    frame = with_zeros(300).assign(w=np.arange(300) % 3 + 1.0, start=0.25, query=np.arange(300) // 10)
    data = assembled(spark, frame.assign(y2=frame.y.clip(0, 1))).repartition(1).cache()
    names = ["a", "b", "c", "d"]
    shared = {"n_estimators": 4, "max_depth": 2, "pred_contrib_col": "why", "feature_names": names}
    for ours, theirs, params in [
        (Classifier, SparkXGBClassifier, {"label_col": "y2", "weight_col": "w", "base_margin_col": "start"}),
        (Classifier, SparkXGBClassifier, {"label_col": "y", "missing": 0.0, "enable_sparse_data_optim": True}),
        (Regressor, SparkXGBRegressor, {"label_col": "y", "weight_col": "w", "learning_rate": 0.5}),
        (Ranker, SparkXGBRanker, {"label_col": "y", "qid_col": "query"}),
    ]:
        mine = ours(**shared, **params, options={"sketch": "library"}).fit(data)
        other = theirs(**shared, **params).fit(data)
        assert mine.get_feature_importances() == other.get_feature_importances()
        got, expected = mine.transform(data), other.transform(data)
        assert dict(got.dtypes) == dict(expected.dtypes)
        for name in set(got.columns) - set(data.columns):
            np.testing.assert_allclose(collect(got, name), collect(expected, name), atol=1e-5)


@pytest.mark.soak
def test_early_stopping_weights_and_more_rounds(spark):
    from pyspark.ml.evaluation import RegressionEvaluator

    from xgbrun.spark import Regressor

    frame = rows(800).assign(w=np.arange(800) % 3 + 1.0, held=pd.array([True, False, None, False] * 200))
    data, held = spark.createDataFrame(frame), frame.held.fillna(False)
    columns = {"features_col": FEATURES, "label_col": "y", "weight_col": "w", "validation_indicator_col": "held"}
    regressor = Regressor(**columns, **SMALL | {"n_estimators": 200}, early_stopping_rounds=3, train_metrics=True)
    model = regressor.fit(data)
    options = {"weight": "w", "valid": {"validation": frame[held]}, "train_metrics": True}
    expected = local(frame[~held], FEATURES, rounds=200, early_stopping=3, **options)
    assert model.result.model == expected.model
    assert model.get_booster().num_boosted_rounds() == expected.best_round < 200
    assert model.training_summary.validation_objective_history == expected.history["validation"]
    assert model.training_summary.train_objective_history == expected.history["train"]
    evaluator = RegressionEvaluator(labelCol="y", weightCol="w")
    rmse = evaluator.evaluate(model.transform(data.where("held")))
    assert rmse == pytest.approx(expected.metrics["validation"]["rmse"], abs=1e-6)

    first_two = model.transform(data, {model.iteration_range: (0, 2)})
    np.testing.assert_allclose(
        collect(first_two, "prediction"), stock_scores(expected.model, frame, iteration_range=(0, 2)), atol=1e-6
    )
    more = regressor.setParams(xgb_model=model, n_estimators=2, early_stopping_rounds=None).fit(data)
    assert more.result.model == local(frame[~held], FEATURES, rounds=2, init_model=expected, **options).model


@pytest.mark.soak
def test_text_labels_and_awkward_columns(spark):
    from pyspark.sql import functions as sql

    from xgbrun.spark import Classifier

    frame = rows(500).rename(columns={"a": "prediction_a", "n": "n.1"})
    frame = frame.assign(y=np.where(frame.y == 1, "up", np.where(frame.prediction_a < -1, "down", "flat")))
    features = ["prediction_a", "n.1", "city"]
    data = spark.createDataFrame(frame.assign(prediction=7, **{"class": "own"})).withMetadata("city", {"note": "kept"})
    data = data.select("*", sql.lit(1).alias("twice"), sql.lit(2).alias("twice"))
    model = Classifier(features_col=features, label_col="y", raw_prediction_col="", **SMALL).fit(data)
    expected = local(frame, features).model
    assert (model.result.model, model.classes) == (expected, ["down", "flat", "up"])
    scored = model.transform(data)
    assert scored.columns == [*frame, "class", "twice", "twice", "probability", "prediction"]
    assert scored.schema["city"].metadata == {"note": "kept"}
    assert list(collect(scored, "prediction")) == [model.classes[i] for i in stock_scores(expected, frame).argmax(1)]


@pytest.mark.soak
def test_entries_for_each_element_of_a_vector(spark):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import functions as sql

    from xgbrun.spark import Classifier

    frame = with_zeros(400).assign(m_0=0.5, m_1=0.0, m_2=-0.5)
    frame["features_3"] = (frame.y + np.arange(400) % 2) % 3
    features, margins = list(frame.filter(like="features_")), ["m_0", "m_1", "m_2"]
    data = assembled(spark, frame).withColumn("m", array_to_vector(sql.array(*margins))).drop(*margins)
    entries = {"feature_types": ["q", "q", "q", "c"], "feature_weights": np.array([1, 5, 1, 2]), "base_margin_col": "m"}
    model = Classifier(label_col="y", colsample_bynode=0.5, **entries, **SMALL).fit(data)
    params = {"objective": "multi:softprob", "num_class": 3, "colsample_bynode": 0.5}
    options = {"categorical": "features_3", "feature_weights": dict(zip(features, [1, 5, 1, 2], strict=True))}
    expected = local(frame, features, params, base_margin=margins, **options)
    assert model.get_booster().get_dump() == expected.booster().get_dump()
    scores = xgbrun.load(expected).predict(frame, output="margin")
    np.testing.assert_allclose(collect(model.transform(data), "rawPrediction"), scores, atol=1e-6)


@pytest.mark.soak
@pytest.mark.parametrize("together", [True, False], ids=["queries together", "queries scattered"])
def test_a_ranker_has_the_bytes_of_a_local_run(spark, together):
    from xgbrun.spark import Ranker

    frame = queries(600)
    arrival = frame.groupby("query", sort=False).ngroup()
    gathered = frame.iloc[np.argsort(arrival, kind="stable")]  # The queries in the order of their first rows.
    data = spark.createDataFrame(gathered if together else frame)
    ranker = Ranker(features_col=FEATURES, label_col="y", qid_col="query", subsample=0.7, **SMALL)
    result = ranker.fit(data).result
    assert result.model == local(gathered, FEATURES, {"subsample": 0.7}, group="query").model
    assert all(250 < worker.rows < 350 for worker in result.workers)


@pytest.mark.soak
def test_functions_and_callbacks_are_passed_on_and_saved(spark, tmp_path):
    from xgbrun.spark import Regressor, RegressorModel

    def gradients(margins, held):
        return margins - held.get_label(), np.full_like(margins, 2)

    frame = rows(400).assign(held=np.arange(400) % 4 == 0)
    stop = xgboost.callback.EarlyStopping(rounds=2, metric_name="roc_auc_score", maximize=True)
    columns = {"features_col": FEATURES, "label_col": "y", "validation_indicator_col": "held"}
    made = Regressor(**columns, obj=gradients, eval_metric=roc_auc_score, callbacks=[stop], **SMALL)
    made.setParams(n_estimators=200, max_cached_hist_node=64).save(str(tmp_path / "estimator"))
    regressor = Regressor.load(str(tmp_path / "estimator"))
    assert (regressor.uid, regressor.getOrDefault("other_params")) == (made.uid, {"max_cached_hist_node": 64})

    first, second = (regressor.fit(spark.createDataFrame(frame)) for _ in range(2))
    assert first.result.model == second.result.model  # The second fit has not inherited the first one's best score.
    rounds = len(first.training_summary.validation_objective_history["roc_auc_score"])
    expected = local(frame[~frame.held], FEATURES, obj=gradients, rounds=first.get_booster().num_boosted_rounds())
    assert rounds < 200
    assert first.get_booster().get_dump() == expected.booster().get_dump()

    first.save(str(tmp_path / "model"))
    with pytest.raises(Exception, match="already exists"):
        second.save(str(tmp_path / "model"))
    second.write().overwrite().save(f"file://{tmp_path}/model")
    assert not list((tmp_path / "model").rglob("*.pickle"))
    assert RegressorModel.load(str(tmp_path / "model")).training_summary == second.training_summary
    with pytest.raises(xgbrun.InputError, match=r"holds a saved xgbrun\.spark\.RegressorModel"):
        Regressor.load(str(tmp_path / "model"))


@pytest.mark.soak
def test_a_model_larger_than_a_message_of_spark_is_saved_and_scores(spark, tmp_path):
    from xgbrun.spark import Regressor, RegressorModel

    frame = rows(100)
    booster = local(frame, FEATURES).booster()
    booster.set_attr(padding="x" * (140 << 20))  # spark.rpc.message.maxSize is 128 MiB.
    data = spark.createDataFrame(frame)
    model = Regressor(features_col=FEATURES, label_col="y", n_estimators=1, xgb_model=booster).fit(data)
    model.save(str(tmp_path / "model"))
    assert (tmp_path / "model" / "model.ubj").stat().st_size > 140 << 20
    scored = RegressorModel.load(str(tmp_path / "model")).transform(data)
    np.testing.assert_allclose(collect(scored, "prediction"), stock_scores(model.result.model, frame), atol=1e-6)


@pytest.mark.soak
def test_the_search_of_the_manual_runs(spark, tmp_path, monkeypatch):
    """Its last block is too slow for the test that runs the others."""
    from pyspark.ml.tuning import CrossValidatorModel

    monkeypatch.chdir(ROOT)
    names = run_manual("spark.md", spark=spark)
    [slow] = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "spark.md").read_text(), re.S)
    exec(slow.replace("s3a://shop", str(tmp_path)), names)
    assert min(CrossValidatorModel.load(str(tmp_path / "models" / "late")).avgMetrics) > 0.6


def test_what_was_saved_in_format_1_opens(spark):
    from xgbrun.spark import Classifier, ClassifierModel

    folder = ROOT / "testdata" / "spark-ml-v1"
    estimator = Classifier.load(str(folder / "estimator"))
    assert (estimator.getLabelCol(), estimator.getOrDefault("max_depth")) == ("churned", 1)
    scored = ClassifierModel.load(str(folder / "model")).transform(
        spark.createDataFrame([(25,), (61,), (-9,)], ["age"])
    )
    expected = stock_scores((folder / "model" / "model.ubj").read_bytes(), pd.DataFrame({"age": [25, 61, np.nan]}))
    np.testing.assert_allclose(collect(scored, "probability"), expected, atol=1e-6)


def test_mistakes_are_refused(spark):
    from xgbrun.spark import Classifier, Ranker

    data = spark.createDataFrame(rows(20)).selectExpr("*", "2 * y - 1 AS sign")
    good = {"features_col": FEATURES, "label_col": "y"}
    for estimator, message in [
        (Classifier(label_col="y"), 'column "features" of features_col is missing'),
        (Classifier(features_col=FEATURES), 'column "label" of label_col is missing'),
        (Classifier(**good | {"label_col": "sign"}), 'label "sign" has -1'),
        (Classifier(**good, validation_indicator_col="n"), "a column of booleans"),
        (Classifier(**good, feature_names=["one"]), "3 features, but feature_names has 1"),
        (Classifier(**good, objective="binary:hinge"), "use a Regressor for binary:hinge"),
        (Classifier(**good, max_dept=3), "max_dept"),
        (Classifier(**good, tree_method="approx"), "approx"),
        (Ranker(**good), "needs qid_col"),
    ]:
        with pytest.raises(xgbrun.InputError, match=message):
            estimator.fit(data)


@pytest.mark.parametrize(
    ("keyword", "advice"),
    [
        ("coll_cfg", "give options"),
        ("n_jobs", "spark.task.cpus"),
        ("qid_col", "only a Ranker"),
        ("probability_col", "only a Classifier"),
        ("sample_weight", "give weight_col"),
    ],
)
def test_a_keyword_that_does_not_apply_is_refused_with_advice(keyword, advice):
    from xgbrun.spark import Regressor

    with pytest.raises(TypeError, match=f"Regressor takes no {keyword}; .*{advice}"):
        Regressor(**{keyword: "given"})


def test_the_parameters_of_xgboost_are_params():
    from xgbrun.spark import Regressor

    others = {name for name in xgboost.XGBRegressor().get_params() if not Regressor().hasParam(name)}
    assert others == {"enable_categorical", "importance_type", "n_jobs"}
