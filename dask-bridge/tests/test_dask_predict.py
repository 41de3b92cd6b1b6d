"""Scoring on Dask, and the estimators that rest on it."""

import json
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from support import BINARY_JOB, rows, stock_scores

import xgbrun
from xgbrun.dask import Classifier, Regressor, predict, train


@pytest.fixture(scope="module")
def result(shared_client):
    return train(shared_client, dd.from_pandas(rows(2000), npartitions=2), **BINARY_JOB)


def test_scores_keep_the_partitions_and_the_index(client, result):
    frame = rows(900, 1).set_axis(pd.date_range("2020-01-01", periods=900, name="day"))
    data = dd.from_pandas(frame[["y", "city", "n", "a"]], npartitions=3)
    data, frame = data[data.a > -1], frame[frame.a > -1]
    scores = predict(client, result, data, keep="y")
    assert scores.divisions == data.divisions
    got = client.compute(scores, sync=True)
    assert list(got) == list(scores) == ["y", "prediction"]
    pd.testing.assert_series_equal(got.y, frame.y, check_freq=False)
    np.testing.assert_allclose(got.prediction, stock_scores(result.model, frame), atol=1e-6)


@pytest.mark.parametrize("by_position", [False, True])
def test_a_filter_keeps_the_index_of_its_rows(client, result, by_position):
    frame = rows(300, 1).assign(id=range(300)).set_axis(range(1000, 1300))
    data = dd.from_pandas(frame, npartitions=3)
    scores = predict(client, result, data, keep=["y", "id"], where="id >= 150 AND a > 0", by_position=by_position)
    got, chosen = client.compute(scores, sync=True), frame[(frame.id >= 150) & (frame.a > 0)]
    assert list(got) == list(scores) == ["y", "id", "prediction"]
    pd.testing.assert_frame_equal(got[["y", "id"]], chosen[["y", "id"]])
    np.testing.assert_allclose(got.prediction, stock_scores(result.model, chosen), atol=1e-6)


def test_features_that_are_fields_of_a_struct(client, tmp_path):
    frame = rows(400)
    flat = pa.Table.from_pandas(frame)
    pq.write_table(
        pa.table({"user": flat.select(["a", "n"]).to_struct_array(), "y": flat["y"]}), tmp_path / "t.parquet"
    )
    typed = dd.read_parquet(tmp_path / "t.parquet", dtype_backend="pyarrow")
    trained = train(client, typed, **BINARY_JOB)
    assert trained.booster().feature_names == ["user.a", "user.n"]
    expected = stock_scores(trained.model, frame.add_prefix("user."))
    np.testing.assert_allclose(
        client.compute(predict(client, trained, typed), sync=True).prediction, expected, atol=1e-6
    )
    with pytest.raises(xgbrun.InputError, match='dtype_backend="pyarrow"'):
        predict(client, trained, dd.read_parquet(tmp_path / "t.parquet"))


def test_a_classifier_keeps_its_columns_when_a_filter_leaves_out_a_class(client):
    frame = rows(600)
    truth = pd.Series(np.select([frame.a < -1, frame.a < 0.5], ["low", "mid"], "top"))
    x, y = dd.from_pandas(frame, npartitions=2), dd.from_pandas(truth, npartitions=2)
    model = Classifier(n_estimators=4, client=client, options={"where": "a >= -1", "features": "a"}).fit(x, y)
    chosen = client.compute(model.predict(x), sync=True)
    assert model.feature_names_in_.tolist() == ["a"]
    assert (chosen == truth)[frame.a >= -1].mean() > 0.98
    assert "low" not in set(chosen)


def test_an_empty_partition(client, result):
    data = dd.from_pandas(rows(300).assign(id=range(300)), npartitions=3)
    scores = predict(client, result.booster(), data[data.id // 100 != 1])
    assert client.compute(scores.map_partitions(len), sync=True).tolist() == [100, 0, 100]


def test_contributions_have_names(client, result):
    frame = rows(200, 1)
    got = client.compute(predict(client, result, dd.from_pandas(frame, npartitions=2), output="contribs"), sync=True)
    assert list(got) == ["contrib_a", "contrib_n", "contrib_city", "contrib_bias"]
    np.testing.assert_allclose(got, stock_scores(result.model, frame, pred_contribs=True), atol=1e-6)


def test_scoring_is_lazy_but_columns_are_checked_at_once(client, result):
    data = dd.from_map(lambda _: 1 / 0, [0], meta=rows(1).iloc[:0])
    scores = predict(client, result, data)
    with pytest.raises(ZeroDivisionError):
        client.compute(scores, sync=True)
    with pytest.raises(xgbrun.InputError, match='"city"'):
        predict(client, result, data.drop(columns="city"))


@pytest.mark.parametrize("names", [["no", "yes"], [False, True], [7, -1, 30], ["b", "é", "A"]])
def test_classifier(client, names):
    frame = rows(1200)
    truth = pd.Series(np.array(names)[(frame.y + (frame.a > 1) * (len(names) - 2)).to_numpy()], name="kind")
    x, y = dd.from_pandas(frame.drop(columns="y"), npartitions=2), dd.from_pandas(truth, npartitions=2)
    model = Classifier(n_estimators=8, max_depth=3, client=client).fit(x, y, eval_set=[(x, y)])
    assert model.classes_.tolist() == sorted(names)

    chosen, odds = client.compute([model.predict(x), model.predict_proba(x)], sync=True)
    expected = stock_scores(model.result_.model, frame)
    np.testing.assert_allclose(odds, expected if len(names) > 2 else np.c_[1 - expected, expected], atol=1e-6)
    assert chosen.tolist() == odds.idxmax(axis=1).tolist()
    accuracy = model.score(x, y)
    assert accuracy == pytest.approx(accuracy_score(truth, chosen))
    assert accuracy > 0.75
    assert [len(values) for values in model.evals_result()["validation_0"].values()] == [8]


def test_an_estimator_takes_training_options_among_its_parameters(client):
    frame = rows(600)
    x, y = dd.from_pandas(frame.drop(columns="y"), npartitions=2), dd.from_pandas(frame.a > 1, npartitions=2)
    model = Classifier(n_estimators=3, colsample_bytree=0.4, client=client, class_weight="balanced", train_metrics=True)
    model.set_params(feature_weights=[0, 1, 0], eta_schedule=[1, 0.5], min_delta=0.5, early_stopping_rounds=2)
    model.fit(x, y, eval_set=[(x, y)])
    history = model.evals_result()
    assert history["train"] == history["validation_0"] and model.best_iteration == 0
    assert set(model.get_booster().get_score()) == {"n"}
    assert model.result_.lineage["job"]["eta_schedule"] == "1.0,0.5"
    # That feature says nothing of the label, of which a sixth is positive.
    assert client.compute(model.predict_proba(x), sync=True)[True].mean() == pytest.approx(0.5, abs=0.05)


def test_regressor_on_arrays(client):
    rng = np.random.default_rng(0)
    features, weights = rng.standard_normal((1500, 3)), rng.random(1500)
    truth = 3 * features[:, 1] + rng.standard_normal(1500)
    x, y, w = (da.from_array(values, 600) for values in (features, truth, weights))
    template = Regressor(early_stopping_rounds=3, random_state=1, n_jobs=-1, client=client)
    model = (
        clone(template)
        .set_params(max_depth=4)
        .fit(x[:1000], y[:1000], sample_weight=w[:1000], eval_set=[(x[1000:], y[1000:])])
    )
    assert model.get_params()["max_depth"] == 4
    assert model.best_iteration + 1 == model.result_.rounds - 3
    assert model.feature_importances_.argmax() == 1

    scores = client.compute(model.predict(x), sync=True)
    np.testing.assert_allclose(scores, model.get_booster().inplace_predict(features), atol=1e-6)
    assert model.score(x, y, w) == pytest.approx(r2_score(truth, scores, sample_weight=weights))
    np.testing.assert_array_equal(client.compute(pickle.loads(pickle.dumps(model)).predict(x), sync=True), scores)


def test_a_column_of_another_kind_is_refused(client, result):
    frame = rows(50)
    data = dd.from_pandas(frame.assign(n=pd.to_datetime(frame.n, unit="s")), npartitions=1)
    with pytest.raises(xgbrun.InputError, match=r'"n" holds dates or timestamps .* trained on numbers'):
        predict(client, result, data)


def test_a_damaged_model_never_reaches_the_library(client, result):
    model = json.loads(result.booster().save_raw("json"))
    model["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][0] = 10**8
    with pytest.raises(xgbrun.InputError, match="cannot load the model"):
        predict(client, json.dumps(model).encode(), dd.from_pandas(rows(50), npartitions=1))


def test_rounds_missing_values_and_positions(client, result):
    frame = rows(200, 1)
    with_gaps = frame.assign(a=frame.a.where(frame.n > 10))
    renamed = with_gaps.fillna({"a": -999})[["y", "a", "n", "city"]].set_axis(["y", "p", "q", "r"], axis="columns")
    data = dd.from_pandas(renamed, npartitions=2)
    scores = predict(client, result, data, keep="y", rounds=2, missing=-999, by_position=True)
    expected = stock_scores(result.model, with_gaps, iteration_range=(0, 2))
    np.testing.assert_allclose(client.compute(scores, sync=True).prediction, expected, atol=1e-6)


@pytest.mark.parametrize("names", [["fraud", "legit"], [3, 8]])
def test_a_classifier_keeps_its_order_of_classes_whichever_is_positive(client, names):
    frame = rows(600)
    truth = pd.Series(np.array(names)[frame.y], name="kind")
    features = frame.drop(columns="y").assign(a=frame.a.where(frame.n > 10))
    x, y = dd.from_pandas(features.fillna({"a": -999}), npartitions=2), dd.from_pandas(truth, npartitions=2)
    model = Classifier(n_estimators=4, missing=-999, client=client, options={"positive": names[0]}).fit(x, y)
    first = stock_scores(model.result_.model, features)
    np.testing.assert_allclose(client.compute(model.predict_proba(x), sync=True), np.c_[first, 1 - first], atol=1e-6)
    assert first[truth == names[0]].mean() > 0.6


def test_a_classifier_speaks_of_its_own_classes_and_continues_with_them(client):
    frame = rows(600)
    x = dd.from_pandas(frame.drop(columns="y").assign(label=frame.a), npartitions=2)
    y = dd.from_pandas(pd.Series(np.where(frame.a > 1, 3, 7)), npartitions=2)
    with pytest.warns(UserWarning, match=r'is "7", .* give `positive="3"`'):
        first = Classifier(n_estimators=2, scale_pos_weight=5, missing=2, client=client).fit(x, y)
    for start in (first.result_, first.get_booster().save_raw("json")):
        second = Classifier(n_estimators=2, missing=2, client=client).fit(x, y, xgb_model=start)
        assert second.score(x, y) > 0.9
