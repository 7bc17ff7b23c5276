"""The first seeds of `make simulate`."""

import pytest

from tests.simulation.cluster import Cluster
from tests.simulation.faults import FAULTS, LEDGER_FAULTS
from tests.simulation.run import simulate
from tests.simulation.world import World

RARE = {
    240: "a ledger is recovered while a cancelled Job has yet to be recorded",
    2004: "a retry begins between a cancel and the controller's applying it",
    2063: "a deposed leader wakes between its list and its read",
    4333: "a restored copy lists a Job that has since failed and been retried",
    20465: "a request fails while its worker's clock is a day ahead",
}
SEEDS = [*range(160), *RARE]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_invariant_holds(seed):
    assert simulate(seed)["writes"] > 1


def test_the_seeds_cover_every_mode_with_every_fault_and_the_policies_together():
    clusters = [Cluster(World(seed)) for seed in SEEDS]
    for mode, faults in FAULTS.items():
        met = {f for each in clusters if each.scenario.plan.mode == mode for f in each.faults}
        assert met == {*faults, *LEDGER_FAULTS}, mode
    plans = [cluster.scenario.plan for cluster in clusters]
    policies = {(plan.concurrency_policy, plan.misfire.policy, plan.when_cut_off) for plan in plans}
    assert len(policies) == 3 * 3 * 2
