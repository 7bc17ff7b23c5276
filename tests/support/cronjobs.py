"""CronJobs, Jobs and pods as Kubernetes stores them, and live CronJobs for the cluster tiers."""

import time
from datetime import UTC, datetime

from tests.support.tools import unique_name

IMAGE = "local/busybox:1"


def instant(when):
    """Of epoch seconds, or of a time in UTC such as "2027-01-15 08:00"."""
    if isinstance(when, str):
        return datetime.fromisoformat(when).strftime("%Y-%m-%dT%H:%M:%SZ")
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds(when):
    return int(datetime.fromisoformat(instant(when)).timestamp())


def build_cronjob(name="report", schedule="0 8 * * *", *, notes=None, job=None, pod=None, **spec):
    """`notes` are our annotations, without their prefix."""
    containers = [{"name": "job", "image": IMAGE, "command": ["true"]}]
    pod = {"restartPolicy": "Never", "containers": containers} | (pod or {})
    template = {"spec": {"template": {"spec": pod}} | (job or {})}
    annotations = {f"tickwarden.dev/{key}": value for key, value in (notes or {}).items()}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"schedule": schedule, "timeZone": "UTC", "jobTemplate": template} | spec,
    }


def stored_cronjob(
    *, created="2027-01-01", edited=None, last=None, success=None, active=(), **fields
):
    cronjob = build_cronjob(**fields)
    cronjob["metadata"] |= {
        "namespace": "crm",
        "uid": "uid-1",
        "generation": 2 if edited else 1,
        "creationTimestamp": instant(created),
    }
    if isinstance(edited, str):
        entry = {"time": instant(edited), "fieldsV1": {"f:spec": {"f:suspend": {}}}}
        cronjob["metadata"]["managedFields"] = [entry]
    cronjob["status"] = {
        "lastScheduleTime": last and instant(last),
        "lastSuccessfulTime": success and instant(success),
        "active": [{"name": job_name(slot)} for slot in active],
    }
    return cronjob


def job_name(slot, cronjob="report"):
    return f"{cronjob}-{seconds(slot) // 60}"


def job_status(result=None, ended=None, reason="BackoffLimitExceeded", *, started):
    status = {"startTime": instant(started)}
    if not result:
        return status | {"active": 1, "ready": 1}
    ended = instant(ended or seconds(started) + 10)
    ending = {"status": "True", "lastTransitionTime": ended}
    if result == "Complete":
        conditions = [ending | {"type": kind} for kind in ("SuccessCriteriaMet", "Complete")]
        return status | {"conditions": conditions, "completionTime": ended, "succeeded": 1}
    conditions = [ending | {"type": kind, "reason": reason} for kind in ("FailureTarget", "Failed")]
    return status | {"conditions": conditions, "failed": 1}


def end_job(kube, namespace, name, result, reason="BackoffLimitExceeded"):
    status = job_status(result, time.time(), reason, started=time.time())
    if kube.minor_version() < 31:  # Its Job controller sets no condition before the last.
        status["conditions"] = status["conditions"][-1:]
    kube.patch("Job", namespace, name, {"status": status}, "status")


def stored_job(
    slot,
    result=None,
    ended=None,
    *,
    name=None,
    owner="uid-1",
    reason="BackoffLimitExceeded",
    **status,
):
    metadata = {
        "name": name or job_name(slot),
        "namespace": "crm",
        "creationTimestamp": instant(slot),
        "ownerReferences": [{"kind": "CronJob", "name": "report", "uid": owner}],
    }
    status = job_status(result, ended, reason, started=slot) | status
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "status": status}


def pending_pod(slot, reason="ImagePullBackOff", *, created=None, init=None, **status):
    job = job_name(slot)
    metadata = {"name": f"{job}-x7k2p", "namespace": "crm", "labels": {"job-name": job}}
    status |= {
        "phase": "Pending",
        "containerStatuses": [{"name": "job", "state": {"waiting": {"reason": reason}}}],
        "initContainerStatuses": [{"name": "init", "state": init}] if init else [],
    }
    metadata["creationTimestamp"] = instant(created or slot)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status}


def job_pod(job, state, *, phase=None, init=None, **container):
    """Of the Job with this metadata. `state` is that of its container, and `init` of another."""
    metadata = {"name": f"{job['name']}-x7k2p", "namespace": "crm"}
    metadata |= {"labels": {"job-name": job["name"]}, "creationTimestamp": job["creationTimestamp"]}
    has_begun = "waiting" not in state or "lastState" in container
    status = {
        "phase": phase or ("Running" if has_begun else "Pending"),
        "containerStatuses": [{"name": "job", "state": state} | container],
        "initContainerStatuses": [{"name": "agent", "state": init}] if init else [],
    }
    spec = {"containers": [{"name": "job", "resources": {"limits": {"memory": "32Mi"}}}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def warning(kind, name, reason, when, message="refused"):
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "crm"}}
    about = {"involvedObject": {"kind": kind, "name": name}, "lastTimestamp": instant(when)}
    return event | about | {"type": "Warning", "reason": reason, "message": message}


class LiveCronJob:
    def __init__(self, kube, namespace, obj):
        self.kube, self.namespace, self.name = kube, namespace, obj["metadata"]["name"]
        self.uid = kube.create(obj | {"metadata": obj["metadata"] | {"namespace": namespace}})[
            "metadata"
        ]["uid"]
        self.labels = {"namespace": namespace, "cronjob": self.name}

    def get(self):
        return self.kube.get("CronJob", self.namespace, self.name)

    def edit(self, **spec):
        self.kube.patch("CronJob", self.namespace, self.name, {"spec": spec})

    def set_status(self, **status):
        self.kube.patch("CronJob", self.namespace, self.name, {"status": status}, "status")

    def jobs(self):
        jobs = self.kube.list("Job", self.namespace)
        return [job for job in jobs if job["metadata"]["name"].rpartition("-")[0] == self.name]

    def run_latest_slot(self):
        """A CronJob makes up for the last slot that it missed, which spares a minute's wait."""
        self.set_status(lastScheduleTime=instant(time.time() - 120))

    def start_job(self, slot):
        """What the CronJob controller does, for an API server that has none."""
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": self.name, "uid": self.uid}
        name = job_name(slot, self.name)
        metadata = {"name": name, "namespace": self.namespace, "ownerReferences": [owner]}
        spec = self.get()["spec"]["jobTemplate"]["spec"]
        self.kube.create(
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
        )
        self.set_status(lastScheduleTime=instant(slot))
        return name

    def end_job(self, name, result, reason="BackoffLimitExceeded"):
        end_job(self.kube, self.namespace, name, result, reason)

    def delete(self):
        self.kube.delete("CronJob", self.namespace, self.name)


class CronJobs:
    def __init__(self, kube, namespace):
        self._kube, self._namespace, self.made = kube, namespace, []

    def create(self, schedule="* * * * *", *, name=None, namespace=None, **fields):
        return self.submit(
            build_cronjob(name or unique_name("cron"), schedule, **fields), namespace
        )

    def submit(self, obj, namespace=None):
        self.made.append(LiveCronJob(self._kube, namespace or self._namespace, obj))
        return self.made[-1]
