"""`why`, `list`, `suspend` and `resume`, for causes that need no pod. Each is caused."""

import re
import signal
from datetime import UTC, datetime, timedelta
from unittest.mock import ANY

import pytest
import yaml

from tests.support.apps import local_python
from tests.support.cli import TERMINAL, Cli, cli_with_rights, may
from tests.support.jobs import NEVER_SOON
from tests.support.kube import manifest
from tests.support.wait import wait_for

RED = re.compile(r"\x1b\[[0-9;]*31m")


@pytest.fixture
def cli(kube, namespace, controller):
    return Cli(kube.kubeconfig, namespace)


def test_suspend_and_resume_stop_and_start_the_job(jobs, cli, start_worker):
    job = jobs.create(schedule="@every 1s", timeZone="Asia/Tokyo")

    assert cli.json("suspend", job.name) == {
        "namespace": job.namespace,
        "name": job.name,
        "suspended": True,
        "until": None,
        "observed": ANY,  # A busy machine may outlast the wait.
    }
    start_worker(job)
    [remedy] = cli.wait_why(job, "Suspended")["commands"]
    assert job.record.entries() == []

    assert "is resumed" in cli(*remedy.split()[1:]).stdout
    job.record.wait("end")

    assert cli.json("suspend", job.name, "--until", "2099-01-01 09:00")["until"] == (
        "2099-01-01T00:00:00Z"
    )
    assert "2099-01-01 09:00:00 JST" in cli.wait_why(job, "Suspended")["detail"]
    job.edit(suspendUntil="9999-12-31T23:59:59Z")
    assert "3000-01-01" in cli.wait_why(job, "Suspended")["detail"]  # A plan ends there.
    assert "has passed" in cli.error("suspend", job.name, "--until", "2020-01-01")

    cli("suspend", job.name, "--for", "5s")
    job.record.wait_more("end", 2)


def test_an_invalid_spec_is_named_and_its_text_stays_text(jobs, cli):
    job = jobs.create(schedule="[bold]\x1b[2J * * * *")
    fine = jobs.create(schedule=NEVER_SOON, suspend=True, name="a-fine-one")
    fine.wait_observed()

    assert "spec.schedule" in cli.wait_why(job, "InvalidSpec")["detail"]
    rows = yaml.safe_load(cli("list", "-o", "yaml").stdout)
    assert [(row["name"], row["health"]) for row in rows] == [
        (job.name, "Invalid"),
        (fine.name, "Suspended"),
    ]
    piped = cli("list").stdout
    assert len(piped.splitlines()) == 3
    assert "[bold]\\x1b[2J" in piped
    assert "\x1b" not in piped
    for command in (["list"], ["why", job.name]):
        shown = cli(*command, env=TERMINAL).stdout
        plain = re.sub(r"\x1b\[[0-9;]*m", "", shown)
        assert RED.search(shown)
        assert "\x1b" not in plain
        assert all(len(line) <= 80 or "--kubeconfig" in line for line in plain.splitlines())
        assert not RED.search(cli(*command, env=TERMINAL | {"NO_COLOR": "1"}).stdout)


def test_a_frozen_holder_is_told_from_a_long_run(jobs, cli, start_worker):
    job = jobs.create("record start; hold", schedule=NEVER_SOON, fencing={"lease": "5s"})
    worker = start_worker(job)
    job.edit(schedule="@every 2s")  # Only now, because a missed slot would be the first cause.
    cli.wait_why(job, "HeldByRun")

    worker.signal(signal.SIGSTOP)

    assert worker.pod in cli.wait_why(job, "HeldByPod")["detail"]


def test_why_makes_do_with_the_right_to_read_the_job(jobs, cli, start_worker, kube, tmp_path):
    job = jobs.create("exit 3", schedule=NEVER_SOON)
    start_worker(job)
    job.edit(schedule="@every 3s")
    job.wait_run("Failed")
    reader = cli_with_rights(kube, job.namespace, tmp_path, may("get", "scheduledjobs"))

    reader.wait_why(job, "RunFailed")

    assert reader.json("why", job.name)["notChecked"] == [
        "jobledgers",
        "deployments",
        "pods",
        "runrequests",
    ]
    history = wait_for("a failure", lambda: reader.json("history", job.name)["runs"])
    assert 3 in [run.get("exitCode") for run in history]
    assert "cannot patch" in reader.error("suspend", job.name)


def test_a_closed_calendar_is_named(jobs, cli, kube, namespace):
    today = datetime.now(UTC).date()
    days = f"{today - timedelta(days=1)}/{today + timedelta(days=1)}"
    kube.create(manifest("JobCalendar", "shutdown", namespace, spec={"closedDates": [days]}))
    job = jobs.create(calendarNames=["shutdown"])

    closed = cli.wait_why(job, "CalendarClosed")

    assert "calendar shutdown is closed: closedDates" in closed["detail"]
    assert not closed["problem"]
    assert cli.json("why", job.name)["nextRunTime"] == f"{today + timedelta(days=2)}T00:00:00Z"


def findings(cli, job):
    return {each["cause"]: each for each in cli.json("why", job.name)["findings"]}


def wait_finding(cli, job, cause):
    return wait_for(f"why to find {cause}", lambda: findings(cli, job).get(cause))


def test_the_pause_after_a_lost_ledger_is_not_blamed_on_a_pod(jobs, cli, start_worker):
    job = jobs.create(schedule=NEVER_SOON)
    start_worker(job)

    job.kube.delete("JobLedger", job.namespace, job.name)

    assert "was deleted" in wait_finding(cli, job, "LedgerRecovered")["detail"]
    assert "HeldByPod" not in findings(cli, job)


def test_a_mistyped_command_is_not_sent_to_its_logs(jobs, cli, start_worker):
    job = jobs.create(container={"command": ["send-reminder"]})
    start_worker(job)

    assert "command or image" in wait_finding(cli, job, "RunFailed")["remedy"]


def test_a_removed_check_no_longer_counts_as_failing(jobs, cli, start_worker):
    job = jobs.create(
        container=local_python('ping("/old/fail"); time.sleep(600)'),
        mode="SelfScheduled",
        checks=[{"name": "old", "schedule": "@daily"}],
    )
    start_worker(job)
    assert "check old" in wait_finding(cli, job, "RunFailed")["detail"]

    job.edit(checks=None)

    assert "RunFailed" not in findings(cli, job)
