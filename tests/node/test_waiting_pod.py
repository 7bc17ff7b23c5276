"""A pod that waits for its runs leaks no token, and holds no node, claim or traffic."""

import time
from datetime import datetime

import pytest

from tests.support.apps import SERVE, node_python
from tests.support.jobs import IMAGE, NEVER_SOON, build_job
from tests.support.kube import manifest
from tests.support.requests import ask
from tests.support.tools import unique_name
from tests.support.wait import wait_for, wait_gone
from tickwarden.schedule.instants import format_instant

AUTOMOUNT = "automountServiceAccountToken"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


@pytest.fixture
def create(kube, namespace):
    """`create(kind, **fields)` returns the name of an object that is deleted after the test."""
    made = []

    def create(kind, **fields):
        made.append((kind, namespace, name := unique_name("neighbour")))
        kube.create(manifest(kind, name, namespace, **fields))
        return name

    yield create
    for each in made:
        kube.delete(*each)


@pytest.mark.parametrize("by_account", [False, True])
def test_a_job_gets_no_pod_while_its_token_is_withheld(jobs, create, by_account):
    account = create("ServiceAccount", **{AUTOMOUNT: not by_account})
    job = jobs.create(pod={"serviceAccountName": account, AUTOMOUNT: None if by_account else False})

    assert AUTOMOUNT in job.wait_condition("Stalled")["message"]
    assert job.deployment() is None

    job.edit(template={"spec": {AUTOMOUNT: True}})
    job.record.wait("end")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"pod": {"serviceAccountName": "default"}}, "serviceAccountName"),
        ({"container": {"lifecycle": {"preStop": {"exec": {"command": ["true"]}}}}}, "preStop"),
    ],
    ids=["the default account", "a preStop hook"],
)
def test_a_harmful_template_gets_no_pod_and_no_rights(jobs, fields, cause):
    job = jobs.create(**fields)

    assert cause in job.wait_condition("Stalled")["message"]
    assert (job.deployment(), job.labelled("RoleBinding")) == (None, [])


def test_a_server_that_only_accepts_the_work_has_failed(jobs, install):
    server = node_python(install, "handle = lambda run, key: 202" + SERVE, PORT=8080)
    job = jobs.create(container=server, mode="HTTP", http={"port": 8080, "path": "/"})

    run = job.wait_run("Failed")

    assert run["reason"] == "HTTPStatus"
    assert "the body" not in run["message"]
    assert "the body" in job.kube.logs(job.namespace, run["pod"], "job")


def test_a_service_stalls_a_job_only_while_it_would_lose_requests(jobs, create, kube, namespace):
    labels = {"app": unique_name("shop")}
    job = jobs.create(suspend=True)
    create("Service", spec={"selector": labels, "ports": [{"port": 80, "targetPort": "http"}]})
    job.edit(template={"metadata": {"labels": labels}}, suspend=False)
    job.record.wait("end")
    assert job.condition("Stalled") is None

    later = create("Service", spec={"selector": labels, "ports": [{"port": 80}]})

    assert later in job.wait_condition("Stalled")["message"]
    job.record.wait_more("end")
    second = build_job(schedule=NEVER_SOON)
    second["spec"]["template"]["metadata"] = {"labels": labels}
    second = jobs.submit(second)
    second.wait_condition("Stalled")
    assert second.deployment() is None
    kube.delete("Service", namespace, later)
    second.wait_condition("Ready")
    job.wait_condition("Ready")


def test_eviction_is_forbidden_from_before_a_run_until_its_end(jobs):
    job = jobs.create("record start; hold", schedule=NEVER_SOON, suspend=True)
    annotations = {SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "10m"}
    job.edit(template={"metadata": {"annotations": annotations}}, suspend=False)
    job.wait_condition("Ready")

    def protected():
        return [p for p in job.pods() if annotations.keys() & p["metadata"]["annotations"].keys()]

    assert protected() == []
    slot = int(time.time()) + 22
    job.edit(schedule="@every 24h", startTime=format_instant(slot))
    wait_for("a protected pod", protected)
    assert slot - 16 < time.time() < slot
    [run] = job.record.wait("start")
    [pod] = protected()
    marks = pod["metadata"]["annotations"]
    assert (pod["metadata"]["name"], marks[SAFE_TO_EVICT]) == (run.pod, "false")
    started = datetime.fromisoformat(pod["status"]["startTime"]).timestamp()
    assert 600 <= started + int(marks[DO_NOT_DISRUPT].removesuffix("s")) - slot <= 665

    job.record.release(run)
    wait_gone("the protection", protected)


def test_a_plain_sidecar_serves_a_run_that_drains(jobs):
    serve = "trap exit TERM; echo alive >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait"
    proxy = {"name": "proxy", "image": IMAGE, "command": ["sh", "-c", serve]}
    script = 'record start; hold; sleep 3; record end "$(wget -qO- 127.0.0.1:8080)"'
    job = jobs.create(script, schedule=NEVER_SOON, suspend=True, containerName="job")
    [own] = job.get()["spec"]["template"]["spec"]["containers"]
    job.edit(template={"spec": {"containers": [own, proxy]}}, suspend=False)
    job.wait_condition("Ready")
    ask(job)
    [run] = job.record.wait("start")

    job.kubectl("delete", "pod", run.pod, "--wait=false")
    job.record.release(run)

    assert job.record.wait("end")[0].detail == "alive"


@pytest.mark.long
def test_a_claim_is_free_between_runs(jobs, create):
    size = {"storage": "1Mi"}
    shape = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    path = {"path": "/var/log/tickwarden-tests", "type": "DirectoryOrCreate"}
    volume = unique_name("volume")
    claim = create(
        "PersistentVolumeClaim",
        spec=shape | {"volumeName": volume, "resources": {"requests": size}},
    )
    job = jobs.create(
        schedule=NEVER_SOON,
        pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]},
        container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
    )
    spec = shape | {"capacity": size, "hostPath": path}
    job.kube.create(manifest("PersistentVolume", volume, spec=spec))
    try:
        ask(job).wait("Complete")
        wait_gone("the pod that holds the claim", job.pods)
        assert job.wait_condition("Ready")["reason"] == "Asleep"
    finally:
        job.kube.delete("PersistentVolume", None, volume)
