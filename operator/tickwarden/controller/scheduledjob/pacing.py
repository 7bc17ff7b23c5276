"""Keeps the controller's routine work from delaying the start of runs. Pure.

Slots are whole seconds, and when many jobs are due their workers all need the API server, and
perhaps our node's CPU. So work that can wait is done in the middle of a second.
"""

import math
from collections.abc import Sequence

from tickwarden.api.objects import Object
from tickwarden.ledger.jobs.actions import SeenJob
from tickwarden.schedule.instants import parse_instant
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import deadline
from tickwarden.status.pods import has_ended, pod_trouble

# A timer is set just after an instant, so that the reconcile finds that the instant has passed.
TIMER_MARGIN = 0.02
QUIET_START = 10.0
POD_DELAY = 0.5
# A pod is often unschedulable for only a moment.
TROUBLE_DELAY = 5.0


def next_half_second(instant: float) -> float:
    """The first middle of a second that is not before an instant."""
    return math.ceil(instant - 0.5) + 0.5


def quiet_until(observed: Observed, starts: Sequence[float]) -> float:
    """Until then, nobody needs a write that only says that a run in Job mode has started.

    Most runs have ended by then, and one write records both. A start is never held back so long
    that the run would count as missing.
    """
    if not starts:
        return 0
    since = max(min(*starts, observed.now), observed.peak_ends)
    return min(since + QUIET_START, (deadline(observed.persisted) or math.inf) - QUIET_START)


def status_waits_until(before: Observed, after: Observed) -> float | None:
    """After a Job was created or resumed for a job at rest. None if the status is still right."""
    runs = after.state.active if after.state else ()
    if after.claims_wait_for or after.totals() != before.totals():
        return after.now
    if runs:
        return max(quiet_until(after, [run.started or 0 for run in runs]), after.now)
    shown = after.status.get("nextRunTime")
    has_slot_passed = shown and parse_instant(shown) <= after.now
    return after.now if has_slot_passed or after.state != before.state else None


def pods_matter_from(observed: Observed, jobs: Sequence[SeenJob]) -> float:
    """When an ordinary change of a pod needs a reconcile. Its Job says when a run has ended."""
    if any(
        job.stuck or (job.alive and (job.outcome or job.deleting or job.paused)) for job in jobs
    ):
        return 0
    runs = observed.state.active if observed.state else ()
    claims = [run.started or 0 for run in runs if not run.began]
    return quiet_until(observed, claims) if claims else math.inf


def pod_delay(pods: Sequence[Object], matter_from: float, now: float) -> float:
    """How long a reconcile can wait after a change to one of these pods of a job in Job mode."""
    is_unusual = any(
        pod["jobUid"] or "deletionTimestamp" in pod["metadata"] or pod_trouble(pod)
        for pod in pods
        if not has_ended(pod)
    )
    return min(max(matter_from - now, POD_DELAY), TROUBLE_DELAY if is_unusual else math.inf)
