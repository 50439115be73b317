"""Knows a cluster's workers, and checks each newcomer."""

import threading
import time
from typing import Any

from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.schedulers.cluster.remote import VERSIONS, mismatch

PATIENCE_SECONDS = 4


@frozen
class Member:
    name: str
    threads: int
    memory: int  # Zero if it has no limit.
    clock: float  # Ours, less its own.


class Roster:
    def __init__(self, client: Any) -> None:
        self._client, self._lock = client, threading.Lock()
        self.known: dict[str, Member] = {}  # By address, with those that have left.
        self.present: dict[str, Member] = {}

    def refresh(self) -> dict[str, Member]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._lock:
            while not (found := self.ask()):
                if time.monotonic() > deadline:
                    raise Error(f"the cluster at {self._client.scheduler.address} has no workers")
                time.sleep(0.1)
            if new := {address: one for address, one in found.items() if address not in self.known}:
                self._approve(new)
            self.present = {address: self.known[address] for address in found.keys() & self.known}
            return self.present

    def ask(self) -> dict[str, Any]:
        client = self._client
        try:
            identity = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=30)
        except (TimeoutError, OSError, AttributeError):
            raise Error("the connection to the cluster was lost") from None
        return dict(identity["workers"])

    def _approve(self, new: dict[str, Any]) -> None:
        ours, run = eval(VERSIONS), self._client.run
        answers = run(eval, VERSIONS, {}, workers=[*new], on_error="return")
        for address, theirs in answers.items():
            if theirs != ours and not isinstance(theirs, OSError):  # That one has just died.
                has = theirs if isinstance(theirs, str) else f"no working graphpm ({theirs})"
                raise mismatch(new[address]["name"], has, ours)
        alive = [address for address in new if answers.get(address) == ours]
        start = time.monotonic()
        clocks = run(time.monotonic, workers=alive, on_error="ignore") if alive else {}
        now = (start + time.monotonic()) / 2
        for address, theirs in clocks.items():
            about = new[address]
            limit = about["memory_limit"] or 0
            self.known[address] = Member(str(about["name"]), about["nthreads"], limit, now - theirs)
