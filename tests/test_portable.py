"""The code that shapes a model computes the same bits on every machine. Package portable explains how."""

import re
import subprocess

import pytest
from harness import ROOT, environment

TRAIN = ROOT / "internal" / "train"
NAMES = ("portable", "exact", "gradient", "objective", "metric", "cuts", "schedule", "evaluation")
PACKAGES = [TRAIN / name for name in NAMES]
# All that these functions of package math do is exact, or rounded as IEEE 754 prescribes.
SAFE = "Abs Ceil Copysign Float32bits Float32frombits Float64bits Float64frombits Floor Frexp Inf IsInf IsNaN Ldexp NaN"


def test_only_exact_functions_of_package_math_are_called():
    sources = [path for package in PACKAGES for path in package.glob("*.go") if not path.name.endswith("_test.go")]
    called = {name for path in sources for name in re.findall(r"\bmath\.(\w+)\(", path.read_text())}
    assert "Ldexp" in called and called <= {*SAFE.split(), "Nextafter32", "Signbit", "Sqrt", "Trunc"}


@pytest.mark.builds
def test_no_multiplication_is_fused_with_an_addition():
    """For arm64, the compiler fuses wherever the language lets it."""
    listing = subprocess.run(
        ["go", "build", "-gcflags=-S", *PACKAGES],
        cwd=ROOT,
        env=environment(GOARCH="arm64"),
        capture_output=True,
        text=True,
    )
    assert listing.returncode == 0 and "FMULD" in listing.stderr, listing.stderr[-3000:]
    assert re.findall(r"\((\S+)\)\s+FN?M(?:ADD|SUB)[SD]\b", listing.stderr) == []
