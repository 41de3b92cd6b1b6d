"""Parameters are checked before any row is read, and reach the library. Package modelspec tests each refusal."""

import numpy as np
import pytest
from harness import binary, features, frame, put, spoil


@pytest.fixture(scope="module")
def unreadable(shared_bench):
    """Data that fails as soon as its rows are read."""
    return shared_bench.write("unreadable", spoil(binary(100), "a", 0, np.inf))


@pytest.mark.parametrize(
    "params, expected",
    [
        ({"max_dept": 3}, 'unknown parameter "max_dept"; did you mean "max_depth"?'),
        ({"device": "cuda"}, "was built without CUDA"),
    ],
)
def test_refused(bench, unreadable, params, expected):
    assert expected in bench.refuse(data=unreadable, valid=unreadable, p=params, workers=2)


def test_good_parameters_get_as_far_as_the_rows(bench, unreadable):
    assert "infinite" in bench.refuse(data=unreadable, p={"max_depth": 3})


def test_monotone_constraints_by_name(bench):
    table, margin = features(2000)
    data = bench.write("data", put(table, y=margin))
    sweep = frame(put(table.take([0] * 50), b=np.linspace(-3, 3, 50)))
    falling = bench.train(data=data, p={"monotone_constraints": "b:-1"}, workers=2).booster.inplace_predict(sweep)
    free = bench.train(data=data).booster.inplace_predict(sweep)
    assert np.diff(falling).max() <= 0 < np.diff(free).max()


def test_interaction_constraints_by_name(bench):
    data = bench.write("data", binary(2000))
    run = bench.train(data=data, p={"interaction_constraints": "[[a,n],[b,city]]"}, workers=2)
    trees = run.booster.trees_to_dataframe().query("Feature != 'Leaf'").groupby("Tree")["Feature"].agg(frozenset)
    assert all(used <= {"a", "n"} or used <= {"b", "city"} for used in trees)
