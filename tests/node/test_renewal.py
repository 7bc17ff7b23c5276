"""Each attempt sees what it would see in a Job, and the pod is replaced without any noise."""

import contextlib

import pytest

from tests.support.cli import Cli
from tests.support.jobs import IMAGE, NEVER_SOON, give_one_slot
from tests.support.kube import manifest
from tests.support.requests import ask
from tests.support.tools import unique_name
from tests.support.wait import wait_for
from tickwarden.schedule.instants import parse_instant

LOCK = "test -e /tmp/lock && exit 0; touch /tmp/lock; record start; exit 1"
SOON = {"sleep": {"wakeBefore": "10s"}}


def with_dump(script="date +%s.$RANDOM >/d/dump", **more):
    mounts = [{"name": "d", "mountPath": "/d"}]
    init = {"name": "dump", "image": IMAGE, "command": ["sh", "-c", script], "volumeMounts": mounts}
    pod = {"initContainers": [init], "volumes": [{"name": "d", "emptyDir": {}}]}
    return {"container": {"volumeMounts": list(mounts)}, "pod": pod} | more


def test_each_run_gets_a_new_dump_and_nothing_else_shows_it(jobs):
    job = jobs.create('record start "$(cat /d/dump)"', **with_dump(schedule="@every 15s"))
    ready = job.wait_condition("Ready")

    runs = job.record.wait("start", 3)

    assert len({run.detail for run in runs}) == len({run.pod for run in runs}) == len(runs)
    assert job.condition("Ready")["lastTransitionTime"] == ready["lastTransitionTime"]
    assert [event["reason"] for event in job.events() if event["type"] != "Normal"] == []
    assert len(job.labelled("ReplicaSet")) == job.deployment()["metadata"]["generation"] == 1


def test_a_lock_that_a_crash_leaves_hides_no_later_failure(jobs):
    job = jobs.create(LOCK, retry={"limit": 1, "backoff": "1s"})

    runs = job.record.wait("start", 3)

    assert len({run.pod for run in runs}) == len(runs)
    assert job.runs("Succeeded") == []
    job.wait_condition("Ready")  # although each pod goes before its probe has passed


@pytest.mark.long
def test_a_rotated_secret_arrives_and_the_pod_is_ready_before_the_slot(jobs, kube, namespace):
    name = unique_name("secret")
    kube.apply(manifest("Secret", name, namespace, stringData={"V": "old"}))
    container = {"envFrom": [{"secretRef": {"name": name}}]}
    job = jobs.create('record start "$V"', schedule=NEVER_SOON, container=container, **SOON)
    job.wait_condition("Ready")
    [made] = [parse_instant(pod["metadata"]["creationTimestamp"]) for pod in job.pods()]
    kube.apply(manifest("Secret", name, namespace, stringData={"V": "new"}))

    slot = give_one_slot(job, at=made + 45)

    [run] = job.record.wait("start")
    assert run.detail == "new"
    [pod] = job.pods()
    assert parse_instant(pod["metadata"]["creationTimestamp"]) <= parse_instant(slot) - 10


def test_logs_shows_a_success_after_its_pod_has_gone(jobs, kube, namespace):
    job = jobs.create("record start; echo 12 reminders sent", schedule=NEVER_SOON)
    ask(job).wait("Complete")
    [run] = job.record.wait("start")

    wait_for("a new pod", job.pods, lambda pods: [p["metadata"]["name"] for p in pods] != [run.pod])
    wait_for("the old pod to go", job.pods, lambda pods: len(pods) == 1)

    assert "12 reminders sent" in Cli(kube.kubeconfig, namespace)("logs", job.name).stdout


def test_never_keeps_the_pod_and_its_files(jobs):
    job = jobs.create(LOCK, podRenewal="Never")

    success = job.wait_run("Succeeded")

    assert [entry.pod for entry in job.record.entries("start")] == [success["pod"]]


@pytest.mark.long
def test_slow_init_containers_use_up_neither_the_timeout_nor_the_misfire_threshold(jobs):
    policies = {"timeout": "3s", "misfire": {"policy": "Skip", "threshold": "3s"}}
    slow = with_dump("sleep 25", schedule=NEVER_SOON, **SOON, **policies)
    job = jobs.create(**slow)
    ask(job).wait("Complete")

    slot = give_one_slot(job)

    assert job.wait_run("Succeeded", key=f"{job.namespace}/{job.name}/{slot}")
    assert len({run.pod for run in job.record.wait("start", 2)}) == 2


@pytest.mark.long
def test_a_new_pod_that_cannot_start_is_a_failed_wake(jobs, kube, namespace):
    name = unique_name("secret")
    secret = manifest("Secret", name, namespace, stringData={"V": "1"})
    kube.apply(secret)
    job = jobs.create(schedule=NEVER_SOON, container={"envFrom": [{"secretRef": {"name": name}}]})
    ask(job).wait("Complete")
    kube.delete("Secret", namespace, name)

    waiting = ask(job)

    assert name in job.wait_condition("WakeFailed")["message"]
    kube.apply(secret)
    waiting.wait("Complete")


@pytest.mark.long
def test_a_quota_for_one_pod_is_enough(jobs, kube):
    namespace = unique_name("quota")
    kube.create(manifest("Namespace", namespace))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(kube.delete, "Namespace", None, namespace)
        kube.create(manifest("ResourceQuota", "one", namespace, spec={"hard": {"pods": "1"}}))
        job = jobs.create(LOCK, namespace=namespace, schedule="@every 15s")
        ready = job.wait_condition("Ready")

        assert len({run.pod for run in job.record.wait("start", 3)}) == 3
        assert job.condition("Ready")["lastTransitionTime"] == ready["lastTransitionTime"]


@pytest.mark.long
@pytest.mark.disruptive
def test_with_no_controller_a_new_container_runs_if_that_is_clean(jobs, install):
    simple = jobs.create(LOCK, schedule="@every 20s")
    prepared = jobs.create(**with_dump(schedule="@every 20s"))
    for job in (simple, prepared):
        job.record.wait("start")

    with install.stopped():
        before = len(prepared.record.entries("start"))
        later = simple.record.wait_more("start", 2)

        assert later[-1].pod == later[-2].pod
        assert len(prepared.record.entries("start")) <= before + 1
    prepared.record.wait_more("start")
    assert simple.runs("Succeeded") == []
    runs = prepared.record.entries("start")
    assert len({run.pod for run in runs}) == len(runs)
