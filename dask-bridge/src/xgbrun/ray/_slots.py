"""The bundles that a job has reserved on Ray, each with an actor that waits for a rank."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from xgbrun._errors import LostError
from xgbrun.ray._actor import Actor

_START_TRIES = 3
"""An actor also fails to start if its node is just going, which says nothing about the slot's set-up."""


class Slot:
    """One bundle of a placement group that Ray has placed."""

    def __init__(self, group: Any, index: int, bundle: Mapping[str, int], node_id: str, node: str, name: str) -> None:
        self.node_id = node_id
        self.node = node
        self.name = name
        self.actor: Any = None
        self.is_ready = False
        self.error: Exception | None = None
        """Why no actor can start here."""
        self._options = {
            "num_cpus": bundle["CPU"],
            "num_gpus": bundle.get("GPU", 0),
            "max_concurrency": 3,
            "scheduling_strategy": PlacementGroupSchedulingStrategy(group, index),
        }
        self._answer: Any = None
        self._failures = 0

    def prepare(self) -> None:
        """Start the actor, or see whether it has answered."""
        if self.is_ready or self.error:
            return
        if self.actor is None:
            self.actor = ray.remote(Actor).options(**self._options).remote()
            self._answer = self.actor.answer.remote()
        answered, _ = ray.wait([self._answer], timeout=0)
        if not answered:
            return
        try:
            ray.get(self._answer)
        except ray.exceptions.RayError as error:
            self.vacate()
            self._failures += 1
            if self._failures == _START_TRIES:
                has_died = isinstance(error, ray.exceptions.RayActorError)
                self.error = LostError(f"no Ray actor can start on {self.node}: {error}") if has_died else error
        else:
            self._failures = 0
            self.is_ready = True

    def vacate(self) -> None:
        """End the actor, and its rank with it. The bundle stays reserved."""
        if self.actor is not None:
            ray.kill(self.actor)
        self.actor = None
        self.is_ready = False


@dataclass
class _Group:
    handle: Any
    slots: list[Slot] = field(default_factory=list)
    """It is empty until Ray has placed the group."""

    def is_whole(self, nodes: Collection[str]) -> bool:
        return bool(self.slots) and all(slot.node_id in nodes for slot in self.slots)


class Reservations:
    """A job's placement groups. They last over restarts, and one that waits is the job's demand on an autoscaler.

    The workers that the job needs are reserved together, so two jobs never hold a part each. Every further worker has
    a group of its own, so that the job gets whichever of them fit.
    """

    def __init__(self, bundle: Mapping[str, int]) -> None:
        self._bundle = bundle
        self._groups: list[_Group] = []

    def update(self, needed: int, wanted: int, nodes: Mapping[str, str], in_use: Collection[Slot]) -> list[Slot]:
        """Ask for `wanted` bundles in all, in place of any that are lost. Return the slots, sorted by node."""
        idle = [group for group in self._groups if not any(slot in in_use for slot in group.slots)]
        for group in sorted(idle, key=lambda group: group.is_whole(nodes)):  # The least useful come first.
            is_broken = bool(group.slots) and not group.is_whole(nodes)
            if is_broken or self._asked() - group.handle.bundle_count >= wanted:
                self._remove(group)
        while (asked := self._asked()) < wanted:
            bundles = [dict(self._bundle)] * max(needed - asked, 1)
            self._groups.append(_Group(ray.util.placement_group(bundles, strategy="PACK")))
        for group in self._groups:
            if not group.slots:
                self._find_slots(group, nodes)
        return sorted(self._slots(), key=lambda slot: slot.node)

    def release(self) -> None:
        for group in list(self._groups):
            self._remove(group)

    def _asked(self) -> int:
        return sum(group.handle.bundle_count for group in self._groups)

    def _slots(self) -> list[Slot]:
        return [slot for group in self._groups for slot in group.slots]

    def _find_slots(self, group: _Group, nodes: Mapping[str, str]) -> None:
        about = ray.util.placement_group_table(group.handle)
        if about["state"] != "CREATED" or not nodes.keys() >= set(about["bundles_to_node_id"].values()):
            return
        for index, node_id in sorted(about["bundles_to_node_id"].items()):
            # A node keeps its first name, though another of the same host may come or go.
            node = next((slot.node for slot in self._slots() if slot.node_id == node_id), nodes[node_id])
            taken = {slot.name for slot in self._slots()}
            names = (f"slot {number} of the Ray node {node}" for number in itertools.count())
            name = next(name for name in names if name not in taken)
            group.slots.append(Slot(group.handle, index, self._bundle, node_id, node, name))

    def _remove(self, group: _Group) -> None:
        self._groups.remove(group)
        ray.util.remove_placement_group(group.handle)  # That ends its actors too.
