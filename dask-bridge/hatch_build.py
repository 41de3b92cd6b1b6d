"""Compiles the xgbrun program into the wheel."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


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
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
