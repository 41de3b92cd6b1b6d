"""The three ways to install work outside the checkout."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FLIGHTS, ROOT, SHORT_JOB, environment

pytestmark = pytest.mark.builds

TRAIN = ["train", "--data", FLIGHTS / "valid", "--label", "late", "--rounds", "2", "--workers", "2", "--model", "m.ubj"]
MODULE = "github.com/xgbrun/xgbrun"
VERSION = "v0.99.0"


def run(*words, cwd, **env):
    return subprocess.check_output(words, cwd=cwd, env=environment(**env), text=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What git would commit of the checkout, by way of a URL."""
    folder = tmp_path_factory.mktemp("git")
    git = [
        "git",
        "--git-dir",
        folder / "origin",
        "--work-tree",
        ROOT,
        "-c",
        "user.name=test",
        "-c",
        "user.email=t@example.invalid",
    ]
    run("git", "init", "--quiet", "--bare", "origin", cwd=folder)
    run(*git, "add", "--", ".", cwd=ROOT)
    run(*git, "commit", "--quiet", "--message", "test", cwd=ROOT)
    run("git", "clone", "--quiet", (folder / "origin").as_uri(), "clone", cwd=folder)
    return folder / "clone"


def test_the_bundle_trains_anywhere_with_an_empty_environment(tmp_path):
    bundle = ROOT / run("make", "--silent", "dist", cwd=ROOT).split()[-1]
    shutil.unpack_archive(bundle, tmp_path / "some where")
    (home,) = (tmp_path / "some where").iterdir()
    (link := tmp_path / "xgbrun").symlink_to(home / "bin" / "xgbrun")
    subprocess.run([link, *TRAIN], cwd=tmp_path, env={}, check=True)
    assert str(home) in subprocess.check_output([link, "version"], env={}, text=True)
    assert str(ROOT) not in run("ldd", home / "lib" / "libxgboost.so", cwd=tmp_path)

    packages = [path for path in (home / "licenses").iterdir() if (path / "SPDX").exists()]
    assert any(path.name.startswith("libxgboost") for path in packages)
    modules = set(run("go", "version", "-m", link, cwd=tmp_path).split("\tdep\t")[1:])
    for folder in packages + [home / "licenses" / module.split()[0] for module in modules]:
        assert [file for file in folder.iterdir() if file.is_file() and file.name != "SPDX"], folder


def publish(clone, proxy):
    """Lay the clone out as a Go proxy serves a module. Return a GOPROXY that has it, and then the cached ones."""
    folder = proxy / MODULE / "@v"
    folder.mkdir(parents=True)
    (folder / "list").write_text(VERSION)
    (folder / f"{VERSION}.info").write_text(json.dumps({"Version": VERSION}))
    shutil.copy(clone / "go.mod", folder / f"{VERSION}.mod")
    run("git", "archive", f"--prefix={MODULE}@{VERSION}/", "--output", folder / f"{VERSION}.zip", "HEAD", cwd=clone)
    cache, usual = run("go", "env", "GOMODCACHE", "GOPROXY", cwd=clone).splitlines()
    return f"{proxy.as_uri()},{Path(cache, 'cache', 'download').as_uri()},{usual}"


def test_go_install(clone, bench, undisturbed):
    """Go refuses a module with a replace directive, too many bytes, or a file name that is not portable."""
    # A cache of its own keeps the made-up version out of the user's.
    modules = bench.dir / "modules"
    go = {"GOPROXY": publish(clone, bench.dir / "proxy"), "GOSUMDB": "off", "GOMODCACHE": modules, "GOBIN": bench.dir}
    run("go", "install", "-trimpath", "-modcacherw", f"{MODULE}/cmd/xgbrun@{VERSION}", cwd=bench.dir, **go)
    shutil.rmtree(modules)

    conda = (ROOT / "lib/libxgboost.so").resolve().parents[1]
    job = {**SHORT_JOB, "workers": 2, "binary": bench.dir / "xgbrun", "cwd": bench.dir, "env": {"CONDA_PREFIX": conda}}
    bench.train(**job).same_as(undisturbed)
    disturbed = bench.start("train", **job)
    with disturbed.paused(round=1):
        os.kill(disturbed.pid(0), signal.SIGKILL)
    disturbed.finish().same_as(undisturbed)
    assert disturbed.summary["restarts"] == 1


def test_another_module_imports_it(clone, tmp_path):
    shutil.copy(clone / "examples" / "frames" / "main.go", tmp_path)
    shutil.copy(clone / "go.sum", tmp_path)
    (tmp_path / "go.mod").write_text(f"module other\ngo 1.26.0\nrequire {MODULE} v0.0.0\nreplace {MODULE} => {clone}\n")
    run("go", "build", "-trimpath", "-mod=mod", cwd=tmp_path)
    assert "partition 1: " in run(tmp_path / "other", cwd=tmp_path, PATH=ROOT / "bin")
