"""Shows a job's events to a person: with a bar in a terminal or a notebook, and as plain lines otherwise."""

import math
import os
import sys
import warnings
from typing import Any

from tqdm import TqdmWarning, tqdm

from xgbrun._job import Job
from xgbrun._options import TRAIN, TUNE, Event
from xgbrun._result import Metrics, parse_metrics

_PACKAGE = os.path.dirname(__file__)


class Progress:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._bar: Any = None
        self._unit = ""
        """What the bar counts."""
        self._ended_trials: dict[int, float] = {}
        """The score of each, by its number."""

    def report(self, event: Event) -> None:
        """Show an event, and hand it to the job's `on_event`."""
        if event["event"] in ("round", "fold"):
            event["metrics"] = parse_metrics(event.get("metrics"))
        if event["event"] == "trial":
            event["trial"]["metrics"] = parse_metrics(event["trial"].get("metrics"))
        if self._job.progress or event["event"] == "warning":
            self._show(event)
        if self._job.on_event:
            self._job.on_event(event)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _show(self, event: Event) -> None:
        match event["event"]:
            case "worker":
                share = "stands by" if event.get("standby") else f"{event['rows']} rows"
                self._say(f"rank {event['rank']} on {event['host']}: {share}, threads {event['threads']}")
            case "storage" if event["storage"] != "memory":
                self._say(event["message"])
            case "round":
                self._show_round(event)
            case "fold":
                self._say(f"{event['message']}: round {event['round']}  {_listed(event['metrics'])}")
            case "trial" if event["trial"]["state"] != "running":
                self._show_trial(event["trial"])
            case "note":
                self._say(event["message"])
            case "resume" if self._job.task.kind == TUNE:
                self._say("resuming the search from its checkpoint")
            case "resume":
                self._say(f"resuming from the checkpoint of round {event['round']}")
            case "restart":
                self.close()
                self._say(f"lost {event['cause']}; restarting")
            case "warning":
                warnings.warn(event["message"], skip_file_prefixes=(_PACKAGE,), stacklevel=1)

    def _show_round(self, event: Event) -> None:
        metrics = _listed(event["metrics"])
        if _can_redraw():
            self._move_bar("round", event["round"], self._job.rounds, metrics)
        elif self._job.task.kind == TRAIN:  # Other jobs have a line for each fit.
            self._say(f"round {event['round']}/{self._job.rounds}  {metrics}".rstrip())

    def _show_trial(self, trial: dict[str, Any]) -> None:
        name = f"{trial['set']}-{trial['metric']}"
        score = trial["metrics"].get(trial["set"], {}).get(trial["metric"], math.nan)
        self._ended_trials[trial["number"]] = score
        if _can_redraw():
            scores = [each for each in self._ended_trials.values() if not math.isnan(each)]
            best = (max if trial["maximize"] else min)(scores, default=math.nan)
            self._move_bar("trial", len(self._ended_trials), self._job.trials, f"best {name} {best:#.6g}")
        else:
            params = " ".join(f"{key}={value}" for key, value in trial["params"].items())
            self._say(
                f"trial {trial['number']} {trial['state']}: round {trial['rounds']}  {name} {score:#.6g}  {params}"
            )

    def _move_bar(self, unit: str, count: int, total: int | None, remark: str) -> None:
        if unit != self._unit:
            self.close()
            self._unit = unit
        if self._bar is None:
            # In a notebook without widgets, tqdm warns and falls back to a bar of text.
            with warnings.catch_warnings(action="ignore", category=TqdmWarning):
                from tqdm import auto
            self._bar = auto.tqdm(total=total, initial=count - 1, unit=unit)
        self._bar.set_postfix_str(remark, refresh=False)
        self._bar.update(count - self._bar.n)

    def _say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)


def _can_redraw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _listed(metrics: Metrics) -> str:
    return "  ".join(
        f"{name}-{metric} {value:#.6g}" for name, values in metrics.items() for metric, value in values.items()
    )
