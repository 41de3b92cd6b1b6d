"""A stored job file, inspect against Python's xgboost, and the doctor with real agents."""

import json
import re
import subprocess

import numpy as np
import pytest
import xgboost
from harness import BINARY, FLIGHTS, PATIENCE, ROOT, binary, dmatrix, environment, put


def xgbrun(*args, code=0):
    words = [BINARY, *map(str, args)]
    done = subprocess.run(words, capture_output=True, text=True, env=environment(), timeout=PATIENCE)
    assert done.returncode == code, done.stderr
    return done


def test_a_job_file_gives_the_model_of_its_flags(bench):
    """testdata/job-v1.yaml is what later releases must go on reading."""
    sets = {"data": FLIGHTS / "train", "valid": f"test={FLIGHTS / 'valid'}", "label": "late"}
    p = {"objective": "binary:logistic", "max_depth": 3, "eval_metric": ["logloss", "auc"]}
    run = bench.start("train", config="testdata/job-v1.yaml", cwd=ROOT).finish()
    run.same_as(bench.train(**sets, p=p, rounds=5, early_stopping=3, drop="distance", workers=2))
    assert [w["storage"] for w in run.summary["workers"]] == ["memory"] * 2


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


def test_inspect_takes_a_model_from_python(bench):
    table = binary(200)
    xgboost.train({}, dmatrix(table, label=table["y"]), 2).save_model(bench.dir / "python.ubj")
    found = json.loads(xgbrun("inspect", bench.dir / "python.ubj", "--json").stdout)
    assert (found["rounds"], len(found["features"]), "xgbrun" in found) == (2, 4, False)


def test_doctor(bench):
    data = bench.write("data", binary(10))
    good, also, fenced, gone = bench.agent(), bench.agent(), bench.agent(data_root=FLIGHTS), bench.agent()
    gone.process.kill()
    well = xgbrun("doctor", "--hosts", f"{good.address},{also.address}", "--data", data).stdout
    assert f"ok    data on {also.address}: 10 rows" in well and "ok    2 hosts together: all 2 workers reach" in well
    hosts = ",".join(agent.address for agent in (good, fenced, gone))
    ill = xgbrun("doctor", "--hosts", hosts, "--data", data, "--join-timeout", "1s", code=1)
    assert re.findall(r"FAIL  (.*?): ", ill.stdout) == [f"data on {fenced.address}", gone.address]
    assert "--data-root" in ill.stdout and "Run `xgbrun worker --listen` there" in ill.stdout
