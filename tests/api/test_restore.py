"""A restore from a backup repeats no attempt, and reports the slots since the backup once."""

import time
from collections import Counter

import pytest

from tests.support.cronjobs import end_job
from tests.support.jobs import NEVER_SOON
from tests.support.requests import ask
from tests.support.velero import EXCLUDED, ORDER, Backup, destroy
from tests.support.wait import wait_for, wait_gone
from tickwarden.schedule.instants import parse_instant

pytestmark = pytest.mark.usefixtures("controller")

# With RunAll, a slot that is wrongly left open would run.
BUSY = {"schedule": "@every 1s", "historyLimit": 100, "misfire": {"policy": "RunAll"}}
# No Job ends by itself here, so each slot needs a place of its own.
JOB_MODE = {"mode": "Job", "concurrencyPolicy": "Allow", "maxConcurrent": 64}
CHILDREN = [kind for kind in ORDER if kind != "ScheduledJob"]
JOB = ["ScheduledJob"]


def started(job):
    """The slots that the job itself recorded, or for which a Job may make a pod."""
    resumed = (each["spec"] for each in job.labelled("Job") if not each["spec"]["suspend"])
    keys = [
        each["template"]["metadata"]["annotations"]["tickwarden.dev/run-key"] for each in resumed
    ]
    slots = [int(parse_instant(key.rpartition("/")[2])) for key in keys]
    return slots + [entry.slot for entry in job.record.entries("start")]


def history(state, result=None):
    """Each slot, as often as the history has it."""
    return Counter(
        slot
        for run in state["runs"]
        if result in (None, run["result"])
        for slot in range(
            int(parse_instant(run["slot"])),
            int(parse_instant(run.get("lastSlot", run["slot"]))) + 1,
        )
    )


def end_first_job(job):
    """After a delay of one slot, RunAll starts the next run only when the earlier one has ended."""
    resumed = wait_for(
        "a Job", lambda: [j for j in job.labelled("Job") if not j["spec"]["suspend"]]
    )
    end_job(job.kube, job.namespace, resumed[0]["metadata"]["name"], "Complete")


def let_slots_pass(count):
    until = time.time() + count
    wait_for(f"{count} slots to pass", lambda: time.time() > until)


ORDERS = {
    "as Velero does": ([ORDER], 0, {}),
    "the ledger long before the job": ([CHILDREN, JOB], 11, {}),
    "the job before the ledger": ([JOB, CHILDREN], 3, {}),
    "the job first, by another tool": ([JOB, CHILDREN], 3, {"labels": {}}),
    "the job first, with its status": ([JOB, CHILDREN], 3, {"with_status": True}),
    "the ledger too late": ([JOB, CHILDREN], 33, {}),
}
QUICK = ("as Velero does", "the job before the ledger")


@pytest.mark.parametrize(
    ("stages", "pause", "options"),
    [
        pytest.param(*order, id=name, marks=() if name in QUICK else pytest.mark.long)
        for name, order in ORDERS.items()
    ],
)
def test_each_slot_since_the_backup_is_missed_once(jobs, start_worker, stages, pause, options):
    command = jobs.create(fencing={"lease": "5s"}, **BUSY)
    both, worker = [command, jobs.create(**BUSY, **JOB_MODE)], start_worker(command)
    end_first_job(both[1])
    for job in both:
        wait_for("two runs", lambda job=job: len(started(job)) >= 2)
    backups = {job: Backup(job) for job in both}
    backed_up = int(time.time())
    let_slots_pass(2)
    worker.stop()
    for job in both:
        destroy(job)
    let_slots_pass(2)

    for index, kinds in enumerate(stages):
        let_slots_pass(pause * index)
        restored = int(time.time())
        for backup in backups.values():
            backup.restore(kinds, **options)
    for job in both:
        job.wait_observed()
    start_worker(command)

    has_ledger = pause < 30
    for job, backup in backups.items():
        wait_for("a new run", lambda job=job: max(started(job), default=0) > restored)
        state = job.ledger()["state"]
        slots, missed = history(state), history(state, "Missed")
        assert slots == Counter(range(min(slots), max(slots) + 1))
        assert set(range(backed_up + 1, restored + 1)) <= set(missed)
        assert state["totals"]["Missed"] == len(missed)
        starts = started(job)  # Read once, because the job keeps running.
        assert len(starts) == len(set(starts))
        if has_ledger:
            assert min(slots) == min(history(backup.objects["JobLedger"][0]["state"]))
        else:
            assert "without its ledger" in job.wait_run("Missed")["message"]
        job.wait_event("RunMissed")
    assert min(started(both[1])) > restored, "a Job from the backup was restored"


def test_a_job_that_was_suspended_has_missed_nothing(jobs):
    job = jobs.create(suspend=True, **BUSY, **JOB_MODE)
    job.wait_condition("Ready")
    backup = Backup(job)
    destroy(job)
    let_slots_pass(2)

    backup.restore()

    job.wait_event("LedgerRecovered")
    assert job.ledger()["state"].get("runs", []) == []


def test_a_job_made_ahead_that_another_tool_restores_is_deleted_and_never_resumed(
    jobs, audit, controller
):
    job = jobs.create(schedule="@every 3s", **JOB_MODE)
    ahead, *_ = wait_for(
        "a Job made ahead", lambda: [j for j in job.labelled("Job") if j["spec"]["suspend"]]
    )
    backup, name = Backup(job), ahead["metadata"]["name"]
    backup.objects["Job"] = [ahead]
    destroy(job)
    audit.reset()

    backup.restore()

    wait_gone("the copy", lambda: job.kube.get("Job", job.namespace, name))
    assert {each.verb for each in audit.writes(name=name, user=controller.user)} == {"delete"}


def test_a_job_of_an_earlier_release_is_taken_out_of_backups(jobs):
    job = jobs.create(mode="Job")
    [made] = wait_for("a Job", lambda: job.labelled("Job"))[:1]
    name = made["metadata"]["name"]

    job.kube.patch("Job", job.namespace, name, {"metadata": {"labels": {EXCLUDED: None}}})

    wait_gone("the Job in a backup", lambda: Backup(job).objects["Job"])
    assert job.kube.get("Job", job.namespace, name)["metadata"]["uid"] == made["metadata"]["uid"]


@pytest.mark.parametrize("options", [{}, {"labels": {}}], ids=["Velero", "another tool"])
def test_a_request_that_was_open_at_the_backup_does_not_run_again(jobs, options):
    job = jobs.create(schedule=NEVER_SOON, mode="Job")
    request = ask(job)
    request.wait("Running")
    backup = Backup(job)
    destroy(job)
    let_slots_pass(1)

    backup.restore(**options)

    assert "may have run" in request.wait("Failed", "QueueLost")["message"]
    job.wait_event("LedgerRecovered")
    assert job.labelled("Job") == []
