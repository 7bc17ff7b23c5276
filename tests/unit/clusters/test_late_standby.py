"""A job can be deployed to the standby only after the owner was lost."""

import pytest

from tests.support.ledgers import NOON, make_plan
from tickwarden.clusters.carrying import taken_over
from tickwarden.ledger.format.state import State


@pytest.mark.parametrize(("created", "missed"), [(30, 5), (200, 5), (630, 9)])
def test_a_takeover_reports_each_slot_since_the_last_copy_once(created, missed):
    plan, copy = make_plan(since=NOON + created), State(watermark=NOON + 60)

    state = taken_over(plan, State(watermark=plan.since), copy, NOON + 360)

    assert (state.totals, state.watermark) == ({"Missed": missed}, NOON + max(created, 360))
    assert taken_over(plan, state, copy, NOON + 360) == state
