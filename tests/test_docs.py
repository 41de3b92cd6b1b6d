"""The tests that the docs name as proof exist, and their commands run."""

import re
import subprocess

import pytest
from harness import ROOT, environment


def test_every_test_named_in_the_docs_exists():
    sources = [*ROOT.glob("*_test.go"), *ROOT.glob("[a-z]*/**/*_test.go"), *ROOT.glob("[a-z]*/**/test_*.py")]
    defined = {name for path in sources for name in re.findall(r"^(?:def|func) (\w+)", path.read_text(), re.M)}
    pattern = r"`(test_\w+|(?:Test|Fuzz)[A-Z]\w+)`"
    named = {name for path in ROOT.glob("docs/*.md") for name in re.findall(pattern, path.read_text())}
    assert named
    assert named - defined == set()


@pytest.mark.parametrize("page", ["README.md", "docs/workflow.md", "docs/cli.md"])
def test_the_commands_on_the_sample_data_run(tmp_path, page):
    for name in ("bin", "testdata"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "demo").mkdir()
    text = (ROOT / page).read_text().replace("\\\n", "")
    commands = re.findall(r"^bin/xgbrun (?!tracker).*", text, re.M)
    for job in re.findall(r"```yaml\n(.*?)```", text, re.S):
        (tmp_path / "job.yaml").write_text(job)
        commands.append("bin/xgbrun train --config job.yaml")
    assert commands
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, env=environment(), check=True)
