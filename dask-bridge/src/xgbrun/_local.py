"""Jobs without an engine. One plugin process starts the workers, here or on hosts, and restarts them after a loss."""

import contextlib
from collections.abc import Mapping
from typing import Any, Protocol, Unpack

from xgbrun._errors import Error
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, name_sets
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
    Placement,
)
from xgbrun._paths import Paths, paths_of
from xgbrun._progress import Progress
from xgbrun._reports import POLL_SECONDS, Done
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun._session import Session


class _Frame(Protocol):
    """A frame of pandas, polars, pyarrow or any library that offers an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type _Set = _Frame | Paths
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None


class _TrainOptions(NamedOptions, Placement, total=False):
    pass


class _CVOptions(NamedCVOptions, Placement, total=False):
    pass


class _TuneOptions(NamedTuneOptions, Placement, total=False):
    pass


class _EvalOptions(NamedEvalOptions, Placement, total=False):
    pass


def train(data: _Set, *, valid: _Valid = None, **options: Unpack[_TrainOptions]) -> Result:
    """Train a model on paths or a frame, with `workers` local processes or on `hosts`.

    Every column of `data` without a role is a feature.
    """
    return parse_result(_run(TRAIN, data, valid, options))


def cv(data: _Set, **options: Unpack[_CVOptions]) -> CVResult:
    """Cross-validate each combination of the values in `search`, such as {"max_depth": [4, 6, 8]}.

    With `time`, each fold validates on a later stretch than it trains on.
    """
    return parse_cv(_run(CV, data, None, options))


def tune(data: _Set, *, valid: _Valid = None, **options: Unpack[_TuneOptions]) -> TuneResult:
    """Search for the parameters that give the best model, on a validation set or under `folds`.

    `search` has ranges and lists, such as {"eta": "0.01..0.3:log", "max_depth": [4, 6, 8]}. Without it, the usual
    parameters are searched, except those in `params`. `trials` and `max_time` end the search.
    """
    return parse_tune(_run(TUNE, data, valid, options))


def evaluate(model: Model, data: _Set, **options: Unpack[_EvalOptions]) -> EvalResult:
    """Judge a model on paths or a frame. The label is the model's own, unless `label` names one.

    `by` names columns whose segments get metrics of their own, and `against` is a model to compare with.
    """
    return parse_eval(_run(EVALUATE, data, None, options, model))


def _run(kind: Kind, data: _Set, valid: _Valid, options: Mapping[str, Any], model: Model | None = None) -> Done:
    from xgbrun._sources import open_source  # `import xgbrun` stays quick without pyarrow.

    named = name_sets(valid)
    paths = paths_of([data, *named.values()])
    sources = [] if paths else [open_source(each, name) for name, each in [("data", data), *named.items()]]
    job = Job(options, named, sources[0].columns if sources else (), paths, kind=kind, model=model, whole=True)
    with contextlib.closing(Progress(job)) as progress, Session() as session:
        session.begin(job.task, list(enumerate(["data", *named] if sources else [])))
        for source in sources:
            session.upload(source.tables(job.dropped))
        try:
            return _follow(session, progress)
        except BaseException:  # Such as a KeyboardInterrupt.
            session.stop()
            raise


def _follow(session: Session, progress: Progress) -> Done:
    while True:
        for report in session.collect(POLL_SECONDS):
            match report:
                case Error():
                    raise report
                case Done():
                    return report
                case dict():
                    progress.report(report)
