"""One attempt on Dask: a long task beside each rank, and a short one for each partition."""

import concurrent.futures
import time
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import distributed

from xgbrun._arrow import to_table
from xgbrun._errors import Error, LostError
from xgbrun._job import Task
from xgbrun._rank import Rank
from xgbrun._reports import POLL_SECONDS, News, Report, Seat
from xgbrun.dask import _cluster, _posts
from xgbrun.dask._cluster import Slot
from xgbrun.dask._shares import Partitions, contiguous


class Attempt:
    """The client's side. Only reports pass through it."""

    def __init__(self, client: Any, slots: Sequence[Slot], sets: Sequence[tuple[str, Partitions]]) -> None:
        self._client, self._slots, self._sets = client, slots, [partitions for _, partitions in sets]
        self._token = uuid.uuid4().hex
        self._futures: list[Any] = []
        self._unfinished: list[tuple[int, Any]] = []
        self._results: dict[Any, Any] = {}
        self._train = dict(
            zip((slot.address for slot in slots), contiguous(len(self._sets[0]), len(slots)), strict=True)
        )
        self._set_names = [name for name, _ in sets]

    def run(self, task: Task) -> Generator[News]:
        try:
            self._seat(0, task, None)
            while (env := (yield from self._ask_first(_posts.tracker_env))) is None:
                pass
            for index in range(1, len(self._slots)):
                self._seat(index, task, env)

            # A rank without training rows cannot take validation rows, and only computing tells which have any.
            rows = yield from self._feed(0, self._train)
            holders = [address for address in self._train if rows.get(address)] or list(self._train)
            for number, partitions in enumerate(self._sets[1:], start=1):
                yield from self._feed(
                    number, dict(zip(holders, contiguous(len(partitions), len(holders)), strict=True))
                )
            for index, slot in enumerate(self._slots):
                self._submit(index, _end_uploads, len(self._uploads(slot.address)))
            yield from self._follow(lambda: False)
        finally:
            _cluster.stop(self._client, self._slots, self._futures, self._token)

    def _uploads(self, address: str) -> list[tuple[int, int]]:
        """List what a rank announces, by set and partition. Any validation partition may become its own."""
        valid = [(i, number) for i, partitions in enumerate(self._sets) if i for number in range(len(partitions))]
        return [(0, number) for number in self._train[address]] + valid

    def _seat(self, index: int, task: Task, env: Mapping[str, str] | None) -> None:
        slot = self._slots[index]
        seat = Seat(index, len(self._slots), slot.node, slot.threads)
        uploads = [(i, _name(self._set_names[i], number)) for i, number in self._uploads(slot.address)]
        self._submit(index, _hold_rank, task.of(index), seat, env or slot.ip, uploads)

    def _submit(self, index: int, function: Callable[..., Any], *arguments: Any) -> None:
        key = (f"xgbrun-{function.__name__.strip('_')}-{self._token}", index)
        address = self._slots[index].address
        future = self._client.submit(
            function, self._token, *arguments, key=key, workers=[address], priority=_cluster.FIRST
        )
        self._futures.append(future)
        self._unfinished.append((index, future))

    def _feed(self, number: int, shares: Mapping[str, range]) -> Generator[News, None, dict[str, int]]:
        """Upload one set, and return the rows that each worker got."""
        earlier = sum(len(partitions) for partitions in self._sets[1:number])
        # Partition p of this set is upload offsets[address] + p of a rank.
        offsets = {address: len(own) + earlier if number else -own.start for address, own in self._train.items()}
        futures = self._sets[number].fold(
            self._client, shares, _upload, 0, self._token, self._set_names[number], offsets
        )
        self._futures += futures.values()
        self._unfinished += [
            (index, futures[slot.address]) for index, slot in enumerate(self._slots) if slot.address in futures
        ]
        yield from self._follow(lambda: all(future in self._results for future in futures.values()))
        return {address: self._results[future] for address, future in futures.items()}

    def _follow(self, until: Callable[[], bool]) -> Generator[News]:
        while not until():
            reports = yield from self._ask_first(_collect)
            yield [(0, report) for report in reports or ()]

    def _ask_first(self, function: Callable[..., Any]) -> Generator[News, None, Any]:
        """Ask the first worker something, while watching the others. It may never answer."""
        time.sleep(POLL_SECONDS)
        answer = _cluster.ask(self._client, self._slots[0].address, function, self._token)
        try:
            yield self._troubles()
            while concurrent.futures.wait([answer], POLL_SECONDS).not_done:
                yield self._troubles()
            return answer.result()
        finally:
            answer.cancel()

    def _troubles(self) -> News:
        news: News = [*_cluster.gone(self._client, self._slots)]
        for index, future in [entry for entry in self._unfinished if entry[1].done() and not news]:
            self._unfinished.remove((index, future))
            try:
                self._results[future] = _cluster.outcome(future)
            except LostError as loss:
                news.append((index, loss))
        return news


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
        elif post.wait(rank.ended.is_set) and isinstance(last := rank.collect()[-1], Error):
            raise last


def _collect(token: str, dask_worker: Any) -> list[Report]:
    rank = _posts.find(token, dask_worker).rank
    return rank.collect() if rank else []


def _upload(rows: int, number: int, frame: Any, token: str, set_name: str, offsets: Mapping[str, int]) -> int:
    worker = distributed.get_worker()
    table = to_table(frame, _name(set_name, number))
    post = _posts.find(token, worker)
    if rank := _skip_to(post, offsets[worker.address] + number):
        rank.upload([table] if len(table) else [])  # The types of an empty partition are often guesses.
        post.uploaded += 1
    return rows + len(table)


def _end_uploads(token: str, total: int) -> None:
    _skip_to(_posts.find(token, distributed.get_worker()), total)


def _skip_to(post: _posts.Post, position: int) -> Any:
    """Send empty uploads for the partitions of other ranks. Return the rank, or None if the job is stopped."""
    rank = post.rank if post.wait(lambda: post.rank) else None
    while rank and post.uploaded < position:
        rank.upload([])
        post.uploaded += 1
    return rank
