"""The faults. Signals and routes are set from inside a pod of ours, so they reach nothing else."""

import subprocess
import time
from datetime import datetime
from typing import Any

from hack.chaos.plan import LEADER_FAULTS, Step
from tests.support.cronjobs import CronJobs
from tests.support.jobs import IMAGE
from tests.support.kube import manifest
from tests.support.tools import ROOT, unique_name
from tests.support.wait import wait_for

_WORKER = "$(cat /tmp/worker.pid)"
# Routed to loopback, packets vanish with no error, as in a partition.
_ROUTE = '"$KUBERNETES_SERVICE_HOST" dev lo'
# How each lasting fault begins, and how it ends.
_LASTING = {
    "sigstop": (f"kill -STOP {_WORKER}", f"kill -CONT {_WORKER}"),
    "cut-off": (f"ip route replace {_ROUTE}", f"ip route del {_ROUTE}"),
}


class FaultError(Exception):
    """The fault could not be injected, or not for certain."""


def hit_job(job: Any, pod: str, step: Step) -> None:
    if step.fault == "delete":
        job.kube.delete("Pod", job.namespace, pod)
    elif step.fault == "force-delete":
        job.kube.delete("Pod", job.namespace, pod, gracePeriodSeconds=0)
    elif step.fault == "delete-job":
        name = pod.rpartition("-")[0]
        job.kube.delete("Job", job.namespace, name, propagationPolicy="Background")
    elif step.fault == "scale":
        job.kube.patch("Deployment", job.namespace, job.name, {"spec": {"replicas": 3}}, "scale")
    elif step.fault == "sigkill":
        _inside(job, pod, f"kill -0 {_WORKER}", f"sleep 0.2; kill -KILL {_WORKER}")
    else:
        begin, end = _LASTING[step.fault]
        later = f"sleep {step.seconds}; {end}; rm /tmp/stretch"
        _inside(job, pod, f"{begin}; touch /tmp/stretch", later)
        time.sleep(step.seconds)


def _inside(job: Any, pod: str, now: str, later: str) -> None:
    """`later` runs detached, so that a fault ends by itself whatever becomes of this program."""
    script = f"set -e; {now}; setsid sh -c '{later}' >/dev/null 2>&1 </dev/null &"
    done = job.kubectl("exec", pod, "-c", "job", "--", "sh", "-c", script, check=False)
    if done.returncode:
        raise FaultError(done.stderr.strip())


def wait_for_moment(job: Any, fault: str) -> bool:
    """True at that moment of a sleep or a renewal, and False if it does not come soon."""

    def is_asleep() -> bool:
        return bool(job.ledger()["spec"].get("asleep"))

    def wakes_soon() -> bool:
        wake = job.status().get("nextWakeTime")
        return bool(wake) and datetime.fromisoformat(wake).timestamp() < time.time() + 1.5

    def has_replica() -> bool:
        return bool(job.deployment()["spec"]["replicas"])

    def is_used() -> bool:
        return "usedPod" in job.ledger()["state"]

    def is_leaving() -> bool:
        ledger = job.ledger()
        return ledger["state"].get("usedPod", {}).get("uid") in ledger["spec"].get(
            "leavingPods", []
        )

    moments = (wakes_soon, has_replica, is_asleep, is_used, is_leaving)
    begins = dict(zip(LEADER_FAULTS, moments, strict=True))[fault]
    deadline, before = time.monotonic() + 30, begins()
    while time.monotonic() < deadline:
        if (now := begins()) and not before:
            return True
        before = now
        time.sleep(0.05)
    return False


def kill_controller(install: Any) -> None:
    """Delete the leader's pod with no grace period."""
    kube, namespace = install.kube, install.namespace
    [lease] = kube.list("Lease", namespace)
    leader = lease["spec"].get("holderIdentity", "").partition("_")[0]
    if not leader or not kube.get("Pod", namespace, leader):
        raise FaultError("no controller leads")
    kube.delete("Pod", namespace, leader, gracePeriodSeconds=0)


def restart_apiserver(seconds: int) -> None:
    subprocess.run([ROOT / "hack/cluster", "restart-apiserver", str(seconds)], check=True)


def wait_until_pods_start(kube: Any, namespace: str, limit: int) -> None:
    """For a plain CronJob and a plain Deployment, with which Tickwarden has nothing to do."""
    name = unique_name("canary")
    container = {"name": "canary", "image": IMAGE, "command": ["sleep", "1"]}
    template = {"metadata": {"labels": {"canary": name}}, "spec": {"containers": [container]}}
    selected = {"selector": {"matchLabels": {"canary": name}}, "template": template}
    cronjob = CronJobs(kube, namespace).create(name=name)
    cronjob.run_latest_slot()
    kube.create(manifest("Deployment", name, namespace, spec=selected))

    def have_started() -> bool:
        pods = kube.list("Pod", namespace, labelSelector=f"canary={name}")
        has_ended = cronjob.get()["status"].get("lastSuccessfulTime")
        return bool(has_ended and any(pod["status"]["phase"] == "Running" for pod in pods))

    wait_for("Kubernetes to start pods again", have_started, timeout=limit)
    for kind in ("CronJob", "Deployment"):
        kube.delete(kind, namespace, name, propagationPolicy="Background")
