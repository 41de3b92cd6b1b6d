import pytest
from runtime import Runtime


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    made = Runtime(tmp_path_factory.mktemp("containerd"))
    yield made
    made.close()
