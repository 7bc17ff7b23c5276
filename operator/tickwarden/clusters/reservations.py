"""What one look at the store means for a namespace's record.

The caller saves the record first, and only then makes the conditional write, and looks again. The
record so holds the token of every write that may be ours, and no other cluster has that token, not
even one that was restored from this one's backup.

A takeover waits for a whole reservation on its own monotonic clock, so it needs no common time.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from tickwarden.clusters.record import Ownership, Settings, Takeover
from tickwarden.clusters.stored import MAX_RESERVATION, Reservation
from tickwarden.ledger.rules.recovery import MARGIN

# As shares of a reservation's length:
RENEW_AFTER = 0.2
LOOK_EVERY = 0.05
FAULT_AFTER = 0.2  # from the first failure, so long before the reservation ends
UNOWNED_AFTER = 0.7

_NO_RECORD = (
    "the store does not show a reservation that could end, so another cluster may still run the"
    " jobs; make sure that none does, and add --force"
)


@dataclass(frozen=True, kw_only=True)
class Look:
    settings: Settings
    record: Ownership
    jobs: Collection[str]
    now: float  # the API server's time, read before the store was
    found: Reservation | None
    unchanged_for: float  # since this process first saw what it found
    reachable_for: float  # since the store last failed it
    fresh_token: str


class Decision(NamedTuple):
    record: Ownership
    write: Reservation | None = None


def decide(look: Look) -> Decision:
    record = replace(look.record, store_fault="", store_fault_at=None, takes_over_at=None)
    found = look.found
    if record.phase == "Owning" and record.store not in ("", look.settings.store):
        return _with_other_store(look)
    record = replace(record, store=look.settings.store)
    if found and found.token and found.token in (record.token, record.next_token):
        return _as_holder(look, record, found)
    record = replace(record, token="", reserved=0)
    if record.phase == "Owning":
        return _as_newcomer(look, record)
    if not record.phase and not found and not look.settings.standby:
        return _reserve(look, record)
    return _as_standby(look, record)


def failed(record: Ownership, fault: str, problem_at: float) -> Ownership:
    """The first cause is kept, so that a long outage costs no more writes."""
    if record.store_fault:
        return record
    return replace(record, store_fault=fault, store_fault_at=round(problem_at, 3))


def without_store(record: Ownership, jobs: Collection[str], now: float) -> Ownership:
    if record.wants == "Force":
        return _forced(replace(record, store="", store_fault="", store_fault_at=None), jobs, now)
    if record.wants:
        record = replace(record, wants="", refusal=_NO_RECORD)
    if not record.store:
        return record
    if record.phase == "Owning":
        return failed(record, _changed(record), now)
    record = replace(record, store="", store_fault="", store_fault_at=None)
    return record if record.phase == "Lost" else replace(record, unowned_at=None)


def _changed(record: Ownership) -> str:
    return (
        f"clusters.store is no longer {record.store}, where a standby may wait for this cluster;"
        " set it back, or run `tickwarden takeover --force`"
    )


def _with_other_store(look: Look) -> Decision:
    if look.record.wants == "Force":
        return Decision(_forced(replace(look.record, store=""), look.jobs, look.now))
    record = replace(look.record, wants="", refusal=_changed(look.record))
    return Decision(failed(record, record.refusal, look.now))


def _forced(record: Ownership, jobs: Collection[str], now: float) -> Ownership:
    """Of a handover whose source is gone, only the jobs that have not arrived are in doubt."""
    awaited = record.awaited if record.phase == "Owning" and record.awaited else jobs
    taken = _taken(record, awaited, now, Takeover(until=int(now + MARGIN)))
    return replace(taken, term=record.term + 1)


def _taken(record: Ownership, jobs: Collection[str], now: float, how: Takeover) -> Ownership:
    return replace(
        record,
        phase="Owning",
        peer="",
        awaited=tuple(sorted(jobs)),
        takeover=how,
        first_offer=0,
        attended=round(now, 3),
        warms=False,
        wants="",
        refusal="",
        unowned_at=None,
    )


def _as_holder(look: Look, record: Ownership, found: Reservation) -> Decision:
    if found.token == record.next_token:  # Our write has arrived.
        reserved = min(found.until, int(look.now + look.settings.reservation))
        record = replace(record, token=found.token, next_token="", reserved=reserved)
        if found.term > record.term:
            until = int(min(found.former_until, look.now + MARGIN))
            how = Takeover(until=until, copied=found.former_written or None)
            record = _taken(record, look.jobs, look.now, how)
            record = replace(record, term=found.term, other=found.former)
        return Decision(replace(record, phase=record.phase or "Owning", unowned_at=None))
    if record.phase != "Owning":
        return _as_standby(look, record) if found.successor else _release(look, record)
    if record.wants == "Force" and record.awaited:
        return Decision(_forced(record, look.jobs, look.now))
    if record.wants:
        refusal = _NO_RECORD if record.awaited else ""
        record = replace(record, wants="", refusal=refusal)
    renew_at = record.reserved + 1 - (1 - RENEW_AFTER) * look.settings.reservation
    is_due = look.now >= renew_at or found.successor or record.next_token
    return _reserve(look, record) if is_due else Decision(record)


def _as_newcomer(look: Look, record: Ownership) -> Decision:
    """We own the namespace by our record, and the store does not say so."""
    found = look.found
    if not found:
        return _reserve(look, record)
    if (
        found.term < record.term
        and found.successor
        and found.successor in (record.uid, record.peer)
    ):
        return _reserve(look, record)
    if found.term >= record.term or record.takeover:
        return Decision(_deposed(record, found))
    if record.wants:  # The takeover then waits for that cluster's reservation.
        return Decision(replace(_deposed(record, found), wants=record.wants))
    fault = f"the store names {found.cluster or 'another cluster'} as the owner"
    return Decision(failed(look.record, fault, look.now + FAULT_AFTER * look.settings.reservation))


def _deposed(record: Ownership, found: Reservation) -> Ownership:
    owner = found.successor_name if found.successor else found.cluster
    return replace(record, phase="Standby", other=owner, awaited=(), wants="", next_token="")


def _as_standby(look: Look, record: Ownership) -> Decision:
    found, settings = look.found, look.settings
    is_offering = record.phase == "Giving" and not (found and found.term > record.term)
    if found and not is_offering:
        keep = {"wants": record.wants, "next_token": record.next_token}
        record = replace(_deposed(record, found), **keep)  # type: ignore[arg-type]
    if not found or found.successor:  # Whoever runs the jobs does not reserve them.
        if record.wants == "Force":
            return _take(look, record, int(look.now + MARGIN))
        if record.wants:
            record = replace(record, wants="", refusal=_NO_RECORD)
        is_unknown = not found and not is_offering  # as with a mistake in clusters.store
        since = record.unowned_at or round(look.now + RENEW_AFTER * settings.reservation, 3)
        return Decision(replace(record, unowned_at=since if is_unknown else None))
    is_over = look.unchanged_for > found.length + MARGIN and look.now > found.until + 1
    # After an outage of the store, the owner gets its chance to renew.
    quiet_for = min(look.unchanged_for, look.reachable_for)
    fails_over = settings.failover_after is not None and quiet_for > settings.failover_after
    if is_over and (record.wants or fails_over):
        return _take(look, record, found.until)
    if record.wants:
        ends = max(look.now + found.length + MARGIN - look.unchanged_for, found.until + 1)
        record = replace(record, takes_over_at=look.record.takes_over_at or int(ends) + 1)
    is_silent = look.unchanged_for > UNOWNED_AFTER * found.length
    since = record.unowned_at or round(look.now, 3)
    is_still_silent = record.unowned_at and look.now > found.until  # as after a restart
    return Decision(replace(record, unowned_at=since if is_silent or is_still_silent else None))


def after_renewal(record: Ownership, found: Reservation) -> Ownership:
    """The caller has seen another cluster's reservation change."""
    if not record.wants or record.phase == "Owning" or found.token == record.next_token:
        return record
    refusal = (
        f"{found.cluster or 'its owner'} has just renewed its reservation, so it is alive; use"
        " `tickwarden handover`"
    )
    return replace(record, wants="", refusal=refusal)


def _reserve(look: Look, record: Ownership) -> Decision:
    """The token stays the same until a write has arrived, because a late one may still do so."""
    record = replace(record, next_token=record.next_token or look.fresh_token)
    found, length = look.found, look.settings.reservation
    return Decision(
        record,
        Reservation(
            cluster=look.settings.name,
            term=record.term,
            token=record.next_token,
            written=round(look.now, 3),
            # An earlier, longer reservation of ours may still be in a job's plan.
            length=min(max(length, found.until - look.now if found else 0), MAX_RESERVATION),
            until=max(int(look.now + length), found.until if found else 0),
        ),
    )


def _release(look: Look, record: Ownership) -> Decision:
    record, write = _reserve(look, record)
    successor = {"successor": record.peer or record.uid, "successor_name": record.other}
    return Decision(record, write and replace(write, **successor))  # type: ignore[arg-type]


def _take(look: Look, record: Ownership, until: int) -> Decision:
    found = look.found
    record, write = _reserve(look, record)
    return Decision(
        record,
        write
        and replace(
            write,
            term=max(record.term, found.term if found else 0) + 1,
            former=found.cluster if found else "",
            former_until=until,
            former_written=found.written if found else 0,
        ),
    )
