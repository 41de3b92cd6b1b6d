"""Parameters are checked before any row is read."""

import numpy as np
import pytest
from harness import binary, features, put, spoil


@pytest.fixture(scope="module")
def unreadable(shared_bench):
    """Data that fails as soon as its rows are read."""
    return shared_bench.write("unreadable", spoil(binary(100), "a", 0, np.inf))


@pytest.mark.parametrize(
    "params, expected",
    [
        ({"max_dept": 3}, 'unknown parameter "max_dept"; did you mean "max_depth"?'),
        ({"learningrate": 0.1, "verbosity": 0}, 'did you mean "learning_rate"?'),
        ({"objective": "binary:logisitc"}, 'did you mean "binary:logistic"?'),
        ({"eval_metric": "loglos"}, 'did you mean "logloss"?'),
        ({"max_depth": "deep"}, "max_depth"),
        ({"subsample": 2}, "subsample"),
        ({"max_bin": 1}, "max_bin must be between"),
        ({"eta": 0.1, "learning_rate": 0.2}, "set the same parameter"),
        ({"n_estimators": 5}, "use --rounds"),
        ({"booster": "gblinear"}, "each worker would train a model of its own"),
        ({"tree_method": "approx"}, "only hist"),
        ({"tree_method": "exact"}, "only hist"),
        ({"objective": "rank:ndcg"}, "needs --group"),
        ({"objective": "survival:aft"}, "--label-lower"),
        ({"objective": "reg:quantileerror"}, "quantile_alpha"),
        ({"objective": "binary:logistic", "base_score": 3}, "base_score"),
        ({"objective": "multi:softprob", "eval_metric": "logloss"}, "libxgboost refuses"),
        ({"monotone_constraints": "aa:1"}, '"aa" is not a feature; did you mean "a"?'),
        ({"monotone_constraints": "city:1"}, "categorical"),
        ({"monotone_constraints": "(1,0)"}, "a sign for each of the 4"),
        ({"interaction_constraints": "[[0,9]]"}, '"9" is not a feature'),
        ({"device": "cuda"}, "device=cuda:0 cannot be used"),
    ],
)
def test_refused(bench, unreadable, params, expected):
    assert expected in bench.refuse(data=unreadable, valid=unreadable, p=params, workers=2)


def test_early_stopping_with_dropout(bench, unreadable):
    assert "dropout" in bench.refuse(data=unreadable, valid=unreadable, p={"rate_drop": 0.1}, early_stopping=3)


def test_good_parameters_get_as_far_as_the_rows(bench, unreadable):
    assert "infinite" in bench.refuse(data=unreadable, p={"max_depth": 3})


def test_a_parameter_without_effect_is_a_warning(bench):
    run = bench.train(data=bench.write("data", binary(100)), p={"huber_slope": 2}, workers=2)
    assert run.warnings == ["parameter huber_slope has no effect with the objective reg:squarederror"]


def test_monotone_constraints_by_name(bench):
    table, margin = features(2000)
    data = bench.write("data", put(table, y=margin))
    runs = [
        bench.train(data=data, p={"monotone_constraints": form}, workers=2)
        for form in ("b:-1", '{"b": -1}', "(0,-1,0,0)")
    ]
    assert len({run.model.read_bytes() for run in runs}) == 1
    sweep = bench.write("sweep", put(table.take([0] * 50), b=np.linspace(-3, 3, 50)))
    assert np.diff(bench.scores(runs[0], sweep)).max() <= 0 < np.diff(bench.scores(bench.train(data=data), sweep)).max()


def test_interaction_constraints_by_name(bench):
    data = bench.write("data", binary(2000))
    forms = ("[[a,n],[b,city]]", '[["a","n"],["b","city"]]', "[[0,2],[1,3]]")
    runs = [bench.train(data=data, p={"interaction_constraints": form}, workers=2) for form in forms]
    assert len({run.model.read_bytes() for run in runs}) == 1
    trees = runs[0].booster.trees_to_dataframe().query("Feature != 'Leaf'").groupby("Tree")["Feature"].agg(frozenset)
    assert all(used <= {"a", "n"} or used <= {"b", "city"} for used in trees)
