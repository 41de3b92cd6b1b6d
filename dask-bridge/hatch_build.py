"""Compiles the xgbrun program into the wheel."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The libraries that any system with glibc has.
_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so\.\d+|ld(-linux[-\w]*|64)\.so\.\d+")
# On most architectures, installers know no manylinux tag below this.
_OLDEST_GLIBC = 17
# This requirement names a way to pack relocations, which came with glibc 2.36.
_PACKED_RELOCATIONS = ("GLIBC_ABI_DT_RELR", "GLIBC_2.36")


def platform_tag(program: Path) -> str:
    """Name the oldest glibc that the program runs on, so that pip refuses the wheel on an older system."""
    command = ["readelf", "--wide", "--dynamic", "--version-info", os.fspath(program)]
    described = subprocess.check_output(command, env=os.environ | {"LC_ALL": "C"}, text=True)
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", described)
    minors = [int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", described.replace(*_PACKED_RELOCATIONS))]
    local = sysconfig.get_platform().replace("-", "_")
    if not minors or not all(_GLIBC.fullmatch(library) for library in libraries):
        return local  # It needs something else, such as musl, and so promises nothing about other machines.
    return local.replace("linux", f"manylinux_2_{max(_OLDEST_GLIBC, *minors)}", 1)


class GoBuild(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":  # It uses the xgbrun on PATH.
            return
        repository = Path(self.root).parent
        if not (repository / "go.mod").is_file() or not shutil.which("go"):
            raise RuntimeError("building xgbrun needs its whole repository, Go and a C compiler")
        program = Path(self._folder.name, "xgbrun")
        subprocess.run(
            ["go", "build", "-trimpath", "-ldflags=-s", "-o", program, "./cmd/xgbrun"], cwd=repository, check=True
        )

        build_data["force_include"][str(program)] = "xgbrun/bin/xgbrun"
        build_data["extra_metadata"][str(repository / "LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform_tag(program)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
