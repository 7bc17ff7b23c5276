"""What a namespace's record means for one job: its standing, and the range in its plan."""

from dataclasses import replace

from tickwarden.api.objects import Object
from tickwarden.clusters.record import PATIENCE, Ownership, Settings
from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.owned import ALL_SLOTS, OTHER_CLUSTER, Owned
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.state import State
from tickwarden.status.cluster import Role, Standing

# It does not depend on any clock: nothing starts from the moment that it is in the ledger.
CLOSED = Owned(until=0, standby=OTHER_CLUSTER, holds_requests=True)

_ROLES: dict[str, Role] = {"Owning": "Owner", "Giving": "Giving", "Standby": "Standby"}


def standing_of(
    name: str, record: Ownership | None, settings: Settings, before: Standing | None, now: float
) -> Standing | None:
    """None where no other cluster is involved."""
    record = record or Ownership()
    if not record.phase and before and before.recorded:
        since = before.unowned_at or round(now, 3)
        record = replace(record, phase="Lost", unowned_at=since)
    if not (record.phase or settings.standby or settings.store):
        return None
    role = _ROLES.get(record.phase, "Lost")
    if not record.phase:
        role = "Standby" if settings.standby else "Owner"
    elif role == "Owner" and name in record.awaited:
        role = "Awaited"
    is_moving = role in ("Awaited", "Giving")
    return Standing(
        role=role,
        cluster=settings.name,
        other="" if role == "Owner" else record.other,
        recorded=bool(record.phase),
        unowned_at=record.attended + PATIENCE if is_moving else record.unowned_at,
        takes_over_at=record.takes_over_at if record.wants else None,
        store_fault=record.store_fault,
        store_fault_at=record.store_fault_at,
    )


def warm_until(record: Ownership | None) -> float:
    return record.attended + PATIENCE if record and record.warms else 0


def closed_range(
    standing: Standing, record: Ownership | None, now: float, *, paused: bool
) -> Owned:
    """Each offer forces a write, also to a range that is closed, so that a late opening fails."""
    needs_pod = not paused and (standing.role == "Awaited" or now < warm_until(record))
    return replace(CLOSED, parked=not needs_pod, revision=record.offers if record else 0)


def reopened_range(state: State | None, now: float, *, was_carried: bool) -> Owned:
    """Only a state that a handover or a takeover has written says what ran elsewhere."""
    if not state or not was_carried:
        return Owned(after=round(now, 3))
    after = state.watermark
    latest = state.runs[0] if state.runs else None
    is_excused = latest and latest.reason in (reasons.HELD_BY_RUN, reasons.EDITED)
    if latest and latest.result == "Missed" and latest.slot and not is_excused:
        after = min(after, latest.slot - 1)  # They stay a problem until a later slot succeeds.
    return Owned(after=after)


def reserved_range(owned: Owned, record: Ownership | None, settings: Settings) -> Owned:
    """A store that is taken out of the settings still counts, or a standby would take over."""
    has_store = settings.store or (record and record.store)
    return replace(owned, reserved=(record.reserved if record else 0) if has_store else None)


def is_closed(ledger: Object | None) -> bool:
    match ledger:
        case {"spec": {"owned": {"standby": str(why)}}}:
            return why == OTHER_CLUSTER
    return False


def was_closed_since(seen: Object | None, found: Object | None) -> bool:
    """A closed ledger may be written only in the version that was seen before the record."""
    versions = {each and each["metadata"]["resourceVersion"] for each in (seen, found)}
    return is_closed(found) and len(versions) > 1


def replacement_due(plan: Plan, state: State) -> float | None:
    """Under Replace, the owner's next slot ends the run that is left in this cluster."""
    if plan.concurrency_policy != "Replace" or plan.suspended or plan.app_starts_runs:
        return None
    started = [run.started or 0 for run in state.active if not run.replaced]
    whole = replace(plan, owned=ALL_SLOTS)
    slot = (
        whole.slot_after(max(state.watermark, whole.due_until(max(started)))) if started else None
    )
    return slot and plan.due_at(slot)


def with_runs_replaced(state: State) -> State:
    runs = (replace(run, replaced=True) if run.result == "Running" else run for run in state.runs)
    return replace(state, runs=tuple(runs))
