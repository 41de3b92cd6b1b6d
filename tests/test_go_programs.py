"""Builds the example programs, and one in a module of its own, and runs them."""

import os
import shutil
import subprocess

import pytest
from harness import BINARY, FLIGHTS, ROOT, environment

pytestmark = pytest.mark.builds

LIBRARY = {"XGBRUN_LIBXGBOOST": ROOT / "lib"}
ON_PATH = {"PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"}


def run(*words, cwd=ROOT, **env):
    done = subprocess.run(words, cwd=cwd, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_driver_without_the_binding_finds_its_workers_on_the_path():
    """TestTheDriverSideBuildsWithoutCgo checks that this program needs no cgo."""
    printed = run("go", "run", "./examples/frames", **ON_PATH)
    assert printed == "partition 0: [150 310]\npartition 1: [240 420]\n"


def test_the_example_with_its_own_code():
    *counts, recall = run("go", "run", "./examples/custom", FLIGHTS, **LIBRARY).splitlines()
    assert counts == [f"rank {rank}: 60000 of 120000 values" for rank in (0, 1)]
    assert 0.5 < float(recall.removeprefix("recall ")) < 1


@pytest.fixture(scope="module")
def v15(tmp_path_factory):
    module = tmp_path_factory.mktemp("v15")
    shutil.copy(ROOT / "tests/v15/main.go", module)
    run("go", "mod", "init", "example.com/v15", cwd=module)
    run("go", "mod", "edit", f"-replace=github.com/xgbrun/xgbrun={ROOT}", cwd=module)
    run("go", "mod", "edit", "-require=github.com/xgbrun/xgbrun@v0.0.0", cwd=module)
    run("go", "build", "-mod=mod", "-o", "program", ".", cwd=module)
    return module / "program"


@pytest.mark.parametrize(("workers", "form"), [("own", "frame"), ("own", "readers"), ("path", "frame")])
def test_a_program_with_the_parquet_reader_of_arrow_v15(v15, bench, workers, form):
    paths = sorted((FLIGHTS / "train").glob("*.parquet"))
    expected = bench.train(data=paths, label="late", rounds=5)
    run(v15, workers, form, bench.dir / "model.ubj", *paths, **(LIBRARY if workers == "own" else ON_PATH))
    assert (bench.dir / "model.ubj").read_bytes() == expected.model.read_bytes()
