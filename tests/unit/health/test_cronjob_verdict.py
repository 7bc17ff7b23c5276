"""A CronJob's health. The cases follow the CronJob controller's rules, and monitors' known faults.

Unless a case says otherwise, the CronJob runs daily at 08:00 UTC. 2027-01-15 is a Friday.
"""

import json

import pytest

from tests.support.cronjobs import job_name, job_pod, pending_pod, seconds, warning
from tests.support.cronjobs import stored_cronjob as cronjob
from tests.support.cronjobs import stored_job as job
from tickwarden.cronjobs.inventory import Inventory
from tickwarden.cronjobs.risks import risks_of
from tickwarden.health.cronjob.judge import judge

BEFORE, SLOT = "2027-01-14 08:00", "2027-01-15 08:00"
NOON = "2027-01-15 12:00"
RAN_BEFORE = {"last": BEFORE, "success": "2027-01-14 08:01"}
RAN = {"last": SLOT, "success": "2027-01-15 08:01"}
ENDED = RAN_BEFORE | {"last": SLOT}
RUNNING = ENDED | {"active": [SLOT]}
HOURLY_FORBID = RUNNING | {
    "schedule": "0 * * * *",
    "concurrencyPolicy": "Forbid",
    "success": "2027-01-15 07:01",
}
WEEKDAYS = {"schedule": "0 8 * * 1-5"}
REPLACING = {
    "schedule": "* * * * *",
    "concurrencyPolicy": "Replace",
    "last": NOON,
    "active": [NOON],
}
EXITED = {"terminated": {"exitCode": 7, "finishedAt": "2027-01-15T08:01:00Z", "message": "secret"}}
NO_POD = {"active": 0, "ready": 0}


def queued(suspend=True, **status):
    found = job(SLOT, **NO_POD | {"startTime": None} | status) | {"spec": {"suspend": suspend}}
    found["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    return found


def evidence_of(now, objects, hidden=(), zone=None):
    inventory = Inventory(hidden=list(hidden))
    for obj in objects:
        inventory.add(obj["kind"], obj)
    [evidence] = inventory.evidence(seconds(now), zone)
    return evidence


def verdict_of(now, *objects, **options):
    verdict = judge(evidence_of(now, objects, **options))
    return f"{verdict.health} {verdict.findings[0].cause}"


def pod(state, **fields):
    return job_pod(job(SLOT)["metadata"], state, **fields)


def migration(phase, when):
    return {"migration": json.dumps({"phase": phase, "time": seconds(when), "suspended": False})}


def ran_at(slot, **fields):
    return cronjob(last=slot, success=seconds(slot) + 5, **fields)


HEALTHY = {
    "it ran": (NOON, cronjob(**RAN), job(SLOT, "Complete")),
    "a second before the grace ends": ("2027-01-15 08:04:59", cronjob(**RAN_BEFORE)),
    "a longer grace": (NOON, cronjob(**RAN_BEFORE, notes={"grace": " 5H "})),
    "new, and no slot yet": (NOON, cronjob(created="2027-01-15 08:00:01")),
    "the status lags behind the Job": (NOON, cronjob(**RAN_BEFORE), job(SLOT)),
    "a weekday job on Sunday": ("2027-01-17 23:00", cronjob(**RAN, **WEEKDAYS)),
    "Friday in Los Angeles, on Monday in UTC": (
        "2027-01-18 15:59",
        ran_at("2027-01-15 16:00", **WEEKDAYS, timeZone="America/Los_Angeles"),
    ),
    "Friday in Auckland, on its Sunday": (
        "2027-01-17 18:59",
        ran_at("2027-01-14 19:00", **WEEKDAYS, timeZone="Pacific/Auckland"),
    ),
    "CRON_TZ overrides timeZone": (
        "2027-01-15 12:59",
        ran_at("2027-01-14 13:00", schedule="CRON_TZ=America/New_York 0 8 * * *"),
    ),
    "daylight saving skips the time": (
        "2027-03-28 12:00",
        ran_at("2027-03-27 01:30", schedule="30 2 * * *", timeZone="Europe/Berlin"),
    ),
    "@every counts from the last run": (NOON, ran_at("2027-01-15 10:31:07", schedule="@every 90m")),
    "just resumed": (
        NOON,
        cronjob(last="2027-01-02 08:00", success="2027-01-03", edited="2027-01-15 11:56"),
    ),
    "resumed too late for the starting deadline": (
        NOON,
        cronjob(**RAN_BEFORE, edited="2027-01-15 09:00", startingDeadlineSeconds=60),
    ),
    "edited to an hour that has passed": (
        NOON,
        cronjob(**RAN, schedule="0 8,9 * * *", edited="2027-01-15 10:00"),
    ),
    "a manual Job failed": (
        NOON,
        cronjob(**RAN),
        job("2027-01-15 09:00", "Failed", name="report-manual-1"),
    ),
    "a manual Job cannot start": (
        NOON,
        cronjob(**RAN),
        job("2027-01-15 09:00", name="try-1", **NO_POD),
    ),
    "a manual success after a failure": (
        NOON,
        cronjob(**ENDED),
        job(SLOT, "Failed"),
        job("2027-01-15 09:00", "Complete", name="again"),
    ),
    "an old failure, then a success": (
        NOON,
        cronjob(**RAN),
        job(BEFORE, "Failed"),
        job(SLOT, "Complete"),
    ),
    "an old failure, then a success that was deleted": (
        NOON,
        cronjob(**RAN),
        job(BEFORE, "Failed"),
    ),
    "an old Job reaches its deadline after a later success": (
        NOON,
        cronjob(**RAN),
        job(BEFORE, "Failed", "2027-01-15 09:00"),
        job(SLOT, "Complete"),
    ),
    "an old Job with the old image, then a success": (
        NOON,
        cronjob(**RAN, active=[BEFORE]),
        job(BEFORE),
        pending_pod(BEFORE),
        job(SLOT, "Complete"),
    ),
    "a failure of a deleted CronJob of this name": (
        NOON,
        cronjob(created="2027-01-15 09:00"),
        job(SLOT, "Failed", owner="uid-0"),
    ),
    "a long run with no limit": (NOON, cronjob(**RUNNING), job(SLOT)),
    "a long run within max-duration holds slots back": (
        NOON,
        cronjob(**HOURLY_FORBID, notes={"max-duration": "5h"}),
        job(SLOT),
    ),
    "a long run within its deadline holds slots back": (
        NOON,
        cronjob(**HOURLY_FORBID, job={"activeDeadlineSeconds": 18000}),
        job(SLOT),
    ),
    "that run has just ended": (
        NOON,
        cronjob(**HOURLY_FORBID, notes={"max-duration": "5h"}),
        job(SLOT, "Complete", "2027-01-15 11:59"),
    ),
    "a long init container": (
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pending_pod(SLOT, "PodInitializing", init={"running": {}}),
    ),
    "between two attempts": (NOON, cronjob(**RUNNING), job(SLOT, failed=1, **NO_POD)),
    "a retry's pod is starting": (
        NOON,
        cronjob(**RUNNING),
        job(SLOT, failed=1),
        pending_pod(SLOT, "ContainerCreating", created=NOON),
    ),
    "one of two pods runs": (NOON, cronjob(**RUNNING), job(SLOT, active=2), pending_pod(SLOT)),
    "under Replace, a new pod is starting": (
        NOON,
        cronjob(**REPLACING, success="2027-01-15 11:59:30"),
        job(NOON),
        pending_pod(NOON, "ContainerCreating"),
    ),
    "only successes are deleted, and Kubernetes does not report them": (
        NOON,
        cronjob(last=SLOT, successfulJobsHistoryLimit=0),
    ),
    "each run is meant to be replaced": (
        NOON,
        cronjob(**REPLACING, notes={"replaced-is-success": "true"}),
        job(NOON),
    ),
    **{
        f"a Job by hand that is named {name}": (
            NOON,
            cronjob(**RAN),
            job("2027-01-15 09:00", "Failed", name=name),
        )
        for name in ("report-1", "report-20270115", "report-1800003600")
    },
    "a Job failed twice at first, and has worked since": (
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pod({"running": {}}, lastState=EXITED, restartCount=2),
    ),
    "some of a parallel Job's pods failed, and others succeeded": (
        NOON,
        cronjob(**RUNNING),
        job(SLOT, failed=2, succeeded=9),
        pod(EXITED, phase="Failed"),
    ),
}
OTHERS = {
    "exactly one grace late": ("Missing JobNotCreated", "2027-01-15 08:05", cronjob(**RAN_BEFORE)),
    "it has never run": ("Missing JobNotCreated", NOON, cronjob()),
    "a weekday job on Monday": (
        "Missing JobNotCreated",
        "2027-01-18 08:05",
        cronjob(**RAN, **WEEKDAYS),
    ),
    "a bad grace leaves the default": (
        "Missing JobNotCreated",
        NOON,
        cronjob(**RAN_BEFORE, notes={"grace": "1d"}),
    ),
    "the first slot after an edit": (
        "Missing JobNotCreated",
        NOON,
        cronjob(**RAN_BEFORE, edited="2027-01-15 07:00"),
    ),
    "an edit does not hide a hung run": (
        "Missing HeldByRun",
        NOON,
        cronjob(**HOURLY_FORBID, edited="2027-01-15 11:30"),
        job(SLOT),
    ),
    "nor does an edit within the grace period": (
        "Missing HeldByRun",
        NOON,
        cronjob(**HOURLY_FORBID, edited="2027-01-15 11:59:59"),
        job(SLOT),
    ),
    "edited at some time, and the last run fits the schedule": (
        "Missing JobNotCreated",
        NOON,
        cronjob(**RAN_BEFORE, edited=True),
    ),
    "edited at some time, and the last run had another schedule": (
        "Unknown NoEvidence",
        NOON,
        cronjob(**RAN, edited=True, schedule="0 9 * * *"),
    ),
    "a manual Job is not the slot's": (
        "Missing JobNotCreated",
        NOON,
        cronjob(**RAN_BEFORE),
        job(SLOT, "Complete", name="by-hand"),
    ),
    "daylight saving repeats the time": (
        "Missing JobNotCreated",
        "2027-10-31 01:35",
        ran_at("2027-10-31 00:30", schedule="30 2 * * *", timeZone="Europe/Berlin"),
    ),
    "@every is late": (
        "Missing JobNotCreated",
        NOON,
        ran_at("2027-01-15 10:25", schedule="@every 90m"),
    ),
    "a quota refuses the Job": (
        "Missing JobRefused",
        NOON,
        cronjob(**RAN_BEFORE),
        warning("CronJob", "report", "FailedCreate", NOON),
    ),
    "a hung run under Forbid": ("Missing HeldByRun", NOON, cronjob(**HOURLY_FORBID), job(SLOT)),
    "a migration was killed": (
        "Missing MigrationUnfinished",
        NOON,
        cronjob(**RAN_BEFORE, suspend=True, notes=migration("Started", "2027-01-15")),
    ),
    "a hung run past max-duration": (
        "Stuck RunTooLong",
        NOON,
        cronjob(**HOURLY_FORBID, notes={"max-duration": "1h"}),
        job(SLOT),
    ),
    "an image cannot be pulled": (
        "Stuck ImagePullFailed",
        "2027-01-15 08:05",
        cronjob(**RUNNING),
        job(SLOT),
        pending_pod(SLOT),
    ),
    "that also holds slots back": (
        "Stuck ImagePullFailed",
        NOON,
        cronjob(**HOURLY_FORBID),
        job(SLOT),
        pending_pod(SLOT),
    ),
    "that, after an init container": (
        "Stuck ImagePullFailed",
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pending_pod(SLOT, init={"terminated": {}}),
    ),
    "that, and each Job is replaced within the grace": (
        "Stuck ImagePullFailed",
        NOON,
        cronjob(
            schedule="* * * * *",
            concurrencyPolicy="Replace",
            last=NOON,
            active=[NOON],
            success=SLOT,
        ),
        job(NOON),
        pending_pod(NOON),
    ),
    "no node has room": (
        "Stuck Unschedulable",
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pending_pod(SLOT, None, conditions=[{"type": "PodScheduled", "status": "False"}]),
    ),
    "a volume cannot be mounted": (
        "Stuck ContainerCannotStart",
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pending_pod(SLOT, "ContainerCreating"),
    ),
    "the Job has no pod": ("Stuck PodRefused", NOON, cronjob(**RUNNING), job(SLOT, **NO_POD)),
    "the Job waits in a queue": ("Waiting WaitingForQueue", NOON, cronjob(**RUNNING), queued()),
    "the queue has just resumed it": (
        "Healthy Healthy",
        NOON,
        cronjob(**RUNNING),
        queued(suspend=False, startTime="2027-01-15T11:59:58Z"),
    ),
    "it is still in the queue when the next slot is overdue": (
        "Missing HeldByRun",
        "2027-01-15 09:06",
        cronjob(**HOURLY_FORBID),
        queued(),
    ),
    "the Job is suspended, and no queue would resume it": (
        "Stuck PodRefused",
        NOON,
        cronjob(**RUNNING),
        job(SLOT, **NO_POD) | {"spec": {"suspend": True}},
    ),
    "a quota refuses the pod": (
        "Stuck QuotaExceeded",
        NOON,
        cronjob(**RUNNING),
        job(SLOT, **NO_POD),
        warning("Job", job_name(SLOT), "FailedCreate", NOON, "exceeded quota: pods"),
    ),
    "the last run failed": ("Failing RunFailed", NOON, cronjob(**ENDED), job(SLOT, "Failed")),
    "by its deadline, with no failed pod": (
        "Failing RunFailed",
        NOON,
        cronjob(**ENDED),
        job(SLOT, "Failed", reason="DeadlineExceeded", failed=0),
    ),
    "the next run is in progress": (
        "Failing RunFailed",
        NOON,
        cronjob(last=SLOT, active=[SLOT]),
        job(BEFORE, "Failed"),
        job(SLOT),
    ),
    "failed Jobs are not kept": (
        "Failing DeletedRunFailed",
        NOON,
        cronjob(**ENDED, failedJobsHistoryLimit=0),
    ),
    "its TTL has passed": (
        "Failing DeletedRunFailed",
        NOON,
        cronjob(**ENDED, job={"ttlSecondsAfterFinished": 600}),
    ),
    "a TTL of 0, and the Event remains": (
        "Failing DeletedRunFailed",
        NOON,
        cronjob(**ENDED, job={"ttlSecondsAfterFinished": 0}),
        warning("Job", job_name(SLOT), "BackoffLimitExceeded", "2027-01-15 08:01"),
    ),
    "a TTL of 0 can hide a success too": (
        "Unknown NoEvidence",
        NOON,
        cronjob(**ENDED, job={"ttlSecondsAfterFinished": 0}),
    ),
    "the Job was deleted by hand": ("Failing DeletedRunFailed", NOON, cronjob(**ENDED)),
    "so was the one before the present run": (
        "Unknown NoEvidence",
        NOON,
        cronjob(last=SLOT, active=[SLOT], success="2027-01-13 08:01"),
        job(SLOT),
    ),
    "successes are deleted and reported, and this was none": (
        "Failing DeletedRunFailed",
        NOON,
        cronjob(**ENDED, successfulJobsHistoryLimit=0),
    ),
    "a date that does not exist": ("Invalid NeverFires", NOON, cronjob(schedule="0 0 30 2 *")),
    "no run ends before it is replaced": (
        "Failing RunReplaced",
        NOON,
        cronjob(**REPLACING),
        job(NOON),
    ),
    "a container restarts again and again": (
        "Failing CrashLoop",
        NOON,
        cronjob(**RUNNING),
        job(SLOT),
        pod({"waiting": {"reason": "CrashLoopBackOff"}}, lastState=EXITED, restartCount=4),
    ),
    "pods are replaced again and again": (
        "Failing CrashLoop",
        NOON,
        cronjob(**RUNNING),
        job(SLOT, failed=3, **NO_POD),
        pod(EXITED, phase="Failed"),
    ),
    "a command is not in the image": (
        "Failing CannotStart",
        NOON,
        cronjob(**ENDED),
        job(SLOT, "Failed"),
        pod({"terminated": {"exitCode": 128, "reason": "StartError"}}, phase="Failed"),
    ),
    "it may have been resumed, in a dump without managedFields": (
        "Unknown NoEvidence",
        NOON,
        cronjob(**RAN_BEFORE, edited=True, startingDeadlineSeconds=60),
    ),
    "edited at some time, and it has never run": ("Unknown NoEvidence", NOON, cronjob(edited=True)),
    "an unknown time zone": ("Unknown NoEvidence", NOON, cronjob(timeZone="Mars/Olympus")),
    "six fields": ("Unknown NoEvidence", NOON, cronjob(schedule="0 0 8 * * ?")),
    "suspended, after a failure": (
        "Suspended Suspended",
        "2027-02-01",
        cronjob(**ENDED, suspend=True),
        job(SLOT, "Failed"),
    ),
    "migrated": (
        "Suspended Suspended",
        NOON,
        cronjob(suspend=True, notes=migration("Complete", BEFORE)),
    ),
    "being migrated": (
        "Suspended Suspended",
        NOON,
        cronjob(**RAN, suspend=True, notes=migration("Started", NOON)),
    ),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_no_false_alarm(case):
    assert verdict_of(*HEALTHY[case]) == "Healthy Healthy"


@pytest.mark.parametrize("case", OTHERS)
def test_health_and_cause(case):
    expected, *arguments = OTHERS[case]
    assert verdict_of(*arguments) == expected


def test_the_verdict_says_when_time_alone_will_change_it():
    objects = cronjob(**RUNNING), job(SLOT), pending_pod(SLOT)
    verdict = judge(evidence_of("2027-01-15 08:04:59", objects))
    assert (verdict.health, verdict.problems) == ("Starting", [])
    assert verdict.changes_at == seconds("2027-01-15 08:05")


def test_the_remedy_names_every_stuck_job():
    slots = [f"2027-01-15 {hour:02}:00" for hour in range(7, 12)]
    objects = [cronjob(schedule="0 * * * *", last=slots[-1], success="2027-01-15 06:01")]
    objects += [each(slot) for slot in slots for each in (job, pending_pod)]
    problem = judge(evidence_of(NOON, objects)).problem("RunStuck")
    assert "5 Jobs" in problem.message
    assert f"delete job {' '.join(map(job_name, slots))} --ignore-not-found" in problem.remedy


def test_only_a_log_that_exists_is_suggested_and_none_of_its_text_is_repeated():
    objects = [cronjob(**ENDED), job(SLOT, "Failed")]
    assert "kubectl logs" not in judge(evidence_of(NOON, objects)).problems[0].remedy
    [problem] = judge(evidence_of(NOON, [*objects, pod(EXITED, phase="Failed")])).problems
    assert f"kubectl logs {job_name(SLOT)}-x7k2p -c job " in problem.remedy
    assert "secret" not in problem.message


def test_the_zone_of_the_admin_applies_only_without_a_time_zone():
    ran = {"last": "2027-01-14 13:00", "success": "2027-01-14 13:01"}
    assert verdict_of(NOON, cronjob(**ran, timeZone=None)).startswith("Missing")
    assert verdict_of(NOON, cronjob(**ran, timeZone=None), zone="America/New_York").startswith(
        "Healthy"
    )
    assert verdict_of(NOON, cronjob(**ran), zone="America/New_York").startswith("Missing")


@pytest.mark.parametrize(
    ("hidden", "objects", "expected"),
    [
        ("jobs", [cronjob(**RAN)], "Healthy"),
        ("jobs", [cronjob(**RAN_BEFORE)], "Missing"),
        ("jobs", [cronjob(**HOURLY_FORBID)], "Missing"),
        ("jobs", [cronjob(**ENDED)], "Unknown"),
        ("jobs", [cronjob(**RUNNING)], "Unknown"),
        ("pods", [cronjob(**RUNNING), job(SLOT, ready=0)], "Unknown"),
        ("pods", [cronjob(**RUNNING), job(SLOT)], "Healthy"),
        ("pods", [cronjob(**RUNNING), job(SLOT, **NO_POD)], "Stuck"),
    ],
)
def test_what_cannot_be_read_is_not_guessed(hidden, objects, expected):
    assert verdict_of(NOON, *objects, hidden=[hidden]).split()[0] == expected


def with_proxy(*command):
    job = {"name": "job", "image": "crm", "command": list(command)}
    return {"containers": [job, {"name": "db", "image": "gcr.io/x/cloud-sql-proxy:2"}]}


BERLIN = {"timeZone": "Europe/Berlin"}
RISKS = {
    "none": ({}, {}),
    "no zone": ({"timeZone": None}, {"NoTimeZone": "UTC"}),
    "no zone, which cannot matter": ({"timeZone": None, "schedule": "*/5 * * * *"}, {}),
    "a zone in the schedule": ({"timeZone": None, "schedule": "TZ=UTC 0 8 * * *"}, {}),
    "02:30 in Berlin": (
        BERLIN | {"schedule": "30 2 * * *"},
        {"SkippedByDaylightSaving": "2027-03-28", "RepeatedByDaylightSaving": "2027-10-31"},
    ),
    "02:30 in Berlin, but never on Sunday": (BERLIN | {"schedule": "30 2 * * 1-5"}, {}),
    "every hour in Berlin": (BERLIN | {"schedule": "30 * * * *"}, {}),
    "31 April": ({"schedule": "0 0 31 4 *"}, {"NeverFires": "no date"}),
    "Forbid": ({"concurrencyPolicy": "Forbid"}, {"CanHangForever": "activeDeadlineSeconds"}),
    "Forbid with a deadline": (
        {"concurrencyPolicy": "Forbid", "job": {"activeDeadlineSeconds": 9}},
        {},
    ),
    "a proxy": ({"pod": with_proxy("report")}, {"SidecarBlocksCompletion": "container db"}),
    "a proxy that is stopped": ({"pod": with_proxy("curl", "localhost/quitquitquit")}, {}),
    "a bad annotation": (
        {"notes": {"watch": "nope"}},
        {"InvalidAnnotation": "tickwarden.dev/watch"},
    ),
}


@pytest.mark.parametrize(("fields", "expected"), RISKS.values(), ids=RISKS)
def test_risks(fields, expected):
    evidence = evidence_of(NOON, [cronjob(**fields)])
    found = dict(risks_of(evidence))
    assert found.keys() == expected.keys()
    assert all(words in found[code] for code, words in expected.items())


def test_a_url_in_the_notify_annotation_is_not_repeated():
    evidence = evidence_of(NOON, [cronjob(notes={"notify": "slack://secret"})])
    [problem] = evidence.settings.problems
    assert evidence.settings.notify == ()
    assert "secret" not in str(problem)


@pytest.mark.parametrize(
    ("zone", "schedule", "code", "date"),
    [
        ("America/Santiago", "30 23 * * *", "RepeatedByDaylightSaving", "2027-04-03"),
        ("America/Santiago", "30 0 * * *", "SkippedByDaylightSaving", "2027-09-05"),
        ("Australia/Lord_Howe", "45 1 * * *", "RepeatedByDaylightSaving", "2027-04-04"),
        ("America/New_York", "0 2 * * *", "SkippedByDaylightSaving", "2027-03-14"),
    ],
)
def test_clock_changes_at_midnight_and_by_half_an_hour(zone, schedule, code, date):
    evidence = evidence_of(NOON, [cronjob(schedule=schedule, timeZone=zone)])
    [risk] = risks_of(evidence)
    assert (risk.code, risk.detail.split()[1]) == (code, date)
