"""A namespace of the test node for one measurement, and the ways to observe it."""

import contextlib
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from tests.support.audit import AuditLog
from tests.support.install import Install
from tests.support.kube import Kube, manifest
from tests.support.tools import unique_name
from tests.support.wait import wait_for, wait_gone

LABEL = "contender"
OUTPUT = "ran"
Object = dict[str, Any]


class Stage:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.kube = kube
        self.namespace = namespace
        self.install = Install(kube, "tickwarden-system")
        self._folder: Path = kube.kubeconfig.parent
        self.audit = AuditLog(self._folder / "logs/audit.jsonl")

    def pods(self, contender: str) -> list[Object]:
        found: list[Object] = self.kube.list(
            "Pod", self.namespace, labelSelector=f"{LABEL}={contender}"
        )
        return found

    def log(self, pod: Object) -> list[tuple[float, str]]:
        """Each line, with the time at which the container runtime read it."""
        text = self.kube.logs(self.namespace, pod["metadata"]["name"], "job", timestamps="true")
        lines = (line.partition(" ") for line in text.splitlines())
        return [(datetime.fromisoformat(stamp).timestamp(), words) for stamp, _, words in lines]

    def outputs(self, contender: str) -> set[tuple[str, float]]:
        """When each run printed, with its pod: two pods can print in the same microsecond."""
        started = [pod for pod in self.pods(contender) if pod["status"]["phase"] != "Pending"]
        return {
            (pod["metadata"]["name"], at)
            for pod in started
            for at, line in self.log(pod)
            if line == OUTPUT
        }

    def wait_ready(self) -> None:
        """For every ScheduledJob here."""
        self.kubectl("wait", "sj", "--all", "--for=condition=Ready", "--timeout=110s")

    def kubectl(self, *arguments: str) -> str:
        output: str = self.kube.kubectl("--namespace", self.namespace, *arguments).stdout
        return output

    def writes(self) -> int:
        """In this namespace, by anyone, since the audit log's last reset."""
        return len(self.audit.writes(namespace=self.namespace))

    def cpu_group(self) -> Path:
        """The cgroup of the control plane, the kubelet, the container runtime and every pod."""
        groups = map(Path, (self._folder / "cgroups").read_text().split())
        [group] = [group for group in groups if (group / "cpuacct.usage").exists()]
        return group

    def node_cpu_seconds(self) -> float:
        return int((self.cpu_group() / "cpuacct.usage").read_text()) / 1e9


@contextlib.contextmanager
def stage_on(kube: Kube) -> Iterator[Stage]:
    """It leaves nothing behind to disturb the next measurement."""
    name = unique_name("bench")
    kube.create(manifest("Namespace", name))
    try:
        wait_for("its account", lambda: kube.get("ServiceAccount", name, "default"))
        yield Stage(kube, name)
    finally:
        kube.delete("Namespace", None, name)
        wait_gone(name, lambda: kube.get("Namespace", None, name), timeout=180)


def sleep_until_second(second: int) -> float:
    """Until the clock next shows this second of a minute."""
    time.sleep((second - time.time()) % 60)
    return time.time()
