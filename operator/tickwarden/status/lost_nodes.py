"""Which pods are on a node that is down or cut off, and what the status says about that. Pure."""

from collections.abc import Sequence

from tickwarden.api.objects import Object
from tickwarden.schedule.instants import parse_instant
from tickwarden.status.observed import Observed
from tickwarden.status.persisted import LostNode
from tickwarden.status.pods import Trouble, has_ended, is_abandoned, is_ready, may_run

# A pod that starts as usual costs no read of its node.
USUAL_START = 10.0
# Kubernetes needs up to a minute to notice that a node is lost.
_NOTICE_TIME = 90.0
_SHORT_INTERVAL, _LONG_INTERVAL = 2.0, 30.0
REMEMBERED = 86_400

_WAITS = {
    "Run": "Its run may continue there, so the job waits until the node returns or Kubernetes"
    " evicts the pod, by default after 5 minutes",
    "Lease": "What runs there stops when its lease expires, and the job then moves",
    "Volume": "It has a volume that only one node may mount, so Tickwarden does not move it",
    "Placement": "The pod's template puts it on that node even so",
}


def suspects(observed: Observed) -> list[Object]:
    """Kubernetes marks each pod of a lost node as not ready."""
    placed = (pod for pod in observed.pods if pod["node"] and may_run(pod, observed.now))
    return [pod for pod in placed if not is_ready(pod)]


def first_check(pod: Object) -> float:
    return _created(pod) + USUAL_START


def next_check(pod: Object, now: float) -> float:
    """Only a worker is moved, so only a worker is in a hurry."""
    if now < first_check(pod):
        return first_check(pod)
    is_urgent = pod["jobUid"] and now < _not_ready_since(pod) + _NOTICE_TIME
    return now + (_SHORT_INTERVAL if is_urgent else _LONG_INTERVAL)


def not_ready_since(node: Object) -> float | None:
    for condition in node.get("status", {}).get("conditions", []):
        if condition["type"] == "Ready" and condition["status"] != "True":
            return parse_instant(
                condition.get("lastTransitionTime") or node["metadata"]["creationTimestamp"]
            )
    return None


def marked_as_lost_since(pod: Object) -> float | None:
    """For a controller that may not read nodes. A kubelet always says why a pod is not ready."""
    match pod["conditions"]:
        case [{"type": "Ready"} as ready] if not ready.get("reason"):
            return _not_ready_since(pod)
    return None


def was_placed_knowingly(pod: Object, lost_since: float) -> bool:
    """It has a `nodeName`, or tolerates the node's taint. So its replacement would go there too."""
    return _created(pod) > lost_since + USUAL_START


def ending_without(job: Object, pods: Sequence[Object], now: float) -> Object | None:
    """A Job's last condition. Kubernetes withholds it while a lost node has a pod of it."""
    left = [pod for pod in pods if not has_ended(pod)]
    if job["ending"] or not left or not all(is_abandoned(pod, now) for pod in left):
        return job["ending"] or None
    if not (fate := job.get("fate", {})) and "deletionTimestamp" not in job["metadata"]:
        return None
    return {**fate, "type": "Complete" if fate.get("type") == "SuccessCriteriaMet" else "Failed"}


def was_deleted_since(pod: Object, instant: float) -> bool:
    metadata = pod["metadata"]
    end, grace = metadata.get("deletionTimestamp"), metadata.get("deletionGracePeriodSeconds", 0)
    return bool(end) and parse_instant(end) - grace >= instant


def describe(lost: LostNode, observed: Observed) -> str:
    return f"Node {lost.name} of pod {lost.pod} was lost at {observed.at(lost.since)}"


def trouble(observed: Observed) -> Trouble | None:
    """A pod that is being replaced is no trouble."""
    lost = observed.persisted.lost_node
    if not lost or lost.waits_for not in _WAITS:
        return None
    return Trouble("NodeLost", f"{describe(lost, observed)}. {_WAITS[lost.waits_for]}")


def _created(pod: Object) -> float:
    return parse_instant(pod["metadata"]["creationTimestamp"])


def _not_ready_since(pod: Object) -> float:
    times = (each.get("lastTransitionTime") for each in pod["conditions"])
    return max(map(parse_instant, filter(None, times)), default=_created(pod))
