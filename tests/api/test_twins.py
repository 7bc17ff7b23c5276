"""What the controller writes for a job and its CronJob. No CronJob controller runs here."""

import time

import pytest

from tests.support.cli import Cli
from tests.support.cronjobs import instant, seconds
from tests.support.jobs import NEVER_SOON
from tests.support.requests import ask, span
from tests.support.wait import wait_for


def wait_health(job, health):
    return wait_for(health, job.status, lambda status: status.get("health") == health)


def last_slot(cronjob):
    return seconds(cronjob.get()["status"].get("lastScheduleTime", 0))


def wait_mark(cronjob, manager):
    def probe():
        stored = cronjob.get()
        managers = {each["manager"] for each in stored["metadata"]["managedFields"]}
        return manager in managers and seconds(stored["status"]["lastScheduleTime"])

    return wait_for(manager, probe)


def test_a_job_stands_by_loudly_until_the_name_is_called_a_coincidence(
    kube, namespace, cronjobs, jobs, controller
):
    cronjob = cronjobs.create(NEVER_SOON)
    job = jobs.create(name=cronjob.name, mode="Job", requests={"maxBackfill": 9})
    [problem] = wait_for("the problem", lambda: job.status().get("problems"))
    assert (problem["code"], job.status()["health"]) == ("CronJobActive", "Standby")
    assert not job.labelled("Job")

    earlier = time.time() - 60
    request = ask(job, backfill=span(earlier, earlier + 4))
    wait_for("the refusal", lambda: request.status().get("reason") == "NotOwned")
    cli = Cli(kube.kubeconfig, namespace)
    backfill = "backfill", job.name, "--from", instant(earlier), "--to", instant(earlier + 4)
    assert "stands by" in cli.error(*backfill)

    given_up = instant(time.time() - 1)
    job.kubectl("annotate", "sj", job.name, "tickwarden.dev/ignore-cronjob=true")
    assert min(run["scheduledTime"] for run in wait_for("a run", job.runs)) > given_up
    assert not cronjob.get()["status"]


@pytest.mark.long
def test_a_run_holds_the_other_side_back_in_both_directions(
    cronjobs, jobs, controller, start_worker
):
    cronjob = cronjobs.create("@every 2s", concurrencyPolicy="Forbid")
    theirs = cronjob.start_job(time.time())
    job = jobs.create("record start; hold; record end", name=cronjob.name)
    start_worker(job)
    cronjob.edit(suspend=True)
    job.wait_event("TookOver")
    assert not job.record.entries()

    cronjob.end_job(theirs, "Complete")
    [start] = job.record.wait("start")
    assert last_slot(cronjob) >= start.slot

    cronjob.edit(suspend=False)
    wait_health(job, "Standby")
    wait_mark(cronjob, "tickwarden-held")
    job.record.release(start)
    assert wait_mark(cronjob, "tickwarden-released") >= start.slot
    assert len(job.record.entries("start")) == 1


@pytest.mark.long
def test_a_deleted_job_gives_back_the_slot_that_it_had_reserved(kube, cronjobs, jobs, controller):
    cronjob = cronjobs.create(NEVER_SOON, suspend=True)
    job = jobs.create(name=cronjob.name)
    wait_mark(cronjob, "tickwarden-reserved")
    job.delete()
    kube.delete("JobLedger", job.namespace, job.name)  # as the garbage collector would
    wait_mark(cronjob, "tickwarden-released")


@pytest.mark.long
def test_a_slot_between_the_suspension_and_the_new_job_runs(cronjobs, jobs, controller):
    cronjob = cronjobs.create(NEVER_SOON, suspend=True)
    slot = seconds(cronjob.get()["metadata"]["creationTimestamp"]) + 1
    wait_for("the slot to pass", lambda: time.time() > slot + 1)
    trigger = {"at": instant(slot).removesuffix("Z")}
    job = jobs.create(name=cronjob.name, mode="Job", schedule=None, triggers=[trigger])
    assert job.wait_run("Running")["scheduledTime"] == instant(slot)

    cronjob.delete()
    wait_for("the range to lose its end", lambda: "until" not in job.ledger()["spec"]["owned"])
