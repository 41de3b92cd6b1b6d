"""No released command or flag is lost. testdata/released/README.md describes the records."""

import os
import re
import subprocess
import sys

from harness import BINARY, ROOT, environment

RECORD = ROOT / "testdata" / "released" / "flags.txt"


def output(*words):
    done = subprocess.run(words, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_line(*command):
    """Yield a line for a command, for each of its flags and shorthands, and so on for the commands under it."""
    name, text = " ".join(["xgbrun", *command]), output(BINARY, *command, "--help")
    yield name
    for short, long, value in re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)( [^ ]+)?", text.partition("\nFlags:")[2], re.M):
        yield f"{name} {long}{' VALUE' if value else ''}"
        if short:
            yield f"{name} {short} is {long}"
    listing = text.partition("\nAvailable Commands:\n")[2].partition("\n\n")[0]
    for line in listing.splitlines():
        yield from command_line(*command, line.split()[0])


def test_no_command_or_flag_is_lost():
    present = set(command_line())
    if os.environ.get("RECORD_RELEASE") == "1":
        RECORD.write_text("\n".join(sorted(present.union(RECORD.read_text().splitlines()))) + "\n")
    assert set(RECORD.read_text().strip().split("\n")) - present == set()


def test_the_descriptor_of_the_bridge_is_that_of_the_proto_file(tmp_path):
    """tests/released compares the descriptor with the released protocol."""
    compiled = tmp_path / "runner.binpb"
    output(sys.executable, "-m", "grpc_tools.protoc", "plugin/runner.proto", "-I.", f"--descriptor_set_out={compiled}")
    assert compiled.read_bytes() == (ROOT / "dask-bridge/src/xgbrun/runner.binpb").read_bytes(), "run make proto"
