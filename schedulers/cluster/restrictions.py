"""What a task needs of its worker, in Dask's terms. Within these, Dask chooses.

- A task on a module in memory needs the worker that has it.
- A module needs a worker with enough memory.
- A script's `place` may name the workers for a shard.
- Where the shards that a worker could run at once might not fit it, memory is a Dask resource.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from graphpm.errors import Error, explain
from graphpm.plan.memory import Need
from graphpm.plan.scheduling.interface import Place
from graphpm.plan.task import AnyTask
from graphpm.schedulers.budget import refusal
from graphpm.schedulers.cluster import remote
from graphpm.schedulers.cluster.roster import Member, Roster, asking_scheduler
from graphpm.schedulers.scheduler import Batch

_UNLIMITED = 1 << 60


class Restrictions:
    def __init__(
        self, client: Any, roster: Roster, run: str, place: Place | None, memory: int | None
    ) -> None:
        """`memory` is for each worker."""
        self._client, self._roster, self._place, self._memory = client, roster, place, memory
        self._resource = f"{run}-memory"
        self._needs_resource = False
        self._slots: dict[str, list[str]] = {}  # Where each module may be. Empty for anywhere.
        self._placed: set[str] = set()
        self._modules: dict[str, int] = {}  # The memory that each is likely to take.
        self._changed = threading.Condition()

    @property
    def bound(self) -> set[str]:
        """The workers that some task cannot do without."""
        return self._placed.union(*list(self._slots.values()))

    @contextmanager
    def module(self, slot: str, name: str, need: Need) -> Iterator[None]:
        """Dask may put all the modules that are open on one worker, so they must fit the least."""
        if not self.bound <= self._roster.present.keys() or not self._modules:
            self._placed &= self._roster.refresh().keys()
        limits = {address: self._limit(one) for address, one in self._roster.present.items()}
        if not (fit := [address for address, limit in limits.items() if limit >= need.least]):
            raise refusal(name, need, max(limits.values()), "the most that a worker has")
        roomy = [address for address in fit if limits[address] >= need.likely] or fit
        room = min(limits[address] for address in roomy) - need.likely
        with self._changed:
            self._changed.wait_for(lambda: not self._modules or sum(self._modules.values()) <= room)
            self._modules[slot] = need.likely
        self._slots[slot] = roomy if len(roomy) < len(limits) else []
        try:
            yield
        finally:
            with self._changed:
                del self._slots[slot], self._modules[slot]
                self._changed.notify_all()

    def keep_on_worker(self, slot: str, address: str) -> None:
        self._slots[slot] = [address]

    def of(self, batch: Batch) -> dict[str, dict[str, Any]]:
        """Dask's annotations, each by the tasks' keys."""
        members = self._roster.present.values()
        held = self._modules.get(batch.slot, 0)
        share = min((self._limit(one) - held) // one.threads for one in members)
        tight = any(task.memory > max(share, 0) for task in batch.tasks)
        if tight:
            self._needs_resource = True
            self.offer_memory()
        most = max(map(self._limit, members))  # A task that asks for more would never run.
        return {
            "workers": {task.key: self._workers(task, batch.slot) for task in batch.tasks},
            "resources": {
                task.key: {self._resource: min(most, task.memory)} if tight and task.memory else {}
                for task in batch.tasks
            },
        }

    def offer_memory(self) -> None:
        """Declares the resource on the workers that do not have it yet."""
        for address, member in self._roster.present.items() if self._needs_resource else ():
            if self._resource not in member.resources:
                offer = remote.offer, self._resource, self._limit(member)
                with suppress(Error), asking_scheduler() as soon:  # The next look tries again.
                    self._client.run(*offer, workers=[address], on_error="ignore", **soon)

    def _limit(self, member: Member) -> int:
        return min(member.memory or _UNLIMITED, self._memory or _UNLIMITED)

    def _workers(self, task: AnyTask, slot: str) -> list[str]:
        if task.site == "module":
            return self._slots[slot]
        if not (self._place and task.shard):
            return []
        by_name = {member.name: address for address, member in self._roster.present.items()}
        try:
            chosen = self._place(task.shard, sorted(by_name))
            names = [chosen] if isinstance(chosen, str) else list(chosen or ())
        except Exception as problem:
            raise Error(f"place: {explain(problem)}") from problem
        if unknown := [name for name in names if name not in by_name]:
            listed = ", ".join(sorted(by_name))
            raise Error(f"place chose {unknown[0]!r}, and the workers are {listed}")
        self._placed.update(addresses := [by_name[name] for name in names])
        return addresses
