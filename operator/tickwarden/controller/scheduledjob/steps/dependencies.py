"""Tell the job's slots what the jobs in `spec.after` have done."""

from collections.abc import Callable
from functools import partial

from tickwarden.controller.scheduledjob.errors import DependencyError
from tickwarden.controller.scheduledjob.state_edits import edit_state, editable_state
from tickwarden.controller.scheduledjob.step import JobClient, Progress, Result, earliest
from tickwarden.ledger.rules.dependencies import Upstream, follow, next_change
from tickwarden.render.clock_changes import overtaking
from tickwarden.render.dependencies import dependency_fault, jobs_before
from tickwarden.status import waits
from tickwarden.status.observed import Observed


async def follow_jobs(progress: Progress, client: JobClient) -> Result:
    observed = progress.observed
    plan, state, now = observed.plan, editable_state(observed), observed.now
    if not plan or not state or not (plan.after or plan.group):
        return Result()
    upstream = {
        name: Upstream(job.plan, job.state)
        for name, job in observed.upstream.items()
        if job and job.plan
    }
    explain: Callable[[int], str] = partial(waits.why_not_met, observed)
    if _is_too_early(observed):  # The slot waits and is missed, and does not run on old data.
        upstream, explain = {}, lambda _: fault_of(observed)
    edit = partial(follow, upstream=upstream, now=now, explain=explain)
    # Slots may be counted only by the plan that is in the ledger.
    if observed.written_plan and edit(plan, state) != state:
        observed, _ = await edit_state(observed, client, edit)
    since = waits.waiting_since(observed)
    changes_at = next_change(plan, observed.state or state, now)
    return Result(
        observed=observed, recheck_at=earliest(now, changes_at, since and since + waits.SHOWN_AFTER)
    )


def _is_too_early(observed: Observed) -> bool:
    spec, slot = observed.job["spec"], waits.waiting_slot(observed)
    earlier = filter(None, map(observed.upstream.get, jobs_before(spec)))
    found = (overtaking(spec, job.job["spec"], observed.now) for job in earlier)
    return any(each and slot in each.slots for each in found)


async def check_dependencies(progress: Progress, client: JobClient) -> Result:
    """Follows the ledger's step, so that a job with a wrong `after` waits, and does not run."""
    fault = fault_of(progress.observed)
    return Result(error=DependencyError(f"spec.after.jobs: {fault}") if fault else None)


def fault_of(observed: Observed) -> str:
    specs = {name: job.job["spec"] for name, job in observed.upstream.items() if job}
    specs[observed.key.name] = spec = observed.job["spec"]
    if unknown := [name for name in jobs_before(spec) if name not in specs]:
        return f"there is no ScheduledJob {unknown[0]} in this namespace; create it, or remove it"
    return dependency_fault(observed.key.name, specs, observed.now)
