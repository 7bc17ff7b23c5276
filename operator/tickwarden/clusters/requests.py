"""The requests that a handover creates again in the target.

A controller first fails one for good, so it can never run in both clusters. It is then marked with
the cluster that gets its copy, whose name follows from its UID. So it is copied once, also if the
handover is reversed meanwhile. After a reversal, the target has such failed requests too.
"""

from collections.abc import Iterable, Iterator

from tickwarden.api import names
from tickwarden.api.objects import Object
from tickwarden.clusters.handover import Side
from tickwarden.ledger.format.reasons import HANDED_OVER
from tickwarden.ledger.rules.recovery import MARGIN
from tickwarden.schedule.instants import parse_instant
from tickwarden.status.requests import in_order, status_of, uid_of, was_admitted

_MAX_PREFIX = 240
_KEPT = (names.REQUESTED_BY_ANNOTATION, names.REQUEST_REASON_ANNOTATION)


def _notes(request: Object) -> dict[str, str]:
    return dict(request["metadata"].get("annotations", {}))


def _is_copy(request: Object) -> bool:
    return names.COPY_OF_ANNOTATION in _notes(request)


def to_move(failed: Iterable[Object], holder: Side, target: Side) -> Iterator[Object]:
    """One that a takeover has failed may have been asked for again since."""
    since = holder.record.first_offer
    for request in in_order(failed) if since else ():
        job = target.jobs.get(request["spec"]["scheduledJobName"])
        if not (job and job.plan and not job.is_closed and _awaits_copy(request)):
            continue
        if parse_instant(status_of(request)["completionTime"]) >= since - MARGIN:
            yield request


def _awaits_copy(request: Object) -> bool:
    """A copy can arrive just after its cluster has handed the job on."""
    notes, reason = _notes(request), status_of(request).get("reason")
    is_late_copy = _is_copy(request) and not was_admitted(request)
    has_not_begun = reason == HANDED_OVER or (reason == "NotOwned" and is_late_copy)
    return has_not_begun and names.MOVED_AS_ANNOTATION not in notes


def is_dropping(side: Side) -> bool:
    """Whether its controller has yet to fail a request that it took out of a queue."""
    entries = (entry for job in side.jobs.values() if job.state for entry in job.state.requests)
    return any(entry.dropped_for == "NotOwned" and not entry.begun for entry in entries)


def destination(request: Object) -> str | None:
    return _notes(request).get(names.MOVES_TO_ANNOTATION)


def destination_mark(request: Object, target: Side) -> Object:
    """It fails if another command has marked the request meanwhile."""
    notes = {names.MOVES_TO_ANNOTATION: target.record.uid}
    version = request["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version, "annotations": notes}}


def copy_of(request: Object) -> Object:
    """It has none of the labels, by which a GitOps tool would take it for its own."""
    metadata, notes = request["metadata"], _notes(request)
    name = metadata["name"].rsplit("-", 1)[0] if _is_copy(request) else metadata["name"]
    kept = {key: value for key, value in notes.items() if key in _KEPT}
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.REQUEST_KIND,
        "metadata": {
            "namespace": metadata["namespace"],
            "name": f"{name[:_MAX_PREFIX].rstrip('.-')}-{uid_of(request)[:8]}",
            "annotations": kept | {names.COPY_OF_ANNOTATION: metadata["name"]},
        },
        "spec": request["spec"],
    }


def moved_mark(copy: Object) -> Object:
    return {"metadata": {"annotations": {names.MOVED_AS_ANNOTATION: copy["metadata"]["name"]}}}
