"""What the controller does to a ledger's state, in the same write as the plan."""

from dataclasses import replace
from itertools import takewhile

from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.calendar_changes import miss_overflow
from tickwarden.ledger.rules.history import miss_until
from tickwarden.ledger.rules.recovery import (
    COPIED_LEDGER,
    DELETED_LEDGER,
    IMPOSSIBLE_LEAD,
    UNRESTORED_LEDGER,
    WHY_LOST,
    trusted_state,
)


def newborn_state(now: float) -> State:
    """For a job's first ledger only."""
    return State(watermark=now)


def replacement_state(now: float) -> State:
    """For a ledger that is made again. Nothing runs from it until it has been recovered."""
    return State(ledger_uid=DELETED_LEDGER, watermark=now)


def unrestored_state(plan: Plan, backed_up: float) -> State:
    """For a job that was restored without its ledger. It has to be recovered too."""
    state = State(ledger_uid=UNRESTORED_LEDGER, watermark=backed_up)
    why = f"{WHY_LOST[UNRESTORED_LEDGER]}; these slots may have run"
    return miss_until(replace(plan, since=0), state, plan.since, reasons.LEDGER_RECOVERED, why)


def adopted_state(plan: Plan, found: Snapshot, now: float) -> State | None:
    """For a ledger that the job finds in place. `plan` counts no slot from before its `since`.

    Only the plan that the ledger came with knows those slots, so they are counted first.
    """
    if not (state := found.state):
        return None
    why = "not started before the job was restored, or created again"
    if trusted := trusted_state(found, now):
        ledger_uid = trusted.ledger_uid
    else:  # With no UID and a later watermark, a copy would pass for a new ledger.
        ledger_uid = state.ledger_uid or COPIED_LEDGER
        why = f"{WHY_LOST[COPIED_LEDGER]}; these slots may have run"
    earlier = found.plan or replace(plan, since=0)
    counted = miss_until(earlier, state, plan.since, reasons.LEDGER_RECOVERED, why)
    return state if counted == state else replace(counted, ledger_uid=ledger_uid)


def retire_schedule(old: Plan, state: State, now: float) -> State:
    """On an edit of the schedule, a suspension or a resume: what was due under `old` is missed."""
    why = "not started before the job was suspended, or its schedule was edited"
    return miss_until(old, state, now, reasons.EDITED, why)


def switch_schedule(old: Plan, new: Plan, state: State) -> State:
    """Retire `old` at `new.since`, and count the slots of `new` that are too late already."""
    return _miss_passed(old, new, retire_schedule(old, state, new.since), new.since)


def switch_calendars(old: Plan, new: Plan, state: State, now: float) -> State:
    """For a new plan whose own schedule is the same."""
    state = miss_overflow(old, new, state)
    return state if old.timetable == new.timetable else _miss_passed(old, new, state, now)


def _miss_passed(old: Plan, new: Plan, state: State, now: float) -> State:
    """A recovery, or a worker whose clock is a little fast, leaves the watermark ahead of now."""
    watermark = state.watermark
    if watermark > now + IMPOSSIBLE_LEAD:
        return state
    why = "the job was edited or resumed when its ledger was already past this slot"
    for slot in takewhile(lambda slot: slot <= watermark, new.schedule.upcoming(now)):
        if old.suspended or not old.schedule.count(slot - 1, slot):
            state = miss_until(new, replace(state, watermark=slot - 1), slot, reasons.EDITED, why)
    return replace(state, watermark=watermark)
