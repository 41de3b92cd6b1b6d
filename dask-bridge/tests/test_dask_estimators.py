"""Files, functions, sparse rows and ranking in the estimators. test_dask_predict.py has their basics."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error, ndcg_score
from support import queries, rows, stock_scores

import xgbrun
from xgbrun.compat.dask import DaskXGBRegressor
from xgbrun.dask import Classifier, Ranker, Regressor


@pytest.mark.parametrize(
    ("names", "positive"), [(["3", "8"], "3"), ([0.5, 2.0], 0.5), ([False, True], None), ([2, 10, 30], None)]
)
def test_a_saved_classifier_keeps_its_classes(client, tmp_path, names, positive):
    frame = rows(300)
    truth = pd.Series(np.array(names)[(frame.y + (frame.a > 1) * (len(names) - 2)).to_numpy()])
    x, y = dd.from_pandas(frame.drop(columns="y"), npartitions=2), dd.from_pandas(truth, npartitions=2)
    model = Classifier(n_estimators=3, options={"positive": positive}).fit(x, y, verbose=False)
    model.save_model(tmp_path / "model.ubj")
    loaded = pickle.loads(pickle.dumps(Classifier(client=client).load_model(tmp_path / "model.ubj")))
    assert repr(loaded.classes_.tolist()) == repr(names) and loaded.client is None

    stock = stock_scores((tmp_path / "model.ubj").read_bytes(), frame)
    expected = stock[:, 1] if len(names) > 2 else stock if positive is None else 1 - stock
    np.testing.assert_allclose(loaded.predict_proba(x)[:, 1].compute(), expected, atol=1e-6)
    assert loaded.score(x, y) > 0.75
    with pytest.raises(NotFittedError, match="only fit"):
        loaded.evals_result()


def test_a_model_of_xgboost_scores_with_its_best_rounds_or_a_range(client):
    frame = rows(400)
    features, labels = frame[["a", "n"]].to_numpy("float32", na_value=np.nan), frame.y.to_numpy()
    stock = xgboost.XGBClassifier(early_stopping_rounds=2, importance_type="cover")
    stock.fit(features[:300], labels[:300], eval_set=[(features[300:], labels[300:])], verbose=False)
    model, x = Classifier(importance_type="cover").load_model(stock), da.from_array(features, (150, 2))
    assert (model.best_iteration, model.best_score) == (stock.best_iteration, stock.best_score)
    np.testing.assert_allclose(model.feature_importances_, stock.feature_importances_, rtol=1e-6)
    np.testing.assert_allclose(model.predict_proba(x).compute(), stock.predict_proba(features), atol=1e-6)
    choice = {"output_margin": True, "iteration_range": (1, 3)}
    margins = model.predict(x, base_margin=da.from_array(labels, 150), **choice).compute()
    np.testing.assert_allclose(margins, stock.predict(features, base_margin=labels, **choice), atol=1e-6)


def test_functions_and_callbacks_on_sparse_rows(client):
    rng = np.random.default_rng(0)
    dense = rng.integers(0, 4, (400, 5)).astype("float32")
    features, labels, weights = scipy.sparse.csr_matrix(dense), dense[:, 1] + rng.random(400), 1 + rng.random(400)
    x = da.from_array(dense, (200, 5)).map_blocks(scipy.sparse.csr_matrix)
    y, w = da.from_array(labels, 200), da.from_array(weights, 200)
    params = {"n_estimators": 3, "max_depth": 2, "eval_metric": ["rmse", mean_absolute_error]}
    params["callbacks"] = [xgboost.callback.LearningRateScheduler([0.9, 0.1, 0.1])]
    stock = xgboost.XGBRegressor(base_score=0.5, **params)
    stock.fit(features, labels, sample_weight=weights, eval_set=[(features, labels)], verbose=False)

    def objective(labels, margins, sample_weight):
        return (margins - labels) * sample_weight, sample_weight

    model = Regressor(objective=objective, **params).fit(x, y, sample_weight=w, eval_set=[(x, y)], verbose=False)
    np.testing.assert_allclose(model.predict(x).compute(), stock.predict(features), atol=1e-5)
    expected = stock.evals_result()["validation_0"]
    assert model.evals_result()["validation_0"] == {key: pytest.approx(expected[key], abs=1e-5) for key in expected}


def test_a_ranker_takes_scattered_queries(client):
    def gain_at_3(labels, scores):
        return ndcg_score([labels], [scores], k=3)

    frame = queries(800)
    data = dd.from_pandas(frame, npartitions=3)
    x, y, qid = data[["a", "n", "city"]], data.y, data["query"]
    with pytest.raises(xgbrun.InputError, match="as qid"):
        Ranker().fit(x, y)
    model = Ranker(n_estimators=4, eval_metric=gain_at_3).fit(x, y, qid=qid, eval_set=[(x, y)], eval_qid=[qid])
    scores = model.predict(x).compute()
    np.testing.assert_allclose(scores, stock_scores(model.result_.model, frame), atol=1e-6)
    each = [(gain_at_3(query.y, scores[query.index]), len(query)) for _, query in frame.groupby("query")]
    values, sizes = np.transpose(each)
    assert model.evals_result()["validation_0"]["gain_at_3"][-1] == pytest.approx(np.average(values, weights=sizes))
    assert values.mean() > 0.8


@pytest.mark.parametrize("estimator", [Regressor, DaskXGBRegressor])
def test_missing_and_feature_weights_are_xgboosts(client, estimator):
    rng = np.random.default_rng(0)
    features = rng.integers(0, 6, (400, 4)).astype("float32")
    # Only as a missing value can 3 be split from both 2 and 4 in one step. The strongest features have no weight.
    labels = 9 * features[:, 0] + 4 * (features[:, 1] == 3) + 9 * features[:, 2] + features[:, 3] + rng.random(400)
    params = {"n_estimators": 3, "max_depth": 2, "missing": 3, "colsample_bytree": 0.5, "feature_weights": [0, 1, 0, 1]}
    stock = xgboost.XGBRegressor(**params).fit(features, labels)
    x = da.from_array(features, (200, 4))
    model = estimator(**params).fit(x, da.from_array(labels, 200), verbose=False)
    np.testing.assert_allclose(model.predict(x).compute(), stock.predict(features), rtol=1e-5)
    np.testing.assert_allclose(model.feature_importances_, stock.feature_importances_, atol=1e-4)
    assert (model.feature_importances_ > 0).tolist() == [False, True, False, True]
