"""The first seeds with a CronJob of the job's name, and the safeguards that they need."""

import pytest

from tests.simulation.run import simulate
from tests.simulation.twins import Twins
from tests.simulation.world import broken_invariant
from tickwarden.cronjobs.twins import handover, marks


# In 410, a run of the CronJob outlasts the faults, and makes it skip a slot.
@pytest.mark.parametrize("seed", [*range(8), 410])
def test_every_invariant_holds(seed):
    counts = simulate(seed, Twins)
    assert counts["starts by the job"] + counts["starts by the CronJob"] > 0


def _never_release(twin, correction=marks.correction, **facts):
    return correction(twin, **facts | {"ours_until": float("inf")})


REMOVALS = {
    "reserving a slot": ("twins", Twins, "write_mark", lambda *_: True),
    "waiting for the CronJob controller's cache": ("twins", handover, "SETTLE", 0.0),
    "reading a Job that was not recorded": ("twins", handover, "with_jobs", lambda look, _: look),
    "waiting for the CronJob's last Job": ("overlap", handover.Look, "waits_for_job", False),
    "holding the CronJob behind our run": ("overlap", marks, "is_busy", lambda *_: False),
    "giving a reserved slot back": ("accounted", marks, "correction", _never_release),
}


@pytest.mark.parametrize(("breaks", "owner", "name", "stand_in"), REMOVALS.values(), ids=REMOVALS)
def test_a_seed_fails_without_the_safeguard(breaks, owner, name, stand_in, monkeypatch):
    monkeypatch.setattr(owner, name, stand_in)
    assert any(broken_invariant(seed, Twins) == breaks for seed in range(60))
