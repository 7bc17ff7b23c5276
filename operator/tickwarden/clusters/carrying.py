"""A job's state, as it goes from one cluster to another. The watermark goes with it, so the
clocks of the two clusters do not decide which of them runs a slot.
"""

from dataclasses import dataclass, replace

from tickwarden.clusters.record import Ownership
from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.owned import ALL_SLOTS
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.history import miss_until, trim

_RESULTS = (
    "saved",
    "last_slot",
    "last_start",
    "last_success",
    "consecutive_failures",
    "usual_duration",
)
# The totals stay, because each cluster's metrics count its own runs.
_CARRIED = (*_RESULTS, "watermark", "runs", "waits", "checks", "last_duration")


@dataclass(frozen=True, kw_only=True)
class Job:
    """One version of a job's ledger."""

    plan: Plan | None = None  # None if it has no ledger that can be read
    state: State | None = None  # None also if the ledger waits for recovery
    is_invalid: bool = False  # its spec has never been accepted, so it has never run here

    @property
    def is_closed(self) -> bool:
        return bool(self.plan and self.plan.owned.is_elsewhere)

    @property
    def is_running(self) -> bool:
        is_held = self.state and (self.state.active or self.state.holder)
        return bool(is_held or (self.plan and self.plan.earlier_pods))

    @property
    def is_at_rest(self) -> bool:
        """Nothing runs, and nothing can start."""
        return self.is_closed and self.state is not None and not self.is_running

    def has_stopped_for(self, record: Ownership) -> bool:
        """A range that was closed before the latest offer can still be opened by a late write."""
        return self.is_at_rest and bool(self.plan and self.plan.owned.revision == record.offers)


def _taking(state: State, source: State, fields: tuple[str, ...]) -> State:
    return replace(state, **{name: getattr(source, name) for name in fields})


def _whole(plan: Plan) -> Plan:
    return replace(plan, owned=ALL_SLOTS, since=0, carried=None)


def _handled_until(plan: Plan, state: State, now: float) -> float:
    """A job that starts no slots itself leaves its watermark where it was."""
    is_idle = plan.suspended or plan.app_starts_runs
    return max(state.watermark, plan.since, now if is_idle else 0)


def packed(plan: Plan, state: State, now: float) -> State:
    """Of a job that is at rest. Slots that are due stay due."""
    why = "it waited for a calendar when the job was handed over"
    state = miss_until(replace(plan, owned=ALL_SLOTS), state, plan.since, reasons.HANDED_OVER, why)
    state = replace(state, watermark=max(state.watermark, plan.since))
    if state.recovered and state.watermark < state.recovered:  # A closed range counts no slots.
        why = "the ledger was recovered during a handover; these slots may have run"
        state = miss_until(_whole(plan), state, state.recovered, reasons.LEDGER_RECOVERED, why)
    retries = tuple(retry for retry in state.retries if not retry.request)
    return replace(state, watermark=_handled_until(plan, state, now), retries=retries)


def received(plan: Plan, own: State, parcel: State | None, now: float) -> State:
    """With no parcel, the other cluster does not have the job, so its slots count from now."""
    if parcel is None:
        return replace(own, watermark=max(own.watermark, now), retries=())
    state = replace(_taking(own, parcel, _CARRIED), retries=parcel.retries, used_pod=None)
    # Only after a forced takeover can this cluster have run a slot that the other has not heard of.
    state = replace(state, watermark=max(state.watermark, own.last_slot or 0))
    why = "not started before the job was created or edited in the cluster that received it"
    until = max(own.watermark, plan.since)
    return trim(plan, miss_until(_whole(plan), state, until, reasons.HANDED_OVER, why))


def copy_of(plan: Plan, state: State, now: float) -> State:
    """For the store. A slot with an attempt under way, or one to come, is not handled yet."""
    unfinished = [a.slot - 1 for a in (*state.active, *state.retries) if a.slot and not a.request]
    watermark = min([_handled_until(plan, state, now), *unfinished])
    return _taking(State(watermark=watermark), state, _RESULTS)


def taken_over(plan: Plan, own: State, copy: State | None, until: float) -> State:
    """The former owner may have run any slot until then. To apply it again changes nothing."""
    state = replace(own, retries=tuple(retry for retry in own.retries if retry.request), waits=())
    if copy and _succeeded(copy) >= _succeeded(own):
        state = _taking(state, copy, _RESULTS)
    counted = max(own.watermark, plan.since, min(copy.watermark, until) if copy else 0)
    why = "this cluster took over; it is unknown whether the former owner ran these slots"
    if copy and not own.runs and copy.watermark < counted:  # It was created here after the copy.
        counted, until = copy.watermark, max(until, counted)
    state = replace(state, watermark=counted)
    return miss_until(_whole(plan), state, until, reasons.TAKEN_OVER, why)


def _succeeded(state: State) -> float:
    return state.last_success.ended if state.last_success else 0
