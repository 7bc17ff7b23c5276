"""Move a worker off a lost node as soon as it runs nothing there.

A short toleration would do that too, but it would also evict a run that a brief outage would spare.
"""

from dataclasses import replace
from functools import partial

from tickwarden.api.objects import Key, Object
from tickwarden.api.volumes import is_shareable
from tickwarden.controller.scheduledjob.state_edits import edit_state
from tickwarden.controller.scheduledjob.step import JobClient, Progress, Result, earliest
from tickwarden.controller.scheduledjob.steps.ledger import leaving_so_far, leaving_with
from tickwarden.controller.scheduledjob.workers.renewal import delete_pod, has_left
from tickwarden.kube.kinds import CLAIM
from tickwarden.ledger.rules.lost_nodes import give_up
from tickwarden.schedule.instants import parse_instant
from tickwarden.status import lost_nodes
from tickwarden.status.events import Event
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import LostNode
from tickwarden.status.pods import ABANDONED_AFTER

INTERVAL = 2.0
# With 0, the pod would be removed from the API before its kubelet has stopped it.
GRACE_PERIOD = 1


async def leave_lost_nodes(progress: Progress, client: JobClient) -> Result:
    """Precedes the ledger's step. As for a renewal, the plan stops the pod's claims first."""
    observed, now = progress.observed, progress.observed.now
    before = observed.persisted.lost_node
    if not (suspects := lost_nodes.suspects(observed)) and not before:
        return Result()
    checks = [lost_nodes.next_check(pod, now) for pod in suspects]
    found: list[LostNode] = []
    movable: list[Object] = []
    for pod in (each for each in suspects if lost_nodes.first_check(each) <= now):
        since = await client.nodes.lost_since(client.store.client, pod, client.clock().mono)
        if since is None:
            continue
        observed = await _give_up_run(observed, client, pod)
        waits_for = await _obstacle(observed, client, pod, since)
        name = pod["metadata"]["name"]
        found.append(LostNode(name=pod["node"], since=since, pod=name, waits_for=waits_for))
        if not waits_for:
            movable.append(pod)
        elif waits_for in ("Run", "Lease") and pod["jobUid"]:
            checks.append(now + INTERVAL)
    lost = max(found, key=lambda each: (each.waits_for, each.pod), default=_as_over(before, now))
    observed = replace(observed, lost_pods=movable).with_persisted(lost_node=lost)
    result = Result(observed=observed, recheck_at=earliest(now, *checks))
    if lost and not (before and (before.name, before.since) == (lost.name, lost.since)):
        event = Event("NodeLost", lost_nodes.describe(lost, observed), warning=True)
        result = replace(result, events=(event,))
    leaving = progress.plan_fields.get("leaving_pods", leaving_so_far(observed))
    workers = {pod["metadata"]["uid"] for pod in movable if pod["jobUid"]}
    if workers <= set(leaving):
        return result
    return replace(result, plan_fields={"leaving_pods": leaving_with(observed, leaving, *workers)})


async def delete_lost_pods(progress: Progress, client: JobClient) -> Result:
    """Follows the ledger's step. A rollout or the next run would wait for their grace period."""
    observed = progress.observed
    for pod in observed.lost_pods:
        end = pod["metadata"].get("deletionTimestamp")
        lingers = not end or parse_instant(end) > observed.now + ABANDONED_AFTER
        if lingers and (not pod["jobUid"] or has_left(observed, pod)):
            await delete_pod(client, pod, gracePeriodSeconds=GRACE_PERIOD)
    return Result()


def _as_over(lost: LostNode | None, now: float) -> LostNode | None:
    is_recent = lost and now < lost.since + lost_nodes.REMEMBERED
    return replace(lost, waits_for="") if lost and is_recent else None


async def _give_up_run(observed: Observed, client: JobClient, pod: Object) -> Observed:
    now = client.clock()
    edit = partial(
        give_up,
        now=now.wall - client.store.client.clock.skew(now),
        pod_uid=pod["metadata"]["uid"],
        node=pod["node"],
        is_deleted="deletionTimestamp" in pod["metadata"],
    )
    if observed.plan and observed.state and edit(observed.plan, observed.state) != observed.state:
        observed, _ = await edit_state(observed, client, edit)
    return observed


async def _obstacle(observed: Observed, client: JobClient, pod: Object, since: float) -> str:
    """What keeps the pod where it is."""
    holder = observed.state.holder if observed.state else None
    if not pod["jobUid"]:  # A Job's pod is always a run.
        return "" if lost_nodes.was_deleted_since(pod, since) else "Run"
    if holder and holder.pod_uid == pod["metadata"]["uid"]:
        return "Lease" if observed.plan and observed.plan.when_cut_off == "Stop" else "Run"
    if pod["hasDisk"]:
        return "Volume"
    for name in pod["claims"]:
        claim = await client.store.client.get(CLAIM, Key(observed.key.namespace, name))
        if not is_shareable(claim):
            return "Volume"
    return "Placement" if lost_nodes.was_placed_knowingly(pod, since) else ""
