"""The three ways to install work outside the checkout."""

import shutil
import subprocess

import pytest
from harness import FLIGHTS, ROOT, environment

pytestmark = pytest.mark.builds

TRAIN = ["train", "--data", FLIGHTS / "valid", "--label", "late", "--rounds", "2", "--workers", "2", "--model", "m.ubj"]
MODULE = "github.com/xgbrun/xgbrun"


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


def test_go_install(clone, tmp_path):
    run("go", "install", "-trimpath", "./cmd/xgbrun", cwd=clone, GOBIN=tmp_path)
    run(tmp_path / "xgbrun", *TRAIN, cwd=tmp_path, XGBRUN_LIBXGBOOST=ROOT / "lib")
    assert (tmp_path / "m.ubj").stat().st_size > 1000


def test_another_module_imports_it(clone, tmp_path):
    shutil.copy(clone / "examples" / "frames" / "main.go", tmp_path)
    shutil.copy(clone / "go.sum", tmp_path)
    (tmp_path / "go.mod").write_text(f"module other\ngo 1.26.0\nrequire {MODULE} v0.0.0\nreplace {MODULE} => {clone}\n")
    run("go", "build", "-trimpath", "-mod=mod", cwd=tmp_path)
    assert "partition 1: " in run(tmp_path / "other", cwd=tmp_path, PATH=ROOT / "bin")
