"""The MLflow example logs a run that MLflow's own client reads back. Neither has a network."""

import json
import os
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest
import xgboost
from harness import BINARY, ROOT, binary, environment, flags

pytestmark = pytest.mark.builds

READ_BACK = """
import json, sys
import mlflow, pandas, xgboost

run_id, rows = sys.argv[1:]
mlflow.set_tracking_uri("sqlite:///mlflow.db")
client = mlflow.MlflowClient()
run = client.get_run(run_id)
booster = mlflow.xgboost.load_model(f"runs:/{run_id}/model")
features = pandas.read_parquet(rows)[booster.feature_names].astype({"city": "category"})
found = {
    "name": run.info.run_name,
    "status": run.info.status,
    "params": run.data.params,
    "metrics": run.data.metrics,
    "tags": run.data.tags,
    "curve": [[each.step, each.value] for each in client.get_metric_history(run_id, "valid-error_0.7")],
    "lineage": mlflow.artifacts.load_dict(f"runs:/{run_id}/lineage.json"),
    "job": client.download_artifacts(run_id, "job.json", "."),
    "scores": booster.predict(xgboost.DMatrix(features, enable_categorical=True)).tolist(),
}
print(json.dumps(found))
"""


def without_network(folder, *words):
    """Run MLflow's Python in an empty network namespace. The user namespace lets anyone make one."""
    env = environment(PATH=f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}", MLFLOW_DISABLE_TELEMETRY="true")
    env.pop("MLFLOW_TRACKING_URI", None)
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*unshare, *with_loopback, ROOT / ".tools" / "mlflow" / "bin" / "python", *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_mlflow_has_the_parameters_curves_lineage_and_model_of_a_run(bench):
    train, valid = bench.write("train", binary(2000)), bench.write("valid", binary(300, seed=1))
    params = {"objective": "binary:logistic", "max_depth": 3, "eval_metric": "error@0.7"}
    words = flags(data="train", valid="valid", label="y", rounds=6, model="model.ubj", p=params)
    run_id = without_network(bench.dir, ROOT / "examples" / "mlflow" / "log_run.py", *words)
    found = json.loads(without_network(bench.dir, "-c", READ_BACK, run_id, valid))

    again = bench.start("train", config=bench.dir / found["job"]).finish()
    assert again.model.read_bytes() == (bench.dir / "model.ubj").read_bytes()
    assert (found["status"], found["name"]) == ("FINISHED", found["lineage"]["run"])
    assert {"max_depth": "3", "rounds": "6", "objective": "binary:logistic"}.items() <= found["params"].items()
    assert found["tags"]["version.libxgboost"] == xgboost.__version__
    assert found["lineage"]["job"]["data"]["paths"] == [str(train)]
    assert [each["rows"] for each in found["lineage"]["inputs"]] == [2000, 300]
    assert found["curve"] == [[step, metrics["valid"]["error@0.7"]] for step, metrics in again.history.items()]

    np.testing.assert_allclose(found["scores"], bench.scores(again, valid), atol=1e-6)
    wrong = (np.array(found["scores"]) > 0.7) != pq.read_table(valid)["y"].to_numpy()
    assert found["metrics"]["best-valid-error_0.7"] == pytest.approx(wrong.mean())
