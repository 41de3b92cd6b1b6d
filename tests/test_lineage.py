"""The job in a run's lineage gives the same bytes again, and nothing of the lineage is in the model."""

import datetime
import hashlib
import html
import json
import re
import subprocess

import pytest
import xgboost
from harness import BINARY, ROOT, SECRET, binary, environment, listing, put

APPEND = """
import sys, deltalake, pyarrow.parquet
deltalake.write_deltalake(sys.argv[1], pyarrow.parquet.read_table(sys.argv[2]), mode="append")
"""
SAMPLED = {"objective": "binary:logistic", "subsample": 0.7, "max_depth": 3}


def append_to(table, rows):
    subprocess.run([ROOT / ".tools/delta/bin/python", "-c", APPEND, table, rows], check=True)


def rerun(bench, lineage, command="train", **options):
    """Run the job of a lineage, from another folder and with outputs of its own."""
    path = bench.dir / f"{lineage['run']}.json"
    path.write_text(json.dumps(lineage["job"], indent="\t"))
    return bench.start(command, config=path, cwd="/", **options).finish()


@pytest.fixture(scope="module")
def data(shared_bench):
    return shared_bench.write("data", binary(1500), cuts=[400])


def test_a_job_on_a_table_gives_the_same_bytes_after_an_append(bench):
    def append(name, seed):
        append_to(bench.dir / "sales", bench.write(name, put(binary(1000, seed), id=list(range(1000)))))

    append("monday", 1)
    (bench.dir / "names").write_text("a\nci*\n")
    chosen = {"features": "@names", "where": "n < 40", "valid_where": "id >= 800"}
    before = datetime.datetime.now(datetime.UTC) - datetime.timedelta(milliseconds=1)
    first = bench.train(
        data="sales", **chosen, p=SAMPLED, workers=2, checkpoint="kept", report="run.html", cwd=bench.dir, env=SECRET
    )
    lineage = first.summary["lineage"]
    started, ended = (datetime.datetime.fromisoformat(lineage[key]) for key in ("started", "ended"))
    assert before <= started < ended <= datetime.datetime.now(datetime.UTC)
    assert lineage["versions"]["libxgboost"] == xgboost.__version__
    assert {(each["format"], each["version"]) for each in lineage["inputs"]} == {("delta", "0")}
    assert sum(each["rows"] for each in lineage["inputs"]) == (binary(1000, 1)["n"].to_numpy() < 40).sum()
    assert not {"cluster", "checkpoint"} & lineage["job"].keys()
    assert "caveats" not in lineage
    assert SECRET["XGBRUN_SECRET"] not in first.stdout
    assert first.events("done")[0]["summary"]["lineage"] == lineage
    shown = re.search(r'<pre id="job">(.*?)</pre>', (bench.dir / "run.html").read_text(), re.S)[1]
    assert json.loads(html.unescape(shown)) == lineage["job"]
    for text in (lineage["run"], lineage["started"][:10], bench.dir.name, "sales"):
        assert text.encode() not in first.model.read_bytes()

    append("tuesday", 2)
    (bench.dir / "names").unlink()
    again = rerun(bench, lineage)
    again.same_as(first)
    assert again.summary["lineage"]["run"] != lineage["run"]
    assert rerun(bench, lineage, as_of=1).summary["rows"] > first.summary["rows"]

    scored = bench.start("predict", model=first.model, data=bench.dir / "sales", where="id < 5", keep="id").finish()
    append("wednesday", 3)
    assert len(scored.table) == 10
    assert rerun(bench, scored.summary["lineage"], "predict").table == scored.table
    assert scored.summary["lineage"]["input_model_sha256"] == hashlib.sha256(first.model.read_bytes()).hexdigest()


def test_relative_paths_mean_what_they_do_in_the_shell(bench, data):
    real, link = bench.dir / "run[1]", bench.dir / "link"
    (real / "deep").mkdir(parents=True)
    link.symlink_to(real / "deep")
    append_to(bench.dir / "sales", data)
    (bench.dir / "sales").rename(real / "sales")  # deltalake cannot write to such a name.
    bench.write("run[1]/later", binary(100))
    inside = {"cwd": link, "env": {"PWD": str(link)}}

    first = bench.train(data="../sales", valid="../later/*.parquet", **inside)
    assert [each["format"] for each in first.summary["lineage"]["inputs"]] == ["delta", "files"]
    rerun(bench, first.summary["lineage"]).same_as(first)
    bench.train(data="../sales", valid="../later/*.parquet", hosts=listing(bench.agent()), **inside).same_as(first)
    bench.start("predict", model=first.model, data="../later", out="../scores/", **inside).finish()
    assert (real / "scores/_SUCCESS").exists()


def test_tables_of_the_hosts_at_different_versions_are_not_given_one(bench, data):
    for host in ("a", "b", "b"):
        append_to(bench.dir / host / "sales", data)
    agents = [bench.agent(cwd=bench.dir / host, node=host) for host in "ab"]
    lineage = bench.train(data="sales", hosts=listing(*agents), local_data=True).summary["lineage"]
    assert [each["version"] for each in lineage["inputs"]] == ["0", "1"]
    assert "table_versions" not in lineage["job"]
    assert any("different versions of sales" in caveat for caveat in lineage["caveats"])


def test_the_job_runs_as_it_is_with_its_parameters_and_its_first_model(bench, data):
    start = bench.train(
        data=data, drop="city", rounds=2, p={"objective": "reg:quantileerror", "quantile_alpha": "0.1,0.9"}
    )
    job = {
        "data": str(data),
        "label": "y",
        "drop": "city",
        "init_model": str(start.model),
        "model": "model.json",
        "params": {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9], "gamma": 1e-7, "max_depth": 1},
    }
    (bench.dir / "job.yaml").write_text(json.dumps(job))
    sampled = {"subsample": 0.5, "seed": 2**53 + 1}
    first = bench.start("train", config="job.yaml", model="model.json", p=sampled, cwd=bench.dir).finish()
    lineage, model = first.summary["lineage"], (bench.dir / "model.json").read_bytes()
    assert lineage["input_model_sha256"] == hashlib.sha256(start.model.read_bytes()).hexdigest()
    assert (lineage["job"]["rounds"], lineage["job"]["sketch"]) == (100, "global")
    assert lineage["job"]["params"].items() >= job["params"].items()

    (bench.dir / "model.json").unlink()
    (bench.dir / "again.json").write_text(json.dumps(lineage["job"]))
    subprocess.run([BINARY, "train", "--config", bench.dir / "again.json"], cwd="/", env=environment(), check=True)
    assert (bench.dir / "model.json").read_bytes() == model


def test_a_job_that_ran_out_of_time_is_repeated_by_its_rounds(bench, data):
    first = bench.train(data=data, valid_fraction=0.2, rounds=10**7, max_time="3s", p={**SAMPLED, "max_depth": 8})
    lineage = first.summary["lineage"]
    assert first.summary["stopped_by"] == "max_time"
    assert (lineage["job"]["rounds"], "max_time" in lineage["job"]) == (first.summary["rounds"], False)
    assert lineage["inputs"][0]["path"] == str(data)
    assert rerun(bench, lineage).model.read_bytes() == first.model.read_bytes()


def test_a_model_that_depends_on_its_workers_says_so_and_names_them(bench, data):
    first = bench.train(data=data, workers=2, threads=1, p={**SAMPLED, "num_parallel_tree": 2})
    lineage = first.summary["lineage"]
    assert lineage["job"]["cluster"] == {"workers": 2, "threads": 1}
    assert "depend on the workers" in lineage["caveats"][0]
    rerun(bench, lineage).same_as(first)


def test_cross_validation_is_repeated_with_its_search(bench, data):
    first = bench.start("cv", data=data, label="y", rounds=3, p={"max_depth": "2,3", "subsample": 0.8}).finish().summary
    lineage = first["summary"]["lineage"]
    assert (lineage["job"]["folds"], lineage["job"]["search"]) == (5, {"max_depth": ["2", "3"]})
    assert "valid_fraction" not in lineage["job"]
    assert rerun(bench, lineage, "cv").summary["candidates"] == first["candidates"]
