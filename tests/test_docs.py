"""The tests that the docs name as proof exist."""

import re

from harness import ROOT


def test_every_test_named_in_the_docs_exists():
    sources = [*ROOT.glob("*_test.go"), *ROOT.glob("[a-z]*/**/*_test.go"), *ROOT.glob("[a-z]*/**/test_*.py")]
    defined = {name for path in sources for name in re.findall(r"^(?:def|func) (\w+)", path.read_text(), re.M)}
    pattern = r"`(test_\w+|(?:Test|Fuzz)[A-Z]\w+)`"
    named = {name for path in ROOT.glob("docs/*.md") for name in re.findall(pattern, path.read_text())}
    assert named
    assert named - defined == set()
