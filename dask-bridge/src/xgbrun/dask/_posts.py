"""What a job keeps on a Dask worker between its tasks."""

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

import distributed

from xgbrun._reports import BATCH_SECONDS, POLL_SECONDS


class Post:
    """The state that one job's tasks on one worker share. It lasts as long as any of those tasks.

    One long task holds the post and owns its processes. Dask cancels that task when
    the client does or goes away, so the processes never outlive the job.
    """

    def __init__(self) -> None:
        self.env: dict[str, Any] | None = None
        """How to reach the tracker. The worker that starts the tracker publishes it here."""
        self.rank: Any = None
        self.uploaded = 0
        """The number of partitions that the rank has been sent."""
        self.released = threading.Event()
        """Set to make the task that holds the post end."""
        self.vacated = threading.Event()
        """Set when that task has ended, and its processes with it."""

    def wait(self, until: Any = lambda: False) -> bool:
        """In a task, wait for a condition. Return False if the job is stopped first."""
        worker = distributed.get_worker()
        key = worker.get_current_task()
        while not until():
            task = worker.state.tasks.get(key)
            stopped = task is None or task.state == "cancelled" or worker.status in _ENDING
            if stopped or self.released.wait(POLL_SECONDS / 2):
                return False
        return True


_ENV_SECONDS = 0.01
_ENDING = (distributed.Status.closing, distributed.Status.closed, distributed.Status.failed)
_lock = threading.Lock()
# Workers may share a process, so the key has the address too.
_posts: weakref.WeakValueDictionary[tuple[str, str], Post] = weakref.WeakValueDictionary()


def find(token: str, worker: Any) -> Post:
    with _lock:
        return _posts.setdefault((token, worker.address), Post())


@contextlib.contextmanager
def hold(token: str) -> Iterator[Post]:
    """Hold a post in the current task. It leaves the thread pool, so other tasks and other jobs go on."""
    post = find(token, distributed.get_worker())
    distributed.secede()
    try:
        yield post
    finally:
        post.rank = post.env = None
        post.released.set()
        post.vacated.set()


async def tracker_env(token: str, dask_worker: Any) -> dict[str, Any] | None:
    """Return the env as soon as the tracker has started, or else None after a moment."""
    post = find(token, dask_worker)
    deadline = time.monotonic() + BATCH_SECONDS
    while post.env is None and time.monotonic() < deadline:
        await asyncio.sleep(_ENV_SECONDS)
    return post.env


async def release(token: str, dask_worker: Any) -> None:
    """End the task that holds a post, and wait for its processes to be gone."""
    post = find(token, dask_worker)
    post.released.set()
    if post.rank or post.env:
        await asyncio.to_thread(post.vacated.wait)
