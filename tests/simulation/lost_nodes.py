"""The controller takes the lease from a pod whose node is lost. The node may only be cut off."""

from functools import partial

from tickwarden.ledger.rules.lost_nodes import give_up
from tickwarden.ledger.rules.recovery import trusted_state

INTERVAL = 1.0


class LostNodes:
    def __init__(self, cluster):
        self._cluster, self._world = cluster, cluster.world
        self._until = {}  # by pod

    def notice(self, pod, seconds):
        """At once, which is harsher than Kubernetes' 40 s."""
        if self._cluster.scenario.notices_lost_nodes:
            self._until[pod] = self._world.now + seconds
            for step in range(int(seconds / INTERVAL)):
                self._world.after(step * INTERVAL, self._cluster.controller.wake)

    def next_write(self, ledger):
        now = self._world.now
        lost = [pod for pod, until in self._until.items() if now < until]
        state = trusted_state(ledger, now) if lost else None
        for pod in lost if state else ():
            where = {"pod_uid": pod.name, "node": "node", "is_deleted": pod.is_deleted}
            if (freed := give_up(ledger.plan, state, now, **where)) != state:
                return partial(self._land, ledger, freed)
        return None

    def _land(self, ledger, state):
        if self._cluster.api.swap(ledger, "controller", state=state):
            self._world.counts["leases taken from a lost node"] += 1
