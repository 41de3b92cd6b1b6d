"""Jobs on Spark: the driver's side."""

import contextlib
import functools
import queue
import time
import uuid
from collections.abc import Generator, Mapping
from typing import Any, Unpack

from pyspark import InheritableThread
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession

from xgbrun._drive import drive
from xgbrun._encode import check_count
from xgbrun._errors import Error, InputError, LostError
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, Task, name_sets
from xgbrun._options import (
    CV,
    EVALUATE,
    TRAIN,
    TUNE,
    Kind,
    NamedCVOptions,
    NamedEvalOptions,
    NamedOptions,
    NamedTuneOptions,
)
from xgbrun._paths import Paths, paths_of
from xgbrun._reports import POLL_SECONDS, Done, News
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun.spark._link import Link, Switchboard
from xgbrun.spark._shares import divide
from xgbrun.spark._task import Hello, Order, hold_rank

type _Set = DataFrame | Paths
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None

_CLEANUP_SECONDS = 10


def train(
    data: DataFrame | Paths,
    *,
    workers: int,
    valid: _Valid = None,
    **options: Unpack[NamedOptions],
) -> Result:
    """Train a model in a barrier stage of `workers` tasks, with `spark.task.cpus` threads each.

    Every column of `data` without a role is a feature. There is no need to assemble vectors.
    The sets may instead be the paths of files or tables, which the xgbrun workers then read themselves.
    """
    return parse_result(_run(TRAIN, data, valid, workers, options))


def cv(data: _Set, *, workers: int, **options: Unpack[NamedCVOptions]) -> CVResult:
    """Cross-validate as `xgbrun.cv` does, with the data and the workers of `train`."""
    return parse_cv(_run(CV, data, None, workers, options))


def tune(data: _Set, *, workers: int, valid: _Valid = None, **options: Unpack[NamedTuneOptions]) -> TuneResult:
    """Search for parameters as `xgbrun.tune` does, with the data and the workers of `train`."""
    return parse_tune(_run(TUNE, data, valid, workers, options))


def evaluate(model: Model, data: _Set, *, workers: int, **options: Unpack[NamedEvalOptions]) -> EvalResult:
    """Judge a model as `xgbrun.evaluate` does, with the data and the workers of `train`."""
    return parse_eval(_run(EVALUATE, data, None, workers, options, model))


def _run(
    kind: Kind, data: _Set, valid: _Valid, workers: int, options: Mapping[str, Any], model: Model | None = None
) -> Done:
    workers = check_count("workers", workers)
    named = name_sets(valid)
    sets: list[Any] = [data, *named.values()]
    paths = paths_of(sets)
    if paths:
        sets = [_one_row_each(workers)]
    for each in sets:
        if not isinstance(each, DataFrame):
            raise TypeError(f"a set must be a pyspark.sql.DataFrame or a path, not {type(each).__name__}")
        if type(each).__module__.startswith("pyspark.sql.connect"):
            raise InputError("xgbrun needs a classic Spark session, not Spark Connect")
    job = Job(options, named, () if paths else sets[0].columns, paths, kind=kind, model=model)
    context = sets[0].sparkSession.sparkContext
    is_local = str(context.master).startswith("local[")  # Then no more executors will come.
    _check_slots(context, workers, 0 if is_local else job.slot_wait)
    shares = sets[0] if paths else divide(job, sets, workers)
    sent = [] if paths else job.sets
    return drive(job, lambda task: _attempt(task, job, shares, sent, workers))


def _one_row_each(workers: int) -> DataFrame:
    """Return a frame that only gives the stage its tasks, for ranks that read their rows themselves."""
    try:
        session = SparkSession.active()
    except PySparkRuntimeError:
        raise Error("Spark is not running; start a SparkSession first") from None
    return session.range(workers, numPartitions=workers)


def _check_slots(context: Any, workers: int, timeout: float) -> None:
    """Spark's own check keeps trying for ten minutes. Executors may still be starting, so this one waits a little."""
    scala = context._jsc.sc()
    deadline = time.monotonic() + timeout
    while True:
        slots = scala.maxNumConcurrentTasks(scala.resourceProfileManager().defaultResourceProfile())
        if slots >= workers:
            return
        if time.monotonic() >= deadline:
            raise InputError(f"workers is {workers}, but the Spark cluster has slots for {slots}")
        time.sleep(POLL_SECONDS)


class _Stage:
    """The barrier stage, which a thread waits for."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._tag = f"xgbrun-{uuid.uuid4().hex}"
        self._context = frame.sparkSession.sparkContext
        self.failure: Exception | None = None
        self.thread = InheritableThread(self._run, session=frame.sparkSession, daemon=True)
        self.thread.start()

    def _run(self) -> None:
        try:
            self._context.addJobTag(self._tag)
            self._frame.collect()
        except Exception as error:
            self.failure = error

    def stop(self, started: bool) -> None:
        """Tasks that have started end by themselves once the driver hangs up."""
        self.thread.join(_CLEANUP_SECONDS if started else 0)
        deadline = time.monotonic() + _CLEANUP_SECONDS
        # Cancel again and again: Spark does not cancel a job that is not submitted yet.
        while self.thread.is_alive() and time.monotonic() < deadline:
            self._context.cancelJobsWithTag(self._tag)
            self.thread.join(POLL_SECONDS)


def _attempt(task: Task, job: Job, shares: Any, sent: list[str], workers: int) -> Generator[News]:
    """Run the stage once. `sent` names the sets whose rows are in `shares`."""
    settings = shares.sparkSession.sparkContext.getConf()
    host = settings.get("spark.driver.host")
    board = Switchboard(settings.get("spark.driver.bindAddress", host), host)
    indexes: dict[Link, int] = {}
    stage = None
    try:
        function = functools.partial(hold_rank, board.address, job.slot_wait, sent)
        stage = _Stage(shares.mapInArrow(function, "unused int", barrier=True))
        env: Any = None
        while True:
            news: News = []
            with contextlib.suppress(queue.Empty):
                link, message = board.inbox.get(timeout=POLL_SECONDS)
                if isinstance(message, Hello):
                    indexes[link] = message.index
                    env = env or message.env
                    if len(indexes) == workers:
                        for each, index in indexes.items():
                            each.send(Order(task.of(index), env))
                elif message is None:
                    index = indexes.get(link, 0)
                    news.append((index, LostError(f"rank {index}: its Spark task is gone")))
                else:
                    news.append((indexes.get(link, 0), message))
            if not news and not stage.thread.is_alive() and board.inbox.empty():
                news.append((0, _explain(stage.failure)))
            yield news
    finally:
        board.close()
        if stage:
            stage.stop(started=len(indexes) == workers)


def _explain(failure: Exception | None) -> Error:
    """Return a LostError if the stage lost a task. If its input or its Python code is at fault, raise its failure."""
    if failure is None:
        return LostError("the Spark stage ended before its ranks")
    text = str(failure)
    if "failed barrier" in text and "Traceback (most recent call last)" not in text:
        return LostError("a task of the Spark stage died")
    raise failure
