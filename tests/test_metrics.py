"""Metrics are those of the whole set, and early stopping acts on them."""

import numpy as np
import pytest
import xgboost
from harness import SOAK, binary, dmatrix, features, frame, put
from sklearn import metrics


def sorted_by_margin(seed, labels):
    """Each worker gets mostly one class, which is where averaging their AUCs goes wrong."""
    table, margin = features(3000, seed)
    order = np.argsort(margin)
    weights = np.random.default_rng(seed).uniform(0, 2, 3000).astype(np.float32)
    return put(table, w=weights, **labels(margin)).take(order)


def library_metrics(run, table, names, **info):
    booster = run.booster
    booster.set_param([("eval_metric", name) for name in names])
    return {
        k.removeprefix("s-"): float(v)
        for k, v in (e.split(":") for e in booster.eval(dmatrix(table, **info), "s").split()[1:])
    }


@pytest.mark.soak
@pytest.mark.parametrize(
    "weighted, rounds", [(True, 1), (False, 5)] + ([(False, 15), (False, 1), (True, 15)] if SOAK else [])
)
def test_binary(bench, weighted, rounds):
    """One round leaves many ties among the scores."""
    train, one, two = (sorted_by_margin(seed, lambda m: {"y": 1 * (m > 0.5)}) for seed in range(3))
    valid = [bench.write("one", one), f"other={bench.write('two', two)}"]
    params = {"objective": "binary:logistic", "eval_metric": ["auc", "logloss", "aucpr", "error@0.70"]}
    roles = {"weight": "w"} if weighted else {"drop": "w"}
    run = bench.train(data=bench.write("train", train), valid=valid, p=params, rounds=rounds, workers=3, **roles)
    for name, table in {"valid": one, "other": two}.items():
        y, w = table["y"].to_numpy(), table["w"].to_numpy() if weighted else None
        p = run.booster.inplace_predict(frame(table)).astype(float)
        expected = {
            "auc": metrics.roc_auc_score(y, p, sample_weight=w),
            "logloss": metrics.log_loss(y, p, sample_weight=w),
            "error@0.7": 1 - metrics.accuracy_score(y, p > 0.7, sample_weight=w),
            **library_metrics(run, table, ["aucpr"], label=y, weight=w),
        }
        assert run.summary["metrics"][name] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_multiclass(bench, objective):
    train, valid = (sorted_by_margin(seed, lambda m: {"y": np.digitize(m, [-1, 1])}) for seed in range(2))
    params = {"objective": objective, "eval_metric": ["auc", "aucpr", "mlogloss", "merror"]}
    sets = {"data": bench.write("train", train), "valid": bench.write("valid", valid)}
    run = bench.train(**sets, p=params, weight="w", rounds=2, workers=3)
    y, w = valid["y"].to_numpy(), valid["w"].to_numpy()
    p = np.exp(run.booster.inplace_predict(frame(valid), predict_type="margin").astype(float))
    p /= p.sum(axis=1, keepdims=True)
    expected = {
        "auc": metrics.roc_auc_score(y, p, sample_weight=w, multi_class="ovr", average="weighted"),
        "mlogloss": metrics.log_loss(y, p, sample_weight=w),
        "merror": 1 - metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w),
        **library_metrics(run, valid, ["aucpr"], label=y, weight=w),
    }
    assert run.summary["metrics"]["valid"] == pytest.approx(expected, abs=1e-6)


def test_multilabel(bench):
    table = sorted_by_margin(0, lambda m: {"y": m > 0, "z": m > 1})
    data, tiny = bench.write("data", table), bench.write("tiny", table.take([0, 2999]))
    run = bench.train(
        data=data, valid=[data, tiny], label=["y", "z"], drop="w", p={"eval_metric": "auc,rmse"}, rounds=4, workers=3
    )
    y, p = np.column_stack([table["y"], table["z"]]), run.booster.inplace_predict(frame(table))
    expected = {"auc": metrics.roc_auc_score(y, p), "rmse": np.sqrt(np.mean((y - p.astype(float)) ** 2))}
    assert run.summary["metrics"]["valid"] == pytest.approx(expected, abs=1e-6)
    assert run.summary["metrics"]["valid2"]["auc"] == 1


def test_auc_of_one_class_is_null(bench):
    data = bench.write("data", binary(500))
    valid = bench.write("valid", put(binary(100), y=np.ones(100)))
    run = bench.train(
        data=data, valid=valid, p={"objective": "binary:logistic", "eval_metric": "auc"}, rounds=1, workers=2
    )
    assert run.summary["metrics"] == {"valid": {"auc": None}}


@pytest.mark.soak
@pytest.mark.parametrize("watched, best", [("auc", max), ("logloss", min)] if SOAK else [("auc", max)])
def test_early_stopping_saves_the_best_model(bench, watched, best):
    data, held_out = bench.write("data", binary(1000)), binary(1000, seed=1)
    valid = bench.write("valid", held_out)
    params = {"objective": "binary:logistic", "eta": 0.5, "eval_metric": ["error", watched]}
    options = {"data": data, "valid": [f"train={data}", f"valid={valid}"], "p": params, "workers": 3}
    run = bench.train(rounds=200, early_stopping=5, **options)
    summary, history = run.summary, run.history
    best_round = best(history, key=lambda r: history[r]["valid"][watched])
    assert (summary["best_round"], summary["rounds"], len(history)) == (best_round, best_round + 5, best_round + 5)
    assert summary["metrics"] == history[best_round]

    expected = bench.scores(bench.train(rounds=best_round, **options), valid)
    classifier = xgboost.XGBClassifier(enable_categorical=True)
    classifier.load_model(run.model)
    np.testing.assert_array_equal(bench.scores(run, valid), expected)
    np.testing.assert_allclose(run.booster.inplace_predict(frame(held_out)), expected, atol=1e-6)
    np.testing.assert_allclose(classifier.predict_proba(frame(held_out))[:, 1], expected, atol=1e-6)
    assert run.booster.best_iteration == best_round - 1
    assert "best_iteration" not in bench.train(init_model=run.model, rounds=1, **options).booster.attributes()
