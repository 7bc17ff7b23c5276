"""The first seeds with two clusters, and the safeguards that they need."""

from collections import Counter

import pytest

from tests.simulation.pair import Pair
from tests.simulation.run import simulate
from tests.simulation.world import broken_invariant
from tickwarden.clusters import carrying, handover, ranges
from tickwarden.ledger.format.owned import Owned


def test_every_invariant_holds():
    counts = sum((simulate(seed, Pair) for seed in range(6)), Counter())
    assert counts["handovers: Done"] > 6


def test_a_late_write_opens_no_range_after_the_job_has_left(monkeypatch):
    """The seed has a controller whose requests are late, and a handover there and back."""
    assert broken_invariant(1056, Pair) is None
    monkeypatch.setattr(ranges, "closed_range", lambda *_, **__: ranges.CLOSED)
    monkeypatch.setattr(carrying.Job, "has_stopped_for", lambda job, _: job.is_at_rest)
    assert broken_invariant(1056, Pair) == "overlap"


def _without(field):
    return tuple(each for each in carrying._CARRIED if each != field)


def _await_every_job(taker, giver, accepted=handover._accepted):
    return accepted(
        taker, handover.replace(giver, record=handover.replace(giver.record, awaited=()))
    )


REMOVALS = {
    "waiting for the source's run": ("saved", carrying.Job, "is_running", False),
    "carrying the watermark": ("once", carrying, "_CARRIED", _without("watermark")),
    "carrying saved state": ("saved", carrying, "_CARRIED", _without("saved")),
    "keeping a job that never left": ("saved", handover, "_accepted", _await_every_job),
    "stopping at the end of a reservation": (
        "once",
        Owned,
        "last_second",
        property(lambda it: it.until),
    ),
}


@pytest.mark.parametrize(("breaks", "owner", "name", "stand_in"), REMOVALS.values(), ids=REMOVALS)
def test_a_seed_fails_without_the_safeguard(breaks, owner, name, stand_in, monkeypatch):
    monkeypatch.setattr(owner, name, stand_in)
    assert any(broken_invariant(seed, Pair) == breaks for seed in range(60))
