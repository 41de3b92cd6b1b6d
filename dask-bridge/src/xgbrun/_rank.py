"""One rank of one attempt, as the engine worker beside it sees it."""

import contextlib
import dataclasses
import json
import queue
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from xgbrun._errors import Error
from xgbrun._job import Task
from xgbrun._reports import Checkpoint, Done, Report, Seat

if TYPE_CHECKING:
    import pyarrow as pa

    from xgbrun._plugin import Call


class Rank:
    """Call `start_tracker` on the first rank, then `start` on all, then `upload` for each partition.

    `collect` and `close` may be called from other threads meanwhile.
    """

    def __init__(self) -> None:
        from xgbrun._plugin import Plugin  # gRPC stays out of the caller's process, which may fork.

        self._plugin = Plugin()
        self._reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self.ended = threading.Event()
        """It is set once the last report can be collected."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start_tracker(self, host: str) -> dict[str, str]:
        return self._plugin.start_tracker(host)

    def start(self, task: Task, seat: Seat, env: Mapping[str, str], partitions: Sequence[tuple[int, str]]) -> None:
        """Join the group. `partitions` gives the set and the name of each upload to come."""
        from xgbrun import _protocol as protocol

        self._left_out = task.left_out
        blobs = {protocol.MODEL: task.init_model, protocol.CHECKPOINT: task.checkpoint}
        rank = dataclasses.asdict(seat) | {"env": env}
        self._call = self._plugin.call("RunRank", task.job, blobs, partitions, rank)
        threading.Thread(target=self._listen, args=(self._call,), name="xgbrun rank", daemon=True).start()

    def upload(self, tables: Iterable["pa.Table"]) -> None:
        """Send the next partition. If the rank has ended this returns early, and its reports say why."""
        from xgbrun._arrow import with_placeholders

        self._call.upload(with_placeholders(table, self._left_out) for table in tables)

    def collect(self, timeout: float = 0) -> list[Report]:
        """Take the reports so far, waiting up to `timeout` for one. A rank's last report is a Done or an Error."""
        reports = []
        with contextlib.suppress(queue.Empty):
            reports.append(self._reports.get(timeout=timeout))
            while True:
                reports.append(self._reports.get_nowait())
        return reports

    def close(self) -> None:
        self._plugin.close()

    def _listen(self, call: "Call") -> None:
        from xgbrun import _protocol as protocol

        model = b""
        try:
            for update in call.updates():
                match update:
                    case dict():
                        self._reports.put(update)
                    case protocol.CHECKPOINT, number, data:
                        self._reports.put(Checkpoint(number, data))
                    case protocol.MODEL, _, data:
                        model = data
                    case protocol.RESULT, _, data:
                        self._reports.put(Done(model, json.loads(data)))
                        return
        except Error as error:
            self._reports.put(error)
        except Exception as error:  # Without a last report, the driver would wait for ever.
            self._reports.put(Error(f"cannot follow the xgbrun process: {error!r}"))
        finally:
            self.ended.set()
