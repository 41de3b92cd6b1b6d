"""Shows a job's events to a person: with a bar in a terminal or a notebook, and as plain lines otherwise."""

import os
import sys
import warnings
from typing import Any

from tqdm import TqdmWarning, tqdm

from xgbrun._job import Event

_PACKAGE = os.path.dirname(__file__)


class Progress:
    def __init__(self, rounds: int) -> None:
        self._rounds = rounds
        self._bar: Any = None

    def show(self, event: Event) -> None:
        match event["event"]:
            case "worker":
                share = "stands by" if event.get("standby") else f"{event['rows']} rows"
                self._say(f"rank {event['rank']} on {event['host']}: {share}, threads {event['threads']}")
            case "storage" if event["storage"] != "memory":
                self._say(event["message"])
            case "round":
                self._show_round(event)
            case "note":
                self._say(event["message"])
            case "resume":
                self._say(f"resuming from the checkpoint of round {event['round']}")
            case "restart":
                self.close()
                self._say(f"lost {event['cause']}; restarting")
            case "warning":
                warnings.warn(event["message"], skip_file_prefixes=(_PACKAGE,), stacklevel=1)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _show_round(self, event: Event) -> None:
        metrics = "  ".join(
            f"{name}-{metric} {value:#.6g}"
            for name, values in event["metrics"].items()
            for metric, value in values.items()
        )
        if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            self._say(f"round {event['round']}/{self._rounds}  {metrics}".rstrip())
            return
        if self._bar is None:
            # In a notebook without widgets, tqdm warns and falls back to a bar of text.
            with warnings.catch_warnings(action="ignore", category=TqdmWarning):
                from tqdm import auto
            self._bar = auto.tqdm(total=self._rounds, initial=event["round"] - 1, unit="round")
        self._bar.set_postfix_str(metrics, refresh=False)
        self._bar.update(event["round"] - self._bar.n)

    def _say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)
