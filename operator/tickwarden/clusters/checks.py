"""What a handover checks before the source stops. Each fault is a sentence with its remedy."""

from collections.abc import Iterator, Mapping

from tickwarden.api.objects import Object
from tickwarden.clusters.handover import Side
from tickwarden.ledger.rules.calendar_changes import own_schedule
from tickwarden.ledger.rules.clock import is_too_large
from tickwarden.status.observed import Observed
from tickwarden.status.summary import conditions_in
from tickwarden.status.suspension import is_suspended, suspended_until
from tickwarden.status.twin import CRONJOB_ACTIVE

Jobs = Mapping[str, Observed]  # by name, those of every cluster included


def is_local(job: Object) -> bool:
    return bool(job["spec"].get("everyCluster"))


def cluster_faults(source: Side, target: Side) -> Iterator[str]:
    if source.name == target.name:
        yield f"both clusters have the name {source.name}; give each its own clusters.name"
    if is_too_large(gap := target.now - source.now):
        yield (
            f"the clocks of {source.name} and {target.name} are {abs(gap):.0f} s apart; fix them"
            " (check NTP)"
        )
    for side in (source, target):
        if (answer := side.record.answer) and side.record.is_answered and is_too_large(answer.skew):
            yield f"the controller's clock in {side.name} is {answer.skew:.0f} s off; check NTP"
        if fault := side.record.store_fault:
            yield f"{side.name} cannot use its store: {fault}"
    if all(stores := (source.record.store, target.record.store)) and len({*stores}) > 1:
        yield (
            f"{source.name} has the store {stores[0]}, and {target.name} has {stores[1]}; give"
            " both the same clusters.store"
        )


def job_faults(source: Side, target: Side, old: Jobs, new: Jobs) -> Iterator[str]:
    for name, job in sorted(old.items()):
        other = new.get(name)
        if other and is_local(job.job) != is_local(other.job):
            yield f"{name} has spec.everyCluster in only one cluster; deploy it to both"
        elif is_local(job.job):
            continue
        elif not job.status:
            yield _unseen(name, source)
        elif not other:
            yield f"{target.name} lacks the job {name}; deploy it there"
        elif not other.status:
            yield _unseen(name, target)
        else:
            yield from _differences(source, target, job, other)


def _unseen(name: str, side: Side) -> str:
    return f"no controller in {side.name} has seen {name}; check that one watches this namespace"


def _differences(source: Side, target: Side, job: Observed, other: Observed) -> Iterator[str]:
    name, now, ready = job.key.name, source.now, conditions_in(job.status).get("Ready")
    stalled = conditions_in(other.status).get("Stalled")
    if stalled and job.plan and not ("Stalled" in conditions_in(job.status) and other.plan):
        yield f"{name} is invalid in {target.name}: {stalled.message}"
    pauses = [
        (is_suspended(each.job, now), suspended_until(each.job, now)) for each in (job, other)
    ]
    if pauses[0] != pauses[1]:
        yield f"{name} is not suspended in the same way in both clusters; suspend or resume it"
    if job.plan and job.plan.owned.standby == CRONJOB_ACTIVE and not pauses[0][0]:
        yield f"the CronJob {name} runs this job in {source.name}, and would not stop; suspend it"
    # A worker of the previous release stops its claims, but would keep its app running.
    if job.plan and job.plan.app_starts_runs and ready and ready.reason == "RolloutWaiting":
        yield f"{name} still has its worker of an earlier release in {source.name}; wait for that"


def warnings(target: Side, old: Jobs, new: Jobs) -> Iterator[str]:
    for name, job in sorted(new.items()):
        if is_local(job.job):
            continue
        if name not in old:
            yield f"{name} exists only in {target.name}, and starts to run there"
        elif job.plan and (it := old[name].plan) and own_schedule(job.plan) != own_schedule(it):
            yield f"{name} has another schedule in {target.name}"


def cronjob_warnings(source: Side, ours: list[Object], theirs: list[Object]) -> Iterator[str]:
    """Of the CronJobs in the source and in the target. A handover moves none."""
    here, there = (
        {each["metadata"]["name"] for each in found if not each["spec"].get("suspend")}
        for found in (ours, theirs)
    )
    for name in sorted(here & there):
        yield f"the CronJob {name} is active in both clusters; suspend it in one"
    for name in sorted((there - here) & source.jobs.keys()):
        yield f"the CronJob {name} is active in the target, and runs beside the job; suspend it"


def must_start(job: Observed | None, other: Observed) -> bool:
    """A job that is broken in the source too must not keep the others from moving."""
    ready = conditions_in(job.status).get("Ready") if job else None
    is_wanted = not is_local(other.job) and not is_suspended(other.job, other.now)
    return is_wanted and other.plan is not None and ready is not None and ready.status == "True"
