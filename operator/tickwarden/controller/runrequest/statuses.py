"""Every status that a RunRequest can have. Pure."""

from tickwarden.api.objects import Key, Object
from tickwarden.ledger.format.reasons import CANCELLED, HANDED_OVER, result_of
from tickwarden.ledger.format.state import MAX_MESSAGE, Request, Run, State
from tickwarden.schedule.instants import format_instant
from tickwarden.status.backups import is_restored
from tickwarden.status.requests import SCHEDULED, is_final, result_label, schedule_mark, status_of
from tickwarden.status.summary import recent_run

MAY_HAVE_RUN = "It may have run; check the job's own records before you ask again"
_SUSPENDED = "The job is suspended. Resume it, or set its spec.requests.whileSuspended"
_DROPPED = {
    "NotAllowed": ("NotAllowed", "The job stopped taking requests while this one was queued"),
    "NotOwned": ("NotOwned", "This cluster does not own the job; ask in the one that does"),
    HANDED_OVER: (
        HANDED_OVER,
        "This cluster gave up the job before this request began. A handover creates it again in"
        " the owner when it finishes; after a takeover, do that yourself",
    ),
    "DropOldest": ("Dropped", "The queue was full, and spec.requests.whenFull is DropOldest"),
    "DropNewest": ("Dropped", "The queue was full, and spec.requests.whenFull is DropNewest"),
    "DropWrite": ("Dropped", "The queue was full, and spec.requests.whenFull is DropWrite"),
}


def final(phase: str, reason: str, message: str, now: float) -> Object:
    why, time = {"reason": reason, "message": message}, format_instant(now)
    condition = {"type": phase, "status": "True", "lastTransitionTime": time} | why
    return {"phase": phase, "completionTime": time, "conditions": [condition]} | why


def failed(request: Object, reason: str, message: str, now: float) -> Object:
    """Keeps what is known of its progress."""
    return status_of(request) | final("Failed", reason, message, now)


def dropped(request: Object, cause: str, now: float) -> Object:
    reason, message = _DROPPED.get(cause, ("Dropped", "It was taken out of the job's queue"))
    return failed(request, reason, message, now)


def cancelled(request: Object, message: str, now: float) -> Object:
    """Its phase is Failed, because an older controller would run a request in any new phase."""
    return failed(request, CANCELLED, f"It was {message[:MAX_MESSAGE]}", now)


def withdrawn(request: Object, entry: Request, now: float) -> Object:
    if entry.dropped_for == CANCELLED:
        return cancelled(request, entry.drop_message or "cancelled", now)
    is_movable = entry.dropped_for == "NotOwned" and not entry.begun
    return dropped(request, HANDED_OVER if is_movable else entry.dropped_for, now)


def already_finished(request: Object, now: float) -> Object | None:
    """The final status of one that lacks only its label, or was restored from a backup."""
    if is_final(request):
        return status_of(request)
    if label := result_label(request):
        message = "Not run: its label shows that it is a copy of a request that had finished"
        return final(label, "Restored", message, now)
    if is_restored(request):
        message = f"This request was restored from a backup. {MAY_HAVE_RUN}"
        return failed(request, "QueueLost", message, now)
    return None


def waiting(request: Object, reason: str, message: str) -> Object:
    return status_of(request) | {"phase": "Waiting", "reason": reason, "message": message}


def scheduled(request: Object, total: int) -> Object:
    when = request["spec"]["notBefore"]
    status = waiting(request, SCHEDULED, f"It enters the job's queue at {when}")
    return status | {"queueId": schedule_mark(request), "total": total}


def waiting_for_room(request: Object, *, held: bool) -> Object:
    if held:
        return waiting(request, "Suspended", _SUSPENDED)
    return waiting(request, "QueueFull", "The job's queue is full; it enters when there is room")


def in_queue(job: Key, state: State, entry: Request, *, held: bool) -> Object:
    latest = next((run for run in state.runs if run.request == entry.uid), None)
    is_active = any(run.request == entry.uid for run in state.active)
    if held and not is_active:
        phase, reason, message = "Running" if entry.begun else "Queued", "Suspended", _SUSPENDED
    elif not entry.begun:
        phase, reason, message = "Queued", "Admitted", "In the job's queue"
    elif not is_active and any(retry.request == entry.uid for retry in state.retries):
        phase, reason, message = "Running", "Retrying", "An attempt failed; another will follow"
    else:
        done = entry.succeeded + entry.failed
        phase, reason, message = "Running", "Running", f"{done} of {entry.total} runs finished"
    return {"phase": phase, "reason": reason, "message": message} | progress(job, entry, latest)


def finished(job: Key, entry: Request, now: float) -> Object:
    if entry.failed:
        failures = entry.failed - entry.cancelled
        how_many = f"{failures or entry.cancelled} of {entry.total} runs"
        count = f"{how_many} {'failed' if failures else 'were cancelled'}. The last"
        message = f"{count if entry.total > 1 else 'The run'} ended as {_ending(entry.last)}"
        verdict = final("Failed", "RunFailed" if failures else CANCELLED, message, now)
    else:
        runs = f"All {entry.total} runs" if entry.total > 1 else "The run"
        verdict = final("Complete", "Succeeded", f"{runs} succeeded", now)
    return verdict | progress(job, entry, entry.last)


def progress(job: Key, entry: Request, run: Run | None) -> Object:
    failures = max(entry.failed - entry.cancelled, 0)
    counts = {"total": entry.total, "succeeded": entry.succeeded, "failed": failures}
    counts |= {"cancelled": entry.cancelled} if entry.cancelled else {}
    return counts | ({"run": recent_run(run, job)} if run else {})


def _ending(run: Run | None) -> str:
    if run is None:
        return "Failed"
    cause = f": {run.message[:MAX_MESSAGE]}" if run.message else ""
    return f"{result_of(run)} on attempt {run.attempt}{cause}"
