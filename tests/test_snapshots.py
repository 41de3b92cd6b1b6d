"""A job keeps to one version of a table while writers go on. The tests write the Delta log themselves."""

import json
import os
import signal

import pyarrow.parquet as pq
import pytest
from harness import SECRET, binary, listing, put

TABLE = put(binary(1500), part=[row // 500 for row in range(1500)])
PARTS = [TABLE.slice(start, 500) for start in (0, 500, 1000)]
TYPES = {"a": "double", "b": "double", "n": "long", "city": "string", "y": "long", "part": "long"}
JOB = {"label": "y", "rounds": 40, "p": {"objective": "binary:logistic", "subsample": 0.8, "max_depth": 3}}


class Delta:
    def __init__(self, path):
        self.path, self.version = path, -1
        (path / "_delta_log").mkdir(parents=True)
        fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in TYPES.items()]
        about = {"id": "1", "format": {"provider": "parquet"}, "partitionColumns": [], "configuration": {}}
        about["schemaString"] = json.dumps({"type": "struct", "fields": fields})
        protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
        self.commit({"protocol": protocol}, {"metaData": about}, self.add(1), self.add(0))

    def add(self, part):
        file = self.path / f"part-{part}.parquet"
        pq.write_table(PARTS[part], file)
        return {"add": {"path": file.name, "size": file.stat().st_size, "partitionValues": {}, "dataChange": True}}

    def commit(self, *actions):
        self.version += 1
        text = "".join(json.dumps(action) + "\n" for action in actions)
        (self.path / "_delta_log" / f"{self.version:020}.json").write_text(text)

    def move_on(self):
        self.commit(self.add(2), {"remove": {"path": "part-0.parquet", "dataChange": True}})


@pytest.fixture
def table(bench):
    return Delta(bench.dir / "table")


@pytest.fixture(scope="module")
def first(shared_bench):
    """The job on a copy of version 0."""
    return shared_bench.train(data=shared_bench.write("first", PARTS[:2]), workers=1, **JOB)


def stop_early(bench, **job):
    run = bench.start("train", **{**JOB, **job, "rounds": 100_000}, workers=1)
    run.until("round", round=2)
    run.process.terminate()
    run.process.wait()
    return max(event["round"] for event in run.events("checkpoint"))


def test_a_restart_reads_the_version_that_the_job_started_with(bench, table, first):
    run = bench.start("train", data=table.path, workers=2, **JOB)
    with run.paused(1):
        table.move_on()
        os.kill(run.pid(1), signal.SIGKILL)
    run.finish().same_as(first)
    assert run.summary["restarts"] == 1 and run.summary["lineage"]["inputs"][0]["version"] == "0"


def test_an_unfinished_checkpoint_goes_on_with_its_version_and_a_finished_one_does_not(bench, table):
    job = {"data": table.path, "checkpoint": bench.dir / "checkpoints"}
    rounds = stop_early(bench, **job) + 3
    table.move_on()
    job = {**JOB, **job, "rounds": rounds}
    resumed = bench.train(**job, workers=2)
    expected = bench.train(**{**JOB, "rounds": rounds}, data=bench.write("copy", PARTS[:2]), workers=1)
    assert resumed.model.read_bytes() == expected.model.read_bytes()
    (warning,) = resumed.warnings
    assert "is at version 1 by now, but the job goes on with version 0" in warning

    for more in (0, 5):
        message = bench.refuse(**{**job, "rounds": rounds + more})
        assert f"trained on version 0 of {table.path}, and the job reads version 1" in message
    assert bench.train(**job, as_of=0).model.read_bytes() == expected.model.read_bytes()


def test_a_checkpoint_that_stopped_early_is_finished(bench, table):
    job = {**JOB, "data": table.path, "checkpoint": bench.dir / "checkpoints", "rounds": 1000}
    job |= {"valid_where": "n < 10", "early_stopping": 2}
    assert bench.train(**job).summary["rounds"] < 1000
    table.move_on()
    assert "the checkpoint is from other rows" in bench.refuse(**job)


def test_a_vacuum_ends_a_checkpoint_with_a_message_that_says_so(bench, table):
    job = {"data": table.path, "checkpoint": bench.dir / "checkpoints"}
    stop_early(bench, **job)
    table.move_on()
    (table.path / "part-0.parquet").unlink()
    message = bench.refuse(**{**JOB, **job, "rounds": 100_000})
    assert "part-0.parquet: the table" in message and "the checkpoint was trained on that version" in message


def test_each_table_can_have_a_version_of_its_own(bench, table, first):
    other = Delta(bench.dir / "other")
    table.move_on()
    assert "only one table" in bench.refuse(data=table.path, valid=other.path, as_of=0)

    # The agent has another working folder than the driver.
    agent = bench.agent(env=SECRET, cwd="/")
    config = bench.dir / "job.yaml"
    config.write_text("table_versions: {./table/: 0}")
    on_agent = {"hosts": listing(agent), "env": SECRET, "cwd": bench.dir}
    run = bench.train(data="table", valid="other", config=config, **on_agent, **JOB)
    assert run.booster.get_dump() == first.booster.get_dump()
    assert "none of the job's tables" in bench.refuse(data=other.path, config=config, cwd=bench.dir)


def test_a_log_cannot_lead_out_of_an_agents_data_roots(bench, table):
    outside = bench.write("outside", PARTS[2]) / "part-0.parquet"
    table.commit({"add": {"path": outside.as_uri(), "size": 1, "partitionValues": {}, "dataChange": True}})
    assert bench.train(data=table.path, rounds=1).summary["rows"] == 1500
    agent = bench.agent(env=SECRET, data_root=table.path)
    assert "outside the agent's data roots" in bench.refuse(data=table.path, hosts=listing(agent), env=SECRET)
