"""What the options of each function become in a job, and which columns an engine may leave out."""

import datetime
import json
from pathlib import Path

import numpy as np
import pytest

import xgbrun
from xgbrun._job import Job
from xgbrun._options import CV, EVALUATE, TUNE
from xgbrun._paths import paths_of
from xgbrun._search_result import parse_value

COLUMNS = ["y", "id", "valid", "unit price", "user", "emb", "f1", "f10", "@time"]


@pytest.mark.parametrize(
    ("options", "left_out"),
    [
        ({}, []),
        ({"drop": ["id", "@time", "f*"]}, ["id", "@time"]),
        ({"drop": ["id", "valid"], "where": "VALID > 0"}, ["id"]),
        ({"drop": ["id", "unit price"], "valid_where": '"unit price" > 3'}, ["id"]),
        ({"drop": ["user", "emb"], "where": "user.age > 3"}, ["emb"]),
        ({"drop": ["user", "y"], "weight": "user.weight"}, []),
        ({"features": "f1"}, ["id", "valid", "unit price", "user", "emb", "f10", "@time"]),
        ({"features": ["f*", "user.age", "emb_3"], "where": "id > 0"}, ["valid", "unit price", "@time"]),
        ({"features": ["user.*", "emb_[0-3]", "f1?"], "drop": "f10"}, ["id", "valid", "unit price", "f10", "@time"]),
        ({"features": "*e"}, []),
        ({"features": ["f1", "mistake"]}, []),
        ({"features": ["f1", "@s3://shop/names.txt"]}, []),
    ],
)
def test_only_columns_that_cannot_be_needed_are_left_out(options, left_out):
    assert Job({"label": "y", **options}, [], COLUMNS).dropped == left_out


def test_a_file_of_names_is_read_by_the_caller(tmp_path):
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbff1\r\n\r\nunit price\r\n")
    job = Job({"features": f"@{tmp_path / 'names'}"}, [], COLUMNS)
    assert json.loads(job.task.job)["features"] == ["f1", "unit price"]


@pytest.mark.parametrize(
    ("version", "text"),
    [
        (0, "0"),
        (np.int64(2**63 - 1), "9223372036854775807"),
        (datetime.date(2024, 6, 1), "2024-06-01"),
        (datetime.datetime(2024, 6, 1, 8, 30, tzinfo=datetime.UTC), "2024-06-01T08:30:00+00:00"),
    ],
)
def test_paths_and_versions(tmp_path, monkeypatch, version, text):
    monkeypatch.chdir(tmp_path)
    paths = paths_of([[Path("a"), "s3://shop/b"], "c"])
    job = json.loads(Job({"as_of": version, "table_versions": {Path("c"): version}}, ["test"], paths=paths).task.job)
    assert job["data"] == {"paths": [str(tmp_path / "a"), "s3://shop/b"]}
    assert job["valid"] == [{"name": "test", "paths": [str(tmp_path / "c")]}]
    assert (job["as_of"], job["table_versions"]) == (text, {str(tmp_path / "c"): text})


def test_schedules_and_weights_may_be_of_numpy():
    options = {"eta_schedule": np.array([1, 0.5, 1e-5]), "feature_weights": {"f1": np.int64(3)}}
    job = json.loads(Job(options, [], COLUMNS).task.job)
    assert (job["eta_schedule"], job["feature_weights"]) == ("1.0,0.5,1e-05", {"f1": 3})


def test_a_relative_path_keeps_its_meaning(tmp_path, monkeypatch):
    (tmp_path / "run[1]" / "day[2]").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "run[1]")
    assert paths_of([["*.csv", "day[2]", "link/../a"]]) == [
        [rf"{tmp_path}/run\[1\]/*.csv", f"{tmp_path}/run[1]/day[2]", f"{tmp_path}/run[1]/link/../a"]
    ]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"as_of": 3}, xgbrun.InputError, "given by its path"),
        ({"features": []}, xgbrun.InputError, "names no column"),
        ({"where": np.array([True])}, TypeError, "SQL predicate"),
        ({"eta_schedule": lambda round: 0.5}, TypeError, "a list of factors"),
        ({"class_weight": {0: 1, 1: 5}}, TypeError, 'only "balanced"'),
        ({"feature_weights": [1, 2]}, TypeError, "a weight for each name"),
        ({"feature_weights": {"f1": np.nan}}, xgbrun.InputError, "must be finite"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        Job(options, [], COLUMNS)


def test_a_search_has_ranges_and_lists():
    search = {"eta": "0.01..0.3:log", "max_depth": range(4, 6), "lambda": np.array([0.5, 2]), "gamma": 1}
    options = {"search": search, "params": {"eval_metric": ["auc"]}, "time": "id", "features": "f1", "gap": 1.5}
    job = Job(options, [], ["f1", "f2", "id"], kind=TUNE)
    sent = json.loads(job.task.job)
    assert sent["search"] == {"eta": ["0.01..0.3:log"], "max_depth": [4, 5], "lambda": [0.5, 2], "gamma": [1]}
    assert (sent["gap"], job.dropped) == ("1.5", ["f2"])


@pytest.mark.parametrize(
    ("kind", "options", "error", "message"),
    [
        (TUNE, {"params": {"eta": "0.1..0.3"}}, xgbrun.InputError, "put them in `search`"),
        (CV, {"params": {"max_depth": [2, 3]}}, xgbrun.InputError, "put them in `search`"),
        (CV, {"search": {"eta": "0.1..0.3"}}, xgbrun.InputError, "or use tune"),
        (TUNE, {"search": {"eta": (0.1, 0.3)}}, TypeError, 'write a range as "0.1..0.3"'),
        (TUNE, {"search": {"eta": {0.1, 0.3}}}, TypeError, "not a set"),
        (TUNE, {"trials": 0}, xgbrun.InputError, "at least 1"),
        (TUNE, {"max_time": "10m"}, TypeError, "a number of seconds"),
        (TUNE, {"hosts": ["node-a"]}, TypeError, "no option 'hosts'"),
        (CV, {"valid_fraction": 0.2}, TypeError, r"cv\(\) has no option"),
        (TUNE, {"num_boost_round": 5}, TypeError, "did you mean 'rounds'"),
        (TUNE, {"evals": []}, TypeError, "did you mean 'valid'"),
        (CV, {"evals": []}, TypeError, "no option 'evals'$"),
        (CV, {"sample_weight": "w"}, TypeError, "did you mean 'weight'"),
        (EVALUATE, {"metrics": "auc"}, TypeError, "did you mean 'metric'"),
    ],
)
def test_refusals_of_the_other_jobs(kind, options, error, message):
    with pytest.raises(error, match=message):
        Job(options, [], COLUMNS, kind=kind)


def test_parameters_as_pairs_keep_every_metric():
    job = Job({"params": [("eval_metric", "auc"), ("eta", 1), ("eval_metric", "error")]}, [], COLUMNS)
    assert json.loads(job.task.job)["params"] == {"eval_metric": ["auc", "error"], "eta": 1}


def test_a_parameter_becomes_a_number_only_if_that_gives_its_text_again():
    numbers = [parse_value(text) for text in ("6", "-1", "0.3", "0.00001", "true")]
    assert [repr(number) for number in numbers] == ["6", "-1", "0.3", "1e-05", "True"]
    texts = ["0.10", "1.0", "1e-3", "06", "nan", "inf", "9007199254740993", "lossguide", "[0.1,0.9]"]
    assert [parse_value(text) for text in texts] == texts


def test_a_model_at_a_url_is_left_to_the_plugin_and_gets_all_columns():
    job = Job({"against": b"old"}, [], COLUMNS, kind=EVALUATE, model="s3://shop/new.ubj")
    assert json.loads(job.task.job)["model"] == "s3://shop/new.ubj"
    assert (job.task.model, job.task.against, job.dropped) == (None, b"old", [])
