"""A worker's requests to the API server: one at a time, and what to do when one fails."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.clock import Moment, ServerClock

FIRST_BACKOFF = 0.1


@dataclass(frozen=True)
class Read:
    timeout: float


@dataclass(frozen=True)
class Write:
    """Replace the state, only if the ledger is still at `base`."""

    timeout: float
    base: Snapshot
    state: State
    not_before: float = -math.inf  # when to send it, on the monotonic clock


@dataclass(frozen=True)
class Reply:
    # After "failed", a write may have been stored, or may be stored later.
    status: Literal["ok", "conflict", "failed"]
    snapshot: Snapshot | None = None
    server_time: float | None = None
    error: str = ""
    refused: bool = False  # the API server says that the ledger is gone, or not ours to use
    retry_after: float = 0.0  # the seconds that an overloaded API server asks us to wait


class LedgerSession:
    def __init__(self, spread: float) -> None:
        """`spread`, from 0 to 1, keeps many workers from retrying at the same time."""
        self.snapshot: Snapshot | None = None
        self.clock = ServerClock()
        self.error = ""
        self.is_refused = False
        self.last_contact = -math.inf
        self.retry_at = -math.inf
        self._spread = spread
        self._in_flight: Read | Write | None = None
        self._sent = 0.0
        self._unanswered: Write | None = None
        self._stale = True
        self._hint: str | None = None
        self._known_versions: deque[str] = deque(maxlen=8)
        self._backoff: dict[type, float] = {}

    def hint(self, version: str) -> None:
        """A watch saw this version; the empty one says that it may have missed some."""
        if self._hint != "":
            self._hint = version

    def is_free(self, now: Moment) -> bool:
        return self._in_flight is None and now.reached(self.retry_at)

    def catch_up(self, timeout: float) -> Read | Write | None:
        """The request that must come before any new decision, if there is one."""
        if self._unanswered is not None:
            return self._unanswered
        hint, self._hint = self._hint, None
        if hint is not None and hint not in self._known_versions:
            self._stale = True
        return Read(timeout) if self._stale else None

    def send(self, request: Read | Write, now: Moment) -> None:
        self._in_flight, self._sent = request, now.mono

    def receive(self, reply: Reply, now: Moment, max_backoff: float) -> None:
        request, self._in_flight = self._in_flight, None
        was_resent, self._unanswered = self._unanswered is not None, None
        self._stale = reply.snapshot is None
        if reply.server_time is not None:
            self.clock.sample(reply.server_time, self._sent, now.mono)
        if reply.snapshot is not None:
            self.snapshot, self.last_contact = reply.snapshot, now.mono
            self._known_versions.append(reply.snapshot.version)
        self.error, self.is_refused = reply.error, reply.refused
        if reply.status != "failed":
            self._backoff.pop(type(request), None)
            return
        if isinstance(request, Write) and not was_resent:
            self._unanswered = request
        # Reads and writes each have a backoff, so a good read does not reset that of the writes.
        backoff = min(self._backoff.get(type(request), FIRST_BACKOFF / 2) * 2, max_backoff)
        self._backoff[type(request)] = backoff
        self.retry_at = now.mono + reply.retry_after + backoff * (1 - self._spread / 2)
