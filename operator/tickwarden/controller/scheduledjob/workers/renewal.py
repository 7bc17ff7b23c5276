"""Replace a pod that its worker reports as used. As for sleep, the plan stops its claims first."""

from http import HTTPStatus

from tickwarden.api.objects import Object, key_of
from tickwarden.controller.scheduledjob.step import JobClient, Progress, Result
from tickwarden.controller.scheduledjob.steps.ledger import leaving_so_far, leaving_with
from tickwarden.kube.errors import ApiError
from tickwarden.kube.kinds import POD
from tickwarden.ledger.rules.renewal import may_delete_pod
from tickwarden.status.observed import Observed
from tickwarden.status.sleep import is_asleep, staying_pods, usable_state


async def retire_used_pod(progress: Progress, client: JobClient) -> Result:
    """Precedes the ledger's step."""
    observed, state = progress.observed, progress.observed.state
    if not state or not state.used_pod or progress.plan_fields.get("asleep"):
        return Result()
    uid, leaving = state.used_pod.uid, progress.plan_fields.get("leaving_pods")
    leaving = leaving_so_far(observed) if leaving is None else leaving
    if uid in leaving or all(pod["metadata"]["uid"] != uid for pod in staying_pods(observed)):
        return Result()
    pods = leaving_with(observed, leaving, uid)
    return Result(plan_fields={"leaving_pods": pods, "leaving_since": round(observed.now, 3)})


async def delete_leaving_pods(progress: Progress, client: JobClient) -> Result:
    """Follows the ledger's step. The worker may have claimed a run just before that wrote."""
    observed = progress.observed
    for pod in staying_pods(observed) if not is_asleep(observed) else ():
        if has_left(observed, pod):
            await delete_pod(client, pod)
    return Result()


def has_left(observed: Observed, pod: Object) -> bool:
    """The ledger shows that this worker runs nothing, and can claim nothing."""
    plan, uid = observed.plan, pod["metadata"]["uid"]
    if not plan or uid not in plan.leaving_pods:
        return False
    return bool(observed.written_plan) and may_delete_pod(plan, usable_state(observed), uid)


async def delete_pod(client: JobClient, pod: Object, **options: int) -> None:
    body = {"preconditions": {"uid": pod["metadata"]["uid"]}, **options}
    try:
        await client.store.write("DELETE", POD.path(*key_of(pod)), body)
    except ApiError as error:
        if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise
