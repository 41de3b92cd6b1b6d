"""The Spark task beside each rank."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import BarrierTaskContext, TaskContext

from xgbrun._errors import Error
from xgbrun._job import Task
from xgbrun._rank import Rank
from xgbrun._reports import POLL_SECONDS, Seat
from xgbrun.spark._link import Address, Link
from xgbrun.spark._shares import column_of


@dataclass(frozen=True)
class Hello:
    """A task's first message. The first rank's has the tracker's env, and the driver answers each with an Order."""

    index: int
    env: dict[str, str] | None


@dataclass(frozen=True)
class Order:
    task: Task
    env: dict[str, str]


def hold_rank(
    driver: Address, timeout: float, workers: int, sets: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Run a rank until the driver hangs up. The stage has no output."""
    context = TaskContext.get()
    assert context is not None
    index = context.partitionId()
    try:
        link = Link.dial(driver, timeout)
    except OSError as error:
        raise Error(f"rank {index} cannot reach the driver at {driver.host}:{driver.port}: {error}") from None
    with contextlib.closing(link):
        try:
            with Rank(gpus=_own_gpus(context)) as rank:
                link.send(Hello(index, rank.start_tracker(_own_host(context, link)) if index == 0 else None))
                order = link.receive()
                if order:
                    seat = Seat(index, workers, socket.gethostname(), context.cpus())
                    uploads = [(number, f"{name} rows of rank {index}") for number, name in enumerate(sets)]
                    rank.start(order.task, seat, order.env, uploads)
                    _serve(rank, link, len(sets), batches)
        except Error as error:
            link.send(error)
            link.receive()  # Wait for the driver to hang up.
    yield from ()  # mapInArrow needs a generator.


def _own_gpus(context: TaskContext) -> list[str]:
    """Return the GPUs that Spark has assigned to this task, if it has."""
    assigned = context.resources().get("gpu")
    return list(assigned.addresses) if assigned else []


def _own_host(context: TaskContext, link: Link) -> str:
    """Return an address at which the other executors reach this one. Spark tells it only to a barrier task."""
    if isinstance(context, BarrierTaskContext):
        return context.getTaskInfos()[context.partitionId()].address.rpartition(":")[0]
    return link.own_host


def _serve(rank: Rank, link: Link, sets: int, batches: Iterator[pa.RecordBatch]) -> None:
    """Upload the rows, and pass the rank's reports to the driver until it hangs up."""
    stopped = threading.Event()

    def watch() -> None:
        while decision := link.receive():
            rank.decide(decision)
        stopped.set()
        rank.close()

    def forward() -> None:
        while not stopped.is_set():
            for report in rank.collect(POLL_SECONDS):
                link.send(report)

    threading.Thread(target=watch, daemon=True).start()
    threading.Thread(target=forward, daemon=True).start()
    try:
        rows = _Rows(batches)
        for number in range(sets):
            if not rank.ended.is_set():
                rank.upload(rows.of(number))
        stopped.wait()
    finally:
        stopped.set()


class _Rows:
    """Batches that are sorted by set. One batch may hold the end of a set and the start of the next."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._next = next(batches, None)

    def of(self, number: int) -> Iterator[pa.Table]:
        while (batch := self._next) is not None:
            count = pc.sum(pc.equal(batch["set"], number)).as_py() or 0
            if count:
                yield pa.Table.from_struct_array(batch[column_of(number)].slice(0, count))
            if count < len(batch):
                self._next = batch.slice(count)
                return
            self._next = next(self._batches, None)
