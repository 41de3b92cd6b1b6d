"""The host's side of `xgbrun plugin`."""

import contextlib
import os
import queue
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import grpc
import pyarrow as pa

from xgbrun import _protocol as protocol
from xgbrun._errors import Error, LostError
from xgbrun._options import Event
from xgbrun._program import Program, any_port
from xgbrun._upload import send_tables

_LONGEST_SOCKET_PARENT = 60
_CHUNKS_AHEAD = 4

_owners: dict[int, int] = {}
"""The process that has opened each plugin that is still open, by the plugin's id. A fork inherits these."""


class Plugin:
    """One plugin process. Closing it ends its calls and its workers. It and they get the `variables`."""

    def __init__(self, **variables: str) -> None:
        if set(_owners.copy().values()) - {os.getpid()}:  # gRPC would wait for ever for threads that a fork lacks.
            raise Error(
                "this process was forked while its parent was training or scoring, so it cannot use xgbrun; "
                'fork between calls, or use the start method "spawn" or "forkserver"'
            )
        parent = tempfile.gettempdir()
        if len(parent) > _LONGEST_SOCKET_PARENT:  # The path of a Unix socket has a short limit.
            parent = "/tmp"
        # An open connection outlives its socket file. So the folder goes at once, and a killed host leaves no files.
        with tempfile.TemporaryDirectory(prefix="xgbrun-", dir=parent) as sockets:
            self._program = Program("plugin", XGBRUN_PLUGIN="runner", PLUGIN_UNIX_SOCKET_DIR=sockets, **variables)
            _owners[id(self)] = os.getpid()
            try:
                self._channel = self._connect(self._program.greeting)
            except BaseException:
                del _owners[id(self)]
                self._program.close()
                raise

    def _connect(self, greeting: str) -> Any:
        match greeting.split("|"):
            case ["1", protocol.VERSION, "unix", path, "grpc", *_]:
                options = [("grpc.enable_http_proxy", 0), ("grpc.client_idle_timeout_ms", 2**31 - 1)]
                channel = grpc.insecure_channel(f"unix:{path}", options)
            case _:
                raise Error(
                    f"the xgbrun program does not speak version {protocol.VERSION} of the plugin protocol: {greeting!r}"
                )
        try:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
        except grpc.RpcError as error:
            channel.close()
            raise self.explain(error) from None
        return channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()
        _owners.pop(id(self), None)
        self._program.close()

    def is_own(self) -> bool:
        """Tell whether this process holds the plugin open, and has not merely inherited it from a fork."""
        return _owners.get(id(self)) == os.getpid()

    def has_ended(self) -> bool:
        return self._program.has_ended()

    def stop(self) -> None:
        """Have the plugin end its jobs in order, which writes their last checkpoints. `close` does not."""
        self._program.stop()

    def start_tracker(self, host: str) -> dict[str, str]:
        """Listen on an address of this machine, and return the env for all ranks."""
        method = self._channel.unary_unary(
            protocol.SERVICE + "StartTracker", protocol.TrackerOptions.SerializeToString, protocol.Env.FromString
        )
        try:
            env = method(protocol.TrackerOptions(listen=any_port(host)))
        except grpc.RpcError as error:
            raise self.explain(error) from None
        return {"tracker": env.tracker, "secret": env.secret}

    def call(
        self,
        method: str,
        job: str,
        blobs: Mapping[int, bytes | None],
        partitions: Sequence[tuple[int, str]],
        rank: Mapping[str, Any] | None = None,
    ) -> "Call":
        """Begin a call. `blobs` are by kind, and `partitions` gives the set and name of each upload to come."""
        given = {kind: data for kind, data in blobs.items() if data is not None}
        inputs: list[dict[str, Any]] = [{"kind": kind} for kind in given]
        inputs += [{"kind": protocol.PARTITION, "set": number, "name": name} for number, name in partitions]
        opening = [protocol.Request(start={"job": job, "rank": rank, "inputs": inputs})]
        for data in given.values():
            opening += _chunks(data)
        stream = self._channel.stream_stream(protocol.SERVICE + method, _serialize, protocol.Update.FromString)
        return Call(self, stream, opening)

    def explain(self, error: Any) -> Error:
        """Turn a gRPC error into one of xgbrun's."""
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            return LostError(f"the xgbrun process is gone: {self._program.exit_reason()}")
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return Error("the xgbrun program is too old for this kind of job; install the same release everywhere")
        return Error(error.details())


class Call:
    """A streaming call. One thread may upload while another reads the updates."""

    def __init__(self, plugin: Plugin, stream: Any, opening: list[Any]) -> None:
        self._plugin = plugin
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._room = threading.Semaphore(_CHUNKS_AHEAD)  # It bounds the requests that wait in the queue.
        self._ended = False
        self._updates = stream(self._outgoing(opening))
        self._updates.add_done_callback(self._end)

    def _outgoing(self, opening: list[Any]) -> Iterator[Any]:
        yield from opening
        while (request := self._requests.get()) is not None:
            self._room.release()
            yield request

    def _end(self, _: object) -> None:
        self._ended = True
        self._requests.put(None)
        self._room.release()

    def _send(self, request: Any) -> None:
        self._room.acquire()
        if self._ended:
            self._room.release()
            raise BrokenPipeError
        self._requests.put(request)

    def upload(self, tables: Iterable[pa.Table]) -> None:
        """Send the next partition, as tables of one schema, at the plugin's pace.

        If the call has ended this returns early, and the updates say why.
        """
        with contextlib.suppress(BrokenPipeError):
            send_tables(tables, self._send)

    def answer(self, fields: Mapping[str, Any]) -> None:
        """Answer the open question. If the call has ended, the updates say why."""
        with contextlib.suppress(BrokenPipeError):
            for request in _chunks(protocol.Answer(**fields).SerializeToString()):
                self._send(request)

    def updates(self) -> Iterator[Event | tuple[int, int, bytes]]:
        """Yield events, and whole outputs as kind, round and bytes. Raise the call's error."""
        parts = []
        try:
            for update in self._updates:
                match update.WhichOneof("message"):
                    case "event":
                        yield protocol.decode_event(update.event)
                    case "error":
                        raise protocol.decode_error(update.error)
                    case "output":
                        parts.append(update.output.chunk.data)
                        if update.output.chunk.last:
                            yield update.output.kind, update.output.round, b"".join(parts)
                            parts = []
        except grpc.RpcError as error:
            raise self._plugin.explain(error) from None


def _serialize(request: Any) -> bytes:
    """Encode a request, unless it comes from an upload, which has done that."""
    return request if isinstance(request, bytes) else request.SerializeToString()


def _chunks(data: bytes) -> list[Any]:
    """Return the requests that carry one input."""
    size = protocol.CHUNK_SIZE
    starts = range(0, max(len(data), 1), size)
    return [protocol.Request(chunk={"data": data[at : at + size], "last": at == starts[-1]}) for at in starts]
