"""One attempt on Dask: a long task beside each rank, and a short one for each partition."""

import asyncio
import concurrent.futures
import threading
import time
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import distributed
import pyarrow as pa

from xgbrun._arrow import to_table
from xgbrun._errors import Error, LostError
from xgbrun._job import Task
from xgbrun._rank import Rank
from xgbrun._reports import BATCH_SECONDS, Decision, News, Report, Seat, answerable
from xgbrun.dask import _cluster, _posts
from xgbrun.dask._cluster import Slot
from xgbrun.dask._shares import Partitions, contiguous

_ROLL_CALL_SECONDS = 0.5
"""How often the scheduler is asked whether all workers are still there."""


class Attempt:
    """The client's side of one attempt. Only reports pass through the client, and no rows.

    There are no `sets` if the ranks read paths themselves.
    """

    def __init__(self, client: Any, slots: Sequence[Slot], sets: Sequence[tuple[str, Partitions]]) -> None:
        self._client = client
        self._slots = slots
        self._set_names = [name for name, _ in sets]
        self._sets = [partitions for _, partitions in sets]
        self._token = uuid.uuid4().hex
        self._futures: list[Any] = []
        self._unfinished: list[tuple[int, Any]] = []
        self._results: dict[Any, Any] = {}
        self._collecting: concurrent.futures.Future[list[Report]] | None = None
        self._decision: Decision | None = None
        """The answer to the first rank's question, until the next call takes it there."""
        self._woken = threading.Event()
        self._next_roll_call = 0.0
        addresses = [slot.address for slot in slots]
        partitions = len(self._sets[0]) if sets else 0
        self._train = dict(zip(addresses, contiguous(partitions, len(slots)), strict=True))
        """The numbers of each worker's training partitions."""

    def run(self, task: Task) -> Generator[News]:
        try:
            self._start_rank(0, task, None)
            env = yield from self._tracker_env()
            for index in range(1, len(self._slots)):
                self._start_rank(index, task, env)
            if self._sets:
                yield from self._feed_all()
            yield from self._follow(lambda: False)
        finally:
            if self._collecting:
                self._collecting.cancel()
            _cluster.stop(self._client, self._slots, self._futures, self._token)

    def _tracker_env(self) -> Generator[News, None, Mapping[str, str]]:
        env = None
        while env is None:
            answer = self._ask_first(_posts.tracker_env)
            try:
                yield from self._wait()
                while not answer.done():
                    yield from self._wait()
                env = answer.result()
            finally:
                answer.cancel()
        return dict(env)

    def _feed_all(self) -> Generator[News]:
        # A rank without training rows cannot take validation rows, and only computing tells which have any.
        rows = yield from self._feed(0, self._train)
        holders = [address for address in self._train if rows.get(address)] or list(self._train)
        for number, partitions in enumerate(self._sets[1:], start=1):
            shares = dict(zip(holders, contiguous(len(partitions), len(holders)), strict=True))
            yield from self._feed(number, shares)
        for index, slot in enumerate(self._slots):
            self._submit(index, _end_uploads, len(self._uploads(slot.address)))

    def _uploads(self, address: str) -> list[tuple[int, int]]:
        """List the uploads that a rank announces at its start, by set and partition.

        Who gets which validation partition is decided later. So every rank announces all of
        them, and sends empty uploads for those that go to others.
        """
        valid = [(i, number) for i in range(1, len(self._sets)) for number in range(len(self._sets[i]))]
        return [(0, number) for number in self._train[address]] + valid

    def _start_rank(self, index: int, task: Task, env: Mapping[str, str] | None) -> None:
        slot = self._slots[index]
        seat = Seat(index, len(self._slots), slot.node, slot.threads)
        uploads = [(i, _name(self._set_names[i], number)) for i, number in self._uploads(slot.address)]
        self._submit(index, _hold_rank, task.of(index), seat, env or slot.ip, uploads)

    def _submit(self, index: int, function: Callable[..., Any], *arguments: Any) -> None:
        key = (f"xgbrun-{function.__name__.strip('_')}-{self._token}", index)
        address = self._slots[index].address
        future = self._client.submit(
            function, self._token, *arguments, key=key, workers=[address], priority=_cluster.HIGH_PRIORITY
        )
        self._track(index, future)

    def _feed(self, number: int, shares: Mapping[str, range]) -> Generator[News, None, dict[str, int]]:
        """Upload one set, and return the rows that each worker got."""
        # Partition p of this set is upload offsets[address] + p of a rank.
        if number == 0:
            offsets = {address: -own.start for address, own in self._train.items()}
        else:
            earlier = sum(len(partitions) for partitions in self._sets[1:number])
            offsets = {address: len(own) + earlier for address, own in self._train.items()}
        futures = self._sets[number].fold(
            self._client, shares, _upload, 0, self._token, self._set_names[number], offsets
        )
        for index, slot in enumerate(self._slots):
            if slot.address in futures:
                self._track(index, futures[slot.address])
        yield from self._follow(lambda: all(future in self._results for future in futures.values()))
        return {address: self._results[future] for address, future in futures.items()}

    def _follow(self, until: Callable[[], bool]) -> Generator[News]:
        """Yield the first rank's reports and any losses, until a condition holds."""
        while not until():
            # A call that is under way is kept for the next `_follow`, since it has taken its reports from the rank.
            if not self._collecting:
                self._collecting = self._ask_first(_collect, self._decision)
                self._decision = None
            yield from self._wait()
            if self._collecting.done():
                reports, self._collecting = self._collecting.result(), None
                if any(isinstance(report, LostError) for report in reports):
                    yield self._gone()  # That a whole worker has left says more than a broken connection does.
                yield [(0, answerable(report, self._decide)) for report in reports]

    def _decide(self, decision: Decision) -> None:
        self._decision = decision

    def _ask_first(self, function: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future[Any]:
        """Call a function on the first worker. That may never answer, so `_wait` for it."""
        answer = _cluster.ask(self._client, self._slots[0].address, function, self._token, *arguments)
        answer.add_done_callback(self._wake)
        return answer

    def _track(self, index: int, future: Any) -> None:
        self._futures.append(future)
        self._unfinished.append((index, future))
        future.add_done_callback(self._wake)

    def _wake(self, _: object) -> None:
        self._woken.set()

    def _wait(self) -> Generator[News]:
        """Wait until a call or a task has ended, or for a moment. Store the tasks' results, and yield any losses."""
        self._woken.wait(BATCH_SECONDS)
        self._woken.clear()
        finished = [(index, future) for index, future in self._unfinished if future.done()]
        if finished or time.monotonic() >= self._next_roll_call:
            gone = self._gone()
            if gone:
                yield gone
                return
        news: News = []
        for index, future in finished:
            self._unfinished.remove((index, future))
            try:
                self._results[future] = _cluster.outcome(future)
            except LostError as loss:
                news.append((index, loss))
        yield news

    def _gone(self) -> News:
        self._next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        return [*_cluster.gone(self._client, self._slots)]


def _name(set_name: str, number: int) -> str:
    return f"{set_name} partition {number}"


def _hold_rank(
    token: str, task: Task, seat: Seat, tracker: str | Mapping[str, str], uploads: Sequence[tuple[int, str]]
) -> None:
    """Run a rank. `tracker` is its env, or for the first rank the address to start it on."""
    with _posts.hold(token) as post, Rank() as rank:
        env = rank.start_tracker(tracker) if isinstance(tracker, str) else dict(tracker)
        rank.start(task, seat, env, uploads)
        post.rank, post.env = rank, env
        if seat.index == 0:  # The client collects its reports.
            post.wait()
        elif post.wait(rank.ended.is_set):
            last = rank.collect()[-1]
            if isinstance(last, Error):
                raise last


async def _collect(token: str, decision: Decision | None, dask_worker: Any) -> list[Report]:
    """Give the rank any decision, and return its reports, as soon as one is urgent or else after a moment."""
    rank = _posts.find(token, dask_worker).rank
    if not rank:
        await asyncio.sleep(BATCH_SECONDS)
        return []
    if decision:
        rank.decide(decision)
    return await asyncio.to_thread(rank.collect, BATCH_SECONDS)


def _upload(rows: int, number: int, frame: Any, token: str, set_name: str, offsets: Mapping[str, int]) -> int:
    worker = distributed.get_worker()
    table = to_table(frame, _name(set_name, number))
    post = _posts.find(token, worker)
    rank = _skip_to(post, offsets[worker.address] + number)
    if rank:
        rank.upload([table] if len(table) else [])  # The types of an empty partition are often guesses.
        post.uploaded += 1
    return rows + len(table)


def _end_uploads(token: str, total: int) -> None:
    _skip_to(_posts.find(token, distributed.get_worker()), total)
    pa.default_memory_pool().release_unused()  # It would keep the room of several partitions all through the job.


def _skip_to(post: _posts.Post, position: int) -> Any:
    """Send empty uploads for the partitions of other ranks. Return the rank, or None if the job is stopped."""
    rank = post.rank if post.wait(lambda: post.rank) else None
    while rank and post.uploaded < position:
        rank.upload([])
        post.uploaded += 1
    return rank
