"""`templateFrom` with real rollouts."""

import pytest

from tests.support.jobs import NEVER_SOON
from tests.support.lenders import RECORDS_RELEASE, App
from tests.support.requests import ask
from tests.support.wait import stays, wait_for


@pytest.fixture
def app(jobs):
    app = App(jobs)
    yield app
    app.delete()


def releases_of_next_runs(job):
    return {entry.detail for entry in job.record.wait_more("start", 2)}


def test_a_job_made_during_a_failed_rollout_runs_the_last_good_release_and_then_the_next(app):
    app.create("one")
    app.kubectl("rollout status")
    app.deploy("broken")

    job = app.lend()

    job.record.wait("start")
    app.deploy("two")
    job.record.wait("start", detail="two")
    assert {entry.detail for entry in job.record.entries()} == {"one", "two"}
    assert not any("app" in pod["metadata"]["labels"] for pod in job.pods())


@pytest.mark.long
@pytest.mark.parametrize("strategy", ["RollingUpdate", "Recreate"])
def test_job_mode_through_the_life_of_an_app(app, strategy):
    job = app.lend(mode="Job", schedule="@every 3s")
    assert job.wait_condition("Stalled")["reason"] == "DeploymentMissing"
    app.create("one", strategy={"type": strategy})
    job.record.wait("start", detail="one")

    app.deploy("broken")
    assert releases_of_next_runs(job) == {"one"}
    app.kubectl("rollout undo")
    app.kubectl("rollout status")
    app.kubectl("rollout pause")
    app.kubectl("set env", "RELEASE=two")
    assert releases_of_next_runs(job) == {"one"}
    app.kubectl("rollout resume")
    job.record.wait("start", detail="two")

    app.kubectl("scale", "--replicas=0")
    app.kubectl("set env", "RELEASE=three")
    job.record.wait("start", detail="three")

    app.delete()
    assert job.wait_condition("Stalled")["reason"] == "DeploymentMissing"
    app.create("four")
    job.record.wait("start", detail="four")
    assert "broken" not in job.record.text()
    job.record.assert_no_slot_twice()


@pytest.mark.long
def test_a_deploy_cuts_off_no_run_although_the_next_is_overdue(app):
    app.create("one")
    script = f"{RECORDS_RELEASE}; if first; then hold; fi; record end"
    job = app.lend(script, rollout="Immediate", alerts={"grace": "1s"}, shutdown={"timeout": "1s"})
    [held] = job.record.wait("start")
    job.wait_condition("OnSchedule", "False")

    app.deploy("two")

    wait_for("the job to see it", lambda: job.condition("Ready")["reason"] == "RolloutWaiting")
    stays("the old pod", lambda: held.pod in job.ready_pods(), seconds=3)
    job.record.release(held)
    job.record.wait("start", detail="two")
    assert job.wait_run("Succeeded", key=held.key)["pod"] == held.pod


SERVES = "mkdir /tmp/www; cd /tmp/www; mkdir cgi-bin; printf '#!/bin/sh\\necho\\n' >cgi-bin/run"


@pytest.mark.long
@pytest.mark.parametrize("mode", ["HTTP", "SelfScheduled"])
def test_a_program_that_keeps_running_is_replaced_after_a_deploy(app, mode):
    app.create("one")
    script = f"{SERVES}; chmod +x cgi-bin/run; {RECORDS_RELEASE}; exec httpd -f -p 8080"
    http = {"port": 8080, "path": "/cgi-bin/run"} if mode == "HTTP" else None
    job = app.lend(script, mode=mode, http=http, schedule=NEVER_SOON, shutdown={"timeout": "1s"})
    job.record.wait("start", detail="one")

    app.deploy("two")

    job.record.wait("start", detail="two")
    job.wait_condition("Ready")
    if http:
        ask(job).wait("Complete")
