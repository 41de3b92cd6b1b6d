"""Drives `xgbrun plugin` from outside: from Python with only the .proto, and from the example scheduler."""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pyarrow as pa
import pytest
from harness import BINARY, PATIENCE, ROOT, alive, binary, environment, matrix, put, split, spoil, wait_for

JOB = {"labels": ["y"], "rounds": 10, "params": {"objective": "binary:logistic"}}
FLAGS = {"p": JOB["params"]}
COOKIE = {"XGBRUN_PLUGIN": "runner"}


@pytest.fixture(scope="module")
def proto(tmp_path_factory):
    out = tmp_path_factory.mktemp("generated")
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'plugin'}"]
    subprocess.run([*protoc, f"--python_out={out}", f"--grpc_python_out={out}", "runner.proto"], check=True)
    sys.path.insert(0, str(out))
    yield importlib.import_module("runner_pb2"), importlib.import_module("runner_pb2_grpc")
    sys.path.remove(str(out))


class Outcome:
    def __init__(self):
        self.events, self.outputs, self.error, self.code = [], {}, None, grpc.StatusCode.OK


class Plugin:
    def __init__(self, proto, sockets, **env):
        self.pb, stubs = proto
        env = environment(**COOKIE, PLUGIN_UNIX_SOCKET_DIR=sockets, **env)
        self.process = subprocess.Popen([BINARY, "plugin"], stdout=subprocess.PIPE, text=True, env=env)
        core, version, network, address, protocol = self.process.stdout.readline().split("|")[:5]
        assert (core, version, network, protocol) == ("1", "1", "unix", "grpc")
        self.channel = grpc.insecure_channel(f"unix:{address}")
        self.stub = stubs.RunnerStub(self.channel)

    def requests(self, job, rank=None, model=None, checkpoint=None, sets=(), gate=None):
        pb = self.pb
        inputs = [(pb.Input(kind=k), b) for k, b in ((pb.KIND_MODEL, model), (pb.KIND_CHECKPOINT, checkpoint)) if b]
        for number, tables in enumerate(sets):
            for i, table in enumerate(tables):
                inputs.append((pb.Input(kind=pb.KIND_PARTITION, set=number, name=f"part {i}"), encode(table)))
        yield pb.Request(start=pb.Start(job=json.dumps(job), rank=rank, inputs=[i for i, _ in inputs]))
        if gate:
            gate()
        for _, data in inputs:
            for at in range(0, len(data), 10_000):
                yield pb.Request(chunk=pb.Chunk(data=data[at : at + 10_000]))
            yield pb.Request(chunk=pb.Chunk(last=True))

    def call(self, method, job, on_event=lambda event, call: None, **inputs):
        outcome, data = Outcome(), b""
        call = getattr(self.stub, method)(self.requests(job, **inputs))
        try:
            for update in call:
                match update.WhichOneof("message"):
                    case "event":
                        outcome.events.append(json.loads(update.event))
                        on_event(outcome.events[-1], call)
                    case "error":
                        outcome.error = update.error
                    case "output":
                        data += update.output.chunk.data
                        if update.output.chunk.last:
                            outcome.outputs.setdefault(self.pb.Kind.Name(update.output.kind), []).append(data)
                            data = b""
        except grpc.RpcError as error:
            outcome.code = error.code()
        return outcome


def encode(table):
    if isinstance(table, bytes):
        return table
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=700)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def start(proto, tmp_path_factory):
    started = []

    def start(**env):
        started.append(Plugin(proto, tmp_path_factory.mktemp("s"), **env))
        return started[-1]

    yield start
    for plugin in started:
        plugin.channel.close()
        plugin.process.kill()
        plugin.process.communicate()


def run_ranks(plugins, job, each, **first):
    """Run one attempt. each has the inputs of every rank."""
    pb = plugins[0].pb
    env = plugins[0].stub.StartTracker(pb.TrackerOptions(listen="127.0.0.1:0"))

    def run(i):
        rank = pb.Rank(index=i, world_size=len(plugins), env=env, cores=1)
        return plugins[i].call("RunRank", job, rank=rank, **each[i], **(first if i == 0 else {}))

    with ThreadPoolExecutor(len(plugins)) as pool:
        return list(pool.map(run, range(len(plugins))))


def test_a_slot_describes_itself(start):
    plugin = start()
    slot = plugin.stub.Describe(plugin.pb.DescribeRequest())
    printed = subprocess.run([BINARY, "version"], capture_output=True, text=True, env=environment()).stdout
    assert f"xgbrun {slot.version}\nlibxgboost {slot.library} " in printed
    assert slot.node == os.uname().nodename
    assert 1 <= slot.cores <= len(os.sched_getaffinity(0))

    with pytest.raises(grpc.RpcError, match="found no libxgboost") as refusal:
        start(XGBRUN_LIBXGBOOST="/nowhere").stub.Describe(plugin.pb.DescribeRequest())
    assert refusal.value.code() == grpc.StatusCode.FAILED_PRECONDITION


def test_streamed_frames_and_paths_give_the_model_of_the_command_line(start, bench):
    train, valid = binary(6000), binary(1000, seed=1)
    paths = {"data": bench.write("train", train), "valid": bench.write("valid", valid)}
    expected = bench.train(**paths, **FLAGS, workers=3)
    plugins = [start() for _ in range(4)]
    a, b, c, d = split(train, [100, 2500, 2501])
    # The second slot has no rows at all, and the last has no validation rows.
    each = [[[a, b], [valid[:400]]], [], [[c, train[:0], b""], [valid[400:]]], [[d]]]
    streamed = run_ranks(plugins, {**JOB, "valid": [{}]}, [{"sets": sets} for sets in each])
    job = {**JOB, "data": {"paths": [str(paths["data"])]}, "valid": [{"paths": [str(paths["valid"])]}]}
    from_paths = run_ranks(plugins[:3], job, [{}] * 3)
    submitted = plugins[0].call("Submit", {**JOB, "valid": [{}], "cluster": {"workers": 2}}, sets=[[train], [valid]])

    for outcome in (streamed[0], from_paths[0], submitted):
        assert outcome.outputs["KIND_MODEL"] == [expected.model.read_bytes()]
        result = json.loads(outcome.outputs["KIND_RESULT"][0])
        losses = [metrics["valid"]["logloss"] for metrics in result["history"]]
        assert losses == pytest.approx([m["valid"]["logloss"] for m in expected.history.values()], abs=1e-9)
        assert [e["round"] for e in outcome.events if e["event"] == "round"] == list(range(1, 11))
    for outcome in streamed:
        workers = json.loads(outcome.outputs["KIND_RESULT"][0])["summary"]["workers"]
        assert [w["rows"] for w in workers] == [2500, 0, 1, 3499]


def test_columns_and_rows_are_chosen_among_streamed_rows_and_paths(start, bench):
    table = put(binary(3000), day=np.arange(3000) // 100, note=[b"x"] * 3000)
    copy = table.select(["a", "city", "y"])
    expected = bench.train(data=bench.write("early", copy[500:2600]), valid=bench.write("late", copy[2600:]), **FLAGS)
    job = {**JOB, "features": ["[ab]", "city"], "drop": ["b"], "where": "day >= 5", "valid_where": "day >= 26"}
    plugins = [start() for _ in range(3)]
    # The filter leaves the first rank nothing, and only the last has validation rows.
    streamed = run_ranks(plugins, job, [{"sets": [[part]]} for part in split(table, [400, 2000])])
    from_paths = run_ranks(plugins[:2], {**job, "data": {"paths": [str(bench.write("all", table))]}}, [{}] * 2)
    submitted = [plugins[0].call("Submit", {**job, "cluster": {"workers": 2}}, sets=[[table]])]

    for outcomes in (streamed, from_paths, submitted):
        assert outcomes[0].error is None
        assert outcomes[0].outputs["KIND_MODEL"] == [expected.model.read_bytes()]
        first, *others = (json.loads(outcome.outputs["KIND_RESULT"][0])["summary"] for outcome in outcomes)
        assert first["metrics"] == expected.summary["metrics"]
        assert [each["rows"] for each in first["lineage"]["inputs"]] == [2100, 400]
        assert first["lineage"]["job"]["valid_where"] == "day >= 26"
        assert all(other["lineage"] == first["lineage"] for other in others)


def test_a_rank_whose_rows_come_late_is_waited_for(start):
    job = {**JOB, "cluster": {"join_timeout": "4s", "heartbeat_timeout": "1s"}}
    late = {"sets": [[binary(500)]], "gate": lambda: threading.Event().wait(6)}
    first, _ = run_ranks([start(), start()], job, [{"sets": [[binary(500, seed=1)]]}, late])
    assert json.loads(first.outputs["KIND_RESULT"][0])["summary"]["rows"] == 1000


def test_a_loss_is_told_from_a_failure_and_a_retry_gives_the_same_model(start):
    job = {**JOB, "rounds": 60, "params": {"subsample": 0.7, "max_depth": 2}}
    each = [{"sets": [[part]]} for part in split(binary(1500), [250, 1000])]
    plugins = [start() for _ in range(3)]
    expected = run_ranks(plugins, job, each)[0].outputs["KIND_MODEL"]

    def kill(event, _call):
        if event["event"] == "checkpoint":
            plugins[1].process.kill()

    first, second, third = run_ranks(plugins, job, each, on_event=kill)
    assert (second.code, second.error) == (grpc.StatusCode.UNAVAILABLE, None)
    for outcome in (first, third):
        assert outcome.code == grpc.StatusCode.ABORTED, outcome.error
        assert (outcome.error.kind, outcome.error.rank) == (plugins[0].pb.Error.KIND_LOST, 1)

    plugins[1] = start()
    retried = run_ranks(plugins, job, each, checkpoint=first.outputs["KIND_CHECKPOINT"][-1])[0]
    assert retried.events[0]["event"] == "resume"
    assert retried.outputs["KIND_MODEL"] == expected

    each[2] = {"sets": [[spoil(binary(50), "y", 6, None)]]}
    for outcome in run_ranks(plugins, job, each):
        assert outcome.code == grpc.StatusCode.INVALID_ARGUMENT
        error = outcome.error
        assert (error.kind, error.rank, error.file, error.column, error.row) == (error.KIND_INPUT, 2, "part 0", "y", 7)


def test_cancelling_ends_the_workers_and_leaves_the_plugin_usable(start):
    plugin, job = start(), {**JOB, "rounds": 100_000, "cluster": {"workers": 2}}
    outcome = plugin.call("Submit", job, lambda e, call: e["event"] == "round" and call.cancel(), sets=[[binary(900)]])
    assert outcome.code == grpc.StatusCode.CANCELLED
    wait_for(lambda: not psutil.Process(plugin.process.pid).children(), "the workers to end")
    assert plugin.call("Submit", JOB, sets=[[binary(900)]]).code == grpc.StatusCode.OK


def test_a_host_that_does_not_read_holds_up_nothing_and_loses_nothing(start, bench):
    model, rounds = bench.dir / "model.ubj", 1500
    # Long names make the events many times what gRPC buffers.
    job = {**JOB, "rounds": rounds, "model": str(model), "valid": [{"name": "v" * 8000}], "cluster": {"workers": 1}}

    def look_away(_event, _call):
        wait_for(model.exists, "the model")

    outcome = start().call("Submit", job, look_away, sets=[[binary(50)], [binary(50)]])
    assert outcome.outputs["KIND_MODEL"] == [model.read_bytes()]
    assert [e["round"] for e in outcome.events if e["event"] == "round"] == list(range(1, rounds + 1))


@pytest.mark.parametrize("victim", [0, 1])
def test_sigterm_is_a_loss_for_every_rank(start, victim):
    plugins, job = [start(), start()], {**JOB, "rounds": 100_000}

    def stop(event, _call):
        if event["event"] == "round" and event["round"] == 5:
            plugins[victim].process.send_signal(signal.SIGTERM)

    outcomes = run_ranks(plugins, job, [{"sets": [[binary(500, seed)]]} for seed in range(2)], on_event=stop)
    assert [outcome.code for outcome in outcomes] == [grpc.StatusCode.ABORTED] * 2
    assert outcomes[victim].error.message == "the plugin was stopped: terminated signal received"
    rounds = [event["round"] for event in outcomes[0].events if event["event"] == "round"]
    header = outcomes[0].outputs["KIND_CHECKPOINT"][-1][16:].decode(errors="replace")
    assert len(json.JSONDecoder().raw_decode(header)[0]["history"]) == rounds[-1]
    assert plugins[victim].process.wait(PATIENCE) == 1
    wait_for(lambda: not any(alive(e["pid"]) for e in outcomes[0].events if "pid" in e), "the workers to end")


def test_sigterm_ends_a_plugin_whose_host_does_not_read(start):
    plugin = start()

    def stop(event, _call):
        if event["event"] == "round" and event["round"] == 1:
            plugin.process.send_signal(signal.SIGTERM)
            assert plugin.process.wait(PATIENCE) == 1

    outcome = plugin.call("Submit", {**JOB, "rounds": 100_000}, stop, sets=[[binary(500)]])
    assert outcome.code in (grpc.StatusCode.ABORTED, grpc.StatusCode.UNAVAILABLE)


def test_predictions_come_back_by_partition(start, bench):
    table = binary(3000)
    trained = bench.train(data=bench.write("train", table), **FLAGS)
    parts = split(table, [10, 10, 2000])
    outcome = start().call("Predict", {"output": "contribs"}, model=trained.model.read_bytes(), sets=[parts])
    tables = [pa.ipc.open_stream(data).read_all() for data in outcome.outputs["KIND_PARTITION"]]
    assert [len(t) for t in tables] == [10, 0, 1990, 1000]
    expected = bench.scores(trained, bench.dir / "train", output="contribs")
    np.testing.assert_array_equal(matrix(pa.concat_tables(tables)), expected)


@pytest.mark.parametrize(
    ("job", "inputs", "words"),
    [
        (JOB, {}, "needs a file, folder, glob or frame"),
        (JOB, {"sets": [[encode(binary(900))[:5000]]]}, "cannot read it"),
        (JOB, {"sets": [[b"not Arrow at all"]]}, "cannot read it"),
        (JOB, {"sets": [[binary(9)]], "checkpoint": b"torn"}, "cannot resume"),
    ],
)
def test_bad_requests_are_refused(start, job, inputs, words):
    """TestBadRequestsAreRefused has those that are refused before a job starts."""
    outcome = start().call("Submit", job, **inputs)
    assert outcome.code == grpc.StatusCode.INVALID_ARGUMENT
    assert words in outcome.error.message


def test_no_plugin_outlives_its_host(tmp_path_factory):
    script = f"import subprocess, time; subprocess.Popen([{str(BINARY)!r}, 'plugin']); time.sleep(999)"
    env = environment(**COOKIE, PLUGIN_UNIX_SOCKET_DIR=tmp_path_factory.mktemp("s"))
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=env) as host:
        assert host.stdout.readline().startswith(b"1|1|unix|")
        (plugin,) = psutil.Process(host.pid).children()
        host.kill()
    wait_for(lambda: not alive(plugin.pid), "the plugin to end")


@pytest.mark.builds
def test_the_example_scheduler_retries_to_the_same_model(tmp_path):
    def go(*words):
        env = environment()
        return subprocess.run(["go", *words], cwd=ROOT, env=env, check=True, capture_output=True, text=True).stdout

    imports = go("list", "-f", '{{join .Imports " "}}', "./examples/scheduler").split()
    assert {i.rpartition("/")[2] for i in imports if "xgbrun" in i} == {"plugin", "job", "partition"}
    go("build", "-o", tmp_path / "scheduler", "./examples/scheduler")

    def run(name, *more):
        words = [tmp_path / "scheduler", "-xgbrun", BINARY, "-model", tmp_path / name, *more]
        return subprocess.run(words, check=True, capture_output=True, text=True, env=environment()).stderr

    assert "trying again" not in run("calm.ubj")
    log = run("disturbed.ubj", "-kill-at", "20")
    assert "trying again" in log and "resuming after round" in log
    assert (tmp_path / "disturbed.ubj").read_bytes() == (tmp_path / "calm.ubj").read_bytes()
