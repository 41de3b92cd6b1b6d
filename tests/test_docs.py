"""The tests that the docs name as proof exist, and their commands run."""

import re
import subprocess

import pyarrow.parquet as pq
import pytest
from harness import FLIGHTS, ROOT, SOAK, environment


def test_every_test_named_in_the_docs_exists():
    sources = [*ROOT.glob("*_test.go"), *ROOT.glob("[a-z]*/**/*_test.go"), *ROOT.glob("[a-z]*/**/test_*.py")]
    defined = {name for path in sources for name in re.findall(r"^(?:def|func) (\w+)", path.read_text(), re.M)}
    pattern = r"`(test_\w+|(?:Test|Fuzz)[A-Z]\w+)`"
    named = {name for path in ROOT.glob("docs/*.md") for name in re.findall(pattern, path.read_text())}
    assert named
    assert named - defined == set()


def write_every_hundredth_flight(folder):
    for path in FLIGHTS.rglob("*.parquet"):
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        table = pq.read_table(path)
        pq.write_table(table.take(list(range(0, len(table), 100))), copy)


@pytest.mark.soak
@pytest.mark.parametrize("page", ["README.md", "docs/workflow.md", "docs/cli.md"])
def test_the_commands_on_the_sample_data_run(tmp_path, page):
    (tmp_path / "bin").symlink_to(ROOT / "bin")
    if SOAK:
        (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    else:
        write_every_hundredth_flight(tmp_path)
    (tmp_path / "demo").mkdir()
    text = (ROOT / page).read_text().replace("\\\n", "")
    commands = re.findall(r"^bin/xgbrun (?!tracker).*", text, re.M)
    for job in re.findall(r"```yaml\n(.*?)```", text, re.S):
        (tmp_path / "job.yaml").write_text(job)
        commands.append("bin/xgbrun train --config job.yaml")
    assert commands
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, env=environment(), check=True)
