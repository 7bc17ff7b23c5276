"""Writes this release's stored objects to tests/data/released. Run by `hack/capture-released`."""

import contextlib
import json
import os
import time

from tests.api.test_borrowing import App, borrowing
from tests.support.cli import Cli
from tests.support.cronjobs import CronJobs
from tests.support.cursor import COUNTS_UP
from tests.support.jobs import NEVER_SOON, Jobs, build_job
from tests.support.kube import manifest
from tests.support.receivers import Hook
from tests.support.released import RELEASED
from tests.support.requests import ask
from tests.support.slots import schedule_soon
from tests.support.wait import wait_for
from tickwarden.api.crds import KINDS
from tickwarden.schedule.instants import format_instant

FAILS_ONCE = '[ "$TICKWARDEN_ATTEMPT" != 1 ] || [ $n != 2 ]'
COUNTER = {
    "schedule": "@every 1s",
    "podRenewal": "Never",  # No kubelet could give its worker a new pod.
    "timeout": "1m",
    "heartbeat": {"timeout": "1m"},
    "retry": {"limit": 1, "backoff": "0s"},
    "historyLimit": 100,
    "alerts": {"labels": {"team": "crm"}},
    "requests": {"parameters": ["REGION"]},
}
CALENDAR = {
    "holidays": {"country": "VN"},
    "closedDays": ["Sat", "Sun"],
    "closedDates": ["2027-02-04", "2027-02-08/2027-02-12"],
    "openDates": ["2027-02-20"],
    "closedHours": ["17:30-08:00"],
    "closedCron": ["* 2-3 1 * *"],
}
PAYROLL = {
    "mode": "Job",
    "schedule": None,
    "triggers": [
        {"cron": "0 9 25 * *"},
        {"every": 1, "unit": "Year", "from": "2027-01-31T09:00"},
    ],
    "timeZone": "Asia/Ho_Chi_Minh",
    "calendarNames": ["office"],
    "whenClosed": "Previous",
    "jitter": "5m",
}
FOLLOWER = {
    "mode": "Job",
    "after": {"jobs": ["payroll"], "timeout": "1h"},
    "misfire": {"policy": "RunAll"},
    "concurrencyGroup": {"name": "warehouse"},
    "successExitCodes": [24],
    "retry": {"limit": 1, "exceptExitCodes": [42]},
}


def test_capture(kube, namespace, jobs, cronjobs, start_controller, start_worker):
    start_controller(namespace, "--watch-cronjobs")
    cronjob = cronjobs.create("0 0 1 1 *")
    cronjob.end_job(cronjob.start_job(time.time()), "Failed", "DeadlineExceeded")
    jobs.submit(build_job(name="sleeping", suspend=True, sleep={"enabled": True})).wait_observed()

    def start(name, script, **spec):
        job = jobs.submit(build_job(script, name=name, **spec))
        return job, start_worker(job, env={"RECORD": os.devnull})

    def request(name, phase, **spec):
        spec["scheduledJobName"] = "counter"
        kube.create(manifest("RunRequest", name, namespace, spec=spec))
        wait_for(
            f"the request to be {phase}",
            lambda: kube.get("RunRequest", namespace, name).get("status", {}).get("phase"),
            lambda seen: seen == phase,
        )

    kube.create(manifest("JobCalendar", "office", namespace, spec=CALENDAR))
    jobs.submit(build_job(name="payroll", **PAYROLL)).wait_condition("Ready")

    freeze = CALENDAR | {"appliesTo": {"jobSelector": {"matchLabels": {"freeze": "yes"}}}}
    kube.create(manifest("ClusterJobCalendar", "freeze", spec=freeze))
    jobs.submit(build_job(name="follower", **FOLLOWER)).wait_condition("Waiting")

    queue = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "batch"}}, "completions": 2}
    jobs.submit(build_job(name="in-queue", mode="Job", job=queue)).wait_condition("Waiting")

    counter, worker = start("counter", COUNTS_UP + FAILS_ONCE, **COUNTER)
    wait_for("a history", lambda: len(counter.runs("Succeeded")) >= 3 and counter.runs("Failed"))
    request("complete", "Complete", parameters={"REGION": "north"})
    request("refused", "Failed", parameters={"OTHER": "1"})
    request("scheduled", "Waiting", notBefore=format_instant(time.time() + 300 * 86_400))
    worker.stop()
    request("queued", "Queued", parameters={"REGION": "south"})

    retrying, _ = start(
        "retrying", "exit 3", schedule=NEVER_SOON, retry={"limit": 1, "backoff": "10m"}
    )
    running, _ = start(
        "running",
        'record start; [ "$TICKWARDEN_ATTEMPT" != 1 ] || sleep 600',
        schedule=NEVER_SOON,
        whenInterrupted="Rerun",
        fencing={"lease": "5s"},
    )
    schedule_soon(retrying, running)
    retrying.wait_run("Failed")
    running.wait_run("Running")

    for name in ("counter", cronjob.name):
        wait_for("its history", lambda name=name: kube.get("JobHistory", namespace, name))
    kube.create(manifest("JobOwnership", "jobs", namespace, spec={}))

    objects = []
    for kind in KINDS:
        stored = kube.list(kind.name, namespace if kind.is_namespaced else None)
        assert stored, f"capture a {kind.name} too"
        objects += stored
    save(objects)


def test_capture_notifications(kube, fresh_namespace, records, start_controller, tmp_path):
    with contextlib.closing(Hook()) as hook:
        (tmp_path / "apprise.conf").write_text(hook.json_url)
        start_controller(fresh_namespace, "--watch-cronjobs", "--notifications-dir", str(tmp_path))
        Jobs(kube, fresh_namespace, records).create(name="missing", alerts={"grace": "1s"})
        cronjob = CronJobs(kube, fresh_namespace).create("0 0 1 1 *", name="failing")
        cronjob.end_job(cronjob.start_job(time.time()), "Failed")
        record = wait_for(
            "both problems in the record",
            lambda: kube.get("ConfigMap", fresh_namespace, "tickwarden-controller-notifications"),
            lambda found: found and "/missing/" in str(found) and "/failing/" in str(found),
        )
    save([record], "notifications")


def test_capture_annotations(kube, fresh_namespace, records, start_controller, start_worker):
    start_controller(fresh_namespace)
    cli = Cli(kube.kubeconfig, fresh_namespace)
    names, kinds = ("migrated", "rolled-back"), ("CronJob", "ScheduledJob", "JobLedger")
    for name in names:
        CronJobs(kube, fresh_namespace).create("0 0 1 1 *", name=name)
    cli("migrate", *names, "--yes")
    cli("migrate", "rolled-back", "--rollback", "--yes")
    save([kube.get(kind, fresh_namespace, name) for kind in kinds for name in names], "migrate")

    job = Jobs(kube, fresh_namespace, records).create("record start; hold", name="cancelled")
    start_worker(job)
    slot = job.record.wait("start")[0].key.rpartition("/")[2]
    ask(job, "queued").wait("Queued")
    cli("cancel", job.name, "--request", "queued", "--wait")
    cli("cancel", job.name, "--slot", slot, "--reason", "wrong input", "--wait")
    job.wait_run("Cancelled")
    save([job.get(), job.ledger(), *kube.list("RunRequest", fresh_namespace)], "cancel")


def test_capture_borrowing(kube, fresh_namespace, records, start_controller):
    start_controller(fresh_namespace)
    app = App(kube, fresh_namespace).begin_rollout().finish_rollout()
    jobs, objects = Jobs(kube, fresh_namespace, records), []
    both = [jobs.submit(borrowing(app, name=m.lower(), mode=m)) for m in ("Command", "Job")]
    for job in both:
        job.wait_observed()
    app.delete()
    for job in both:
        job.wait_condition("Stalled")
        objects += [job.get(), job.ledger()]
    save(objects, "borrowing")


def test_capture_clusters(pair):
    pair.wait_runs_in(pair.start().deploy("moved"), "blue")
    pair.handover("green")
    job = pair.green.job("moved")
    save([job.get(), job.ledger(), pair.green.ownership()], "clusters")


def save(objects, topic=""):
    directory = RELEASED / os.environ["RELEASE"] / topic
    directory.mkdir(parents=True, exist_ok=True)
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
        path = directory / f"{obj['kind'].lower()}-{obj['metadata']['name']}.json"
        path.write_text(json.dumps(obj, indent=1) + "\n")
