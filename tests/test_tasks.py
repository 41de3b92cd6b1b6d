"""Every task on three workers, against Python's xgboost on one."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
import xgboost
from harness import SOAK, dmatrix, features, frame, matrix, put, spoil

pytestmark = pytest.mark.soak

ROWS = 3000
ROUNDS = 8 if SOAK else 2
X, MARGIN = features(ROWS, coarse=True)
RNG = np.random.default_rng(3)
WEIGHTS, OFFSETS = RNG.uniform(0.2, 3, ROWS).astype(np.float32), RNG.normal(0, 0.3, (ROWS, 4)).astype(np.float32)
POSITIVE = np.exp(MARGIN / 2)
CLASSES = np.digitize(MARGIN, [-1, 0, 1.5])

# objective and parameters, labels, outputs
TASKS = {
    "squared": ({"objective": "reg:squarederror"}, MARGIN, 1),
    "absolute": ({"objective": "reg:absoluteerror"}, POSITIVE, 1),
    "quantile": ({"objective": "reg:quantileerror", "quantile_alpha": 0.8}, MARGIN, 1),
    "quantiles": ({"objective": "reg:quantileerror", "quantile_alpha": "[0.1,0.5,0.9]"}, MARGIN, 3),
    "expectiles": ({"objective": "reg:expectileerror", "expectile_alpha": "[0.2,0.8]"}, MARGIN, 2),
    "huber": ({"objective": "reg:pseudohubererror"}, MARGIN, 1),
    "poisson": ({"objective": "count:poisson"}, RNG.poisson(POSITIVE), 1),
    "gamma": ({"objective": "reg:gamma"}, POSITIVE, 1),
    "tweedie": ({"objective": "reg:tweedie", "tweedie_variance_power": 1.3}, POSITIVE * (MARGIN > -1), 1),
    "binary": ({"objective": "binary:logistic"}, MARGIN > 0.5, 1),
    "unbalanced": ({"objective": "binary:logistic", "scale_pos_weight": 4}, MARGIN > 1.5, 1),
    "softprob": ({"objective": "multi:softprob"}, CLASSES, 4),
    "softmax": ({"objective": "multi:softmax"}, CLASSES, 4),
    "targets": ({"objective": "reg:squarederror"}, np.column_stack([MARGIN, POSITIVE]), 2),
    "vector leaves": ({"multi_strategy": "multi_output_tree"}, np.column_stack([MARGIN, POSITIVE]), 2),
    "multi-label": ({"objective": "binary:logistic"}, np.column_stack([MARGIN > 0, MARGIN > 1]), 2),
    "aft": (
        {"objective": "survival:aft"},
        np.column_stack([POSITIVE, np.where(WEIGHTS > 2, np.inf, POSITIVE * 1.2)]),
        1,
    ),
}
# The slice for the default run. Its tasks differ most in their labels, outputs and base scores.
FEW_TASKS = ["absolute", "quantiles", "aft", "poisson", "unbalanced", "softprob", "softmax", "vector leaves"]


def pairs(firsts, seconds):
    """Every pair in a soak. Otherwise each of the firsts once, with the seconds in turn."""
    return list(itertools.product(firsts, seconds) if SOAK else zip(firsts, itertools.cycle(seconds)))


def compare(bench, run, data, params, reference):
    """Check a job's scores and metrics against Python's, and return its predictions."""
    history = {}
    params = {**params, "nthread": 1}  # Idle threads spin, which takes longer than the training.
    theirs = xgboost.train(
        params, reference, ROUNDS, evals=[(reference, "valid")], evals_result=history, verbose_eval=False
    )
    scored = bench.predict(model=run.model, data=data)
    np.testing.assert_allclose(matrix(scored), theirs.predict(reference), rtol=1e-4, atol=1e-4)
    last = {name: values[-1] for name, values in history["valid"].items()}
    assert run.summary["metrics"]["valid"] == pytest.approx(last, rel=1e-5, abs=1e-6)
    return scored


@pytest.mark.parametrize(
    "task, extras", pairs(TASKS if SOAK else FEW_TASKS, ["plain", "weights", "weights and margins"])
)
def test_task(bench, task, extras):
    params, labels, outputs = TASKS[task]
    params, labels = {**params, "max_depth": 3}, labels.astype(np.float32).reshape(ROWS, -1)
    columns = {f"y{i}": column for i, column in enumerate(labels.T)}
    roles, info = {"label": list(columns)}, {"label": labels}
    if task == "aft":
        roles = {"label": [], "label_lower": "y0", "label_upper": "y1"}
        info = {"label_lower_bound": labels[:, 0], "label_upper_bound": labels[:, 1]}
    if extras != "plain":
        columns["w"], roles["weight"], info["weight"] = WEIGHTS, "w", WEIGHTS
    if extras == "weights and margins":
        margins = {f"m{i}": OFFSETS[:, i] for i in range(outputs)}
        columns, roles["base_margin"], info["base_margin"] = columns | margins, list(margins), OFFSETS[:, :outputs]
    data = bench.write("data", put(X, **columns), [100, 2500])
    run = bench.train(data=data, valid=data, p=params, rounds=ROUNDS, workers=3, **roles)
    classes = {"num_class": 4} if task.startswith("soft") else {}
    compare(bench, run, data, params | classes, dmatrix(X, **info))


def test_text_labels(bench):
    names = np.array(["low", "mid", "high", "über <top>"])
    data = bench.write("data", put(X, y=names[CLASSES]))
    run = bench.train(data=data, valid=data, workers=3, rounds=ROUNDS, p={"max_depth": 3})
    order = sorted(names)
    codes = np.searchsorted(order, names[CLASSES])
    params = {"objective": "multi:softprob", "num_class": 4, "max_depth": 3}
    scored = compare(bench, run, data, params, dmatrix(X, label=codes))
    assert scored.column_names == [f"prediction_{name}" for name in order] + ["class"]
    assert scored["class"].to_pylist() == [order[k] for k in matrix(scored).argmax(axis=1)]


@pytest.mark.parametrize("no, yes", [("no", "yes"), (False, True)])
def test_two_classes(bench, no, yes):
    data = bench.write("data", put(X, y=np.where(MARGIN > 0, yes, no)))
    run = bench.train(data=data, valid=data, workers=3, rounds=ROUNDS, p={"max_depth": 3})
    params = {"objective": "binary:logistic", "max_depth": 3}
    scored = compare(bench, run, data, params, dmatrix(X, label=MARGIN > 0)).to_pandas()
    assert scored["class"].tolist() == [str(yes if p > 0.5 else no).lower() for p in scored["prediction"]]


def test_labels_that_do_not_suit(bench):
    text = put(X, y=np.array(list("abcd"))[CLASSES])
    data = bench.write("data", text)
    assert "has 4 classes, but binary:logistic takes 2" in bench.refuse(data=data, p={"objective": "binary:logistic"})
    valid = bench.write("valid", spoil(text, "y", 2000, "e"))
    expected = f'{valid}/part-0.parquet, row 2001: label "y" is "e", which the training data does not have'
    assert bench.refuse(data=data, valid=valid, workers=2) == expected


QUERIES = np.sort(RNG.integers(0, 120, ROWS))


@pytest.mark.parametrize(
    "objective, keys",
    pairs(["rank:ndcg", "rank:pairwise", "rank:map"], ["sorted integers", "scattered integers", "scattered text"]),
)
def test_ranking(bench, objective, keys):
    queries = QUERIES if keys == "sorted integers" else np.random.default_rng(0).permutation(QUERIES)
    relevance = CLASSES // 2 if objective == "rank:map" else CLASSES
    # Keys that differ only above 32 bits, which the library's own qid would merge.
    table = put(X, y=relevance, m=OFFSETS[:, 0], q=[f"q{k}" for k in queries] if "text" in keys else queries << 32)
    params = {"objective": objective, "max_depth": 3, "eval_metric": ["ndcg@5", "auc"]}
    data = bench.write("data", table, [1001, 1002, 2222], row_group_size=300)
    run = bench.train(data=data, valid=data, group="q", base_margin="m", p=params, rounds=ROUNDS, workers=3)
    rows = [w["rows"] for w in run.summary["workers"]]
    assert sum(rows) == ROWS and max(rows) - min(rows) < 60

    order = np.argsort(queries, kind="stable")
    grouped = table.take(order)
    reference = dmatrix(grouped, label=relevance[order], qid=queries[order], base_margin=grouped["m"])
    compare(bench, run, bench.write("grouped", grouped), params, reference)


def test_fewer_queries_than_workers(bench):
    data = bench.write("data", put(X, y=CLASSES, q=np.arange(ROWS) % 2))
    one_query = bench.write("valid", put(X, y=CLASSES, q=np.zeros(ROWS)))
    run, alone = (bench.train(data=data, valid=one_query, group="q", workers=w) for w in (4, 1))
    assert [w["rows"] for w in run.summary["workers"]] == [1500, 1500, 0, 0]
    assert run.summary["metrics"]["valid"] == pytest.approx(alone.summary["metrics"]["valid"], abs=1e-6)


def test_weighted_ranking(bench):
    table = put(X, y=CLASSES, q=QUERIES, w=1.0 + QUERIES % 3)
    data, params = bench.write("data", table), {"objective": "rank:ndcg", "max_depth": 3}
    refusal = bench.refuse(data=data, group="q", weight="w", workers=2, sketch="library")
    assert "scales the weights by each worker's own total" in refusal
    run = bench.train(data=data, valid=data, group="q", weight="w", p=params, rounds=ROUNDS, workers=3)
    compare(bench, run, data, params, dmatrix(X, label=CLASSES, qid=QUERIES, weight=1.0 + np.unique(QUERIES) % 3))
    uneven = bench.write("uneven", spoil(table, "w", 1, 9.0))
    assert 'row 2: weight "w" is 9, but 1 earlier in the same query' in bench.refuse(data=uneven, group="q", weight="w")


def test_cox(bench):
    """No two times are equal. Among those, the library's gradients depend on the order of the rows."""
    times = (1 + np.argsort(np.argsort(-MARGIN))) * np.where(WEIGHTS > 2, -1, 1)
    data = bench.write("data", put(X, y=times, w=WEIGHTS), [100, 2500])
    params = {"objective": "survival:cox", "max_depth": 3}
    run = bench.train(data=data, valid=data, weight="w", p=params, rounds=ROUNDS, workers=3)
    compare(bench, run, data, params, dmatrix(X, label=times, weight=WEIGHTS))


def test_unbiased_ranking_runs_on_one_worker_with_a_warning(bench):
    data = bench.write("data", put(X, y=CLASSES + 1, q=QUERIES))
    run = bench.train(data=data, valid=data, p={"lambdarank_unbiased": "true"}, rounds=ROUNDS, group="q")
    assert run.summary["rounds"] == ROUNDS
    assert [warning.split(",")[0] for warning in run.warnings] == ["with lambdarank_unbiased"]


def test_continuing_equals_training_longer(bench):
    data = bench.write("data", put(X, y=np.array(list("abcd"))[CLASSES]))
    params = {"subsample": 0.8, "colsample_bytree": 0.8, "max_depth": 3}
    start = bench.train(data=data, p=params, rounds=2, workers=2, model=bench.dir / "start.json")
    more = bench.train(data=data, p=params, rounds=3, workers=2, init_model=start.model)
    assert more.model.read_bytes() == bench.train(data=data, p=params, rounds=5, workers=2).model.read_bytes()


def test_continuing_keeps_the_settings_of_a_python_objective(bench):
    reference, params = dmatrix(X, label=POSITIVE), {"max_depth": 3}
    tweedie = {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}
    first = xgboost.train(params | tweedie, reference, 2)
    first.save_model(bench.dir / "first.ubj")
    data = bench.write("data", put(X, y=POSITIVE))
    run = bench.train(data=data, valid=data, p=params, rounds=2, init_model=bench.dir / "first.ubj", workers=2)
    assert list(run.summary["metrics"]["valid"]) == ["tweedie-nloglik@1.2"] and not run.warnings
    theirs = xgboost.train(params | tweedie, reference, 2, xgb_model=first)
    np.testing.assert_allclose(bench.scores(run, data), theirs.predict(reference), rtol=1e-5)


def test_continuing_keeps_the_categories_of_a_python_model(bench):
    backwards = frame(X)
    backwards["city"] = backwards["city"].cat.reorder_categories(backwards["city"].cat.categories[::-1])
    reference = xgboost.DMatrix(backwards, MARGIN, enable_categorical=True)
    params = {"max_depth": 3}
    first = xgboost.train(params, reference, 4)
    first.save_model(bench.dir / "first.ubj")

    # The new data has its columns in another order, lacks one category and adds another.
    moved = pa.compute.replace_substring(X["city"], "city 3", "atlantis")
    data = bench.write("data", put(X, city=moved, y=MARGIN).select(["y", "city", "n", "b", "a"]))
    run = bench.train(data=data, p=params, rounds=4, init_model=bench.dir / "first.ubj", workers=3)
    assert len(run.warnings) == 1 and "unseen" in run.warnings[0]
    backwards.loc[backwards["city"] == "city 3", "city"] = None
    reference = xgboost.DMatrix(backwards, MARGIN, enable_categorical=True)
    theirs = xgboost.train(params, reference, 4, xgb_model=first)
    np.testing.assert_allclose(bench.scores(run, data), theirs.predict(reference), atol=1e-5)
    assert (
        run.booster.get_categories(export_to_arrow=True).to_arrow()
        == first.get_categories(export_to_arrow=True).to_arrow()
    )
