"""Slots that go by with no worker, and an edit into the past."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.jobs import NEVER_SOON
from tests.support.slots import aged, epoch, schedule_soon
from tests.support.wait import stays, wait_for

NIGHT = 480 * 60


def started(job):
    return [entry.slot for entry in job.record.entries("start")]


def counted(job):
    return job.ledger()["state"].get("totals", {})


def test_six_slots_with_no_worker(jobs, controller, start_worker):
    made = [
        jobs.create(schedule=NEVER_SOON, misfire={"policy": policy, "threshold": "1s"})
        for policy in ("RunAll", "RunOnce", "Skip")
    ]
    for job in made:
        job.wait_observed()
    slots = schedule_soon(*made, count=6)
    before = [counted(job).get("Missed", 0) for job in made]
    wait_for("the last slot to misfire", lambda: time.time() > slots[-1] + 1)

    for job in made:
        start_worker(job, ready=False)

    for job, earlier, expected in zip(made, before, (slots, slots[-1:], []), strict=True):
        wait_for(
            "six slots to be accounted for",
            lambda job=job: sum(counted(job).values()),
            (earlier + 6).__eq__,
        )
        assert started(job) == expected
        assert counted(job).get("Missed", 0) == earlier + 6 - len(expected)
    made[0].record.assert_no_overlap()
    assert "misfire.policy is Skip" in made[2].wait_run("Missed")["message"]


@pytest.mark.long
def test_everything_is_off_for_480_slots(
    kube, jobs, fresh_namespace, start_controller, start_worker
):
    namespace = fresh_namespace
    controller = start_controller(namespace)
    newest = int(time.time()) - 1
    every_minute = f"{newest % 60} * * * * ?"
    once = jobs.create(namespace=namespace, schedule=every_minute)
    catch_up = jobs.create(
        namespace=namespace,
        schedule=every_minute,
        misfire={"policy": "RunAll"},
        concurrencyPolicy="Allow",
    )
    once.wait_observed()
    catch_up.wait_observed()
    controller.kill()
    kube.delete("Lease", namespace, kube.list("Lease", namespace)[0]["metadata"]["name"])
    for job in (once, catch_up):
        ledger = job.ledger()
        ledger["state"]["ledgerUid"] = ledger["metadata"]["uid"]  # as its last run would have
        kube.replace(ledger | {part: aged(ledger[part], NIGHT) for part in ("spec", "state")})
        status = {"status": aged(job.status(), NIGHT)}
        kube.patch("ScheduledJob", namespace, job.name, status, "status")

    start_worker(once, ready=False)
    start_worker(catch_up, ready=False)
    start_controller(namespace)

    assert once.record.wait("end")[0].slot == newest
    assert once.wait_run("Missed")["count"] == 479
    once.wait_condition("OnSchedule")
    assert epoch(once.status()["nextRunTime"]) == started(once)[-1] + 60
    catch_up.record.wait("end", 100)
    assert started(catch_up)[:100] == list(range(newest - 99 * 60, newest + 1, 60))
    catch_up.record.assert_no_overlap()
    assert counted(catch_up)["Missed"] == 380


def test_an_edit_to_a_time_just_gone_starts_nothing(jobs, controller, start_worker):
    job = jobs.create(schedule=NEVER_SOON, alerts={"grace": "1s"})
    start_worker(job)
    [ran] = schedule_soon(job)
    job.wait_run("Succeeded")
    wait_for("a later second to pass", lambda: time.time() > ran + 2)
    pod = job.deployment()["spec"]["template"]

    job.edit(schedule=f"{datetime.fromtimestamp(ran + 1, UTC):%S %M %H} * * ?")

    assert epoch(job.wait_observed()["status"]["nextRunTime"]) == ran + 1 + 24 * 3600
    stays("no new run", lambda: started(job), [ran].__eq__, seconds=2)
    assert counted(job) == {"Succeeded": 1}
    assert job.condition("OnSchedule")["status"] == "True"
    assert job.deployment()["spec"]["template"] == pod
