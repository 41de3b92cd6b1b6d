"""Scripts that were written for xgboost.dask. Expected values come from XGBoost on one machine."""

import asyncio
import json
import pickle

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_absolute_error
from support import LONG_JOB, cli_train, few_flights, killer, queries, rows, run_manual, write

import xgbrun
from xgbrun.compat import dask as dxgb


def numbers(count=600, classes=2, seed=0):
    """Few distinct values, so that xgbrun's bins and XGBoost's are the same."""
    rng = np.random.default_rng(seed)
    features = rng.integers(0, 12, (count, 4)).astype("float32")
    signal = features[:, 0] + features[:, 1] / 2 + 2 * rng.standard_normal(count)
    return features, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def spread(*arrays):
    return [da.from_array(array, (200, *array.shape[1:])) for array in arrays]


def test_the_model_is_that_of_the_command_line_after_a_loss(client, tmp_path):
    frame = rows(2000)
    data = dd.from_pandas(frame, npartitions=3)
    matrix = dxgb.DaskQuantileDMatrix(client, data.drop(columns="y"), data.y)
    watcher = killer("rank")
    options = {"on_event": watcher, "checkpoint_every": 0.01}
    output = dxgb.train(client, LONG_JOB["params"], matrix, 300, evals=[(matrix, "all")], options=options)
    assert len(watcher.of("restart")) == 1 and len(output["history"]["all"]["logloss"]) == 300
    named = write(tmp_path / "rows", frame.rename(columns={"y": "label"}))
    assert output["booster"].save_raw() == cli_train(tmp_path, named, **LONG_JOB | {"label": "label"})[0]


def test_early_stopping_and_its_lines_are_xgboosts(client, capsys):
    training, valid = numbers(), numbers(400, seed=1)
    params = {"objective": "binary:logistic", "max_depth": 2, "eta": 0.8, "eval_metric": ["auc", "logloss"]}
    common = {"early_stopping_rounds": 3, "verbose_eval": 4}
    local, history = [xgboost.DMatrix(*each) for each in (training, valid)], {}
    evals = [(local[0], "fit"), (local[1], "train")]  # xgbrun has its own use for the second name.
    expected = xgboost.train(params, local[0], 100, evals=evals, evals_result=history, **common)
    lines = capsys.readouterr().out

    matrices = [dxgb.DaskDMatrix(client, *spread(*each)) for each in (training, valid)]
    with pytest.warns(UserWarning, match="not used: n_estimators, silent"):
        output = dxgb.train(
            client,
            params | {"silent": 1, "n_estimators": 5, "nthread": -1},
            matrices[0],
            100,
            evals=[(matrices[0], "fit"), (matrices[1], "train")],
            **common,
        )
    booster = output["booster"]
    assert booster.best_iteration == expected.best_iteration == booster.num_boosted_rounds() - 4
    assert list(output["history"]) == ["fit", "train"]
    for name, metrics in history.items():
        assert output["history"][name] == {key: pytest.approx(values, abs=1e-5) for key, values in metrics.items()}
    printed = capsys.readouterr().out
    assert pd.Series(printed.split()).str[:-3].tolist() == pd.Series(lines.split()).str[:-3].tolist()
    assert [line.split()[0] for line in printed.splitlines()] == [line.split()[0] for line in lines.splitlines()]
    np.testing.assert_allclose(booster.predict(local[1]), expected.predict(local[1]), atol=1e-5)


def test_a_set_without_a_base_margin_starts_from_the_base_score(client):
    features, labels = numbers(classes=3)
    margin = np.random.default_rng(0).standard_normal((len(labels), 3)).astype("float32")
    params, history = {"objective": "multi:softprob", "num_class": 3, "max_depth": 2}, {}
    local = xgboost.DMatrix(features, labels, base_margin=margin)
    xgboost.train(params, local, 2, evals=[(xgboost.DMatrix(features, labels), "plain")], evals_result=history)
    x, y, start = spread(features, labels, margin)
    matrix = dxgb.DaskDMatrix(client, x, y, base_margin=start)
    output = dxgb.train(client, params, matrix, 2, evals=[(dxgb.DaskDMatrix(client, x, y), "plain")])
    assert output["history"]["plain"]["mlogloss"] == pytest.approx(history["plain"]["mlogloss"], abs=1e-5)


def test_names_codes_and_constraints_of_an_array_survive_more_rounds(client):
    rng = np.random.default_rng(0)
    features = np.c_[rng.choice([2, 5, 6, 40, 41], 600), rng.integers(0, 9, 600)].astype("float32")
    labels = np.isin(features[:, 0], [5, 40]) * 10 + features[:, 1]
    declared = {"feature_names": ["shop", "size"], "feature_types": ["c", "q"]}
    params = {"monotone_constraints": {"size": -1}, "eta": 1, "lambda": 0, "base_score": 3}
    matrix = dxgb.DaskDMatrix(client, *spread(features, labels), **declared)
    first = dxgb.train(client, params, matrix, 1)["booster"]
    second = dxgb.train(client, params, matrix, 1, xgb_model=first)["booster"]
    assert (second.num_boosted_rounds(), second.feature_names, second.feature_types) == (2, *declared.values())
    local = xgboost.DMatrix(features, labels, **declared)
    expected = xgboost.train(params, local, 2).predict(local)
    np.testing.assert_allclose(second.predict(local), expected, atol=1e-4)
    np.testing.assert_allclose(dxgb.predict(client, second, matrix).compute(), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_have_xgboosts_shapes(client, classes):
    features, labels = numbers(300, classes)
    booster = (
        xgboost.XGBClassifier(n_estimators=3, max_depth=2, num_parallel_tree=2).fit(features, labels).get_booster()
    )
    (x,) = spread(features)
    for choice in [
        {"strict_shape": True},
        {"output_margin": True, "iteration_range": (1, 3)},
        {"pred_leaf": True, "strict_shape": True},
        {"pred_contribs": True, "approx_contribs": True},
        {"pred_interactions": True},
    ]:
        expected = booster.predict(xgboost.DMatrix(features, missing=3), **choice)
        scores = dxgb.predict(client, booster, x, missing=3, **choice)
        assert (scores.shape, scores.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(scores.compute(), expected, atol=1e-6)

    frame = dd.from_pandas(pd.DataFrame(features, index=np.arange(300) * 2), npartitions=2)
    expected = booster.inplace_predict(features)
    scores = dxgb.inplace_predict(client, client.scatter(booster), frame).compute()
    assert isinstance(scores, pd.Series if classes == 2 else pd.DataFrame) and scores.index[-1] == 598
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    assert dxgb.predict(client, {"booster": booster}, dxgb.DaskDMatrix(client, frame)).shape == expected.shape


def test_a_classifier_is_fitted_in_a_task_and_read_by_xgboost(client, tmp_path):
    features, labels = numbers()
    frame = dd.from_pandas(pd.DataFrame(features, columns=list("abcd")).assign(y=labels), npartitions=2)
    x, y = frame.drop(columns="y"), frame.y
    template = dxgb.DaskXGBClassifier(n_estimators=3, eval_metric=log_loss, huber_slope=None).set_params(max_depth=2)
    assert {"max_depth": 2, "huber_slope": None, "coll_cfg": None}.items() <= clone(template).get_params().items()
    model = client.submit(clone(template).fit, x, y, eval_set=[(x, y)]).result()
    model.client = client
    model.save_model(tmp_path / "model.json")
    stock = xgboost.XGBClassifier()
    stock.load_model(tmp_path / "model.json")
    odds = stock.predict_proba(x.compute())
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(x)[:, 1].compute(), odds[:, 1])
    assert model.predict(x).compute().tolist() == stock.predict(x.compute()).tolist()
    assert model.evals_result()["validation_0"]["log_loss"][-1] == pytest.approx(log_loss(labels, odds), abs=1e-6)


def test_a_forest_and_a_ranker(client):
    frame = queries(600).drop(columns="city")
    data = dd.from_pandas(frame, npartitions=2)
    x = data[["a", "n"]]
    forest = dxgb.DaskXGBRFRegressor(n_estimators=3).fit(x, data.y).get_booster()
    assert (forest.num_boosted_rounds(), len(forest.get_dump())) == (1, 3)
    assert float(json.loads(forest.attr("xgbrun"))["params"]["eta"]) == 1

    ranker = dxgb.DaskXGBRanker(n_estimators=3, eval_metric="ndcg@5")
    ranker.fit(x, data.y, qid=data["query"].astype(float), eval_set=[(x, data.y)], eval_qid=[data["query"]])
    ordered = frame.sort_values("query", kind="stable")
    stock = ranker.get_booster().eval(xgboost.DMatrix(ordered[["a", "n"]], ordered.y, qid=ordered["query"]))
    assert ranker.evals_result()["validation_0"]["ndcg@5"][-1] == pytest.approx(float(stock.split(":")[1]), abs=0.01)


def test_an_asynchronous_client(client):
    features, labels = numbers()
    x, y = spread(features, labels)

    async def script():
        async with distributed.Client(client.scheduler.address, asynchronous=True, set_as_default=False) as own:
            matrix = await dxgb.DaskDMatrix(own, x, y)
            model = await dxgb.DaskXGBRegressor(n_estimators=2, eval_metric=mean_absolute_error)
            model.client = own
            output, _ = await asyncio.gather(dxgb.train(own, {}, matrix, 2), model.fit(x, y))
            scores = [await dxgb.predict(own, output, matrix), await model.predict(x)]
            return output["booster"], await own.gather(own.compute(scores))

    booster, scores = asyncio.run(script())
    np.testing.assert_allclose(scores, [booster.inplace_predict(features)] * 2, atol=1e-6)


def test_what_cannot_be_done_is_refused(client):
    features, labels = numbers()
    x, y = spread(features, labels)
    matrix = dxgb.DaskQuantileDMatrix(client, x, y, max_bin=16)
    with pytest.raises(xgbrun.InputError, match="tree_method=approx is not supported"):
        dxgb.train(client, {"tree_method": "approx"}, matrix)
    with pytest.raises(xgbrun.InputError, match="max_bin is 16"):
        dxgb.train(client, {"max_bin": 32}, matrix)
    with pytest.raises(xgbrun.InputError, match='but 0 for "other"'):
        dxgb.train(client, {}, matrix, evals=[(dxgb.DaskDMatrix(client, x, y, missing=0), "other")])
    with pytest.raises(xgbrun.InputError, match=r"must be 0, 1 and so on, not \[1, 2\]"):
        dxgb.DaskXGBClassifier().fit(x, y + 1)
    with pytest.raises(TypeError, match="label must be a Dask"):
        dxgb.DaskDMatrix(client, x, labels)
    with pytest.raises(ZeroDivisionError):
        dxgb.DaskDMatrix(client, x.map_blocks(lambda block: 1 / 0, meta=features[:0]))


def test_the_manual(client, monkeypatch, tmp_path):
    few_flights(tmp_path)
    monkeypatch.setattr(dd, "read_parquet", lambda path, read=dd.read_parquet: read(tmp_path / path))
    names = run_manual("xgboost-dask.md", client=client)
    loss = log_loss(*client.compute([names["y"], names["scores"]], sync=True))
    assert names["output"]["history"]["train"]["logloss"][-1] == pytest.approx(loss)
