"""Real CronJobs in trouble, from the installed controller to a call of Alertmanager's webhook."""

import time

import pytest

from hack.monitoring import controller_pods, monitor
from tests.support.cli import Cli
from tests.support.cronjobs import IMAGE, instant
from tests.support.jobs import NEVER_SOON
from tests.support.kube import manifest
from tests.support.tools import exported, unique_name
from tests.support.wait import wait_for, wait_gone

MISSING, STUCK, FAILING = (
    f"TickwardenCronJobRun{name}" for name in ("Missing", "Stuck", "Failing")
)
GRACE = {"grace": "20s"}
NO_RETRY = {"backoffLimit": 0}


@pytest.fixture
def monitoring(kube, install, monkeypatch, on_failure):
    monkeypatch.setenv("PATH", exported("PATH"))
    with monitor(controller_pods(kube.kubeconfig, install.namespace)) as running:
        on_failure("webhook calls", lambda: "\n".join(map(str, running.alerts)))
        yield running


def running(script, image=IMAGE, **pod):
    container = {"name": "job", "image": image, "command": ["sh", "-c", script]}
    return {"containers": [container], "terminationGracePeriodSeconds": 1} | pod


def cure(cronjob):
    spec = {"template": {"spec": running("true")}, "activeDeadlineSeconds": None}
    cronjob.edit(jobTemplate={"spec": spec})


def wait_deleted_failure(cronjob, monitoring):
    monitoring.wait_for_alert(FAILING, timeout=120, **cronjob.labels)
    wait_gone("its Jobs", cronjob.jobs)


def test_a_failure_whose_job_is_deleted_at_once_alerts(kube, cronjobs, monitoring, audit, install):
    # Its period counts from lastScheduleTime, so setting that back starts one run now.
    cronjob = cronjobs.create(
        "@every 1h", pod=running("false"), job=NO_RETRY | {"ttlSecondsAfterFinished": 0}
    )
    cronjob.set_status(lastScheduleTime=instant(time.time() - 3600))
    wait_deleted_failure(cronjob, monitoring)
    cli = Cli(kube.kubeconfig, cronjob.namespace)
    assert cli.json("why", f"cronjob/{cronjob.name}")["cause"] == "DeletedRunFailed"
    watch = wait_for("the record", lambda: kube.get("CronJobWatch", cronjob.namespace, "cronjobs"))
    assert watch["metadata"]["ownerReferences"][0]["name"] == f"{install.name}:cronjobs"

    cure(cronjob)
    kube.kubectl(
        "create",
        "job",
        f"{cronjob.name}-again",
        f"--from=cronjob/{cronjob.name}",
        "-n",
        cronjob.namespace,
    )
    monitoring.wait_for_alert(FAILING, "resolved", **cronjob.labels)
    ours = audit.writes(user=f"system:serviceaccount:{install.namespace}:{install.name}")
    named = {write.resource for write in ours if (write.name or "").startswith(cronjob.name)}
    assert named <= {"jobhistories"}


@pytest.fixture
def no_room(kube, namespace):
    """A quota that refuses each pod that has an activeDeadlineSeconds of its own."""
    name = unique_name("quota")
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    kube.create(manifest("ResourceQuota", name, namespace, spec=spec))
    yield name
    kube.delete("ResourceQuota", namespace, name)


@pytest.mark.long
@pytest.mark.disruptive
@pytest.mark.timeout(600)
def test_each_fault_alerts_until_it_is_cured_and_nothing_else_does(
    kube, namespace, cronjobs, monitoring, no_room
):
    def create(pod, notes=GRACE, **fields):
        return cronjobs.create(pod=pod, notes=notes, **fields)

    hung = create(running("sleep 900"), concurrencyPolicy="Forbid")
    broken = {
        create(running("true", "localhost/missing:1")): (STUCK, "ImagePullFailed"),
        create(running("true", activeDeadlineSeconds=60)): (STUCK, "QuotaExceeded"),
        hung: (MISSING, "HeldByRun"),
        create(running("sleep 900"), job={"activeDeadlineSeconds": 10}): (FAILING, "RunFailed"),
        create(running("false"), job=NO_RETRY, failedJobsHistoryLimit=0): (
            FAILING,
            "DeletedRunFailed",
        ),
    }
    resumed, edited = (
        create(running("true"), suspend=True),
        create(running("true"), schedule=NEVER_SOON),
    )
    quiet = [
        resumed,
        edited,
        create(running("true"), job={"ttlSecondsAfterFinished": 0}),
        create(running("true"), successfulJobsHistoryLimit=0, failedJobsHistoryLimit=0),
        create(running("sleep 100"), GRACE | {"max-duration": "3m"}, concurrencyPolicy="Forbid"),
        manual := create(running("false"), job=NO_RETRY, schedule=NEVER_SOON),
    ]
    kube.kubectl(
        "create", "job", f"{manual.name}-1", f"--from=cronjob/{manual.name}", "-n", namespace
    )

    cli = Cli(kube.kubeconfig, namespace)
    for cronjob, (alert, cause) in broken.items():
        monitoring.wait_for_alert(alert, timeout=180, **cronjob.labels)
        assert cli.json("why", f"cronjob/{cronjob.name}")["cause"] == cause
    assert {each.labels["alertname"] for each in monitoring.alerts} >= {MISSING, STUCK, FAILING}

    resumed.edit(suspend=False)
    edited.edit(schedule="* * * * *")
    kube.delete("ResourceQuota", namespace, no_room)
    for cronjob in broken:
        cure(cronjob)
    for job in hung.jobs():
        kube.delete("Job", namespace, job["metadata"]["name"], propagationPolicy="Background")
    for cronjob, (alert, _) in broken.items():
        monitoring.wait_for_alert(alert, "resolved", timeout=180, **cronjob.labels)
        told = [(a.labels["alertname"], a.status) for a in monitoring.delivered(**cronjob.labels)]
        assert told == [(alert, "firing"), (alert, "resolved")], broken[cronjob]
    assert resumed.jobs()
    assert edited.jobs()
    assert [alert for each in quiet for alert in monitoring.delivered(**each.labels)] == []


@pytest.mark.long
@pytest.mark.disruptive
def test_a_deleted_failure_keeps_alerting_when_every_replica_is_replaced(
    cronjobs, monitoring, install
):
    both = [
        cronjobs.create(
            "@every 1h", pod=running("false"), job=NO_RETRY | {"ttlSecondsAfterFinished": 0}
        ),
        cronjobs.create("@every 1h", pod=running("false"), job=NO_RETRY, failedJobsHistoryLimit=0),
    ]
    for cronjob in both:
        cronjob.set_status(lastScheduleTime=instant(time.time() - 3600))
    for cronjob in both:
        wait_deleted_failure(cronjob, monitoring)
    with install.stopped():
        monitoring.wait_for_series("absent(tickwarden_controller_synced)")
    for cronjob in both:
        monitoring.wait_for_series(f'tickwarden_cronjob_failing{{cronjob="{cronjob.name}"}} == 1')
        assert [each.status for each in monitoring.delivered(**cronjob.labels)] == ["firing"]
