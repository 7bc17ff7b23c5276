"""A worker that sleeps: new pods, wakes that fail, and work that arrives at a bad moment."""

import time

import pytest

from tests.support.audit import AuditLog
from tests.support.cursor import COUNTS_UP, counts
from tests.support.jobs import NEVER_SOON
from tests.support.kube import manifest
from tests.support.requests import ask
from tests.support.tools import unique_name
from tests.support.wait import stays, wait_for, wait_gone
from tickwarden.schedule.instants import format_instant


def sleep(wake_before):
    return {"enabled": True, "wakeBefore": f"{wake_before}s"}


def wait_asleep(job):
    __tracebackhide__ = True
    job.wait_observed()
    wait_for("Asleep", lambda: job.condition("Ready"), lambda ready: ready["reason"] == "Asleep")
    wait_gone("its pod", job.pods)
    return job


def run_once_in(job, seconds):
    slot = int(time.time()) + seconds
    job.edit(schedule="@every 24h", startTime=format_instant(slot))
    return slot


class Secret:
    def __init__(self, kube, namespace):
        self._kube, self._namespace, self.name = kube, namespace, unique_name("secret")

    def set(self, value):
        self._kube.apply(manifest("Secret", self.name, self._namespace, stringData={"V": value}))

    def delete(self):
        self._kube.delete("Secret", self._namespace, self.name)


@pytest.fixture
def secret(kube, namespace):
    secret = Secret(kube, namespace)
    secret.set("old")
    yield secret
    secret.delete()


@pytest.mark.long
def test_each_run_has_a_new_secret_and_a_new_dump_and_the_saved_state(jobs, secret):
    mounts = {"volumeMounts": [{"name": "dump", "mountPath": "/dump"}]}
    dump = {"name": "dump", "image": "local/busybox:1", "command": ["mktemp", "-p", "/dump"]}
    job = jobs.create(
        f'record upload "$V $(ls /dump | xargs)"; {COUNTS_UP}',
        schedule=NEVER_SOON,
        sleep=sleep(5),
        container=mounts | {"envFrom": [{"secretRef": {"name": secret.name}}]},
        pod={"initContainers": [dump | mounts], "volumes": [{"name": "dump", "emptyDir": {}}]},
    )

    ask(wait_asleep(job)).wait("Complete")
    wait_asleep(job)
    secret.set("new")
    run_once_in(job, 10)

    first, second = (each.detail.split() for each in job.record.wait("upload", 2))
    assert (first[0], second[0]) == ("old", "new")
    assert len(first) == len(second) == 2, "each pod has only its own dump"
    assert first[1] != second[1]
    wait_asleep(job)
    assert counts(job) == [1, 2]
    assert len(job.runs("Succeeded")) == 2


@pytest.mark.long
@pytest.mark.parametrize("used_as", ["variable", "volume"])
def test_a_deleted_secret_is_reported_before_the_slot_and_can_be_put_back(jobs, secret, used_as):
    volume = {"name": "s", "secret": {"secretName": secret.name}}
    uses = {
        "variable": {"container": {"envFrom": [{"secretRef": {"name": secret.name}}]}},
        "volume": {
            "container": {"volumeMounts": [{"name": "s", "mountPath": "/s"}]},
            "pod": {"volumes": [volume]},
        },
    }
    job = wait_asleep(jobs.create(schedule=NEVER_SOON, sleep=sleep(50), **uses[used_as]))
    secret.delete()

    slot = run_once_in(job, 60)

    failed = job.wait_condition("WakeFailed")
    assert time.time() < slot
    assert (failed["reason"], secret.name in failed["message"]) == ("ContainerCannotStart", True)
    assert job.condition("Ready")["status"] == "False"
    secret.set("back")
    [start] = job.record.wait("start")
    assert (start.slot, start.time) == (slot, slot)
    assert wait_asleep(job).condition("WakeFailed") is None


def test_a_request_that_meets_the_old_pod_runs_once_and_whole_in_a_new_one(jobs):
    # The hook keeps the old worker alive, and with no TERM, for a while after its deletion.
    slow_stop = {"lifecycle": {"preStop": {"sleep": {"seconds": 4}}}}
    job = jobs.create(schedule=NEVER_SOON, sleep=sleep(5), container=slow_stop)
    [old] = wait_for(
        "the first pod to be deleted",
        lambda: [pod for pod in job.pods() if "deletionTimestamp" in pod["metadata"]],
    )

    ask(job).wait("Complete")

    assert [entry.event for entry in job.record.entries()] == ["start", "end"]
    assert job.record.entries()[0].pod != old["metadata"]["name"]


@pytest.mark.long
def test_it_sleeps_through_a_long_backoff_and_then_writes_nothing(jobs, kube):
    job = jobs.create(
        "record start; if first; then exit 1; fi",
        schedule=NEVER_SOON,
        sleep=sleep(8),
        retry={"limit": 1, "backoff": "30s"},
    )
    run_once_in(wait_asleep(job), 10)

    job.wait_run("Failed")
    wait_asleep(job)
    assert len(job.record.entries("start")) == 1
    assert job.wait_run("Succeeded")["attempt"] == 2
    first, second = job.record.entries("start")
    assert (first.key, first.pod != second.pod) == (second.key, True)
    assert second.time - first.time in (30, 31)
    wait_asleep(job)
    audit = AuditLog(kube.kubeconfig.parent / "logs/audit.jsonl")

    def written():
        return {write.resource for write in audit.writes(namespace=job.namespace, name=job.name)}

    stays("no write but its history's", written, {"jobhistories"}.issuperset, seconds=10)


@pytest.mark.long
@pytest.mark.disruptive
@pytest.mark.parametrize(("policy", "result"), [("RunOnce", "Succeeded"), ("Skip", "Missed")])
def test_a_slot_misfires_if_no_controller_wakes_it(jobs, install, policy, result):
    misfire = {"policy": policy, "threshold": "2s"}
    job = jobs.create(schedule=NEVER_SOON, sleep=sleep(5), misfire=misfire, alerts={"grace": "2s"})
    slot = run_once_in(wait_asleep(job), 25)
    job.wait_observed()

    with install.stopped():
        stays("no pod", lambda: not job.pods(), seconds=slot + 3 - time.time())

    job.wait_event("RunMissing")
    assert job.wait_run(result)["scheduledTime"] == format_instant(slot)
    wait_asleep(job)
    assert len(job.record.entries("start")) == (result == "Succeeded")
