"""A plugin process that runs one task: a whole job, or one rank."""

import dataclasses
import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from xgbrun._errors import Error
from xgbrun._job import Task
from xgbrun._reports import Checkpoint, Decision, Done, Inbox, Question, Report, Round

if TYPE_CHECKING:
    import pyarrow as pa

    from xgbrun._plugin import Call


class Session:
    """Call `begin`, and then `upload` for each partition.

    `collect`, `decide` and `close` may be called from other threads meanwhile.
    """

    def __init__(self, **variables: str) -> None:
        from xgbrun._plugin import Plugin  # gRPC stays out of an engine's client, which may fork.

        self._plugin = Plugin(**variables)
        self._inbox = Inbox()
        self.ended = threading.Event()
        """It is set once the last report can be collected."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, task: Task, partitions: Sequence[tuple[int, str]], rank: Mapping[str, Any] | None = None) -> None:
        """Start the whole job, or one rank of it. `partitions` gives the set and the name of each upload to come."""
        from xgbrun import _protocol as protocol

        self._left_out = task.left_out
        self._custom = task.custom
        method = task.kind.whole_method if rank is None else task.kind.rank_method
        blobs = {protocol.MODEL: task.model, protocol.AGAINST: task.against, protocol.CHECKPOINT: task.checkpoint}
        blobs[protocol.HOOKS] = protocol.Hooks(**task.custom.describe()).SerializeToString() or None
        self._call = self._plugin.call(method, task.job, blobs, partitions, rank)
        threading.Thread(target=self._listen, args=(self._call,), name="xgbrun reports", daemon=True).start()

    def upload(self, tables: Iterable["pa.Table"]) -> None:
        """Send the next partition. If the task has ended this returns early, and its reports say why."""
        from xgbrun._arrow import with_placeholders

        self._call.upload(with_placeholders(table, self._left_out) for table in tables)

    def collect(self, timeout: float = 0) -> list[Report]:
        """Take the reports, as soon as one is urgent or else after `timeout`. The last is a Done or an Error."""
        return self._inbox.take(timeout)

    def decide(self, decision: Decision) -> None:
        """Answer the Question that was collected last."""
        self._call.answer(dataclasses.asdict(decision))

    def stop(self) -> None:
        """End a task that still runs in order, so that its checkpoint folder gets what has been done."""
        if not self.ended.is_set():
            self._plugin.stop()

    def close(self) -> None:
        self._plugin.close()

    def _listen(self, call: "Call") -> None:
        from xgbrun import _protocol as protocol

        model = b""
        try:
            for update in call.updates():
                match update:
                    case dict():
                        self._inbox.put(update)
                    case protocol.CHECKPOINT, number, data:
                        self._inbox.put(Checkpoint(number, data))
                    case protocol.QUESTION, _, data:
                        self._take_question(protocol.Question.FromString(data))
                    case protocol.MODEL, _, data:
                        model = data
                    case protocol.RESULT, _, data:
                        self._inbox.put(Done(model, json.loads(data)))
                        return
        except Error as error:
            self._inbox.put(error)
        except Exception as error:  # Without a last report, the driver would wait for ever.
            self._inbox.put(Error(f"cannot follow the xgbrun process: {error!r}"))
        finally:
            self.ended.set()

    def _take_question(self, question: Any) -> None:
        """Pass a question for the callbacks on to the client, and answer any other here."""
        match question.WhichOneof("about"):
            case "round":
                about = question.round
                metrics = {each.set: {value.name: value.value for value in each.values} for each in about.metrics}
                self._inbox.put(Question(Round(about.number, about.initial_rounds, about.last, metrics)))
            case "model":
                self._inbox.put(Question(question.model))
            case _:
                self._call.answer(self._custom.answer(question))
