"""One fault of one node, which has the leader and a new job for each case."""

import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from hack.chaos.nodes.cases import (
    CASES,
    CLAIM,
    FAULT_SECOND,
    SHUTDOWN_TIMEOUT,
    Case,
    cronjob,
    placement,
    volume,
)
from hack.chaos.nodes.judge import Round
from hack.chaos.subject import Subject
from tests.support.cli import Cli
from tests.support.kstatus import conditions_of
from tests.support.tools import ROOT
from tests.support.wait import wait_for

PARTITION_SECONDS = 100
PATIENCE = 180


class NodeTrial:
    def __init__(self, jobs: Any, install: Any, fault: str) -> None:
        self._kube, self._records, self._namespace = jobs.kube, jobs.records, jobs.namespace
        self._fault = fault
        self._node = _leaders_node(install)
        self._began = self._ended = 0.0
        self._noticed: float | None = None
        self._why: dict[str, str] = {}
        for obj in volume(jobs.namespace):
            self._kube.create(obj)
        self._subjects = {case: self._create(jobs, case) for case in CASES}
        policies = {"node-death": ("Allow", "Forbid"), "node-partition": ("Allow",)}.get(fault, ())
        self._cronjobs = {policy: self._create_cronjob(policy) for policy in policies}
        self._busy = [
            s.job.record for case, s in self._subjects.items() if case.moment == "mid-run"
        ]
        self._busy += [self._cronjobs[each] for each in policies if each == "Forbid"]

    def _placement(self, *, is_running: bool) -> dict[str, Any]:
        return placement(self._node, short_toleration=is_running and self._fault == "node-death")

    def _create(self, jobs: Any, case: Case) -> Subject:
        pod = self._placement(is_running=case.moment == "mid-run")
        spec = case.spec()
        if case.has_volume:
            pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": CLAIM}}]
            spec["sleep"] = {"enabled": False}
        return Subject(jobs, case.policy, pod, spec)

    def _create_cronjob(self, policy: str) -> Any:
        placed = self._placement(is_running=policy == "Forbid")
        obj = cronjob(policy.lower(), self._namespace, placed, policy)
        pod = obj["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        record = self._records.attach(f"{self._namespace}-{policy}", pod, pod["containers"][0])
        self._kube.create(obj)
        return record

    def run(self) -> Round:
        try:
            self._prepare()
            self._began = time.time()
            getattr(self, self._fault.replace("node-", "_"))()
        finally:
            self._release_runs()
            self._kube.kubectl("uncordon", self._node)
            self._kube.delete("PersistentVolume", None, self._namespace)
        wait_for("the node to be ready", lambda: not self._lost_since(), timeout=PATIENCE)
        calm_since = time.time()
        self._wind_down(calm_since)
        return Round(
            fault=self._fault,
            node=self._node,
            began=self._began,
            noticed=self._noticed,
            ended=self._ended,
            cronjob_starts={
                policy: self._starts_since(record, self._began)[0]
                for policy, record in self._cronjobs.items()
            },
            why=self._why,
            evidence={case: each.evidence(calm_since) for case, each in self._subjects.items()},
        )

    def _prepare(self) -> None:
        for record in self._busy:
            self._stretch_file(record).touch()
        for subject in self._subjects.values():
            subject.job.wait_condition("Ready", timeout=PATIENCE)
        for record in self._busy:
            record.wait("beat", timeout=PATIENCE)
        time.sleep((FAULT_SECOND - time.time()) % 60)

    def _death(self) -> None:
        _cluster("kill-node", self._node)
        try:
            self._await_moves([case for case in CASES if not case.has_volume])
            self._roll_out()
        finally:
            self._release_runs()
            self._ended = time.time()
            _cluster("start-node", self._node)

    def _partition(self) -> None:
        _cluster("cut-node", self._node, str(PARTITION_SECONDS))
        self._ended = self._began + PARTITION_SECONDS
        self._await_moves([case for case in CASES if not (case.has_volume or case.is_protected)])
        wait_for("the node to be back", lambda: not self._lost_since(), timeout=PATIENCE)

    def _drain(self) -> None:
        """It fails unless the node is empty as soon as the runs have ended."""
        options = ["--delete-emptydir-data", f"--timeout={SHUTDOWN_TIMEOUT + 10}s"]
        drain = subprocess.Popen(["kubectl", "drain", self._node, *options], stdout=subprocess.PIPE)
        time.sleep(SHUTDOWN_TIMEOUT * 2 / 3)
        self._release_runs()
        drain.communicate()
        assert drain.returncode == 0, "the drain did not finish"

    def _reboot(self) -> None:
        _cluster("kill-node", self._node)
        self._release_runs()
        _cluster("start-node", self._node)

    def _await_moves(self, cases: list[Case]) -> None:
        self._noticed = wait_for("the node to be lost", self._lost_since, timeout=PATIENCE)
        records = [self._subjects[case].job.record for case in cases]
        for record in (*records, *self._cronjobs.values()):
            self._await_start(record, self._began)
        cli = Cli(self._kube.kubeconfig, self._namespace)
        for case, subject in self._subjects.items():
            self._why[case.policy.name] = " ".join(
                cli("why", subject.job.name, status=None).stdout.split()
            )

    def _roll_out(self) -> None:
        """`Recreate` would wait for ever for the pod that is left on the dead node."""
        jobs = [each.job for case, each in self._subjects.items() if not case.has_volume]
        for job in jobs:
            job.edit(template={"metadata": {"labels": {"edited": "yes"}}})
        for job in jobs:

            def has_new_pod(job: Any = job) -> bool:
                labels = (pod["metadata"]["labels"] for pod in job.pods())
                return any("edited" in each for each in labels)

            wait_for(f"{job.name} to roll out", has_new_pod, timeout=PATIENCE)

    def _wind_down(self, calm_since: float) -> None:
        for subject in self._subjects.values():

            def has_recovered(record: Any = subject.job.record) -> bool:
                return any(entry.time > calm_since + 3 for entry in record.entries("end"))

            wait_for(f"{subject.job.name} to recover", has_recovered, timeout=PATIENCE)
        for subject in self._subjects.values():
            subject.job.edit(suspend=True)
        for subject in self._subjects.values():
            wait_for(f"{subject.job.name} to come to rest", subject.is_at_rest, timeout=PATIENCE)

    def _release_runs(self) -> None:
        for record in self._busy:
            self._stretch_file(record).unlink(missing_ok=True)

    def _stretch_file(self, record: Any) -> Path:
        """While it exists, that job's runs on the node do not end."""
        return Path(self._kube.kubeconfig).parent / "records" / f"{record.name}.{self._node}"

    def _await_start(self, record: Any, since: float) -> None:
        what = f"a start in {record.name}"
        wait_for(what, lambda: self._starts_since(record, since), timeout=PATIENCE)

    @staticmethod
    def _starts_since(record: Any, since: float) -> list[float]:
        return [entry.time for entry in record.entries("start") if entry.time > since]

    def _lost_since(self) -> float | None:
        ready = conditions_of(self._kube.get("Node", None, self._node))["Ready"]
        is_lost = ready["status"] != "True"
        return datetime.fromisoformat(ready["lastTransitionTime"]).timestamp() if is_lost else None


def _cluster(*arguments: str) -> None:
    subprocess.run([ROOT / "hack/cluster", *arguments], check=True)


def _leaders_node(install: Any) -> str:
    """Moves the controller until the leader is on a node that can fail, and the standby is not."""
    kube = install.kube
    first = kube.list("Node", None)[0]["metadata"]["name"]

    def placed() -> str | None:
        pods = {pod["metadata"]["name"]: pod for pod in install.pods()}
        [lease] = kube.list("Lease", install.namespace)
        leader = lease["spec"].get("holderIdentity", "").partition("_")[0]
        ready = [conditions_of(pod).get("Ready", {}).get("status") for pod in pods.values()]
        if leader not in pods or ready != ["True", "True"]:
            return None
        node: str = pods[leader]["spec"]["nodeName"]
        if node != first and len({pod["spec"]["nodeName"] for pod in pods.values()}) == 2:
            return node
        kube.delete("Pod", install.namespace, leader)
        return None

    kube.kubectl("cordon", first)
    try:
        return str(wait_for("the leader to be on a further node", placed, timeout=PATIENCE))
    finally:
        kube.kubectl("uncordon", first)
