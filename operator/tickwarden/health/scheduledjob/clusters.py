"""What it means for a job that several clusters have it."""

from collections.abc import Iterator

from tickwarden.health.findings import Finding, sentences
from tickwarden.health.scheduledjob.advice import finding
from tickwarden.ledger.format.owned import OTHER_CLUSTER
from tickwarden.status.cluster import NO_OWNER, STORE_UNREACHABLE, Standing
from tickwarden.status.observed import Observed
from tickwarden.status.suspension import is_suspended


def problem_times(observed: Observed) -> dict[str, float]:
    """By code. Unlike all others, these also count while the job stands by."""
    standing = observed.persisted.cluster
    if not standing or is_suspended(observed.job, observed.now):
        return {}
    times = {NO_OWNER: standing.unowned_at, STORE_UNREACHABLE: standing.store_fault_at}
    return {code: at for code, at in times.items() if at is not None}


def _this(standing: Standing) -> str:
    return f"This cluster, {standing.cluster}," if standing.cluster else "This cluster"


def _other(standing: Standing) -> str:
    return f"cluster {standing.other}" if standing.other else "another cluster"


def owner(observed: Observed) -> str:
    standing = observed.persisted.cluster
    return f" {_this(standing)} owns the namespace." if standing else ""


def standby(observed: Observed, standing: Standing) -> Finding:
    other = _other(standing)
    detail = {
        "Giving": f"{_this(standing)} is handing the namespace over to {other}.",
        "Awaited": f"{_this(standing)} is the owner, and waits for the job from {other}.",
        "Lost": "The record of who owns the namespace was lost, or is a copy from a backup.",
    }.get(standing.role, f"The namespace belongs to {other}. {_this(standing)} stands by.")
    if observed.state and observed.state.active:
        detail += " A run is still in progress here."
    return finding(OTHER_CLUSTER, observed.key, detail + _takeover(observed, standing))


def _takeover(observed: Observed, standing: Standing) -> str:
    at = standing.takes_over_at
    return f" A takeover was asked for, and begins at about {observed.at(at)}." if at else ""


def no_owner(observed: Observed) -> Iterator[Finding]:
    standing = observed.persisted.cluster
    if standing and standing.unowned_at is not None and observed.now > standing.unowned_at:
        yield _why_unowned(observed, standing)


def _why_unowned(observed: Observed, standing: Standing) -> Finding:
    other = _other(standing)
    if standing.role in ("Giving", "Awaited"):
        side = "to" if standing.role == "Giving" else "from"
        detail = f"A handover {side} {other} has not finished, so the job runs in neither."
        return finding("HandoverUnfinished", observed.key, detail)
    if standing.role == "Lost":
        detail = standby(observed, standing).detail
    elif standing.recorded:
        detail = f"The owner, {other}, has stopped renewing its reservation, or has another store."
        detail += _takeover(observed, standing)
    else:
        detail = "No cluster has reserved the namespace in the store."
    return finding(NO_OWNER, observed.key, detail)


def _store_fault(observed: Observed, standing: Standing) -> Finding:
    reserved = observed.plan.owned.reserved if observed.plan else None
    effect = "This cluster cannot take over"
    if reserved is not None:
        effect = f"No run starts after {observed.at(reserved)}" if reserved else "No run starts"
    detail = sentences(f"The store cannot be used: {standing.store_fault}", effect)
    return finding(STORE_UNREACHABLE, observed.key, detail)


def store(observed: Observed) -> Iterator[Finding]:
    """One failed request is not worth a finding."""
    standing, plan = observed.persisted.cluster, observed.plan
    if not standing:
        return
    has_lapsed = plan is not None and plan.owned.has_lapsed(observed.now)
    if standing.store_fault_at and (has_lapsed or observed.now > standing.store_fault_at):
        yield _store_fault(observed, standing)
    elif has_lapsed:
        detail = "This cluster has no reservation in the store, so no run starts."
        yield finding("NoReservation", observed.key, detail)
