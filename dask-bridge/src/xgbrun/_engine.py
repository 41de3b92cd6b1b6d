"""What the driver asks of Dask, Ray or Spark. An engine never waits for workers, and never restarts anything."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from xgbrun._errors import Error
from xgbrun._job import Task
from xgbrun._reports import News


@dataclass(frozen=True)
class Offer:
    """The workers that a job could have at one moment."""

    ready: Sequence[str]
    """Those that hold a rank of the job or could take one now, in the order of ranks. Messages show these names."""
    coming: int = 0
    """How many more the engine knows of, which have yet to answer."""
    grows: bool = False
    """Whether the cluster is known to start workers on demand."""
    busy: bool = False
    """Whether the engine is at work that ends by itself, such as computing lost rows again. No timeout counts then."""
    most_useful: float = math.inf
    """Workers beyond this number would get no rows."""
    unfit: Mapping[str, BaseException] = field(default_factory=dict)
    """Those that are set up wrongly, with their errors."""


class Supply(Protocol):
    """Where a job's workers come from."""

    def offer(self, needed: int, wanted: int | None) -> Offer:
        """Tell the cluster of the job's demand, and return at once. It is polled, also while an attempt runs.

        The job cannot run on fewer workers than `needed`. If `wanted` is None, it takes all that there are.
        """

    def shortage(self, ready: int, needed: int, seconds: float) -> Error:
        """Return the error for a job that has waited so long, and still has too few workers."""


class Engine(Supply, Protocol):
    def attempt(self, task: Task, workers: Sequence[str]) -> Generator[News]:
        """Run a rank on each of some workers of the last offer. Yield often, if only an empty list.

        Closing the generator stops the ranks. The order of the rows over the ranks must not depend on their number.
        """
