"""Runs `xgbrun train` with the given flags, and logs its parameters, curves, lineage and model to MLflow.

    python examples/mlflow/log_run.py --data flights/train --valid flights/valid --label late --model model.ubj

The run goes to the store in MLFLOW_TRACKING_URI, or else to mlflow.db in the working folder. The model must be a file.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # MLflow reads it on import.

import mlflow
import xgboost


def train(flags: list[str]) -> tuple[dict[str, Any], dict[int, Any]]:
    """Return the summary, and the metrics of each round. A round that a restart has repeated counts once."""
    with tempfile.NamedTemporaryFile("r") as log:
        done = subprocess.run(["xgbrun", "train", *flags, "--json", "--events", log.name], stdout=subprocess.PIPE)
        if done.returncode != 0:
            sys.exit(done.returncode)
        events = [json.loads(line) for line in log]
    return json.loads(done.stdout), {e["round"]: e.get("metrics", {}) for e in events if e["event"] == "round"}


def flatten(metrics: dict[str, dict[str, float | None]], prefix: str = "") -> dict[str, float]:
    """Give metrics names that MLflow accepts, such as valid-ndcg_10, and leave out undefined ones."""
    return {
        re.sub(r"[^\w.-]", "_", f"{prefix}{name}-{metric}"): value
        for name, values in metrics.items()
        for metric, value in values.items()
        if value is not None
    }


def main() -> None:
    summary, curves = train(sys.argv[1:])
    lineage = summary["lineage"]
    job = lineage["job"]

    mlflow.set_tracking_uri(os.environ.get("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db"))
    with mlflow.start_run(run_name=lineage["run"]) as run:
        mlflow.log_params({key: value for key, value in job.items() if key != "params"} | job.get("params", {}))
        for step, metrics in curves.items():
            mlflow.log_metrics(flatten(metrics), step=step)
        mlflow.log_metrics(flatten(summary["metrics"], "best-") | {"best_round": summary["best_round"]})

        mlflow.set_tags({f"version.{name}": version for name, version in lineage["versions"].items()})
        mlflow.log_dict(lineage, "lineage.json")
        mlflow.log_dict(job, "job.json")  # xgbrun train --config job.json gives the same model.

        booster = xgboost.Booster(model_file=job["model"])
        mlflow.xgboost.log_model(booster, name="model", pip_requirements=[f"xgboost=={xgboost.__version__}"])
    print(run.info.run_id)


if __name__ == "__main__":
    main()
