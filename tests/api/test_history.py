"""Histories on a real API server: what is recorded, and what the commands and the page show."""

import contextlib
import csv
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.cli import TERMINAL, Cli, cli_with_rights, kubeconfig_with_rights, may
from tests.support.cronjobs import CronJobs, instant, job_pod
from tests.support.dashboard import section
from tests.support.front import Front, old_style_authority
from tests.support.histories import full_history, totals
from tests.support.jobs import NEVER_SOON, Jobs, build_job
from tests.support.kube import manifest
from tests.support.wait import wait_for, wait_gone
from tickwarden.api.objects import Key
from tickwarden.history.record import read_history
from tickwarden.ledger.format.codec import encode
from tickwarden.ledger.format.output import output_of
from tickwarden.ledger.format.state import Run


def day(offset):
    return (datetime.now(UTC) + timedelta(offset)).date().isoformat()


RECENT = ("--from", day(-2), "--to", day(2))


def recorded(kube, namespace, name):
    stored = kube.get("JobHistory", namespace, name)
    return stored and read_history(stored)


def run_and_delete(cronjob, slot, result):
    job = cronjob.start_job(slot)
    cronjob.end_job(job, result)
    cronjob.kube.delete("Job", cronjob.namespace, job, propagationPolicy="Background")
    return job


def test_a_cronjobs_deleted_jobs_are_reported_also_after_it_is_gone(
    kube, fresh_namespace, start_controller, tmp_path
):
    cronjob = CronJobs(kube, fresh_namespace).create(NEVER_SOON, name="007")
    controller = start_controller(fresh_namespace, "--watch-cronjobs")
    controller.wait_metric("tickwarden_controller_leader", bool)
    run_and_delete(cronjob, time.time() - 120, "Complete")
    failed = run_and_delete(cronjob, time.time() - 60, "Failed")  # This one is written early.
    wait_for(
        "both runs in the history",
        lambda: recorded(kube, fresh_namespace, cronjob.name),
        lambda history: history and len(history.attempts) == 2,
    )

    cli = Cli(kube.kubeconfig, fresh_namespace)
    runs = cli.json("history", "cronjob/007")["runs"]
    assert {run["reason"] for run in runs} == {"Succeeded", "BackoffLimitExceeded"}
    gone = cli.error("logs", "cronjob/007", "--failed")
    assert (f"Job {failed} are gone" in gone, "cronJobs.keepOutput" in gone) == (True, True)
    assert cli.json("audit")[0]["last30Days"]["failed"] == 1
    shown = cli("history", "007", *RECENT)
    assert ("BackoffLimitExceeded" in shown.stdout, "7 minutes" in shown.stderr) == (True, True)
    assert "7 minutes" in cli("report", *RECENT, "-o", "csv").stderr
    assert cli.json("report", "-l", "team=nobody", *RECENT) == []

    controller.stop()  # So the next failure is only in the kept output, as between two writes.
    kept = output_of(Run(result="Failed"), time.time() + 60, b"newest\n", container="job")
    kept = replace(kept, slot=int(time.time()), job="007-newest", failed_after=0)
    spec = {"jobUid": cronjob.get()["metadata"]["uid"], "attempts": [encode(kept)]}
    kube.create(manifest("JobOutput", "007.cronjob", fresh_namespace, spec=spec))
    assert cli("logs", "cronjob/007", "--failed").stdout == "newest\n"

    cronjob.delete()
    assert "was deleted" in cli("history", "007").stderr
    auditor = cli_with_rights(kube, fresh_namespace, tmp_path, may("get list", "jobhistories"))
    [row] = csv.DictReader(auditor("report", *RECENT, "-o", "csv").stdout.splitlines())
    assert list(row.values())[1:8] == ["'007", "CronJob", "2", "1", "1", "0", "0"]
    assert auditor.json("history", "007", *RECENT)["totals"]["slots"] == 2
    assert auditor("report", *RECENT).stdout.splitlines()[1].split()[:3] == ["007", "CronJob", "2"]
    assert "UNKNOWN" in auditor("report", *RECENT, env=TERMINAL).stdout
    assert "is not a date" in cli("report", "--from", "15.1.2027", "--to", day(0), status=2).stderr


@pytest.mark.long
def test_a_failover_loses_no_run_and_the_first_failure_keeps_its_output(
    kube, fresh_namespace, start_controller, start_worker, records
):
    first = start_controller(fresh_namespace)
    first.wait_metric("tickwarden_controller_leader", bool)
    second = start_controller(fresh_namespace)
    script = 'record start; n=$(grep -c start "$RECORD"); echo "run $n"; [ $n -le 2 ]'
    limit = {"resources": {"limits": {"memory": "1Mi"}}}  # No kubelet enforces it here.
    job = Jobs(kube, fresh_namespace, records).create(
        script, schedule="@every 1s", historyLimit=2, container=limit
    )
    worker = start_worker(job)
    job.record.wait("start", 6)
    first.kill()
    second.wait_metric("tickwarden_controller_leader", bool)
    job.record.wait("start", 14)
    assert worker.stop() == 0
    cli = Cli(kube.kubeconfig, fresh_namespace)
    assert "limit is 1 MiB" in cli.wait_finding(job, "MemoryNearLimit")["detail"]
    last = job.ledger()["state"]["runs"][0]["slot"]
    second.wait_until("it saw the last run", lambda: f'"scheduledTime":"{last}"' in second.log())
    second.stop()

    counted, ran = totals(recorded(kube, fresh_namespace, job.name)), job.record.entries("start")
    assert counted[:4] == (2, len(ran) - 2, job.ledger()["state"]["totals"].get("Missed", 0), 0)
    assert cli("logs", job.name, "--first-failure").stdout == "run 3\n"
    run = job.runs("Failed")[0]
    assert (run["cpuSeconds"] < 60, run["peakMemoryBytes"] > 2**20) == (True, True)


@pytest.mark.long
def test_a_damaged_history_is_set_aside_and_one_with_no_job_goes_after_30_days(
    kube, fresh_namespace, start_controller
):
    def plant(name, gone_days=None, **changes):
        stored = full_history(Key(fresh_namespace, name), time.time(), "CronJob")
        notes = {"tickwarden.dev/job-gone": instant(time.time() - (gone_days or 0) * 86_400)}
        stored["metadata"]["annotations"] = notes if gone_days else {}
        kube.create(stored | changes)

    def gone_since(name):
        metadata = kube.get("JobHistory", fresh_namespace, name)["metadata"]
        return metadata.get("annotations", {}).get("tickwarden.dev/job-gone")

    cli = Cli(kube.kubeconfig, fresh_namespace)
    for name in ("damaged", "back"):
        CronJobs(kube, fresh_namespace).create(NEVER_SOON, name=name)
    plant("damaged", spec={"version": 1, "days": []})
    for name, days in {"back": 40, "kept": 29, "old": 31, "unmarked": None}.items():
        plant(name, days)
    assert "is damaged" in cli("report", *RECENT, status=1).stderr

    start_controller(fresh_namespace, "--watch-cronjobs")

    wait_gone("the old history", lambda: kube.get("JobHistory", fresh_namespace, "old"))
    wait_for("the marks", lambda: gone_since("unmarked") and not gone_since("back"))
    assert gone_since("kept")
    warning = wait_for(
        "the warning", lambda: cli("report", *RECENT, status=None).stderr, lambda w: "kept as" in w
    )
    copy = kube.get("JobHistory", fresh_namespace, warning.split()[-1])
    assert copy["spec"] == {"version": 1, "days": []}
    names = [row["name"] for row in cli.json("report", *RECENT)]
    assert names == ["back", "damaged", "kept", "unmarked"]


@pytest.mark.long
def test_a_cronjobs_output_is_read_before_its_pod_goes_unless_it_opts_out(
    kube, fresh_namespace, start_controller, tmp_path, page, start_dashboard
):
    authority, context = old_style_authority(tmp_path / "ca")
    asked = []

    def serve_log(_, path):
        *_, pod, last = urlsplit(path).path.split("/")
        if last != "log":
            return None
        asked.append(pod)
        return 200, {}, b"disk full\n"

    def fail(cronjob):
        name = cronjob.start_job(time.time())
        end = {"terminated": {"exitCode": 1, "finishedAt": instant(time.time())}}
        sample = job_pod({"name": name, "creationTimestamp": None}, end, phase="Failed")
        spec = cronjob.get()["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        pod = manifest("Pod", sample["metadata"]["name"], fresh_namespace, spec=spec)
        pod["metadata"]["labels"] = sample["metadata"]["labels"]
        kube.create(pod)
        sample["status"]["containerStatuses"][0] |= {"image": "i", "imageID": "", "ready": False}
        status, pod_name = {"status": sample["status"]}, pod["metadata"]["name"]
        kube.patch("Pod", fresh_namespace, pod_name, status, "status")
        return name, pod_name

    kube.delete("ResourceQuota", fresh_namespace, "no-pods")
    with contextlib.closing(Front(kube, context)) as front:
        front.intercept, cronjobs = serve_log, CronJobs(kube, fresh_namespace)
        private, cronjob = (
            cronjobs.create(NEVER_SOON, notes={"keep-output": "false"}),
            cronjobs.create(NEVER_SOON),
        )
        options = "--watch-cronjobs", "--keep-cronjob-output"
        controller = start_controller(
            fresh_namespace, *options, server=front.url, authority=authority
        )
        controller.wait_metric("tickwarden_controller_leader", bool)
        private.end_job(fail(private)[0], "Failed")
        job, pod = fail(cronjob)
        wait_for("the log to be read", lambda: asked)
        kube.delete("Pod", fresh_namespace, pod, gracePeriodSeconds=0)
        cronjob.end_job(job, "Failed")
        kube.delete("Job", fresh_namespace, job, propagationPolicy="Background")
        wait_for("the output", lambda: kube.list("JobOutput", fresh_namespace))
        wait_for("the history", lambda: recorded(kube, fresh_namespace, cronjob.name))
        controller.stop()

    assert asked == [pod]
    cli = Cli(kube.kubeconfig, fresh_namespace)
    assert cli("logs", f"cronjob/{cronjob.name}").stdout == "disk full\n"
    assert cli.json("history", f"cronjob/{cronjob.name}")["runs"][0]["exitCode"] == 1
    dashboard = start_dashboard(kube.kubeconfig, "-n", fresh_namespace)
    page.goto(dashboard.link)
    page.goto(f"{dashboard.url}#/cronjobs/{fresh_namespace}/{cronjob.name}")
    section(page, "Day").get_by_role("link", name="Logs").click()
    expect(section(page, "Output")).to_have_text("disk full")


@pytest.mark.long
def test_the_page_shows_the_year_and_a_day_to_those_who_may_read_it(
    kube, fresh_namespace, page, start_dashboard, tmp_path
):
    limit = {"resources": {"limits": {"memory": "160Mi"}}}
    kube.create(
        build_job(name="mail", namespace=fresh_namespace, schedule=NEVER_SOON, container=limit)
    )
    stored = kube.create(full_history(Key(fresh_namespace, "mail"), time.time()))
    date = sorted(stored["spec"]["days"])[-26]

    def visit(kubeconfig):
        dashboard = start_dashboard(kubeconfig, "-n", fresh_namespace)
        page.goto(dashboard.link)
        page.get_by_role("link", name="mail").click()

    visit(kube.kubeconfig)
    page.get_by_role("link", name=f"{date}: 23 succeeded, 1 failed").click()
    expect(section(page, "Day").get_by_role("heading")).to_have_text(date)
    expect(section(page, "Duration by day")).to_contain_text("longest 1m 36s")
    expect(section(page, "Peak memory by day")).to_contain_text("present limit, 160 MiB")
    section(page, "Day").get_by_role("link", name="Logs").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("no output was kept")

    reads = may("get list watch", "scheduledjobs")
    visit(kubeconfig_with_rights(kube, fresh_namespace, tmp_path, reads))
    expect(section(page, "History")).to_contain_text("forbidden")
