"""Which slots are a ScheduledJob's own, given its CronJob.

One look is `follow`, then `with_jobs` if `must_read_jobs`, then any `reservation`, then `extend`.
`follow` alone never adds a slot to the range, so a look may fail at any point.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tickwarden.api import names
from tickwarden.cronjobs.objects import OwnedJob
from tickwarden.cronjobs.twins.marks import LEAD, Clockwork, Mark
from tickwarden.ledger.format import reasons
from tickwarden.ledger.format.codec import LAST_INSTANT
from tickwarden.ledger.format.owned import Owned
from tickwarden.ledger.format.plan import Plan
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.history import miss_until
from tickwarden.status.twin import CRONJOB_ACTIVE, Twin

# The CronJob controller reads a cache, so it may create a Job just after a suspension.
SETTLE = 5.0
# A job that is created or resumed this soon after the suspension gets the slots in between.
SAME_SWITCH = 600.0
POLL = 1.0


@dataclass(frozen=True, kw_only=True)
class Look:
    now: float
    plan: Plan  # the one that is about to be written; its range is in `owned`
    watermark: float
    cronjob: Clockwork | None
    twin: Twin
    owned: Owned

    def with_twin(self, **changes: Any) -> Self:
        return replace(self, twin=replace(self.twin, **changes))

    def with_range(self, **changes: Any) -> Self:
        return replace(self, owned=replace(self.owned, **changes))

    @property
    def waits_for_job(self) -> bool:
        return bool(self.twin.jobs) and self.plan.concurrency_policy != "Allow"


def first_sight(cronjob: Clockwork | None, now: float) -> Twin:
    """An earlier job of this name may have run any slot that it reserved."""
    if cronjob and cronjob.cronjob.marked_by == names.RESERVING_MANAGER:
        return Twin(uid="", seen=now, ran=min(cronjob.done_until, int(now)))
    return Twin(uid="", seen=now)


def follow(look: Look) -> Look:
    """Note what the CronJob shows, and give up what is no longer safe."""
    before, cronjob, now = look.twin, look.cronjob, look.now
    uid, generation = (cronjob.cronjob.uid, cronjob.cronjob.generation) if cronjob else ("", 0)
    is_another = uid != before.uid
    if is_another or generation != before.generation:
        vanished = before.vanished or bool(is_another and before.uid and before.stopped is None)
        edited = cronjob and not vanished and cronjob.cronjob.edited
        look = look.with_twin(
            uid=uid,
            generation=generation,
            seen=round(now, 3),
            stopped=before.stopped or min(edited or now, int(now)),
            vanished=vanished,
            settled=False,
        )
    if cronjob and not cronjob.is_taken and not _shows_our_slot(look, cronjob):
        look = look.with_twin(ran=max(before.ran, cronjob.cronjob.last_schedule or 0))
    if cronjob and cronjob.is_active:
        look = look.with_twin(stopped=None, vanished=False, jobs=()).with_range(revision=generation)
        if look.owned.standby:
            return look
        until = _last_own_second(look, cronjob)
        return look.with_range(until=until, standby=CRONJOB_ACTIVE, holds_requests=False)
    if look.owned.standby:  # The write of the plan may have failed after it had settled.
        look = look.with_twin(settled=False)
    # Another CronJob has none of our reservations, and a suspended job must not keep one.
    if look.owned.until is None or (cronjob and is_another) or look.plan.is_paused(now):
        ends = [int(now) - 1, look.owned.until or LAST_INSTANT]
        return look.with_range(until=min(ends))
    return look


def _shows_our_slot(look: Look, cronjob: Clockwork) -> bool:
    """For a cluster in which someone has cleared the fields' managers."""
    reserved = look.twin.reserved
    was_given_back = look.owned.limit(reserved) < reserved
    return cronjob.cronjob.last_schedule == reserved and not was_given_back


def _last_own_second(look: Look, cronjob: Clockwork) -> int:
    """A resumed CronJob runs the newest slot that it has missed. Any before that were ours."""
    now, ran, done = look.now, look.twin.ran, cronjob.done_until
    if look.plan.app_starts_runs:  # We cannot know whether the app has begun a reserved slot.
        is_near = cronjob.is_taken and done > now - LEAD
        return (is_near and look.owned.until) or int(now) - 1
    resumed = now
    if ran > look.watermark:  # It has run slots since, so we have been away.
        resumed = min(max(cronjob.cronjob.edited or 0, look.watermark), ran)
    slot, deadline = cronjob.newest(resumed), cronjob.cronjob.starting_deadline
    is_in_time = deadline is None or resumed + POLL < slot + deadline
    is_newest = slot >= done or not cronjob.is_taken
    catches_up = slot > look.watermark and is_in_time and is_newest
    return int(slot if catches_up else resumed) - 1


def must_read_jobs(look: Look) -> bool:
    """Also before the CronJob has settled, because a Job that ends may be deleted at once."""
    is_wanted = look.cronjob is None or not look.plan.is_paused(look.now)
    twin = look.twin
    return twin.stopped is not None and is_wanted and (not twin.settled or look.waits_for_job)


def job_names(look: Look, name: str) -> set[str]:
    """The Jobs to read. One that the status lacks is named after the newest slot of its time."""
    twin, cronjob, stopped = look.twin, look.cronjob, look.twin.stopped or look.now
    if twin.settled:
        return {*twin.jobs}
    slots = [twin.ran, *look.plan.schedule.newest(twin.ran, stopped, 1)]
    if cronjob:
        slots += map(cronjob.newest, (stopped - SETTLE, stopped, stopped + SETTLE, look.now))
    recorded = cronjob.cronjob.active if cronjob else ()
    return {*twin.jobs, *recorded, *(f"{name}-{int(slot) // 60}" for slot in slots if slot)}


def with_jobs(look: Look, jobs: Sequence[OwnedJob]) -> Look:
    """The status can lack a Job for good: the suspension makes the write that records it fail."""
    running = tuple(sorted(job.name for job in jobs if job.slot and not job.result))
    if look.waits_for_job and not running:
        look = look.with_range(busy_until=round(look.now, 3))
    ran = max([look.twin.ran, *(job.slot or 0 for job in jobs)])
    look = look.with_twin(ran=ran, jobs=running)
    return look.with_range(holds_requests=look.waits_for_job)


def may_settle(look: Look) -> bool:
    """Ask only after `with_jobs`, of Jobs that were read after `look.now`."""
    return not look.twin.settled and look.now >= look.twin.seen + SETTLE


def settle(look: Look, state: State, began: float) -> tuple[Look, State]:
    """Take the slots after the CronJob's last. The state must be stored before the plan.

    `began` is when the job was created or resumed. The plan's `since` may become earlier.
    """
    twin, plan, stopped = look.twin, look.plan, look.twin.stopped or look.now
    slot = look.cronjob.newest(stopped) if look.cronjob else 0
    last = twin.ran if twin.vanished else max(twin.ran, slot - 1 if slot > twin.ran else stopped)
    is_one_switch = began <= stopped + SAME_SWITCH and twin.reserved <= last < plan.since
    is_untouched = state.watermark <= plan.since and (state.recovered or 0) < last
    if inherits := is_one_switch and is_untouched and not twin.vanished:
        started = [state.last_slot, *(run.last_slot or run.slot for run in state.runs)]
        started += [slot for request in state.requests for slot in request.slots]
        state = replace(state, watermark=max([last, *filter(None, started)]))
        plan = replace(plan, since=last)
    after = last if look.owned.standby or inherits else twin.ran
    look = replace(look, plan=plan).with_twin(settled=True, vanished=False)
    look = look.with_range(after=max(after, look.owned.after), standby="")
    if twin.vanished:
        why = "the CronJob was deleted while it was active; it may have run these slots"
        plan = replace(plan, owned=look.owned)
        state = miss_until(plan, state, stopped, reasons.HANDED_OVER, why)
    return look, state


def replaces_job(look: Look) -> bool:
    """Under Replace, our next slot ends the CronJob's last Job."""
    plan = replace(look.plan, owned=look.owned)
    if plan.concurrency_policy != "Replace" or not look.twin.settled or plan.is_paused(look.now):
        return False
    slot = plan.slot_after(max(look.watermark, look.twin.ran))
    return bool(look.twin.jobs and slot and plan.due_at(slot) <= look.now)


def reservation(look: Look) -> Mark | None:
    """The CronJob's slots are reserved too, or it would make up for one when it is resumed."""
    if not (cronjob := look.cronjob) or not _may_extend(look):
        return None
    horizon, done = look.now + LEAD, cronjob.done_until
    ours = look.plan.schedule.newest(max(done, look.plan.since), horizon, 1)
    slot = max([cronjob.newest(horizon), *ours])
    return Mark(names.RESERVING_MANAGER, slot) if slot > done else None


def extend(look: Look) -> Look:
    """Up to the next slot of either schedule. `look.cronjob` must show any reservation."""
    if look.twin.settled:
        look = look.with_range(after=max(look.owned.after, look.twin.ran))
    if not (cronjob := look.cronjob):
        is_over = look.twin.settled and not look.waits_for_job
        return look.with_range(until=None, holds_requests=False) if is_over else look
    if not _may_extend(look) or reservation(look):
        return look
    horizon = max(look.now + LEAD, cronjob.done_until)
    ours = look.plan.schedule.next_after(horizon) or LAST_INSTANT
    until = int(min(ours, cronjob.next_after(horizon))) - 1
    return look.with_range(until=until, holds_requests=False)


def next_look(look: Look) -> float:
    """When the passing of time alone makes one necessary."""
    if must_read_jobs(look):
        settles = look.twin.seen + SETTLE
        return min(look.now + POLL, settles) if settles > look.now else look.now + POLL
    if look.owned.until is None or not _may_extend(look):
        return math.inf
    return max(look.owned.until + 1 - LEAD, look.now)


def _may_extend(look: Look) -> bool:
    return look.twin.settled and not look.waits_for_job and not look.plan.is_paused(look.now)


def without_twin(owned: Owned, now: float) -> Owned:
    """The range once an annotation says that the same name is a coincidence."""
    return Owned(after=round(now, 3) if owned.standby else owned.after, reserved=owned.reserved)


def ours_until(plan: Plan, twin: Twin, state: State, now: float) -> float:
    """Of a plan and a state from one version of the ledger: no later slot is, or will be, ours."""
    if plan.owned.until is None or not plan.owned.standby:
        return math.inf
    return max(plan.owned.until, min(state.watermark, now + LEAD), twin.ran)


def leaving(state: State, *, replaces: bool) -> State:
    """For a job that stands by. A slot's retry would be stale by the time of the next switch."""
    retries = tuple(each for each in state.retries if each.request or each.attempt == 1)
    runs = (replace(r, replaced=True) if replaces and r in state.active else r for r in state.runs)
    return replace(state, retries=retries, runs=tuple(runs))
