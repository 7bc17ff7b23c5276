"""The next step of a handover, from what the two clusters hold. The command keeps no state.

1. The source offers the namespace. Its controller closes every job's range.
2. The target accepts, and lists the jobs as awaited, which keeps their ranges closed too.
3. When a job is at rest, its state is written to the target's ledger.
4. The job leaves the list, and the target's controller opens its range.

Each job is awaited in exactly one of the two clusters, and the other has its latest state. So a
handover can be reversed at any step.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tickwarden.clusters.carrying import Job, packed, received
from tickwarden.clusters.record import HEARTBEAT, Ownership
from tickwarden.ledger.format.state import State

NAMES_SHOWN, NAMES_IN_A_PLAN = 5, 50


@dataclass(frozen=True, kw_only=True)
class Side:
    """A namespace in one cluster. Its jobs must be read while its record does not change."""

    name: str
    now: float
    record: Ownership
    jobs: Mapping[str, Job]

    @property
    def owns(self) -> bool:
        if self.record.phase:
            return self.record.phase == "Owning"
        is_standby = self.record.answer and self.record.answer.standby
        return not is_standby and not any(job.is_closed for job in self.jobs.values())


@dataclass(frozen=True)
class Save:
    """Only to the version that was read."""

    side: Side
    record: Ownership
    says: str = ""


@dataclass(frozen=True)
class Carry:
    """Write each state to the target's ledger, and then release the jobs of a unit together."""

    units: list[dict[str, State | None]]


@dataclass(frozen=True)
class Wait:
    says: str
    for_runs: bool = False  # so that no time limit applies


@dataclass(frozen=True)
class Done:
    says: str = ""


@dataclass(frozen=True)
class Refused:
    says: str


Step = Save | Carry | Wait | Done | Refused


def listed(names: list[str], most: int = NAMES_SHOWN) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def has_offered(giver: Side, taker: Side) -> bool:
    offer, other = giver.record, taker.record
    is_open = other.phase != "Owning" and other.term <= offer.term
    return offer.phase == "Giving" and offer.peer == other.uid and is_open


def has_begun(source: Side, target: Side) -> bool:
    """Whether it is too late to check the target, because the source has stopped or must."""
    is_offered = has_offered(source, target) or has_offered(target, source)
    has_stayed = target.jobs and target.owns and not source.owns  # It was never handed over.
    return is_offered or target.record.phase == "Owning" or bool(has_stayed)


def refusal(source: Side, target: Side) -> Refused | None:
    ours, theirs = source.record, target.record
    if theirs.phase == "Owning" and theirs.awaited and theirs.peer != ours.uid:
        return Refused(f"{target.name} is still receiving it from {theirs.other or 'elsewhere'}")
    if has_begun(source, target):
        return None
    if not source.owns:
        return Refused(
            f"{source.name} does not own it; name its owner with --context, or run"
            " `tickwarden takeover` if it has none"
        )
    if target.owns and (target.jobs or theirs.answer):
        return Refused(
            f"{target.name} does not stand by, so both clusters run its jobs; upgrade the chart"
            " there with clusters.name and clusters.standby=true"
        )
    if ours.awaited and ours.peer != theirs.uid:
        return Refused(
            f"{source.name} still waits for the state of {listed([*ours.awaited])}; first finish"
            " the handover or the takeover that brings it"
        )
    return None


def next_step(source: Side, target: Side) -> Step:
    """Read the target first."""
    if refused := refusal(source, target):
        return refused
    if target.record.phase == "Owning":
        return _finish(source, target)
    if has_offered(source, target):
        says = f"{target.name} owns the namespace"
        return _unanswered(source) or Save(target, _accepted(target, source), says)
    says = f"{source.name} starts no more runs"
    if has_offered(target, source):  # If it were withdrawn, another command could still accept it.
        taken = replace(source, record=_accepted(source, target))
        return _unanswered(target) or Save(source, _offered(taken, target), says)
    return Save(source, _offered(source, target), says) if source.owns else Done()


def _unanswered(giver: Side) -> Wait | None:
    """Once it has answered, the controller opens the range of no job that is added."""
    return None if giver.record.is_answered else Wait(f"waiting for the controller in {giver.name}")


def _offered(giver: Side, taker: Side) -> Ownership:
    return replace(
        giver.record.asking(),
        phase="Giving",
        term=max(giver.record.term, taker.record.term),
        peer=taker.record.uid,
        other=taker.name,
        first_offer=giver.record.first_offer or giver.now,
        offers=giver.record.offers + 1,
        attended=giver.now,
        warms=False,
        wants="",
    )


def _accepted(taker: Side, giver: Side) -> Ownership:
    awaited = {*giver.jobs, *taker.jobs} - {*giver.record.awaited}
    return replace(
        taker.record,
        phase="Owning",
        term=giver.record.term + 1,
        peer=giver.record.uid,
        other=giver.name,
        awaited=tuple(sorted(awaited)),
        takeover=None,
        first_offer=0 if giver.record.takeover else taker.record.first_offer,
        attended=taker.now,
        warms=False,
        wants="",
        reserved=0,
        unowned_at=None,
    )


def _finish(source: Side, target: Side) -> Step:
    ours, theirs = source.record, target.record
    if source.owns or (ours.phase == "Giving" and ours.peer == theirs.uid):
        return _stand_down(source, target)
    if theirs.awaited and target.now > theirs.attended + HEARTBEAT:
        return Save(target, replace(theirs, attended=target.now))
    units, waits = [], dict[str, list[str]]()
    for unit in _units(source, target):
        obstacles = {name: why for name in unit if (why := _obstacle(name, source, target))}
        for name, why in obstacles.items():
            waits.setdefault(why, []).append(name)
        if not obstacles:
            units.append({name: _state_for(name, source, target) for name in unit})
    if units:
        return Carry(units)
    for name, job in sorted(target.jobs.items()):
        if name not in theirs.awaited and not job.is_invalid and not is_open(job, target.now):
            waits.setdefault(f"waiting for {target.name} to take {{}}", []).append(name)
    for name, job in sorted(source.jobs.items()):
        if name not in theirs.awaited and job.plan and not job.is_closed:
            waits.setdefault(f"waiting for {source.name} to stop {{}}", []).append(name)
    says = "; ".join(why.replace("{}", listed(names)) for why, names in waits.items())
    is_running = any(source.jobs.get(name, Job()).is_running for name in theirs.awaited)
    return Wait(says, for_runs=is_running) if waits else Done()


def _stand_down(source: Side, target: Side) -> Step:
    """Only a higher term proves that the target has not handed back since it was read."""
    ours, theirs = source.record, target.record
    if ours.term < theirs.term:
        standby = replace(ours, phase="Standby", other=target.name, awaited=())
        return Save(source, standby, f"{source.name} stands by")
    if theirs.store:
        return Wait(f"waiting for {target.name} to read the store")
    return Save(target, replace(theirs, term=ours.term + 1))


def is_open(job: Job, now: float) -> bool:
    return (
        bool(job.plan) and not job.is_closed and not (job.plan and job.plan.owned.has_lapsed(now))
    )


def _units(source: Side, target: Side) -> Iterator[list[str]]:
    """The jobs of a concurrency group move together, or each cluster would fill the group."""
    groups: dict[str, list[str]] = {}
    for name in target.record.awaited:
        plans = (side.jobs[name].plan for side in (target, source) if name in side.jobs)
        if group := next((plan.group for plan in plans if plan and plan.group), None):
            groups.setdefault(group.name, []).append(name)
        else:
            yield [name]
    yield from groups.values()


def _obstacle(name: str, source: Side, target: Side) -> str:
    old, new = _valid(source, name), _valid(target, name)
    if old and old.is_running:
        return f"waiting for the run of {{}} in {source.name} to end"
    if old and not old.has_stopped_for(source.record):
        return f"waiting for {source.name} to stop {{}}"
    if old and not new:
        return f"{target.name} lacks a valid {{}}; deploy it there, or delete it in {source.name}"
    return f"waiting for the ledger of {{}} in {target.name}" if new and not new.is_at_rest else ""


def _valid(side: Side, name: str) -> Job | None:
    return job if (job := side.jobs.get(name)) and not job.is_invalid else None


def _state_for(name: str, source: Side, target: Side) -> State | None:
    old, new = _valid(source, name), _valid(target, name)
    if not new or not new.plan or not new.state:
        return None
    parcel = packed(old.plan, old.state, source.now) if old and old.plan and old.state else None
    return received(new.plan, new.state, parcel, target.now)


def released(record: Ownership, names: set[str]) -> Ownership:
    return replace(record, awaited=tuple(name for name in record.awaited if name not in names))
