"""Spreads the creation of Jobs that are due together, so that only their release is left."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from tickwarden.api.objects import Key
from tickwarden.ledger.jobs.decision import PREPARE_LEAD

# The Job controller reads each new Job, and by default makes 20 requests a second.
SECONDS_PER_JOB = 0.05
REQUESTS_PER_RUN = 6
MAX_EXTRA_LEAD = 120.0
MAX_LENGTH = 300.0


@dataclass
class _Peak:
    due: float
    size: int = 0


class _Place(NamedTuple):
    peak: _Peak | None
    number: int
    earlier: _Peak | None  # the job's peak before this one


_NO_PLACE = _Place(None, 0, None)


class Peaks:
    def __init__(self) -> None:
        self._places: dict[Key, _Place] = {}
        self._peaks = WeakValueDictionary[float, _Peak]()

    def set_due(self, job: Key, due: float | None) -> None:
        old = self._places.get(job, _NO_PLACE).peak
        if due == (old and old.due):
            return
        if due is None:
            self._places[job] = _Place(None, 0, old)
            return
        peak = self._peaks.setdefault(due, _Peak(due))
        self._places[job] = _Place(peak, peak.size, old)
        peak.size += 1

    def forget(self, job: Key) -> None:
        self._places.pop(job, None)

    def lead(self, job: Key) -> float:
        number = self._places.get(job, _NO_PLACE).number
        return PREPARE_LEAD + number * SECONDS_PER_JOB % MAX_EXTRA_LEAD

    def ends_at(self, job: Key, claimed: float) -> float:
        """When Kubernetes should have dealt with the Jobs that were due with a run."""
        place = self._places.get(job, _NO_PLACE)
        begun = (peak for peak in (place.peak, place.earlier) if peak and peak.due <= claimed)
        per_run = REQUESTS_PER_RUN * SECONDS_PER_JOB
        return max((p.due + min((p.size - 1) * per_run, MAX_LENGTH) for p in begun), default=0)
