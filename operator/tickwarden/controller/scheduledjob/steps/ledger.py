"""Keep the plan in the job's ledger, whatever the job has done to the ledger."""

from collections.abc import Iterable
from dataclasses import replace

from tickwarden.api import names
from tickwarden.api.errors import SpecError
from tickwarden.api.objects import Object
from tickwarden.clusters.ranges import was_closed_since
from tickwarden.controller.scheduledjob import ownership
from tickwarden.controller.scheduledjob.step import JobClient, PlanFields, Progress, Result
from tickwarden.controller.scheduledjob.steps.restore import awaits_ledger_until
from tickwarden.kube.errors import StaleError
from tickwarden.kube.kinds import LEDGER
from tickwarden.ledger.format.codec import LedgerError, encode
from tickwarden.ledger.format.owned import ALL_SLOTS
from tickwarden.ledger.format.plan import Plan, decode_plan, encode_plan
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.edits import (
    adopted_state,
    newborn_state,
    replacement_state,
    switch_calendars,
    switch_schedule,
    unrestored_state,
)
from tickwarden.ledger.rules.ownership import skip_foreign_slots
from tickwarden.render.applied_calendars import with_calendars
from tickwarden.render.timetable import with_suspension
from tickwarden.schedule.instants import format_instant
from tickwarden.status.batch_jobs import seen_jobs
from tickwarden.status.events import Event
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import Accepted, PersistedState, accept, restarts_count
from tickwarden.status.sleep import may_be_asleep
from tickwarden.status.worker_exits import exit_during_a_run


async def start_deadline(progress: Progress, client: JobClient) -> Result:
    """A new job's run counts as missing even if its ledger cannot be created."""
    observed = progress.observed
    if observed.persisted.accepted or not (target := target_plan(progress)):
        return Result()
    return Result(observed=replace(observed, persisted=persisted_with(observed, target)))


async def ensure_ledger(progress: Progress, client: JobClient) -> Result:
    observed = progress.observed
    if not (target := target_plan(progress)):
        return Result()
    if until := awaits_ledger_until(observed):
        waiting = replace(observed, claims_wait_for="its ledger to be restored")
        return Result(observed=waiting, recheck_at=until)
    persisted, event = persisted_with(observed, target), None
    if not is_up_to_date(observed, persisted):
        ledger = await client.fetch_for_write(LEDGER, observed.key)
        if ledger and ledger["metadata"]["uid"] != observed.persisted.ledger_uid:
            ownership.check_ours(LEDGER, ledger, observed.job)
        if was_closed_since(observed.ledger, ledger):
            raise StaleError("the closed ledger changed meanwhile")
        observed = replace(observed, now=client.clock().wall).with_ledger(ledger)
        persisted = persisted_with(observed, target)
    found = observed.totals()
    if not is_up_to_date(observed, persisted):
        event = event_for(observed, persisted)
        saved = await client.store.save(LEDGER, next_ledger(observed, persisted))
        observed = observed.with_ledger(saved)
    return Result(
        observed=replace(observed, persisted=_with_ledger_uid(persisted, observed, found)),
        events=(event,) if event else (),
        recheck_at=target.plan.suspended_until,
    )


def target_plan(progress: Progress) -> Accepted | None:
    """The spec's plan or, after a failure, the last good one. A suspension applies to both."""
    observed, desired = progress.observed, progress.desired
    target = observed.persisted.accepted
    if desired and not (observed.failure and target):
        target = desired.accepted
    if not target:
        return None
    fields = _fields_so_far(observed) | progress.plan_fields
    was_refused = isinstance(progress.cache.rendered, SpecError) and "wanted_pod" not in fields
    if was_refused and observed.deployment:  # No new pod is coming, so the present one should run.
        fields = fields | {"wanted_pod": observed.deployment["podHash"] or ""}
    # A worker cannot see the Jobs of an earlier Job mode, which a lost ledger no longer lists.
    has_jobs = not target.batch_job and any(job.may_run for job in seen_jobs(observed))
    has_earlier_worker = any(pod["jobUid"] != observed.uid for pod in observed.workers())
    plan = with_suspension(target.plan, observed.job["spec"])
    plan = replace(plan, earlier_pods=has_jobs or has_earlier_worker, **fields)
    timetable, applied = with_calendars(
        plan.timetable, progress.cache.applied_calendars, without=target.applied_calendars
    )
    plan = replace(plan, timetable=timetable, worker_exit=exit_during_a_run(observed))
    return replace(target, plan=plan, applied_calendars=applied)


def _fields_so_far(observed: Observed) -> PlanFields:
    """Only the steps that decide them may end a sleep, or change the range of slots."""
    return {
        "owned": observed.plan.owned if observed.plan else ALL_SLOTS,
        "asleep": may_be_asleep(observed),
        "leaving_pods": leaving_so_far(observed),
        "leaving_since": observed.plan.leaving_since if observed.plan else 0.0,
    }


def leaving_so_far(observed: Observed) -> tuple[str, ...]:
    """A pod stays listed while it exists, because a former leader may be about to delete it.

    That leader may have written the ledger, and not yet the status.
    """
    listed = observed.plan.leaving_pods if observed.plan else ()
    match observed.ledger:
        case {"spec": {"leavingPods": list(written)}} if written != list(listed):
            pods = (pod["metadata"]["uid"] for pod in observed.pods)
            return tuple(sorted({*listed, *(uid for uid in pods if uid in written)}))
    return listed


def leaving_with(observed: Observed, listed: Iterable[str], *added: str) -> tuple[str, ...]:
    """Pods that are gone leave the list only now, because that would otherwise cost a write."""
    present = {pod["metadata"]["uid"] for pod in observed.pods}
    return tuple(sorted({*added, *present.intersection(listed)}))


def persisted_with(observed: Observed, target: Accepted) -> PersistedState:
    """The persisted state once the ledger has the target's plan."""
    return accept(observed.persisted, target, _time_of_edit(observed, target), observed.state)


def _time_of_edit(observed: Observed, target: Accepted) -> float:
    """A leader may have written this very edit, and died before it could write the status."""
    old, now = observed.persisted.accepted, observed.now
    restarts = restarts_count(old, target)
    if old and not restarts and old.plan.timetable == target.plan.timetable:
        return now
    if not (written := _written_plan(observed)):
        return now
    since = old.plan.since if old else 0
    # A change of calendars that concerned no past slot has left `since` as it was.
    is_recent = since < written.since <= now or (since == written.since and not restarts)
    same = replace(
        target.plan, since=written.since, carried=written.carried, version=written.version
    )
    return written.since if is_recent and written == same else now


def _written_plan(observed: Observed) -> Plan | None:
    try:
        return decode_plan(observed.ledger.get("spec")) if observed.ledger else None
    except LedgerError:
        return None


def is_up_to_date(observed: Observed, persisted: PersistedState) -> bool:
    ledger = observed.ledger
    if not ledger or not ownership.is_marked(ledger, observed.job):
        return False
    return ledger.get("spec") == _spec(persisted)


def next_ledger(observed: Observed, persisted: PersistedState) -> Object:
    """The plan and the state that goes with it, for one compare-and-swap."""
    old, new = observed.persisted.accepted, persisted.accepted
    if not observed.ledger:
        return {
            "apiVersion": names.API_VERSION,
            "kind": names.LEDGER_KIND,
            "metadata": ownership.marker(observed.job),
            "spec": _spec(persisted),
            "state": encode(_fresh_state(persisted, observed.now)),
        }
    ledger = ownership.mark(observed.ledger, observed.job) | {"spec": _spec(persisted)}
    state = observed.state
    # Also in a copy that waits for recovery, because afterwards nobody knows the old schedule.
    if new and ledger["metadata"]["uid"] != persisted.ledger_uid:
        found = observed.snapshot(_written_plan(observed))
        state = adopted_state((old or new).plan, found, observed.now)
    if old and new and state:
        state = skip_foreign_slots(old.plan, new.plan, state, observed.now)
        if restarts_count(old, new):
            state = switch_schedule(old.plan, new.plan, state)
        else:
            state = switch_calendars(old.plan, new.plan, state, observed.now)
    if state and state != observed.state:
        ledger["state"] = encode(state)
    return ledger


def _fresh_state(persisted: PersistedState, now: float) -> State:
    if persisted.ledger_uid or not persisted.accepted:
        return replacement_state(now)
    if persisted.backed_up:
        return unrestored_state(persisted.accepted.plan, persisted.backed_up)
    return newborn_state(persisted.accepted.plan.since)


def event_for(observed: Observed, persisted: PersistedState) -> Event | None:
    """What a write of the ledger means to the job's owner."""
    old, new, now = observed.persisted.accepted, persisted.accepted, observed.now
    if not old or not new or not persisted.ledger_uid:
        return None
    if not observed.ledger:
        message = (
            "The ledger was deleted, and has been created again. Its history and saved state are"
            " lost"
        )
        return Event("LedgerRecreated", message, warning=True)
    if new.plan.suspended and not old.plan.suspended:
        return Event("Suspended", "No run starts until the job is resumed")
    if now < (until := new.plan.suspended_until) != old.plan.suspended_until:
        return Event("Suspended", f"No run starts until {format_instant(until)}")
    if old.plan.is_paused(now) and not new.plan.is_paused(now):
        return Event("Resumed", "Slots count from now. Those that passed meanwhile do not run")
    if restarts_count(old, new):
        return Event("ScheduleChanged", "The new schedule counts from now")
    if new == old and observed.ledger.get("spec") != _spec(persisted):
        message = "Undid an edit of the ledger's plan. Edit the ScheduledJob instead"
        return Event("LedgerRestored", message, warning=True)
    return None


def _spec(persisted: PersistedState) -> Object:
    return encode_plan(persisted.accepted.plan) if persisted.accepted else {}


def _with_ledger_uid(
    persisted: PersistedState, observed: Observed, found: dict[str, int]
) -> PersistedState:
    uid = observed.ledger["metadata"]["uid"] if observed.ledger else persisted.ledger_uid
    if uid == persisted.ledger_uid:
        return persisted
    # What an adopted or restored ledger had counted when it was found needs no Events.
    return replace(persisted, ledger_uid=uid, reported_totals=found, backed_up=None)
