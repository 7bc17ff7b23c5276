"""What a ScheduledJob's ledger adds to its history. The job can write that ledger."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from tickwarden.api.objects import Object
from tickwarden.history.record import MAX_SECONDS, Outcome
from tickwarden.history.schedules import Era, Schedule, schedule_at
from tickwarden.history.sighting import Fate, Lapse, Sighting, View
from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.state import MAX_MESSAGE, Run
from tickwarden.ledger.rules.dependencies import wait_ends
from tickwarden.schedule.zones import DAY
from tickwarden.status.checks import EARLY_TOLERANCE
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import CLOCK_TOLERANCE
from tickwarden.status.runs import instant_in

# A result that is seen this soon after its slot can still replace `unknown`.
TIMELY = 600.0
MAX_NAME = 100
LAPSED_PAUSE = 60.0  # between two looks at a job whose cluster has no reservation


class Rules(NamedTuple):
    """What is needed of the plan to read a run."""

    replaced_is_success: bool = False
    app_starts_runs: bool = False

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(plan.replaced_is_success, plan.app_starts_runs)


def era_of(plan: Plan) -> Era:
    if plan.suspended:
        return Era(plan.since, None)
    if plan.owned.standby and not plan.owned.is_elsewhere:
        return Era(max(plan.since, plan.owned.until or 0), None)
    text = sys.intern(json.dumps(plan.timetable, sort_keys=True))
    return Era(plan.counts_from, Schedule(text))


def is_asked_for(run: Run, request: Object | None, job: str) -> bool:
    """Whether this RunRequest, which a job cannot write, asks for the run's slot."""
    if not request or request["metadata"]["uid"] != run.request:
        return False
    span = request["spec"].get("backfill")
    if not span or request["spec"].get("scheduledJobName") != job:
        return False
    return (instant_in(span, "from") or 0) <= (run.slot or 0) <= (instant_in(span, "to") or -1)


def note_runs(
    seen: Sighting, runs: Iterable[Run], rules: Rules, now: float, is_asked: Callable[[Run], bool]
) -> list[Run]:
    """Give the oldest first. Returns the attempts that have ended, as a history keeps them."""
    ended, latest = [], now + CLOCK_TOLERANCE
    for run in runs:
        if run.result == "Running" or max(run.slot or 0, run.ended or 0) > latest:
            continue
        outcome, reason = _outcome(run, rules), reasons.reason_of(run)
        if run.result == "Missed":
            last = int(min(run.last_slot or run.slot or 0, latest))
            seen.add_lapse(Lapse(run.slot or last + 1, last, outcome, reason))
            continue
        ended.append(bounded(run))
        seen.add_attempt(ended[-1])
        if (slot := _slot(run, rules, seen)) is not None:
            is_trusted = now - slot < TIMELY or (bool(run.request) and is_asked(run))
            peak = run.peak_memory_bytes or 0
            seen.add_fate(slot, Fate(outcome, reason, now, is_trusted, seconds_of(run), peak))
    return ended


def view_of(observed: Observed, seen: Sighting, is_asked: Callable[[Run], bool]) -> View:
    """It also notes all that the ledger still shows."""
    if not (accepted := observed.persisted.accepted):
        return View(0)
    plan, now, state = accepted.plan, observed.now, observed.trusted_state()
    allowance, rules = wait_ends(plan, 0) + accepted.grace, Rules.of(plan)
    overdue = int(now - allowance)
    if plan.owned.has_lapsed(overdue):  # Another cluster may have run the later slots.
        overdue = plan.owned.reserved or 0
        allowance = now - overdue + LAPSED_PAUSE
    if not state and plan.owned.is_elsewhere:
        return View(0, is_elsewhere=True)
    if not state:
        return View(overdue, allowance=allowance)
    note_runs(seen, reversed(state.runs), rules, now, is_asked)
    success = state.last_success  # A short history may have lost its run.
    if success and success.slot and success.slot <= now and not plan.app_starts_runs:
        seen.add_fate(success.slot, Fate("succeeded", "", now, is_trusted=False))
    handled = (state.last_start or plan.since) if plan.app_starts_runs else state.watermark
    handled = int(min(handled, now))
    if not (plan.suspended or plan.owned.standby):
        seen.add_lapse(Lapse(handled + 1, overdue))
    slots = [*(_slot(run, rules, seen) for run in state.active), *(r.slot for r in state.retries)]
    still_open = frozenset(slot for slot in slots if slot and slot <= now + CLOCK_TOLERANCE)
    if plan.owned.is_elsewhere:  # The later slots are in the history of the cluster that has them.
        return View(handled, still_open, handled, is_elsewhere=True)
    return View(max(handled, overdue), still_open, handled, allowance)


def _outcome(run: Run, rules: Rules) -> Outcome:
    if reasons.has_succeeded(run, replaced_is_success=rules.replaced_is_success):
        return "succeeded"
    if run.reason in (reasons.LEDGER_RECOVERED, reasons.TAKEN_OVER):
        return "unknown"
    # A cancelled run has not failed, but its work was not done.
    return "failed" if reasons.has_failed(run) else "missed"


def _slot(run: Run, rules: Rules, seen: Sighting) -> int | None:
    """An app reports at a time of its own, which counts for the latest slot of the schedule."""
    if not rules.app_starts_runs:
        return run.slot
    at = (run.started or 0) + EARLY_TOLERANCE
    if run.check or not (schedule := schedule_at(seen.eras, at)):
        return None
    for days in (1, 32, 366):
        if found := schedule.timetable.newest(at - days * DAY, at, 1):
            return found[0]
    return None


def seconds_of(run: Run) -> float | None:
    if run.started is None or run.ended is None:
        return None
    return min(max(run.ended - run.started, 0), MAX_SECONDS)


def bounded(run: Run) -> Run:
    """Only what is shown of an attempt, and no long text."""
    return Run(
        slot=run.slot,
        request=run.request[:MAX_NAME],
        attempt=run.attempt,
        result=run.result,
        reason=run.reason and reasons.reason_of(run),
        started=run.started,
        began=run.began,
        ended=run.ended or run.started,
        exit_code=run.exit_code,
        pod=run.pod[:MAX_NAME],
        job=run.job[:MAX_NAME],
        job_uid=run.job_uid[:MAX_NAME],
        check=run.check[:MAX_NAME],
        message=run.message[:MAX_MESSAGE],
        cpu_seconds=run.cpu_seconds,
        peak_memory_bytes=run.peak_memory_bytes,
    )
