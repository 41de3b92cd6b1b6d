"""A job does what was meant, or says before its first round that it cannot. Package modelspec tests each message."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from harness import put
from sklearn.metrics import average_precision_score

ROWS = 600
RNG = np.random.default_rng(0)
X, Z, NOISE = RNG.standard_normal((3, ROWS)).round(2)
TABLE = pa.table({"x": X, "z": Z})
RARE = X + NOISE > 1.8
LOGISTIC = {"objective": "binary:logistic"}


def test_any_two_classes_give_the_model_of_0_and_1(bench):
    job = {"p": {**LOGISTIC, "eval_metric": "aucpr", "max_depth": 2}, "valid_fraction": 0.3, "workers": 2, "rounds": 4}
    want = bench.train(data=bench.write("plain", put(TABLE, y=RARE * 1)), **job)
    for yes, no, positive in [("fraud", "legit", "fraud"), (False, True, "false"), (0, 1, 0), (1, -1, []), (2, 7, 2)]:
        data = bench.write(f"data-{yes}", put(TABLE, y=np.where(RARE, yes, no)))
        run = bench.train(data=data, positive=positive, **job)
        name = str(yes).lower()
        assert (run.learned, run.history, run.warnings) == (want.learned, want.history, [])
        assert f'the positive class of "y" is "{name}"' in run.stderr
        scoring = bench.start("predict", model=run.model, data=data, out=bench.dir / "scores.csv").finish()
        scored = pd.read_csv(scoring.out, dtype={"class": str})
        assert scored["class"].tolist() == np.where(scored["prediction"] > 0.5, name, str(no).lower()).tolist()


def test_the_metric_is_that_of_the_positive_class(bench):
    data = bench.write("data", put(TABLE, y=np.where(RARE, "fraud", "legit")))
    job = {"data": data, "valid": data, "p": {"eval_metric": "aucpr", "max_depth": 3}}
    assert 'give --positive "fraud"' in bench.train(**job).warnings[0]
    run = bench.train(**job, positive="fraud")
    truth = average_precision_score(RARE, bench.scores(run, data))
    assert run.summary["metrics"]["valid"]["aucpr"] == pytest.approx(truth, abs=0.02)


def test_classes_of_numbers_carry_over_to_validation_and_to_later_rounds(bench):
    classes = np.digitize(X + NOISE, [-1, 1])
    plain, named = bench.write("plain", put(TABLE, y=classes)), bench.write("named", put(TABLE, y=classes * 5 + 3))
    want = bench.train(data=plain, valid=plain, p={"objective": "multi:softprob"}, rounds=4)
    first = bench.train(data=named, categorical="y", rounds=2, workers=2)
    run = bench.train(data=named, valid=named, init_model=first.model, rounds=2)
    assert (run.learned, run.summary["metrics"]) == (want.learned, want.summary["metrics"])
    assert bench.predict(model=run.model, data=named).column_names[:3] == [f"prediction_{n}" for n in (3, 8, 13)]
    assert "which is not a class of the training data" in bench.refuse(data=named, valid=plain, categorical="y")


def test_minus_one_beside_0_is_refused_with_its_row(bench):
    data = bench.write("data", put(TABLE, y=np.where(np.arange(ROWS) == 400, -1, RARE)))
    assert 'row 401: label "y" is -1, but binary:logistic needs' in bench.refuse(data=data, p=LOGISTIC, workers=2)


def test_continuing_says_what_it_keeps_and_drops(bench):
    data = bench.write("data", put(TABLE, y=RARE))
    p = {"max_depth": 1, "eta": 0.1, "monotone_constraints": "x:1", "scale_pos_weight": 3, "num_parallel_tree": 2}
    first = bench.train(data=data, p=p, rounds=1)
    run = bench.train(data=data, init_model=first.model, p={"eta": 0.2}, rounds=1)
    assert run.warnings == [
        "the new rounds drop max_depth=1, monotone_constraints=(1,0), which the initial model was trained with; "
        "give each with -p to keep it"
    ]
    assert run.notes[-1] == (
        "the new rounds keep the initial model's num_parallel_tree=2, objective=binary:logistic, scale_pos_weight=3, "
        "and change eta from 0.1 to 0.2"
    )
    repeated = bench.train(
        data=data, init_model=first.model, rounds=1, p={"eta": 0.2, "scale_pos_weight": 3, "num_parallel_tree": 2}
    )
    assert repeated.model.read_bytes() == run.model.read_bytes()


@pytest.mark.parametrize("workers", [1, 2])
def test_cv_stops_where_the_mean_over_the_folds_does(bench, workers):
    data = bench.write("data", put(TABLE, y=X + 2 * NOISE))
    job = {
        "data": data,
        "label": "y",
        "folds": 4,
        "workers": workers,
        "p": {"eta": 0.1, "max_depth": 2, "subsample": 0.8},
    }
    (whole,) = bench.start("cv", **job, rounds=60).finish().summary["candidates"]
    means = [metrics["mean"]["rmse"] for metrics in whole["history"]]
    end = next(n for n in range(1, 60) if n - 1 - np.argmin(means[:n]) == 3)

    run = bench.start("cv", **job, rounds=60, early_stopping=3).finish()
    (stopped,) = run.summary["candidates"]
    assert (stopped["history"], stopped["best_round"]) == (whole["history"][:end], end - 3)
    assert min(event["round"] for event in run.events("fold")) < end, "no fold had to be extended"
    assert run.notes == [
        "early stopping watches rmse as a mean over the folds, and stops when that has not fallen for 3 rounds"
    ]


def test_early_stopping_names_its_set_and_metric(bench):
    data = bench.write("data", put(TABLE, y=RARE))
    run = bench.train(data=data, valid=[data, f"last={data}"], early_stopping=2, p={"eval_metric": "logloss,auc"})
    assert 'early stopping watches auc on the set "last", and stops when that has not risen' in run.stderr


@pytest.mark.parametrize("group", [[], "q"])
def test_ranking_metrics_are_those_of_one_worker_in_python(bench, group):
    """Without queries all rows are one. With them, two workers have no validation rows."""
    names = ["ndcg", "ndcg@10-", "map", "map@30", "pre@30"]
    table = put(TABLE, y=RARE * 1, q=np.arange(ROWS) // 100)
    valid = put(table.slice(0, 100), y=NOISE[100:200] > 0.5)
    job = {"data": bench.write("data", table), "valid": bench.write("valid", valid), "group": group}
    run = bench.train(**job, drop=[] if group else "q", p={"eval_metric": names, "max_depth": 2}, rounds=3, workers=3)
    booster = run.booster
    booster.set_param([("eval_metric", name) for name in names])
    line = booster.eval(xgboost.DMatrix(valid.select(["x", "z"]).to_pandas(), valid["y"].to_numpy()), "v")
    want = {entry.split(":")[0]: float(entry.split(":")[1]) for entry in line.split("\tv-")[1:]}
    assert run.summary["metrics"]["valid"] == pytest.approx(want, abs=1e-9)


@pytest.mark.parametrize(
    ("labels", "p", "want"),
    [
        (
            np.arange(ROWS) % 3,
            {"eval_metric": "map"},
            'row 3: label "y" is 2, but the metric map needs labels of 0 or 1',
        ),
        (np.arange(ROWS) % 3 / 2, {"objective": "rank:pairwise"}, 'row 2: label "y" is 0.5, but the metric ndcg@32'),
    ],
)
def test_labels_that_a_metric_cannot_take_are_refused_before_the_first_round(bench, labels, p, want):
    data = bench.write("data", put(TABLE, y=labels, q=np.arange(ROWS) // 50))
    for sets in ({"valid": data}, {"valid_fraction": 0.5}):
        assert want in bench.refuse(data=data, group="q", p=p, **sets)
    bench.train(data=data, group="q", p=p, rounds=1)


def test_problems_of_flags_columns_and_parameters_come_at_once(bench):
    p = {"booster": "gblinear", "max_dept": 3, "num_parallel_tree": 10**9}
    run = bench.start(
        "train", data=bench.write("data", TABLE), label="why", checkpoint="hdfs://host/kept", p=p, cwd=bench.dir
    )
    run.error()
    expected = ['scheme "hdfs"', "gblinear", "num_parallel_tree", '"why" is missing', '"max_dept"']
    assert [words in line for words, line in zip(expected, run.stderr.splitlines(), strict=True)] == [True] * 5
    assert not (bench.dir / "hdfs:").exists()


def test_list_parameters_take_commas(bench):
    data = bench.write("data", put(TABLE, y=X + NOISE))
    p = {"objective": "reg:quantileerror", "quantile_alpha": "0.1,0.5,0.9", "monotone_constraints": "1,0"}
    bracketed = {**p, "quantile_alpha": "[0.1,0.5,0.9]", "monotone_constraints": "(1)"}
    bench.train(data=data, p=p, rounds=2).same_as(bench.train(data=data, p=bracketed, rounds=2))
    assert len(bench.start("cv", data=data, label="y", p=p, rounds=1, folds=2).finish().summary["candidates"]) == 1


def test_the_settings_in_a_configuration_of_xgboost_are_accepted(bench):
    def settings(section):
        for name, value in section.items():
            if isinstance(value, dict):
                yield from settings(value)
            elif isinstance(value, str) and name != "name":
                yield name, value

    theirs = xgboost.Booster({"num_feature": 2, "objective": "binary:logistic", "max_depth": 2})
    p = dict(settings(json.loads(theirs.save_config())["learner"]))
    assert {"num_class", "process_type", "updater", "seed_per_iteration", "interaction_constraints"} <= p.keys()
    data = bench.write("data", put(TABLE, y=RARE))
    run, want = bench.train(data=data, p=p), bench.train(data=data, p={"max_depth": 2})
    np.testing.assert_array_equal(bench.scores(run, data), bench.scores(want, data))
    assert run.warnings == []
