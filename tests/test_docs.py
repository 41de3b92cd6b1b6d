"""Only docs/guarantees.md names tests, the tests that it names exist, and the commands in the docs run."""

import json
import os
import re
import subprocess

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import xgboost
from harness import FLIGHTS, ROOT, SOAK, environment

GUARANTEES = ROOT / "docs" / "guarantees.md"
# The name of a pytest or Go test. A file such as test_docs.py does not count.
TEST_NAME = re.compile(r"\b(?:test_\w+|(?:Test|Fuzz)[A-Z]\w*)\b(?!\.py)")


def project_files(pattern):
    """Find files in the root and below it, but not in hidden folders such as .tools."""
    return [*ROOT.glob(pattern), *ROOT.glob(f"[a-z]*/**/{pattern}")]


def test_every_test_named_in_the_guarantees_exists():
    sources = project_files("*_test.go") + project_files("test_*.py")
    defined = {name for path in sources for name in re.findall(r"^ *(?:def|func) (\w+)", path.read_text(), re.M)}
    named = set(TEST_NAME.findall(GUARANTEES.read_text()))
    assert named
    assert named - defined == set()


def test_no_other_page_names_a_test():
    pages = [page for page in project_files("*.md") if page != GUARANTEES]
    assert {ROOT / "README.md", ROOT / "docs" / "recovery.md", ROOT / "dask-bridge" / "README.md"} <= set(pages)
    named = [f"{page.relative_to(ROOT)}: {name}" for page in pages for name in TEST_NAME.findall(page.read_text())]
    assert named == []


def write_every_hundredth_flight(folder):
    for path in FLIGHTS.rglob("*.parquet"):
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        table = pq.read_table(path)
        pq.write_table(table.take(list(range(0, len(table), 100))), copy)


def test_the_first_command_of_the_readme_prints_the_lines_that_it_shows(tmp_path):
    readme = (ROOT / "README.md").read_text()
    command, shown = re.search(r"^(xgbrun train .*?)\n```\n\n```\n(.*?)```", readme, re.M | re.S).groups()
    flights = pq.read_table(FLIGHTS / "train").slice(0, 1000)
    late = flights["late"].cast(pa.bool_())
    pyarrow.csv.write_csv(flights.drop_columns("late").append_column("late", late), tmp_path / "flights.csv")
    env = environment(PATH=f"{ROOT / 'bin'}:{os.environ['PATH']}")
    printed = subprocess.run(command.split(), cwd=tmp_path, env=env, check=True, capture_output=True, text=True).stderr

    def wording(output):
        """Keep the lines that have words, without their figures and units. The row of the table has a host name."""
        lines = [line for line in output.splitlines() if line[:1].isalpha()]
        return {" ".join(re.sub(r"[\d.]+( [KMGT]iB)?", "N", line).split()) for line in lines}

    assert wording(shown)
    assert wording(shown) <= wording(printed)


WRITE_ORDERS = """
import datetime, deltalake, pyarrow
orders = [
    {
        "day": datetime.date(2023, 12, 1) + datetime.timedelta(n // 2),
        "country": ["DE", "FR"][n % 2],
        "customer": {"age": 20 + n % 50, "tier": "abc"[n % 3]},
        "price": float(n % 17),
        "returned": n % 17 > 11,
    }
    for n in range(600)
]
deltalake.write_deltalake("lake/orders", pyarrow.Table.from_pylist(orders), partition_by=["country"])
"""


def test_the_readme_goes_from_a_delta_table_to_a_model(tmp_path):
    subprocess.run([ROOT / ".tools/delta/bin/python", "-c", WRITE_ORDERS], cwd=tmp_path, check=True)
    command = re.search(r"^xgbrun train --data lake/orders[^`]*", (ROOT / "README.md").read_text(), re.M)[0]
    env = environment(PATH=f"{ROOT / 'bin'}:{os.environ['PATH']}")
    summary = subprocess.check_output(["bash", "-c", command.strip() + " --json"], cwd=tmp_path, env=env)
    days = {entry["set"]: entry["rows"] for entry in json.loads(summary)["lineage"]["inputs"]}
    assert days == {"data": 31 + 29 + 31 + 30 + 31, "valid": 30}
    features = xgboost.Booster(model_file=tmp_path / "returns.ubj").feature_names
    assert features == ["customer.age", "customer.tier", "price"]


@pytest.mark.soak
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{name}.md"
            for name in ("workflow", "tuning", "cli", "selecting", "prediction", "evaluation", "same-model")
        ),
    ],
)
def test_the_commands_on_the_sample_data_run(tmp_path, page):
    (tmp_path / "bin").symlink_to(ROOT / "bin")
    if SOAK:
        (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    else:
        write_every_hundredth_flight(tmp_path)
    (tmp_path / "demo").mkdir()
    text = (ROOT / page).read_text().replace("\\\n", "")
    commands = re.findall(r"^bin/xgbrun (?!tracker).*|^cmp .*", text, re.M)
    for job in re.findall(r"```yaml\n(.*?)```", text, re.S):
        (tmp_path / "job.yaml").write_text(job)
        commands.append(f"bin/xgbrun {'tune' if 'search:' in job else 'train'} --config job.yaml")
    assert commands
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, env=environment(), check=True)
