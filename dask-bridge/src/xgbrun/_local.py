"""Jobs without an engine. One plugin process starts the workers, here or on hosts, and restarts them after a loss."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Unpack

from xgbrun._errors import Error, InputError
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, name_sets
from xgbrun._options import (
    CV,
    EVALUATE,
    ROLES,
    TRAIN,
    TUNE,
    CVOptions,
    EvalOptions,
    Kind,
    Names,
    Options,
    Placement,
    TuneOptions,
)
from xgbrun._paths import Paths, paths_of
from xgbrun._progress import Progress
from xgbrun._reports import POLL_SECONDS, Done, News, Question, answerable
from xgbrun._result import Model, Result, parse_result
from xgbrun._roles import as_options
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun._session import Session

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class _Frame(Protocol):
    """A frame of pandas, polars, pyarrow or any library that offers an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class _Sparse(Protocol):
    """A sparse matrix or array of SciPy."""

    def tocsr(self) -> Any: ...


type _Data = _Frame | NDArray[Any] | _Sparse | Paths
type _Role = Names | ArrayLike | _Frame | _Sparse | None
"""The names of columns, or a value for each row."""
type _Set = _Data | tuple[_Data, _Role | Mapping[str, _Role]]
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None


class _LocalOptions(Placement, total=False):
    """The keywords that every job has without an engine. `train` describes them."""

    weight: _Role
    group: _Role
    base_margin: _Role
    label_lower: _Role
    label_upper: _Role


class _TrainOptions(Options, _LocalOptions, total=False):
    pass


class _CVOptions(CVOptions, _LocalOptions, total=False):
    pass


class _TuneOptions(TuneOptions, _LocalOptions, total=False):
    pass


class _EvalOptions(EvalOptions, _LocalOptions, total=False):
    pass


def train(data: _Data, label: _Role = None, *, valid: _Valid = None, **options: Unpack[_TrainOptions]) -> Result:
    """Train a model on paths, a frame or an array, with `workers` local processes or on `hosts`.

    Every column of `data` without a role is a feature. A role is given by the name of its column, or as a value for
    each row, as in `train(X, y, weight=w)`. A validation set then brings its own, as `(features, labels)` or
    `(features, {"label": ..., "weight": ...})`. It need not have weights.
    """
    return parse_result(_run(TRAIN, data, valid, {**options, "label": label}))


def cv(data: _Data, label: _Role = None, **options: Unpack[_CVOptions]) -> CVResult:
    """Cross-validate each combination of the values in `search`, such as {"max_depth": [4, 6, 8]}.

    With `time`, each fold validates on a later stretch than it trains on.
    """
    return parse_cv(_run(CV, data, None, {**options, "label": label}))


def tune(data: _Data, label: _Role = None, *, valid: _Valid = None, **options: Unpack[_TuneOptions]) -> TuneResult:
    """Search for the parameters that give the best model, on a validation set or under `folds`.

    `search` has ranges and lists, such as {"eta": "0.01..0.3:log", "max_depth": [4, 6, 8]}. Without it, the usual
    parameters are searched, except those in `params`. `trials` and `max_time` end the search.
    """
    return parse_tune(_run(TUNE, data, valid, {**options, "label": label}))


def evaluate(model: Model, data: _Data, label: _Role = None, **options: Unpack[_EvalOptions]) -> EvalResult:
    """Judge a model on paths, a frame or an array. The label is the model's own, unless `label` names one.

    `by` names columns whose segments get metrics of their own, and `against` is a model to compare with.
    """
    return parse_eval(_run(EVALUATE, data, None, {**options, "label": label}, model))


def _run(kind: Kind, data: _Data, valid: _Valid, options: dict[str, Any], model: Model | None = None) -> Done:
    from xgbrun._arrays import is_array  # `import xgbrun` stays quick without pyarrow.
    from xgbrun._joined import is_values, open_sets

    named = name_sets(valid)
    role_values = {role: options[role] for role in ROLES if is_values(options.get(role))}
    paths = paths_of([data, *named.values()])
    if paths and role_values:
        raise InputError(f"with paths, {next(iter(role_values))} must be the name of a column")
    sources = [] if paths else open_sets(data, role_values, named)
    if sources:
        options |= as_options(sources[0].roles)
    columns = sources[0].columns if sources else ()
    job = Job(options, named, columns, paths, kind=kind, model=model, whole=True, from_array=is_array(data))
    with contextlib.closing(Progress(job)) as progress, Session() as session:
        session.begin(job.task, list(enumerate(["data", *named] if sources else [])))
        for source in sources:
            session.upload(source.tables(job.dropped))
        try:
            done = _follow(job, _news_of(session), progress)
        except BaseException:  # Such as a KeyboardInterrupt.
            session.stop()
            raise
    return job.callbacks.finish(done) if job.callbacks else done


def _news_of(session: Session) -> Iterator[News]:
    while True:
        yield [(0, answerable(report, session.decide)) for report in session.collect(POLL_SECONDS)]


def _follow(job: Job, reports: Iterator[News], progress: Progress) -> Done:
    while True:
        news = next(reports)
        for _, report in news:
            match report:
                case Error():
                    raise report
                case Done():
                    return report
                case Question() if job.callbacks:
                    news += job.callbacks.answer(report, reports)  # This loop goes on with those.
                case dict():
                    progress.report(report)
