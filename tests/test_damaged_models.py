"""A damaged model, or a file that is no model, is bad input on every path."""

import json
import pickle
import subprocess

import joblib
import pytest
import xgboost
from harness import BINARY, binary, environment
from test_plugin import JOB, proto, start  # noqa: F401

TABLE = binary(600)


@pytest.fixture(scope="module")
def data(shared_bench):
    return shared_bench.write("data", TABLE)


@pytest.fixture(scope="module")
def trained(shared_bench, data):
    return shared_bench.train(data=data, rounds=2, p=JOB["params"]).booster


def with_tree(booster, **first_values):
    """The model as JSON, with other values for the root of its first tree."""
    model = json.loads(booster.save_raw("json"))
    for key, value in first_values.items():
        model["learner"]["gradient_booster"]["model"]["trees"][0][key][0] = value
    return json.dumps(model).encode()


def with_a_wild_child_in_ubjson(booster):
    model = booster.save_raw("ubj")
    model[model.index(b"left_children[$l#L") + len("left_children[$l#L") + 8] = 0x7F
    return model


DAMAGE = {
    "has the child 100000000": lambda booster: with_tree(booster, left_children=10**8),
    "has the child 0": lambda booster: with_tree(booster, left_children=0, right_children=0),
    "splits on feature 1000000": lambda booster: with_tree(booster, split_indices=10**6),
    "has the child 2130706433": with_a_wild_child_in_ubjson,
}


def inspect(path):
    done = subprocess.run([BINARY, "inspect", path], capture_output=True, text=True, env=environment())
    assert done.returncode == 2 and done.stderr.startswith(f"xgbrun: {path}: "), done.stderr
    return done.stderr


@pytest.mark.parametrize("words", DAMAGE)
def test_every_command_names_a_damaged_model(bench, data, trained, words):
    path = bench.dir / "damaged.model"
    path.write_bytes(DAMAGE[words](trained))
    assert words in inspect(path)
    for run in (
        bench.start("predict", model=path, data=data, workers=2),
        bench.start("train", init_model=path, data=data, label="y", workers=2),
        bench.start("cv", init_model=path, data=data, label="y"),
    ):
        message = run.error()
        assert message.startswith(f"{path}: ") and words in message
        assert not run.events("restart")


@pytest.mark.parametrize(("method", "job"), [("Predict", {}), ("Submit", JOB)])
def test_the_plugin_refuses_a_damaged_model(start, trained, method, job):  # noqa: F811
    plugin = start()
    outcome = plugin.call(method, job, model=with_tree(trained, left_children=10**8), sets=[[TABLE]])
    assert outcome.code.name == "INVALID_ARGUMENT"
    assert "has the child 100000000" in outcome.error.message


OTHER_FILES = {
    "pickle": (lambda booster, path: path.write_bytes(pickle.dumps(booster)), "a Python pickle"),
    "pickle 0": (lambda booster, path: path.write_bytes(pickle.dumps(booster, 0)), "a Python pickle"),
    "joblib": (lambda booster, path: joblib.dump(xgboost.XGBClassifier(), path), "joblib.load(FILE).save_model"),
    "joblib 3": (lambda booster, path: joblib.dump(booster, path, compress=3), "joblib.load(FILE).save_model"),
    "snapshot": (lambda booster, path: path.write_bytes(booster.__getstate__()["handle"]), "memory snapshot"),
    "config": (lambda booster, path: path.write_text(booster.save_config()), "from save_config()"),
    "text dump": (lambda booster, path: booster.dump_model(path), "from dump_model()"),
    "JSON dump": (lambda booster, path: booster.dump_model(path, dump_format="json"), "from dump_model()"),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_what_python_saves_instead_of_a_model_is_named(tmp_path, trained, kind):
    save, words = OTHER_FILES[kind]
    save(trained, tmp_path / "model.bin")
    assert words in inspect(tmp_path / "model.bin")
