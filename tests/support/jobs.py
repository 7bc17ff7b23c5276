"""Build a ScheduledJob, then watch it as its owner would.

job = jobs.create("record start; sleep 1; record end", schedule="@every 2s", timeout="5s")
job.record.wait("end", 3)
job.wait_run("Succeeded")
"""

import time

from tests.support.kstatus import assert_kstatus, conditions_of
from tests.support.kube import manifest
from tests.support.record import SHELL_FUNCTIONS
from tests.support.tools import unique_name
from tests.support.wait import wait_for
from tickwarden.schedule.instants import format_instant

IMAGE = "local/busybox:1"
QUICK_RUN = "record start; record end"
NEVER_SOON = "0 0 29 2 *"
POD_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def build_job(script=QUICK_RUN, *, name=None, namespace=None, container=None, pod=None, **spec):
    """A ScheduledJob that runs a shell script every 2 s.

    `container`, `pod` and `spec` add or replace fields at their level; None removes one.
    """
    job_container = {
        "name": "job",
        "image": IMAGE,
        "command": ["sh", "-c", SHELL_FUNCTIONS + script],
    } | (container or {})
    job_container["env"] = [POD_NAME, *job_container.get("env", [])]
    template = {"spec": _without_none({"containers": [_without_none(job_container)]} | (pod or {}))}
    spec = {"schedule": "@every 2s", "timeZone": "UTC", "template": template} | spec
    return manifest("ScheduledJob", name or unique_name("job"), namespace, spec=_without_none(spec))


def give_one_slot(*jobs, at=None):
    """Replace the jobs' schedules with one slot, by default in a few seconds. Returns it."""
    slot = format_instant(at or time.time() + 3)
    for job in jobs:
        job.edit(schedule=None, triggers=[{"at": slot.removesuffix("Z")}])
    return slot


def _without_none(fields):
    return {key: value for key, value in fields.items() if value is not None}


class Job:
    """A ScheduledJob in the cluster. Every method reads afresh."""

    def __init__(self, kube, namespace, name, record=None):
        self.kube, self.namespace, self.name, self.record = kube, namespace, name, record

    def get(self):
        return self.kube.get("ScheduledJob", self.namespace, self.name)

    def status(self):
        return self.get().get("status", {})

    def condition(self, kind):
        return conditions_of(self.get()).get(kind)

    def runs(self, result=None):
        """`status.recentRuns`, newest first."""
        runs = self.status().get("recentRuns", [])
        return [run for run in runs if result in (None, run["result"])]

    def ledger(self):
        return self.kube.get("JobLedger", self.namespace, self.name)

    def deployment(self):
        return self.kube.get("Deployment", self.namespace, self.name)

    def labelled(self, kind):
        return self.kube.list(kind, self.namespace, labelSelector=f"tickwarden.dev/job={self.name}")

    def pods(self):
        return self.labelled("Pod")

    def ready_pods(self):
        """The names of those that pass their probes and are not being deleted."""
        return {
            pod["metadata"]["name"]
            for pod in self.pods()
            if conditions_of(pod).get("Ready", {}).get("status") == "True"
            and "deletionTimestamp" not in pod["metadata"]
        }

    def events(self, reason=None):
        about = f"involvedObject.kind=ScheduledJob,involvedObject.name={self.name}"
        events = self.kube.list("Event", self.namespace, fieldSelector=about)
        return [event for event in events if reason in (None, event["reason"])]

    def kubectl(self, *args, **options):
        return self.kube.kubectl("--namespace", self.namespace, *args, **options)

    def edit(self, **spec):
        """Merge these fields into the spec."""
        return self.kube.patch("ScheduledJob", self.namespace, self.name, {"spec": spec})

    def edit_container(self, **fields):
        first, *others = self.get()["spec"]["template"]["spec"]["containers"]
        return self.edit(
            template={"spec": {"containers": [_without_none(first | fields), *others]}}
        )

    def delete(self):
        self.kube.delete("ScheduledJob", self.namespace, self.name)

    def wait_observed(self, *, timeout=60):
        """Wait until the status describes the current spec, and return the object."""
        __tracebackhide__ = True
        return self._wait_status("the controller to see the spec", lambda obj: True, timeout)

    def wait_condition(self, kind, status="True", *, timeout=90):
        """Wait for a condition about the current spec, and return it."""
        __tracebackhide__ = True

        def holds(obj):
            return conditions_of(obj).get(kind, {}).get("status") == status

        return conditions_of(self._wait_status(f"{kind}={status}", holds, timeout))[kind]

    def wait_run(self, result, *, key=None, timeout=90):
        """Wait for a run with this result in the status, and return the oldest."""
        __tracebackhide__ = True

        def matching(runs):
            return [
                run for run in runs if run["result"] == result and key in (None, run.get("key"))
            ]

        what = f"{key or 'a run'} to be {result}"
        return matching(wait_for(what, self.runs, matching, timeout=timeout))[-1]

    def wait_event(self, reason, *, timeout=60):
        __tracebackhide__ = True
        return wait_for(f"a {reason} Event", lambda: self.events(reason), timeout=timeout)[-1]

    def _wait_status(self, what, holds, timeout):
        __tracebackhide__ = True

        def is_current_and_holds(obj):
            observed = obj.get("status", {}).get("observedGeneration")
            return observed == obj["metadata"]["generation"] and holds(obj)

        obj = wait_for(f"{what} on {self.name}", self.get, is_current_and_holds, timeout=timeout)
        assert_kstatus(obj)
        return obj


class Jobs:
    """The jobs of one test: described if it fails, and deleted when it ends."""

    def __init__(self, kube, namespace, records):
        self.kube, self.namespace, self.records = kube, namespace, records
        self.made = []

    def create(self, script=QUICK_RUN, **fields):
        """Create `build_job(script, **fields)`, with a record for its script to write to."""
        obj = build_job(script, **{"namespace": self.namespace} | self.records.spec | fields)
        pod = obj["spec"]["template"]["spec"]
        record = self.records.attach(unique_name("record"), pod, pod["containers"][0])
        return self.submit(obj, record)

    def submit(self, obj, record=None):
        """Create a ScheduledJob just as it is written."""
        metadata = {"namespace": self.namespace} | obj["metadata"]
        self.kube.create(obj | {"metadata": metadata})
        self.made.append(Job(self.kube, metadata["namespace"], metadata["name"], record))
        return self.made[-1]

    def delete_all(self):
        for job in self.made:
            job.delete()
