import os
import sys
import uuid
from pathlib import Path

import pytest
from engines import ENGINES, Dask, Local, Ray, Spark, dask_client
from support import ROOT, programs, wait_for

# Engine workers inherit these. The package runs from its source, with the xgbrun on PATH.
SOURCE = os.fspath(ROOT / "dask-bridge" / "src")
sys.path.insert(0, SOURCE)
for name in [name for name in os.environ if name.startswith(("XGBRUN_", "OMP_", "RAY_"))]:
    del os.environ[name]
os.environ.update(
    BRIDGE_TEST=uuid.uuid4().hex,
    PYTHONPATH=SOURCE,
    PATH=os.pathsep.join([os.fspath(ROOT / "bin"), os.fspath(Path(sys.executable).parent), os.environ["PATH"]]),
    OMP_WAIT_POLICY="passive",  # Spinning threads crawl on a busy machine.
    JAVA_HOME=os.fspath(Path(sys.prefix, "lib", "jvm")),
    PYSPARK_PYTHON=sys.executable,
    SPARK_LOCAL_IP="127.0.0.1",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_worker_niceness="0",  # At Ray's default, its workers starve beside the other suites.
    JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # Spark does not live long enough to repay more.
    OPENBLAS_NUM_THREADS="1",
)


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    wait_for(lambda: not programs(), "all xgbrun processes to end")


@pytest.fixture(scope="session")
def shared_client():
    with dask_client() as client:
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2)
    with shared_client.as_current():
        yield shared_client


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    if request.param == "dask":
        yield Dask(request.getfixturevalue("shared_client"))
    elif request.param == "local":  # Only the tests that ask for it get it.
        yield Local()
    else:
        with {"ray": Ray, "spark": Spark}[request.param].start() as started:
            yield started


@pytest.fixture(scope="session")
def polars():
    """It is installed for the other suites, with the same Python."""
    (packages,) = (ROOT / ".tools" / "test" / "lib").glob("python3.??/site-packages")
    sys.path.append(os.fspath(packages))
    try:
        import polars
    finally:
        sys.path.pop()
    return polars
