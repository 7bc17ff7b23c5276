"""Keeps the list of runs and the totals, within their bounds."""

from collections.abc import Iterable
from dataclasses import replace

from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.plan import MAX_CONCURRENT, MAX_HISTORY, Plan
from tickwarden.ledger.format.state import MAX_MESSAGE, PendingRetry, Run, State

# Such a run's `ended` is only when its loss was noticed.
_END_UNKNOWN = (reasons.WORKER_LOST, reasons.LEASE_LOST, reasons.LEDGER_RECOVERED)


def add_run(plan: Plan, state: State, run: Run) -> State:
    return trim(plan, replace(state, runs=(run, *state.runs)), run)


def update_run(state: State, old: Run, new: Run) -> State:
    return replace(state, runs=tuple(new if run == old else run for run in state.runs))


def trim(plan: Plan, state: State, latest: Run | None = None) -> State:
    """Keep every active run, and those that ended last. Under Allow, these may have begun first.

    `latest` has just been written, so it stays whatever the clocks say.
    """
    finished = [run for run in state.runs if run.result != "Running"]
    if len(finished) <= (limit := min(plan.history_limit, MAX_HISTORY)):
        return state
    finished.sort(key=lambda run: (run is latest, run.ended or run.last_slot or 0), reverse=True)
    dropped = set(map(id, finished[limit:]))
    return replace(state, runs=tuple(run for run in state.runs if id(run) not in dropped))


def tally(state: State, result: str, count: int = 1) -> State:
    return replace(state, totals=state.totals | {result: state.totals.get(result, 0) + count})


def floor(plan: Plan, state: State) -> float:
    """No slot up to this instant may still start, unless the plan carries it."""
    return max(state.watermark, plan.counts_from)


def due_slots(plan: Plan, state: State, now: float, *, and_earlier: int = 0) -> list[int]:
    """The due slots that the misfire policy would look at, oldest first."""
    after, until = floor(plan, state), plan.due_until(now)
    first, limit = plan.slot_after(state.watermark), catch_up_limit(plan) + and_earlier
    if first is None or first > until:
        return []
    carried = [slot for slot in plan.carried_after(state.watermark) if slot <= until]
    return (carried + plan.schedule.newest(after, until, limit))[-limit:]


def catch_up_limit(plan: Plan) -> int:
    return max(plan.misfire.max_catch_up, 1) if plan.misfire.policy == "RunAll" else 1


def capacity(plan: Plan) -> int:
    """How many runs may be under way at once."""
    return min(plan.max_concurrent, MAX_CONCURRENT) if plan.concurrency_policy == "Allow" else 1


def miss_late(plan: Plan, state: State, until: float, now: float) -> State:
    """Pass over the slots that the misfire policy does not run."""
    reason, why = reasons.NOT_STARTED_IN_TIME, "not started in time"
    slots = _last_unhandled(plan, state, until)
    if slots and plan.misfire.policy == "RunAll":
        # A long queue outlasts the history, so look also at the slot that made it overflow.
        slots += plan.schedule.newest(until, plan.due_until(now), 1)
    if any(_was_busy(plan, state, plan.due_at(slot)) for slot in slots):
        reason, why = reasons.HELD_BY_RUN, "an earlier run was still in progress"
    elif slots and _was_renewing(plan, state, plan.due_at(slots[0])):
        reason, why = reasons.HELD_BY_RUN, "the pod of an earlier run was being replaced"
    why = f"{why}; misfire.policy is {plan.misfire.policy}"
    return miss_waiting(plan, state, until, reason, why)


def miss_waiting(plan: Plan, state: State, until: float, reason: str, why: str) -> State:
    """Like `miss_until`, but the slots that a calendar held back are put down to that calendar."""
    if frozen := [slot for slot in _carried(plan, state, until) if slot < plan.frozen_until]:
        names = ", ".join(each.calendar for each in plan.freezes if each.until > frozen[0])
        message = f"the calendar {names} closed while it waited; {why}"[:MAX_MESSAGE]
        state = miss_until(plan, state, frozen[-1], reasons.CALENDAR_CLOSED, message)
    return miss_until(plan, state, until, reason, why)


def _carried(plan: Plan, state: State, until: float) -> list[int]:
    slots = plan.carried.slots if plan.carried else ()
    return [slot for slot in slots if max(state.watermark, plan.owned.after) < slot <= until]


def _last_unhandled(plan: Plan, state: State, until: float) -> list[int]:
    return plan.schedule.newest(floor(plan, state), until, 1) or _carried(plan, state, until)[-1:]


def _was_busy(plan: Plan, state: State, at: float) -> bool:
    """Whether the job's own attempts left no room for a slot at that time."""
    # RunAll catches up one run at a time, and a short history cannot show every attempt.
    is_one_enough = plan.misfire.policy == "RunAll" or plan.history_limit <= capacity(plan)
    in_progress = sum(_was_in_progress(run, state, at) for run in state.runs)
    return at <= plan.owned.busy_until or in_progress >= (1 if is_one_enough else capacity(plan))


def _was_renewing(plan: Plan, state: State, at: float) -> bool:
    """The worker asks a moment after its run has ended."""
    used = state.used_pod
    return bool(used and used.uid in plan.leaving_pods and used.since - 1 <= at <= used.ready_by)


def _was_in_progress(run: Run, state: State, at: float) -> bool:
    if run.started is None or run.started > at or reasons.never_started(run):
        return False
    if run.result == "Running":
        return not (state.holder and state.holder.looks_lapsed(at))
    return run.reason not in _END_UNKNOWN and at <= (run.ended or 0)


def miss_until(plan: Plan, state: State, until: float, reason: str, message: str) -> State:
    """Move the watermark to `until`, counting the slots that it passes as missed."""
    until = plan.owned.limit(until)
    after, carried = floor(plan, state), _carried(plan, state, until)
    if until <= after and not carried:
        return state
    before, state = state, replace(state, watermark=until)
    ours_to_start = not plan.suspended and not plan.app_starts_runs
    count = len(carried) + plan.schedule.count(after, until) if ours_to_start else 0
    if not count:
        return state
    state = tally(state, "Missed", count)
    stretch = Run(
        result="Missed",
        slot=carried[0] if carried else plan.schedule.next_after(after),
        last_slot=_last_unhandled(plan, before, until)[0],
        count=count,
        reason=reason,
        message=message,
    )
    if state.runs and (previous := state.runs[0]).result == "Missed" and previous.reason == reason:
        stretch = replace(
            stretch, slot=previous.slot, count=previous.count + count, unknown=previous.unknown
        )
        state = replace(state, runs=state.runs[1:])
    return add_run(plan, state, stretch)


def miss_unstarted(
    plan: Plan, state: State, dropped: Iterable[PendingRetry], reason: str, message: str
) -> State:
    """Count the slots that were handed back: no attempt at them is on record."""
    for retry in dropped:
        if retry.attempt == 1 and not retry.request:
            entry = Run(
                result="Missed",
                slot=retry.slot,
                last_slot=retry.slot,
                count=1,
                reason=reason,
                message=message,
                unknown=retry.unknown,
            )
            state = add_run(plan, tally(state, "Missed"), entry)
    return state
