"""Watching and auditing CronJobs. The tests do the work of kube-controller-manager here."""

import json
import time

import pytest
from playwright.sync_api import expect

from hack.monitoring import RULES, Targets, monitor
from tests.support.cli import Cli, cli_with_rights, may
from tests.support.controller import Controller
from tests.support.dashboard import section
from tests.support.jobs import NEVER_SOON, build_job
from tests.support.kube import manifest
from tests.support.tools import exported
from tests.support.wait import wait_for

FAILING = "tickwarden_cronjob_failing"


@pytest.fixture(scope="module")
def shared_controller(kube, namespace, tmp_path_factory):
    controller = Controller(
        kube, namespace, tmp_path_factory.mktemp("controller"), "--watch-cronjobs"
    )
    try:
        yield controller.wait_ready()
    finally:
        controller.stop()


def failed(cronjobs, **fields):
    cronjob = cronjobs.create(NEVER_SOON, **fields)
    job = cronjob.start_job(time.time())
    cronjob.end_job(job, "Failed", "DeadlineExceeded")
    return cronjob, job


def test_a_stopped_controller_manager_alerts_until_a_run_succeeds(
    cronjobs, controller, monkeypatch
):
    monkeypatch.setenv("PATH", exported("PATH"))
    quiet = [
        cronjobs.create("@every 1s", notes={"grace": "1s"}, suspend=True),
        cronjobs.create("@every 1s", notes={"grace": "1s", "watch": "false"}),
        cronjobs.create(NEVER_SOON, notes={"grace": "1s"}),
    ]
    quiet[2].set_status(lastSuccessfulTime="2026-01-01T00:00:00Z")
    late = cronjobs.create("@every 2s", notes={"grace": "1s"})
    with monitor(
        Targets(lambda: [{"targets": [f"127.0.0.1:{controller.port}"]}], {})
    ) as monitoring:
        monitoring.wait_for_alert("TickwardenCronJobRunMissing", **late.labels)
        panels = json.loads(RULES.with_name("dashboard.json").read_text())["panels"]
        [panel] = [panel for panel in panels if "CronJobs" in panel["title"]]
        for target in panel["targets"]:
            monitoring.wait_for_series(target["expr"].replace("$namespace", late.namespace))
        totals = {each["title"]: each["targets"][0]["expr"] for each in panels[:5]}
        for title, count in {"Jobs": 3, "Overdue": 1, "Failing": 0, "Suspended": 1}.items():
            query = totals[title].replace("$namespace", late.namespace).replace("$job", ".+")
            monitoring.wait_for_series(f"({query}) == {count}")

        late.edit(schedule=NEVER_SOON)
        late.end_job(late.start_job(time.time()), "Complete")
        monitoring.wait_for_alert("TickwardenCronJobRunMissing", "resolved", **late.labels)
        assert [alert for each in quiet for alert in monitoring.delivered(**each.labels)] == []


@pytest.mark.long
def test_a_deleted_failure_outlives_the_controller(
    kube, cronjobs, fresh_namespace, start_controller, audit
):
    first = start_controller(fresh_namespace, "--watch-cronjobs")
    cronjob, job = failed(cronjobs, namespace=fresh_namespace, job={"ttlSecondsAfterFinished": 0})
    kube.delete("Job", fresh_namespace, job, propagationPolicy="Background")

    def recorded():
        return (
            (kube.get("CronJobWatch", fresh_namespace, "cronjobs") or {})
            .get("spec", {})
            .get("failures")
        )

    wait_for("the failure to be recorded", recorded)
    wait_for("its history", lambda: audit.writes(user=first.user, resource="jobhistories"))
    assert {write.resource for write in audit.writes(user=first.user)} == {
        "leases",
        "cronjobwatches",
        "jobhistories",
    }
    first.stop()
    audit.reset()
    second = start_controller(fresh_namespace, "--watch-cronjobs")
    assert second.metric(FAILING, **cronjob.labels) == 1
    [row] = Cli(kube.kubeconfig, fresh_namespace).json("list")
    assert (row["kind"], row["health"]) == ("CronJob", "Failing")
    assert "activeDeadlineSeconds" in row["message"]
    wait_for("two renewals", lambda: len(audit.writes(user=second.user)) >= 2)
    assert {write.resource for write in audit.writes(user=second.user)} == {"leases"}

    job = cronjob.start_job(time.time() + 60)
    cronjob.end_job(job, "Complete")
    kube.delete("Job", fresh_namespace, job, propagationPolicy="Background")
    second.wait_metric(FAILING, lambda value: value == 0, **cronjob.labels)
    wait_for("the record to be cleared", recorded, lambda failures: failures == {})


def test_audit_needs_only_to_read_and_says_what_it_could_not(
    kube, cronjobs, fresh_namespace, tmp_path
):
    cronjob, job = failed(cronjobs, namespace=fresh_namespace)
    cronjobs.create(NEVER_SOON, namespace=fresh_namespace, name="a-new-one")
    reader = cli_with_rights(
        kube, fresh_namespace, tmp_path, may("get list", "cronjobs jobs pods events")
    )
    found = [(each["name"], each["health"]) for each in reader.json("audit")]
    assert found == [(cronjob.name, "Failing"), ("a-new-one", "Healthy")]
    assert job in reader("audit", "--strict", status=1).stdout
    assert reader.json("audit", "-l", "team=nobody") == []
    assert reader.json("why", cronjob.name)["cause"] == "RunFailed"

    narrow = cli_with_rights(kube, fresh_namespace, tmp_path, may("list", "cronjobs"))
    result = narrow("audit", "--strict")
    assert "1 Unknown, 1 Healthy" in result.stdout
    assert "You may not list Jobs" in result.stderr
    # No controller watches this namespace.
    assert Cli(kube.kubeconfig, fresh_namespace).json("list") == []


def test_list_why_and_the_dashboard_show_them_beside_our_jobs(
    kube, cronjobs, jobs, controller, page, dashboard
):
    cronjob, job = failed(cronjobs, name="twin", concurrencyPolicy="Forbid")
    kube.patch("CronJob", cronjob.namespace, "twin", {"metadata": {"labels": {"team": "CRM"}}})
    jobs.create(name="twin", suspend=True).wait_observed()
    cli = Cli(kube.kubeconfig, cronjob.namespace)
    rows = wait_for(
        "both to be listed",
        lambda: cli("list").stdout.splitlines()[1:],
        lambda rows: len(rows) == 2,
    )
    assert [row.split()[:2] for row in rows] == [["cronjob/twin", "Failing"], ["twin", "Suspended"]]
    assert cli.json("why", "twin")["cause"] == "Suspended"
    assert "--from=cronjob/twin" in cli("why", "cronjob/twin").stdout

    page.goto(dashboard.link)
    expect(page.get_by_role("heading", name="1 of 2 jobs needs attention")).to_be_visible()
    page.get_by_role("searchbox").fill("team=Crm")
    expect(page.locator("a.job")).to_have_count(1)
    page.get_by_role("row").filter(has_text="CronJob").get_by_role("link").click()
    expect(section(page, "Why")).to_contain_text("ran past activeDeadlineSeconds")
    expect(section(page, "Risks")).to_contain_text("one run that hangs")
    expect(section(page, "Jobs")).to_contain_text(job)
    expect(page.get_by_role("button", name="Run now")).to_have_count(0)


@pytest.mark.parametrize("name", ["cronjob", "cronjobs"])
def test_why_still_finds_a_job_in_a_namespace_that_is_named_like_the_kind(kube, namespace, name):
    kube.apply(manifest("Namespace", name))
    kube.apply(build_job(name="report", namespace=name))
    why = Cli(kube.kubeconfig, namespace).json("why", f"{name}/report")
    assert (why["kind"], why["namespace"]) == ("ScheduledJob", name)
    kube.delete("ScheduledJob", name, "report")
