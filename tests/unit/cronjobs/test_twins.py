"""Which slots a ScheduledJob takes from its CronJob, and which it gives back."""

import math
import subprocess
from dataclasses import replace

import pytest
import yaml
from click.testing import CliRunner

from tests.support.cronjobs import instant, stored_cronjob
from tests.support.ledgers import NOON, make_plan, make_state
from tests.support.tools import ROOT, program
from tickwarden.api.names import HOLDING_MANAGER, RELEASING_MANAGER, RESERVING_MANAGER
from tickwarden.cli.main import main
from tickwarden.cronjobs.objects import OwnedJob, read_cronjob
from tickwarden.cronjobs.twins import handover, marks
from tickwarden.cronjobs.twins.handover import SETTLE, Look
from tickwarden.ledger.format.owned import Owned
from tickwarden.ledger.format.state import Run
from tickwarden.status.twin import Twin

STANDBY = Owned(until=NOON - 3000, standby="CronJobActive")
WAS_ACTIVE = Twin(uid="uid-1", generation=1, seen=0, ran=NOON - 60)
HAD_SETTLED = Twin(uid="uid-1", generation=1, seen=0, stopped=NOON - 900, settled=True)


def cronjob(last=-60, by="", edited=0, **fields):
    """Times are seconds after noon."""
    fields = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid"} | fields
    stored = stored_cronjob(last=NOON + last, edited="2027-01-15", **fields)
    stored["metadata"]["managedFields"] = [
        {"time": instant(NOON + edited), "fieldsV1": {"f:spec": {"f:suspend": {}}}},
        {"manager": by or "kube-controller-manager"},
    ]
    return marks.Clockwork(read_cronjob(stored), "UTC")


def look_at(twin, now, *, before=WAS_ACTIVE, owned=STANDBY, watermark=-3000, **plan):
    seen = Look(
        now=NOON + now,
        plan=make_plan(**plan),
        watermark=NOON + watermark,
        cronjob=twin,
        twin=before,
        owned=owned,
    )
    return handover.follow(seen)


def settled(look, *jobs, state=None, began=0):
    look = handover.with_jobs(look, jobs)
    assert not handover.may_settle(look)
    assert not handover.reservation(look)
    look = replace(look, now=look.now + SETTLE)
    assert handover.may_settle(look)
    return handover.settle(look, state or make_state(watermark=look.watermark), began)


def job(slot, result="Complete"):
    return OwnedJob("crm", "report-1", "", "report", "", 0, slot=NOON + slot, result=result)


@pytest.mark.parametrize(
    ("twin", "jobs", "first"),
    [
        pytest.param(cronjob(suspend=True, edited=-1), [], 0, id="suspended before the slot"),
        pytest.param(cronjob(suspend=True), [], 0, id="suspended at a slot that has no Job"),
        pytest.param(cronjob(0, suspend=True), [], 60, id="its Job is recorded"),
        pytest.param(cronjob(suspend=True, edited=-1), [job(0)], 60, id="its Job is not recorded"),
        pytest.param(cronjob(suspend=True, edited=-50), [], 0, id="we see the suspension late"),
        pytest.param(cronjob(-60, suspend=True, schedule="59 * * * *"), [], 60, id="other slots"),
    ],
)
def test_the_first_slot_after_a_suspension(twin, jobs, first):
    look, _ = settled(look_at(twin, 1), *jobs)
    assert replace(look.plan, owned=look.owned).slot_after(0) == NOON + first


@pytest.mark.parametrize(
    ("until", "first"),
    [pytest.param(-1, 60, id="it was given back"), pytest.param(0, 0, id="it is still ours")],
)
def test_a_reserved_slot_that_has_lost_its_mark_and_has_no_job(until, first):
    before, owned = replace(WAS_ACTIVE, reserved=NOON), replace(STANDBY, until=NOON + until)
    look, _ = settled(look_at(cronjob(0, suspend=True, edited=20), 21, before=before, owned=owned))
    assert replace(look.plan, owned=look.owned).slot_after(0) == NOON + first


def test_only_a_reservation_extends_the_range_and_only_to_the_next_slot_of_either():
    look, _ = settled(look_at(cronjob(suspend=True, edited=-9), -9, cron="*/20 * * * * ?"))
    assert handover.reservation(look) == (RESERVING_MANAGER, NOON)
    assert handover.extend(look).owned.until == STANDBY.until
    look = handover.extend(replace(look, cronjob=cronjob(0, RESERVING_MANAGER, suspend=True)))
    assert (look.owned.until, handover.next_look(look)) == (NOON + 19, NOON + 15)


@pytest.mark.parametrize(
    ("policy", "reserves", "replaces"),
    [("Forbid", False, False), ("Replace", False, True), ("Allow", True, False)],
)
def test_the_last_job_counts_as_our_own_run(policy, reserves, replaces):
    look = look_at(cronjob(suspend=True, edited=-9), 1, concurrency_policy=policy)
    look, _ = settled(look, job(-60, result=""))
    assert (bool(handover.reservation(look)), handover.replaces_job(look)) == (reserves, replaces)


def test_a_takeover_whose_plan_was_not_written_is_made_again():
    twin = cronjob(suspend=True)
    look, _ = settled(look_at(twin, 1))
    assert handover.may_settle(look_at(twin, 9, before=look.twin))


@pytest.mark.parametrize(
    ("created", "last_slot", "counts_from"),
    [
        pytest.param(3, None, -30, id="applied just after the suspension"),
        pytest.param(3, 0, 0, id="it has run that slot itself"),
        pytest.param(900, None, 900, id="the CronJob had long been suspended"),
    ],
)
def test_a_new_job_gets_the_slots_since_the_suspension(created, last_slot, counts_from):
    twin, since = cronjob(suspend=True, edited=-30), NOON + created
    before = handover.first_sight(twin, since)
    look = look_at(twin, created, before=before, owned=Owned(), since=since)
    state = make_state(watermark=since, last_slot=None if last_slot is None else NOON + last_slot)
    look, state = settled(look, state=state, began=since)
    assert max(state.watermark, look.plan.since) == NOON + counts_from


def test_slots_of_a_cronjob_that_was_deleted_while_active_are_reported_and_not_run():
    look, state = settled(look_at(None, 1))
    assert [(run.slot, run.result) for run in state.runs] == [(NOON, "Missed")]
    assert handover.extend(look).owned.until is None


def test_a_cronjob_that_is_created_again_has_none_of_our_reservations():
    before, owned = replace(HAD_SETTLED, uid="older"), Owned(until=NOON + 59)
    assert look_at(cronjob(suspend=True), -2, before=before, owned=owned).owned.has_ended(NOON)


@pytest.mark.parametrize(
    ("twin", "now", "watermark", "until"),
    [
        pytest.param(cronjob(0, RESERVING_MANAGER), -2, -60, -3, id="before a reserved slot"),
        pytest.param(cronjob(0, RESERVING_MANAGER), 9, -60, -1, id="the slot was still waiting"),
        pytest.param(cronjob(-300, RESERVING_MANAGER), 9, -300, -1, id="we were away"),
        pytest.param(
            cronjob(0, RESERVING_MANAGER, startingDeadlineSeconds=5), 9, -60, 8, id="too late"
        ),
    ],
)
def test_a_resumed_cronjob_gets_the_slot_that_it_would_make_up_for(twin, now, watermark, until):
    owned = Owned(until=NOON + 59)
    look = look_at(twin, now, before=HAD_SETTLED, owned=owned, watermark=watermark)
    assert (look.owned.standby, look.owned.until) == ("CronJobActive", NOON + until)


@pytest.mark.parametrize(
    ("twin", "ours", "busy", "mark"),
    [
        pytest.param(cronjob(0, RESERVING_MANAGER), -1, False, (RELEASING_MANAGER, -1), id="free"),
        pytest.param(cronjob(0, RESERVING_MANAGER), 0, False, None, id="we claimed it"),
        pytest.param(cronjob(-1, RELEASING_MANAGER), -60, False, None, id="only once"),
        pytest.param(cronjob(0), -60, False, None, id="the CronJob ran it"),
        pytest.param(cronjob(), -60, True, (HOLDING_MANAGER, 0), id="behind our run"),
        pytest.param(cronjob(concurrencyPolicy="Allow"), -60, True, None, id="it may overlap"),
        pytest.param(cronjob(-600), -60, False, (RELEASING_MANAGER, -60), id="run by 0.2.0"),
    ],
)
def test_what_a_job_that_stands_by_writes(twin, ours, busy, mark):
    found = marks.correction(
        twin, ours_until=NOON + ours, last_run=NOON - 60, busy=busy, now=NOON - 2
    )
    assert found == (mark and (mark[0], NOON + mark[1]))


@pytest.mark.parametrize(
    ("final", "has_pods", "manager"),
    [
        pytest.param(make_state(watermark=NOON - 60), True, RELEASING_MANAGER, id="not claimed"),
        pytest.param(make_state(), False, None, id="claimed"),
        pytest.param(None, False, None, id="unknown"),
        pytest.param(make_state(runs=(Run(result="Running"),)), True, HOLDING_MANAGER, id="drains"),
    ],
)
def test_what_is_written_after_the_job_is_deleted(final, has_pods, manager):
    twin = cronjob(0, RESERVING_MANAGER)
    mark, _ = marks.after_deletion(twin, final, has_pods=has_pods, now=NOON + 57)
    assert (mark and mark.manager) == manager


def test_an_unreadable_schedule_still_has_our_slots_reserved():
    look, _ = settled(look_at(cronjob(suspend=True, edited=-9, timeZone="Mars/Base"), -9))
    assert look.cronjob.next_after(NOON) == math.inf
    assert handover.reservation(look).slot == NOON


@pytest.mark.parametrize("value", [False, True])
def test_the_helm_example_has_one_switch(value):
    command = [program("helm"), "template", ROOT / "examples/helm-switch"]
    text = subprocess.check_output([*command, f"--set=tickwarden={value}"], text=True)
    cron, *jobs = yaml.safe_load_all(text)
    assert cron["spec"]["suspend"] is value
    assert [job["metadata"] for job in jobs] == [cron["metadata"]] * value
    assert CliRunner().invoke(main, "validate -f -", input=text).exit_code == 0 or not value
