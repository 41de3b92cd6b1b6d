"""One fit on a warm Spark session: `spark_peers.py NAME FOLDER`. It prints its figures as JSON.

Both estimators get the same session, frame and parameters. The clock runs from the files to the fitted model.
xgboost.spark gets its best case: plain columns, and a partition for each worker, so that it need not shuffle.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from workloads import PARAMS, ROUNDS

CORES = 2
WARM_UP_FRACTION = 0.01

SESSION: dict[str, Any] = {
    "spark.driver.memory": "2g",
    "spark.sql.files.maxPartitionBytes": "1g",  # Each file stays one partition.
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
}
# xgboost.spark's classifier refuses an objective, and chooses this one itself.
SETTINGS: dict[str, Any] = {name: value for name, value in PARAMS.items() if name != "objective"} | {
    "num_workers": CORES,
    "validation_indicator_col": "is_valid",
    "verbose": False,
}


def ours(**settings: Any) -> Any:
    """xgboost.spark always computes the metric of the training rows, so xgbrun does too."""
    import xgbrun.spark

    return xgbrun.spark.Classifier(train_metrics=True, **settings)


def theirs(**settings: Any) -> Any:
    from xgboost.spark import SparkXGBClassifier

    return SparkXGBClassifier(**settings)


def main(name: str, folder: Path) -> dict[str, float]:
    os.environ.update(
        JAVA_HOME=str(Path(sys.prefix, "lib", "jvm")), PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1"
    )
    estimator = {"xgbrun": ours, "xgboost": theirs}[name]
    with SparkSession.builder.master(f"local[{CORES}]").config(map=SESSION).getOrCreate() as session:
        data = session.read.parquet(str(folder))
        assert data.rdd.getNumPartitions() == CORES
        settings = SETTINGS | {"features_col": data.drop("label", "is_valid").columns}
        # The JVM loads its classes, and the Python workers start and import.
        estimator(n_estimators=2, **settings).fit(data.sample(WARM_UP_FRACTION, seed=0))
        start = time.perf_counter()
        model = estimator(n_estimators=ROUNDS, **settings).fit(data)
        seconds = time.perf_counter() - start
    return {"loss": model.training_summary.validation_objective_history["logloss"][-1], "warm_seconds": seconds}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]))))
