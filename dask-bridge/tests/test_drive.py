"""When the driver starts another attempt, and with what."""

import json

import pytest

import xgbrun
from xgbrun._drive import drive
from xgbrun._job import Job
from xgbrun._reports import Checkpoint


def attempts_until_it_gives_up(rounds, **options):
    """Lose every attempt, each after a checkpoint of the next of some rounds. Return the tasks that they got."""
    tasks = []

    def attempt(task):
        tasks.append(task)
        yield [(0, Checkpoint(round=rounds[len(tasks) - 1], data=b"")), (0, xgbrun.LostError("gone"))]

    with pytest.raises(xgbrun.LostError, match="max_restarts"):
        drive(Job({"progress": False, **options}, [], []), attempt)
    return tasks


def test_progress_refills_the_restarts_unless_their_number_is_given():
    rounds = [1, 2, 3, 4, 5, 6, 6, 6, 6, 6]
    assert len(attempts_until_it_gives_up(rounds)) == 9
    assert len(attempts_until_it_gives_up(rounds, max_restarts=3)) == 4


def test_max_time_covers_all_attempts():
    first, second = attempts_until_it_gives_up([1, 2], max_restarts=1, max_time=1000)
    limits = [float(json.loads(task.job)["max_time"].removesuffix("s")) for task in (first, second)]
    assert 0 < limits[1] < limits[0] == 1000
