"""Job files, dry runs, inspect, doctor, help and completion."""

import json
import re
import subprocess

import numpy as np
import pytest
import xgboost
from harness import BINARY, FLIGHTS, PATIENCE, ROOT, binary, dmatrix, environment, put


def xgbrun(*args, code=0, cwd=ROOT, **env):
    words = [BINARY, *map(str, args)]
    done = subprocess.run(words, capture_output=True, text=True, env=environment(**env), timeout=PATIENCE, cwd=cwd)
    assert done.returncode == code, done.stderr
    return done


def test_a_job_file_and_the_flags_that_override_it(bench):
    """testdata/job-v1.yaml is what later releases must go on reading."""
    sets = {"data": FLIGHTS / "train", "valid": f"test={FLIGHTS / 'valid'}", "label": "late"}
    p = {"objective": "binary:logistic", "max_depth": 3, "eval_metric": ["logloss", "auc"]}
    config = {"config": "testdata/job-v1.yaml", "cwd": ROOT}
    run = bench.start("train", **config).finish()
    run.same_as(bench.train(**sets, p=p, rounds=5, early_stopping=3, drop="distance", workers=2))
    assert [w["storage"] for w in run.summary["workers"]] == ["memory"] * 2

    flags = {"rounds": 2, "drop": "origin", "valid_fraction": 0.1, "hosts": "localhost", "early_stopping": 0}
    run = bench.start("train", **config, **flags, p={"max_depth": 2, "eval_metric": "error"}).finish()
    run.same_as(bench.train(data=sets["data"], label="late", **flags, p={**p, "max_depth": 2, "eval_metric": "error"}))
    assert len(run.summary["workers"]) == 1
    (bench.dir / "job.yaml").write_text("params: {eta: 0.9}")
    run = bench.train(**sets, config=bench.dir / "job.yaml", p={"learning_rate": 0.1}, rounds=1)
    run.same_as(bench.train(**sets, p={"eta": 0.1}, rounds=1))
    assert bench.start("cv", **config, folds=2, p={"eta": "0.1,0.2"}).finish().summary["metric"] == "auc"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label: y\nround: 5\n", 'line 2: unknown key "round"; did you mean "rounds"?'),
        ("early-stopping: 5\n", 'did you mean "early_stopping"?'),
        ("workers: 2\n", 'it belongs under "cluster"'),
        ("cluster: {wrokers: 2}\n", 'did you mean "workers"?'),
        ("rounds: many\n", 'line 1: "many" does not fit'),
        ("rounds: 2.5\n", 'line 1: "2.5" does not fit'),
        ("cluster: {heartbeat_timeout: 30}\n", "a time such as 30s"),
        ("rounds: 1\nrounds: 2\n", "already defined"),
        ("", "holds no job"),
    ],
)
def test_a_bad_job_file(bench, content, message):
    (bench.dir / "job.yaml").write_text(content)
    assert message in bench.start("train", config=bench.dir / "job.yaml").error()


def test_a_dry_run(bench):
    data = bench.write("data", put(binary(101), id=np.arange(101), w=np.ones(101)))
    job = {"data": data, "label": "y", "drop": "id", "weight": "w", "workers": 2, "threads": 1, "memory": "1GiB"}
    run = bench.start("train", **job, dry_run=True, checkpoint=bench.dir / "kept").finish()
    roles = {c["name"]: c["role"] for c in run.summary["columns"]}
    assert roles == dict.fromkeys("abn", "feature") | {
        "city": "categorical feature",
        "y": "label",
        "id": "unused",
        "w": "weight",
    }
    workers = [(w["rows"], w["threads"], w["allowance"], w["storage"]) for w in run.summary["workers"]]
    assert workers == [(51, 1, 1 << 30, "memory"), (50, 1, 1 << 30, "memory")]
    assert not run.model.exists() and not (bench.dir / "kept").exists()

    shown = xgbrun("train", "--data", data, "--label", "y", "--dry-run", "--memory", "10MB", code=2)
    assert re.search(r"city +text +categorical feature", shown.stdout) and "does not fit" in shown.stdout
    assert "max_depth" in bench.refuse(**job, dry_run=True, p={"max_dept": 1})


@pytest.mark.parametrize("suffix", ["ubj", "json"])
def test_inspect(bench, suffix):
    table = binary(1000)
    data = bench.write("data", put(table, y=np.array(["no", "yes"])[table["y"]], unused=np.zeros(1000)))
    run = bench.train(data=data, p={"learning_rate": 0.2}, model=bench.dir / f"model.{suffix}", threads=1)
    found = json.loads(xgbrun("inspect", run.model, "--json").stdout)
    features = {feature.pop("name"): feature for feature in found.pop("features")}
    assert found == {
        **{"objective": "binary:logistic", "rounds": 10, "trees": 10, "labels": ["y"], "classes": ["no", "yes"]},
        **{"params": {"eta": "0.2", "objective": "binary:logistic"}, "xgboost": xgboost.__version__},
        "xgbrun": xgbrun("version").stdout.split()[1],
    }
    for key, kind in (("gain", "total_gain"), ("splits", "weight")):
        expected = run.booster.get_score(importance_type=kind) | {"unused": 0}
        assert {name: feature[key] for name, feature in features.items()} == pytest.approx(expected, rel=1e-5)
    assert features["city"]["categories"] == sorted(set(table["city"].drop_null().to_pylist()))
    assert re.search(
        r"classes +no, yes\n.*\na +\d+\.\d% +\d+\n.*city .* 12: city 0, ", xgbrun("inspect", run.model).stdout, re.S
    )


def test_inspect_takes_any_model_and_nothing_else(bench):
    table = binary(200)
    xgboost.train({}, dmatrix(table, label=table["y"]), 2).save_model(bench.dir / "python.ubj")
    found = json.loads(xgbrun("inspect", bench.dir / "python.ubj", "--json").stdout)
    assert (found["rounds"], len(found["features"]), "xgbrun" in found) == (2, 4, False)
    assert "README.md: cannot load the model" in xgbrun("inspect", "README.md", code=2).stderr


def test_doctor(bench):
    assert re.search(r"ok +localhost: libxgboost 3.* threads", xgbrun("doctor").stdout)
    assert re.search(
        r"FAIL +localhost.*XGBRUN_LIBXGBOOST", xgbrun("doctor", code=1, XGBRUN_LIBXGBOOST="/none").stdout, re.S
    )

    data = bench.write("data", binary(10))
    good, also, fenced, gone = bench.agent(), bench.agent(), bench.agent(data_root=FLIGHTS), bench.agent()
    gone.process.kill()
    well = xgbrun("doctor", "--hosts", f"{good.address},{also.address}", "--data", data).stdout
    assert f"ok    data on {also.address}: 10 rows" in well and "ok    2 hosts together: all 2 workers reach" in well
    hosts = ",".join(agent.address for agent in (good, fenced, gone))
    ill = xgbrun("doctor", "--hosts", hosts, "--data", data, "--join-timeout", "1s", code=1)
    assert re.findall(r"FAIL  (.*?): ", ill.stdout) == [f"data on {fenced.address}", gone.address]
    assert "--data-root" in ill.stdout and "Run `xgbrun worker --listen` there" in ill.stdout


def test_quiet(bench):
    data = bench.write("data", binary(100))
    run = bench.train(data=data, valid=data, quiet=True)
    assert run.stderr == bench.start("predict", model=run.model, data=data, quiet=True).finish().stderr == ""
    assert bench.train(data=data, quiet=True, p={"huber_slope": 2}).stderr.startswith("warning: parameter huber_slope")


def test_every_command_has_an_example():
    commands = re.findall(
        r"^  (\w+)  ", xgbrun("--help").stdout.split("Available Commands:")[1].split("Flags:")[0], re.M
    )
    assert {"train", "cv", "inspect", "doctor", "completion"} <= set(commands)
    assert [command for command in commands if "Examples:" not in xgbrun("help", command).stdout] == []


def test_completion():
    def complete(*words):
        return [line.split("\t")[0] for line in xgbrun("__complete", *words).stdout.splitlines()[:-1]]

    assert complete("train", "--valid-f") == ["--valid-fraction"]
    assert complete("cv", "-p", "objective=rank:n") == ["objective=rank:ndcg"]
    assert complete("predict", "--output", "") == ["value", "margin", "contribs", "leaf"]
    subprocess.run(["bash", "-n"], input=xgbrun("completion", "bash").stdout, text=True, check=True)
