"""The distribution installs, and trains with nothing from the checkout."""

import importlib.metadata
import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement
from support import ROOT

pytestmark = pytest.mark.builds

SCRIPT = """
import pathlib, shutil, sys, dask.datasets, distributed, xgbrun.dask

if __name__ == "__main__":
    package = pathlib.Path(xgbrun.__file__).parent
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists() and not shutil.which("xgbrun")
    with distributed.Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        result = xgbrun.dask.train(client, dask.datasets.timeseries(end="2000-01-03", freq="60s"), label="x", rounds=3)
    print([worker.rows for worker in result.workers], result.booster().num_boosted_rounds())
"""


def wheel(repository):
    (repository / ".tools").symlink_to(ROOT / ".tools")
    subprocess.run(["make", "wheel", "-o", ".tools/bridge/ready"], cwd=repository, check=True)
    (built,) = (repository / "dist").iterdir()
    with zipfile.ZipFile(built) as archive:
        archive.extractall(repository / "unpacked")
    check_tag(built.name, repository / "unpacked" / "xgbrun" / "bin" / "xgbrun")
    (distribution,) = importlib.metadata.distributions(path=[repository / "unpacked"])
    check_requirements(distribution)
    return built


def check_tag(name, program):
    symbols = subprocess.check_output(["objdump", "--dynamic-syms", program], text=True)
    newest = max(17, *map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    assert name.endswith(f"-py3-none-manylinux_2_{newest}_{platform.machine()}.whl")


def check_requirements(distribution):
    """Only its own extra installs a distribution of XGBoost, since each overwrites the other."""
    requirements = [Requirement(line) for line in distribution.requires]
    for extra in ("", "dask", "ray", "spark", "xgboost", "xgboost-cpu"):
        names = {r.name for r in requirements if not r.marker or r.marker.evaluate({"extra": extra})}
        assert "pyarrow" in names
        assert names & {"xgboost", "xgboost-cpu"} == {extra} & {"xgboost", "xgboost-cpu"}


def git_url(repository):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--message", "test"]):
        subprocess.run(["git", *words], cwd=repository, check=True)
    return f"git+{repository.as_uri()}#subdirectory=dask-bridge"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_trains(tmp_path, source):
    repository, python = tmp_path / "repository", tmp_path / "env" / "bin" / "python"
    shutil.copytree(
        ROOT,
        repository,
        ignore=lambda folder, _: [".git", ".tools", "bin", "dist", "lib"] if folder == str(ROOT) else [],
    )
    # The dependencies come from this Python's packages, so no index is needed.
    subprocess.run(
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", python.parents[1]], check=True
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [
        python,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        source(repository),
    ]
    subprocess.run(install, env=environment, check=True)
    shutil.rmtree(repository)

    (tmp_path / "main.py").write_text(SCRIPT)
    environment["PATH"] = os.defpath
    printed = subprocess.check_output([python, "main.py"], cwd=tmp_path, env=environment, text=True)
    assert printed == "[1440, 1440] 3\n"


@pytest.mark.parametrize(
    ("call", "flags", "tag"),
    [
        ("puts", [], "manylinux_2_17"),
        ("getrandom", [], "manylinux_2_25"),
        ("puts", ["-Wl,--no-as-needed", "-lgcc_s"], "linux"),
    ],
)
def test_the_tag_follows_what_the_program_needs(tmp_path, call, flags, tag):
    source = f"void {call}(void); void use(void) {{ {call}(); }}"
    compile_ = ["gcc", "-shared", "-fPIC", "-fno-builtin", "-xc", "-", "-o", tmp_path / "program", *flags]
    subprocess.run(compile_, input=source, text=True, check=True)
    platform_tag = runpy.run_path(ROOT / "dask-bridge" / "hatch_build.py")["platform_tag"]
    assert platform_tag(tmp_path / "program") == f"{tag}_{platform.machine()}"
