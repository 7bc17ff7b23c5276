"""Put a worker to sleep, and wake it. The order of the writes is what protects the runs.

To sleep, the plan stops the worker's claims first, and then the pod is removed. To wake, the
Deployment is written first, and then the plan allows claims again, except by the old pod.
"""

import math
from dataclasses import replace

from tickwarden.api import names
from tickwarden.api.objects import Object
from tickwarden.controller.scheduledjob.errors import failure_for
from tickwarden.controller.scheduledjob.pacing import next_half_second
from tickwarden.controller.scheduledjob.step import JobClient, Progress, Result, earliest
from tickwarden.controller.scheduledjob.steps.ledger import (
    leaving_so_far,
    leaving_with,
    target_plan,
)
from tickwarden.controller.scheduledjob.workers import sleep_decisions as decisions
from tickwarden.controller.scheduledjob.workers.deployment import fetch_deployment
from tickwarden.kube import trimming
from tickwarden.kube.errors import ApiError
from tickwarden.kube.kinds import DEPLOYMENT, LEDGER
from tickwarden.ledger.rules.sleep import may_remove_pod
from tickwarden.schedule.instants import format_instant
from tickwarden.status.backends import backend_of
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import Wake
from tickwarden.status.sleep import (
    has_started_before,
    is_asleep,
    may_be_asleep,
    usable_state,
    was_just_renewed,
)


async def sleep_or_wake(progress: Progress, client: JobClient) -> Result:
    """Precedes the ledger's step, and says in the plan whether the worker may claim."""
    observed = progress.observed
    sleeps, changes_at = decisions.should_sleep(progress)
    recheck_at = changes_at if observed.now < changes_at < math.inf else None
    if sleeps:
        return Result(plan_fields={"asleep": True}, recheck_at=recheck_at)
    if not may_be_asleep(observed):
        return Result(recheck_at=recheck_at and next_half_second(recheck_at))
    if (target := target_plan(progress)) and target.batch_job:  # The Deployment will be deleted.
        return Result(plan_fields={"asleep": False})
    wake = observed.persisted.wake or Wake(since=round(observed.now, 3))
    try:
        return await _wake(observed.with_persisted(wake=wake), client)
    except ApiError as error:
        if not (failure := failure_for(error)).temporary:
            wake = decisions.failed(wake, failure.reason, failure.message)
        return Result(observed=observed.with_persisted(wake=wake), error=error)


async def _wake(observed: Observed, client: JobClient) -> Result:
    whole = await fetch_deployment(observed, client)
    observed = replace(observed, deployment=whole and trimming.deployment(whole))
    if observed.deployment and decisions.is_scaling_down(observed, observed.deployment):
        return Result(observed=observed)
    leaving = leaving_with(observed, leaving_so_far(observed), *decisions.leaving_pods(observed))
    if whole:
        saved = await client.store.save(DEPLOYMENT, _woken(whole, observed.now))
        observed = replace(observed, deployment=trimming.deployment(saved))
    return Result(observed=observed, plan_fields={"asleep": False, "leaving_pods": leaving})


def _woken(deployment: Object, now: float) -> Object:
    """It always differs, so that a removal of the pod that is still on its way is refused."""
    if deployment["spec"]["replicas"] == 0:
        return _scaled(deployment, 1)
    metadata = deployment["metadata"]
    mark = {names.WOKEN_ANNOTATION: format_instant(now, millis=True)}
    annotations = metadata.get("annotations", {}) | mark
    return deployment | {"metadata": metadata | {"annotations": annotations}}


async def remove_sleeping_pod(progress: Progress, client: JobClient) -> Result:
    """Follows the ledger's step. The worker may have claimed a run just before that wrote."""
    observed, live = progress.observed, progress.observed.deployment
    if not live or live["replicas"] == 0 or not progress.plan_fields.get("asleep"):
        return Result()
    # In this order: whoever allows claims after the second read first replaces what the first saw.
    whole = await fetch_deployment(observed, client)
    observed = observed.with_ledger(await client.store.fetch(LEDGER, observed.key))
    if not whole or not _is_safe_to_remove(observed):
        return Result(observed=observed)
    saved = await client.store.save(DEPLOYMENT, _scaled(whole, 0))
    return Result(observed=replace(observed, deployment=trimming.deployment(saved)))


def _is_safe_to_remove(observed: Observed) -> bool:
    plan = observed.written_plan
    return plan is not None and may_remove_pod(plan, usable_state(observed), observed.now)


async def follow_wake(progress: Progress, client: JobClient) -> Result:
    """Record that the new pod has become Ready, or why it has not."""
    observed = decisions.after_renewal(progress.observed)
    if not (plan := observed.plan) or not (time_to_start := plan.time_to_start):
        return Result(observed=observed.with_persisted(wake=None, started_template=""))
    trouble, live = backend_of(observed).worker_trouble(observed), observed.deployment
    if live and not trouble:
        started = observed.with_persisted(wake=None, started_template=live["templateHash"] or "")
        return Result(observed=started)
    if is_asleep(observed):  # Any wake has been called off, or has yet to get its replica.
        is_called_off = progress.plan_fields.get("asleep")
        return Result(observed=observed.with_persisted(wake=None) if is_called_off else observed)
    is_first_pod = plan.wake_before and live and not has_started_before(observed)
    if not trouble or not (observed.persisted.wake or is_first_pod or was_just_renewed(observed)):
        return Result(observed=observed)
    wake = observed.persisted.wake or Wake(since=round(observed.now, 3))
    wake = decisions.judged(observed, wake, time_to_start, trouble)
    checks = [at(wake, time_to_start) for at in (decisions.patient_until, decisions.too_slow_at)]
    return Result(
        observed=observed.with_persisted(wake=wake), recheck_at=earliest(observed.now, *checks)
    )


def _scaled(deployment: Object, replicas: int) -> Object:
    return deployment | {"spec": deployment["spec"] | {"replicas": replicas}}
