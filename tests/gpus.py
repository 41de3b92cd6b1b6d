"""What a machine with GPUs and pip's xgboost looks like to a worker, without any GPU. See the C files in fake_gpus/."""

import json
import subprocess
import uuid

from harness import ROOT

SOURCES = ROOT / "tests" / "fake_gpus"


def compile_library(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *options], input=source, check=True)


def gpu(number):
    """The UUID of a fake GPU."""
    return f"GPU-{uuid.UUID(bytes=bytes([number] * 16))}"


class FakeGPUs:
    def __init__(self, folder):
        self.logs, self.driver = folder / "logs", folder / "driver"
        self.logs.mkdir()
        self.library = folder / "site-packages/xgboost/lib/libxgboost.so"
        self.nccl = folder / "site-packages/nvidia/nccl/lib/libnccl.so.2"
        compile_library(self.driver / "libcuda.so.1", (SOURCES / "driver.c").read_bytes())
        compile_library(self.nccl, b"int ncclGetVersion(int *version) { return 0; }")

        # Under another name, so that a copy of both libraries can lie in one folder.
        real, renamed = (ROOT / "lib/libxgboost.so").resolve(), folder / "libxgb-cpu.so.3"
        renamed.write_bytes(real.read_bytes().replace(b"libxgboost.so.3\0", b"libxgb-cpu.so.3\0"))
        links = [f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN:{folder}:{real.parent}", renamed]
        compile_library(self.library, (SOURCES / "xgboost.c").read_bytes(), f'-DLOGS="{self.logs}"', *links)

    def env(self, gpus="0,1,2,3", **more):
        return {"XGBRUN_LIBXGBOOST": self.library, "LD_LIBRARY_PATH": self.driver, "FAKE_GPUS": gpus, **more}

    def told(self, run, rank, name):
        """The values that a rank's library has noted under a name."""
        lines = (self.logs / str(run.pid(rank))).read_text().splitlines()
        return {value for noted, _, value in (line.partition(" ") for line in lines) if noted == name}

    def nccl_of(self, run, rank):
        (config,) = self.told(run, rank, "joined")
        return json.loads(config)["dmlc_nccl_path"]
