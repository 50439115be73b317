"""Knows a cluster's workers, and checks each newcomer."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from graphpm.errors import Error
from graphpm.schedulers.cluster.remote import VERSIONS, mismatch

PATIENCE_SECONDS = 4
_ANSWER_SECONDS = 30
_RESTART_SECONDS = 15  # For which a run that has lost its last worker waits for another.


@contextmanager
def asking_scheduler() -> Iterator[dict[str, float]]:
    """Gives the keyword that limits a call of the client's."""
    try:
        yield {"callback_timeout": _ANSWER_SECONDS}
    except (
        OSError,
        AttributeError,
        RuntimeError,
        CancelledError,
    ):  # The last three: it has closed.
        raise Error("the connection to the cluster was lost") from None


@dataclass(frozen=True)
class Member:
    name: str
    threads: int
    memory: int  # Zero if it has no limit.
    clock: float  # Ours, less its own.
    resources: frozenset[str]


class Roster:
    def __init__(self, client: Any) -> None:
        self._client, self._lock = client, threading.Lock()
        self._address = getattr(client.scheduler, "address", "")
        self.known: dict[str, Member] = {}  # By address, with those that have left.
        self.present: dict[str, Member] = {}

    def refresh(self) -> dict[str, Member]:
        deadline = time.monotonic() + (_RESTART_SECONDS if self.known else PATIENCE_SECONDS)
        with self._lock:
            while not (present := self._approved(self.ask())):
                if time.monotonic() > deadline:
                    raise Error(f"the cluster at {self._address} has no workers")
                time.sleep(0.1)
            self.known |= present
            self.present = present
            return present

    def ask(self, **timeout: float) -> dict[str, Any]:
        client = self._client
        with asking_scheduler() as usual:
            identity = client.sync(client.scheduler.identity, n_workers=-1, **usual | timeout)
        return dict(identity["workers"])

    def _approved(self, found: dict[str, Any]) -> dict[str, Member]:
        """Each is described anew, as another worker may have come to a dead one's address."""
        clocks = {address: one.clock for address, one in self.present.items() if address in found}
        if new := {address: one for address, one in found.items() if address not in clocks}:
            clocks |= self._check(new)
        return {
            address: Member(
                str(about["name"]),
                about["nthreads"],
                about["memory_limit"] or 0,
                clocks[address],
                frozenset(about["resources"]),
            )
            for address, about in found.items()
            if address in clocks
        }

    def _check(self, new: dict[str, Any]) -> dict[str, float]:
        """Gives the clocks of those that are still alive."""
        ours, run = eval(VERSIONS), self._client.run
        with asking_scheduler() as soon:
            soon["callback_timeout"] *= 2  # The scheduler may first wait for a dead worker.
            answers = run(eval, VERSIONS, {}, workers=[*new], on_error="return", **soon)
            for address, theirs in answers.items():
                if theirs != ours and not isinstance(theirs, OSError):  # That one has just died.
                    has = theirs if isinstance(theirs, str) else f"no working graphpm ({theirs})"
                    raise mismatch(new[address]["name"], has, ours)
            alive = [address for address in new if answers.get(address) == ours]
            start = time.monotonic()
            clocks = run(time.monotonic, workers=alive, on_error="ignore", **soon) if alive else {}
        now = (start + time.monotonic()) / 2
        return {address: now - theirs for address, theirs in clocks.items()}
