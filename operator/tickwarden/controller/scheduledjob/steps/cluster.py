"""Say in the plan whether this cluster may run the job. See clusters/."""

from dataclasses import replace

from tickwarden.api import names
from tickwarden.api.objects import Key, Object
from tickwarden.clusters import ranges
from tickwarden.clusters.checks import is_local
from tickwarden.clusters.record import Ownership, read_ownership
from tickwarden.controller.scheduledjob.errors import EXPECTED_ERRORS
from tickwarden.controller.scheduledjob.state_edits import edit_state, editable_state
from tickwarden.controller.scheduledjob.step import JobClient, Progress, Result, earliest
from tickwarden.kube.kinds import LEDGER, OWNERSHIP
from tickwarden.ledger.format.owned import ALL_SLOTS
from tickwarden.status.cluster import Standing
from tickwarden.status.events import Event
from tickwarden.status.observed import Observed
from tickwarden.status.suspension import is_suspended, suspended_until

_STANDS_BY = Event("Standby", "This cluster does not own the job's namespace, so it starts no run")
_OWNS = Event("Owned", "This cluster now runs the job")


async def follow_owner(progress: Progress, client: JobClient) -> Result:
    """Precedes every step that reads the range. If it fails, a closed range stays closed."""
    observed, store = progress.observed, client.store
    key = Key(observed.key.namespace, names.OWNERSHIP_NAME)
    record = _read(store.cache.get(OWNERSHIP, key))
    standing, before = _standing(observed, record, client), observed.plan
    owned = before.owned if before else ALL_SLOTS
    if _runs_here(standing) and (owned.is_elsewhere or ranges.is_closed(observed.ledger)):
        try:  # In this order, a later offer or a carried state makes the write of the range fail.
            observed = observed.with_ledger(await store.fetch(LEDGER, observed.key))
            record = _read(await store.fetch(OWNERSHIP, key))
        except EXPECTED_ERRORS as error:
            return Result(plan_fields={"owned": ranges.CLOSED}, error=error)
        standing = _standing(observed, record, client)
    if not standing and not observed.persisted.cluster and not owned:
        return Result()
    observed, now = observed.with_persisted(cluster=standing), observed.now
    if standing and not _runs_here(standing):
        paused = is_suspended(observed.job, now)
        return Result(
            observed=observed.with_persisted(twin=None),
            plan_fields={"owned": ranges.closed_range(standing, record, now, paused=paused)},
            events=() if owned.is_elsewhere else (_STANDS_BY,),
            recheck_at=earliest(now, ranges.warm_until(record), suspended_until(observed.job, now)),
        )
    events = (_OWNS,) if owned.is_elsewhere else ()
    if owned.is_elsewhere:
        was_carried = bool(standing and record and record.term)
        owned = ranges.reopened_range(observed.state, now, was_carried=was_carried)
    if standing:
        owned = ranges.reserved_range(owned, record, client.clusters)
    else:
        owned = replace(owned, reserved=None)
    return Result(observed=observed, plan_fields={"owned": owned}, events=events)


def _read(obj: Object | None) -> Ownership | None:
    return read_ownership(obj) if obj else None


def _standing(observed: Observed, record: Ownership | None, client: JobClient) -> Standing | None:
    if is_local(observed.job):
        return None
    before = observed.persisted.cluster
    return ranges.standing_of(observed.key.name, record, client.clusters, before, observed.now)


def _runs_here(standing: Standing | None) -> bool:
    return standing is None or standing.role == "Owner"


async def replace_last_run(progress: Progress, client: JobClient) -> Result:
    """A program that runs until it is replaced would otherwise hold a handover for ever."""
    observed, plan = progress.observed, progress.observed.plan
    if not plan or not plan.owned.is_elsewhere or not (state := editable_state(observed)):
        return Result()
    due = ranges.replacement_due(plan, state)
    if due is None or observed.now < due:
        return Result(recheck_at=due)
    observed, _ = await edit_state(observed, client, lambda _, it: ranges.with_runs_replaced(it))
    return Result(observed=observed)
