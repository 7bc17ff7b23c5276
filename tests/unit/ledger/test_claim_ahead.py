"""An idle worker works out its claim before the slot. That must commit it to nothing."""

from dataclasses import replace

import pytest

from tests.support.ledgers import NOON, make_plan, make_state
from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.rules.clock import Moment
from tickwarden.ledger.worker.local_runs import Start
from tickwarden.ledger.worker.protocol import CLAIM_LEAD, Identity, WorkerProtocol
from tickwarden.ledger.worker.session import Read, Reply

SLOT = 60
EARLY = SLOT - CLAIM_LEAD / 2


def at(second):
    return Moment(NOON + second, second)


def idle_worker():
    worker = WorkerProtocol(Identity(id="w", pod="p", pod_uid="p", pod_hash="h", job_uid="job"))
    plan = make_plan()
    ledger = Snapshot(uid="ledger", version="1", created=NOON, plan=plan, state=make_state())
    worker.step(at(50))
    worker.on_reply(Reply("ok", ledger), at(50))
    return worker, ledger


def stored(write):
    return Reply("ok", replace(write.base, version="2", state=write.state))


def test_the_claim_is_ready_before_the_slot_and_is_to_be_sent_at_it():
    worker, _ = idle_worker()
    assert worker.step(at(51)) == []
    assert (
        at(51).next_of(each for each in worker.deadlines(at(51)) if each > 58) == SLOT - CLAIM_LEAD
    )

    [write] = worker.step(at(EARLY))

    [run] = write.state.active
    assert (write.not_before, run.slot) == (pytest.approx(SLOT), NOON + SLOT)


def test_the_run_waits_for_its_slot_even_if_the_claim_is_stored_sooner():
    worker, _ = idle_worker()
    [write] = worker.step(at(EARLY))
    worker.on_reply(stored(write), at(EARLY))

    assert worker.step(at(EARLY)) == []
    assert write.not_before in worker.deadlines(at(EARLY))
    assert [type(action) for action in worker.step(at(write.not_before))] == [Start]


def test_a_suspension_just_before_the_slot_stops_the_run():
    worker, ledger = idle_worker()
    worker.step(at(EARLY))
    worker.on_reply(Reply("conflict"), at(SLOT))
    assert [type(action) for action in worker.step(at(SLOT))] == [Read]

    suspended = replace(ledger, version="2", plan=replace(ledger.plan, suspended=True))
    worker.on_reply(Reply("ok", suspended), at(SLOT))

    assert worker.step(at(SLOT)) == []


def test_after_a_stop_signal_the_slot_is_left_for_the_next_worker():
    worker, _ = idle_worker()
    [write] = worker.step(at(EARLY))
    worker.stopping = True
    worker.on_reply(stored(write), at(SLOT + 0.01))

    [release] = worker.step(at(SLOT + 0.01))

    waiting = [(retry.slot, retry.attempt) for retry in release.state.retries]
    assert (release.state.active, waiting) == ((), [(NOON + SLOT, 1)])
