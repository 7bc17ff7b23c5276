"""A node's clock that jumps during a run must not move the run's end, or its retry."""

from dataclasses import replace

import pytest

from tests.support.ledgers import NOON, make_plan, make_state
from tickwarden.ledger.format.plan import Retry
from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.rules.clock import Moment
from tickwarden.ledger.rules.outcomes import Outcome
from tickwarden.ledger.worker.protocol import Identity, WorkerProtocol
from tickwarden.ledger.worker.session import Reply


@pytest.mark.parametrize("jump", [0, 86_400, -86_400])
def test_the_backoff_counts_from_the_api_servers_time(jump):
    worker = WorkerProtocol(Identity(id="w", pod="p", pod_uid="p", pod_hash="h", job_uid="job"))
    plan, slot = make_plan(retry=Retry(limit=1, backoff=10)), Moment(NOON + 60, 60)
    ledger = Snapshot(uid="ledger", version="1", created=NOON, plan=plan, state=make_state())
    worker.step(slot)
    worker.on_reply(Reply("ok", ledger, server_time=slot.wall), slot)
    [claim] = worker.step(slot)
    worker.on_reply(Reply("ok", replace(ledger, version="2", state=claim.state)), slot)
    [start] = worker.step(slot)

    end = Moment(NOON + 62 + jump, 62)
    worker.on_outcome(start.run.id, Outcome("Failed", end.wall), end)

    [write] = worker.step(end)
    assert write.state.retries[0].not_before - NOON == pytest.approx(72, abs=1)
