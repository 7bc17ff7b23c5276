"""Asks a cluster's controller to take over. Only the controller can reach the store."""

import time
from collections.abc import Callable, Iterator

from tickwarden.clusters.handover import Side, is_open
from tickwarden.clusters.record import Ownership
from tickwarden.oncall.errors import UnreachableError
from tickwarden.oncall.ownership import Place, Reading

_PAUSE = 0.5


def is_needed(side: Side) -> bool:
    record = side.record
    return not side.owns or bool(record.awaited or record.store_fault)


def take_over(
    places: list[Place], timeout: float, on_wait: Callable[[Place, float], None], *, force: bool
) -> Iterator[tuple[Place, Reading | str]]:
    """Each namespace as it is afterwards, or why it was not taken over."""
    for place in places:  # The controller reads the store first, so a later renewal is a new one.
        place.change()
    for place in places:
        place.await_answer(timeout)
        place.change(wants="Force" if force else "Takeover", refusal="")
    waiting, give_up = list(places), time.monotonic() + timeout
    announced = set[Place]()
    while waiting:
        for place in list(waiting):
            is_late = time.monotonic() > give_up
            try:
                record = place.record()
                if record.wants and record.takes_over_at and place not in announced:
                    announced.add(place)
                    on_wait(place, record.takes_over_at)
                    left = record.takes_over_at - place.cluster.now()
                    give_up = max(give_up, time.monotonic() + left + timeout)
                result = _result(place, record, is_late=is_late)
            except UnreachableError as error:
                result = str(error) if is_late else ""
            if result:
                waiting.remove(place)
                yield place, result
        time.sleep(_PAUSE if waiting else 0)


def _result(place: Place, record: Ownership, *, is_late: bool) -> Reading | str:
    """Empty while it is under way."""
    if not record.wants and record.refusal:
        return record.refusal
    if not record.wants and record.phase == "Owning" and not record.awaited:
        found = place.read()
        if all(job.is_invalid or is_open(job, found.side.now) for job in found.side.jobs.values()):
            return found
    cause = (
        f"the store cannot be used: {record.store_fault}" if record.store_fault else "not finished"
    )
    return f"{cause}. The controller keeps trying" if is_late else ""
