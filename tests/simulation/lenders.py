"""The Deployment of `templateFrom` is deleted for a while, and the invariant "borrowed"."""

from tests.simulation.trace import describe
from tests.simulation.world import Violation


class Lender:
    def __init__(self, cluster):
        self._cluster, self._world = cluster, cluster.world

    def delete(self):
        self._world.fault("Deployment deleted", "user")
        self._cluster.controller.edit(revision_gone=True)
        self._world.after(self._world.between(0, 20), self.create)

    def create(self):
        self._cluster.controller.edit(revision_gone=False)

    def on_write(self, before, after):
        is_gone = before and before.plan and before.plan.revision_gone
        if self._cluster.judge.has_lost_ledger or not is_gone:
            return
        known = {run.id for run in before.state.active}
        for run in after.state.active:
            if run.id not in known:
                raise Violation("borrowed", f"{describe(run.id)} was claimed with no pod to borrow")
