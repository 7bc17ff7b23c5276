"""What the end of an attempt does to the state: its record, a retry, the summary figures."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.state import MAX_MESSAGE, PendingRetry, Result, Run, State, Success
from tickwarden.ledger.rules.history import tally, trim, update_run
from tickwarden.ledger.rules.queue import count_final, is_wanted

KILLED_EXIT_CODE = 137
MAX_RERUNS = 3
USUAL_DURATION_WEIGHT = 0.2


@dataclass(frozen=True)
class Outcome:
    result: Result
    ended: float
    exit_code: int | None = None
    message: str = ""
    saved: str | None = None  # the state file in base64; None leaves the saved state alone
    reason: str = ""  # from reasons.py; a success needs none
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None


class Cause(NamedTuple):
    """Why a run is stopped or has failed. It becomes an Outcome when the run has ended."""

    result: Result
    reason: str
    message: str

    def outcome(self, ended: float, exit_code: int | None = None) -> Outcome:
        return Outcome(self.result, ended, exit_code, self.message, reason=self.reason)


OUT_OF_MEMORY = Cause(
    "Failed", reasons.OUT_OF_MEMORY, "ran out of memory; raise the container's memory limit"
)
NEWER_SLOT = Cause("Replaced", reasons.REPLACED, "a newer slot fell due")


def stop_cause(run: Run) -> Cause:
    """For a run that the ledger asks to stop."""
    return Cause("Replaced", reasons.CANCELLED, run.cancelled) if run.cancelled else NEWER_SLOT


def worker_lost(plan: Plan, run: Run, now: float) -> Outcome:
    """For a run whose worker has lost its lease, so that nobody will report the run's end."""
    if (exit := plan.worker_exit) and exit.out_of_memory and exit.ended_run(run):
        return OUT_OF_MEMORY.outcome(min(max(exit.ended, run.started or 0), now), KILLED_EXIT_CODE)
    why = f"the worker in pod {run.pod} was lost during the run"
    return Cause("Interrupted", reasons.WORKER_LOST, why).outcome(now)


def record_outcome(plan: Plan, state: State, run: Run, outcome: Outcome) -> State:
    if run.cancelled and outcome.result != "Succeeded":
        return _record_cancelled(plan, state, run, outcome)
    state = close_run(plan, state, run, outcome)
    retry = _retry_after(plan, run, outcome)
    if retry is not None and is_wanted(state, run):
        return replace(state, retries=(*state.retries, retry))
    succeeded = is_success(plan, run, outcome)
    state = count_final(state, closed_as(run, outcome), succeeded=succeeded)
    if succeeded:
        return record_success(state, run, outcome)
    return replace(state, consecutive_failures=state.consecutive_failures + 1)


def _record_cancelled(plan: Plan, state: State, run: Run, outcome: Outcome) -> State:
    """However it ended, even with its worker, nothing follows from it and no alert may fire."""
    closed = closed_as(run, replace(outcome, **stop_cause(run)._asdict()))
    state = update_run(state, run, closed)
    if run.attempt == 1 and not run.request:  # A Job whose pod never started is not missing.
        state = replace(state, last_start=max(state.last_start or 0, run.started or 0))
    return count_final(trim(plan, tally(state, reasons.CANCELLED), closed), closed)


def close_run(plan: Plan, state: State, run: Run, outcome: Outcome) -> State:
    """Write the outcome into the history, and nothing that would follow from it."""
    state = update_run(state, run, closed := closed_as(run, outcome))
    state = replace(state, last_duration=_duration(run, outcome))
    return trim(plan, tally(state, outcome.result), closed)


def hand_back(state: State, run: Run) -> State:
    """Leave an attempt that was claimed and never started to the next worker."""
    retry = PendingRetry(
        slot=run.slot,
        request=run.request,
        attempt=run.attempt,
        reruns=run.reruns,
        not_before=0,
        follows=run.started,
        followed=run.followed,
        unknown=run.unknown,
    )
    runs = tuple(entry for entry in state.runs if entry != run)
    retries = (retry, *state.retries) if is_wanted(state, run) else state.retries
    places = {request.uid: place for place, request in enumerate(state.requests)}

    def turn(each: PendingRetry) -> tuple[float, int]:
        """First attempts keep the order in which they were claimed."""
        return (
            (places.get(each.request, -1), each.slot or 0) if each.attempt == 1 else (math.inf, 0)
        )

    return replace(state, runs=runs, retries=tuple(sorted(retries, key=turn)))


def closed_as(run: Run, outcome: Outcome) -> Run:
    return replace(
        run,
        result=outcome.result,
        reason=outcome.reason,
        ended=outcome.ended,
        exit_code=outcome.exit_code,
        message=outcome.message[:MAX_MESSAGE],
        cpu_seconds=outcome.cpu_seconds,
        peak_memory_bytes=outcome.peak_memory_bytes,
        replaced=False,
        cancelled="",
        followed="",
        ticket=0,
        queued=None,
    )


def _duration(run: Run, outcome: Outcome) -> float:
    return round(max(outcome.ended - (run.started or outcome.ended), 0.0), 3)


def is_success(plan: Plan, run: Run, outcome: Outcome) -> bool:
    closed = closed_as(run, outcome)
    return reasons.has_succeeded(closed, replaced_is_success=plan.replaced_is_success)


def record_success(state: State, run: Run, outcome: Outcome) -> State:
    earlier = state.last_success or Success(ended=outcome.ended)
    newest = max((slot for slot in (earlier.slot, run.slot) if slot is not None), default=None)
    success = replace(earlier, slot=newest, ended=outcome.ended)
    state = replace(state, consecutive_failures=0, last_success=success)
    if outcome.result == "Replaced":  # It was cut short, so its file and its duration mean nothing.
        return state
    duration = _duration(run, outcome)
    usual = duration if state.usual_duration is None else state.usual_duration
    return replace(
        state,
        usual_duration=round(usual + USUAL_DURATION_WEIGHT * (duration - usual), 3),
        saved=state.saved if outcome.saved is None else outcome.saved,
    )


def _retry_after(plan: Plan, run: Run, outcome: Outcome) -> PendingRetry | None:
    reruns, delay = run.reruns, 0.0
    if outcome.result in ("Succeeded", "Replaced"):
        return None
    if outcome.result == "Interrupted":
        if plan.when_interrupted == "Fail" or reruns >= MAX_RERUNS:
            return None
        reruns += 1
    else:
        retries_used = max(run.attempt - 1 - reruns, 0)
        own_code = outcome.exit_code if outcome.result == "Failed" else None
        if retries_used >= plan.retry.limit or (own_code and not plan.retry.allows(own_code)):
            return None
        delay = min(plan.retry.backoff * 2 ** min(retries_used, 40), plan.retry.max_backoff)
    return PendingRetry(
        slot=run.slot,
        request=run.request,
        attempt=run.attempt + 1,
        reruns=reruns,
        not_before=outcome.ended + delay if delay else 0,
        follows=run.started,
        followed=run.followed,
    )
