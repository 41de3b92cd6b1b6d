import gc
import os
import socket

import pytest
from azurite import Azure
from fake_gcs import GCS
from gpus import FakeGPUs
from harness import SHORT_JOB, Bench
from network import Network, isolate
from s3 import S3


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("hosts"):
        isolate()


def pytest_collection_finish():
    gc.freeze()  # A collection over all imported modules would make a test miss its moment in a short job.


@pytest.fixture(scope="session", autouse=True)
def race_reports(tmp_path_factory):
    """The folder into which any process that has the race detector writes its report, before it halts."""
    folder = tmp_path_factory.mktemp("races")
    os.environ["GORACE"] = f"halt_on_error=1 exitcode=66 atexit_sleep_ms=0 log_path='{folder}/race'"
    return folder


@pytest.fixture(autouse=True)
def no_data_race(race_reports):
    """A driver restarts a worker that halts and may still succeed, so only the reports are sure to show a race."""
    yield
    text = ""
    for report in race_reports.iterdir():
        text += report.read_text()
        report.unlink()
    if text:
        pytest.fail(text, pytrace=False)


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("shared"))
    yield made
    made.close()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """SHORT_JOB on three workers, with nothing in its way."""
    return Bench(tmp_path_factory.mktemp("undisturbed")).train(**SHORT_JOB, workers=3)


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    made = Network(tmp_path_factory.mktemp("network"))
    yield made
    made.close()


@pytest.fixture
def network(hosts):
    yield hosts
    hosts.mend()


@pytest.fixture(scope="session")
def fake_gpus(tmp_path_factory):
    return FakeGPUs(tmp_path_factory.mktemp("gpus"))


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def start_store(tmp_path_factory):
    """Start a kind of store when a file's first test asks for it. Later ones get the same, with its proxy reset."""
    started = {}

    def start(kind):
        if kind not in started:
            started[kind] = kind(tmp_path_factory.mktemp(kind.scheme))
        started[kind].reset()
        return started[kind]

    yield start
    for store in started.values():
        store.close()


@pytest.fixture
def s3(start_store):
    return start_store(S3)


@pytest.fixture
def gcs(start_store):
    return start_store(GCS)


@pytest.fixture
def azure(start_store):
    return start_store(Azure)
