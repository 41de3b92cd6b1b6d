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
from support import LONG_JOB, ROOT, cli_train, rows, write

pytestmark = pytest.mark.builds

# It trains without a cluster, and then on Dask, where it kills rank 1 at the first checkpoint.
SCRIPT = f"""
import os, pathlib, shutil, signal, sys, dask.dataframe, distributed, xgbrun.dask

victims, killed = [], []

def kill_once(event):
    if event["event"] == "worker" and event["rank"] == 1:
        victims.append(event["pid"])
    if event["event"] == "checkpoint" and not killed:
        killed.append(victims[0])
        os.kill(victims[0], signal.SIGKILL)

if __name__ == "__main__":
    package = pathlib.Path(xgbrun.__file__).parent
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists() and not shutil.which("xgbrun")
    clean = xgbrun.train("train", workers=2, **{LONG_JOB})
    with distributed.Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        disturbed = xgbrun.dask.train(client, dask.dataframe.read_parquet("train"), on_event=kill_once, **{LONG_JOB})
    pathlib.Path("clean.ubj").write_bytes(clean.model)
    pathlib.Path("disturbed.ubj").write_bytes(disturbed.model)
    print(clean.restarts, disturbed.restarts)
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

    expected, _ = cli_train(tmp_path, write(tmp_path / "train", rows(1000), parts=2), **LONG_JOB)
    (tmp_path / "main.py").write_text(SCRIPT)
    environment["PATH"] = os.defpath
    printed = subprocess.check_output([python, "main.py"], cwd=tmp_path, env=environment, text=True)
    assert printed == "0 1\n"
    assert (tmp_path / "clean.ubj").read_bytes() == (tmp_path / "disturbed.ubj").read_bytes() == expected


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
