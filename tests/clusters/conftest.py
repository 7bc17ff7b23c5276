"""Two real clusters, with jobs in each mode that write to one file. Run by `make handover-test`."""

import os
import time
from pathlib import Path

import pytest

from tests.support.apps import SERVE, node_python
from tests.support.cli import Cli
from tests.support.install import Install
from tests.support.jobs import build_job
from tests.support.kube import Kube, manifest
from tests.support.record import Record
from tests.support.sites import EVERY_SLOT, counting, merge_kubeconfigs, sites_of
from tests.support.tools import unique_name
from tests.support.wait import wait_for

PATIENCE = 300

NEXT_COUNT = """
def next_count():
    path = os.environ["TICKWARDEN_STATE_FILE"]
    count = int((os.path.exists(path) and open(path).read()) or 0) + 1
    with open(path, "w") as file:
        file.write(str(count))
    return f"{os.environ['SITE']}:{count}"
"""
HANDLER = """
def handle(run, key):
    record("start", next_count(), key)
    record("end", key=key)
    return 200
"""
APP = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
key = f"{os.environ['POD']}-{os.getpid()}"
record("start", next_count(), key)
ping()
while not signal.sigtimedwait([signal.SIGTERM], 1):
    record("beat", key=key)
time.sleep(2)
record("end", key=key)
"""
SLOWLY = EVERY_SLOT | {"schedule": "@every 15s"}


def specs(install):
    def python(code):
        return {"container": node_python(install, NEXT_COUNT + code, PORT=8080)}

    return {
        "command": {"script": counting("sleep 0.2"), "podRenewal": "Never"} | EVERY_SLOT,
        "renewed": {"script": counting(), "podRenewal": "Auto"} | SLOWLY,
        "http": python(HANDLER + SERVE) | {"mode": "HTTP", "http": {"port": 8080}} | EVERY_SLOT,
        "app": python(APP) | {"mode": "SelfScheduled", "schedule": None},
        "job": {"script": 'record start "$SITE:0"; sleep 3; record end', "mode": "Job"} | SLOWLY,
    }


def _job(name, namespace, spec, site, shared):
    job = build_job(name=name, namespace=namespace, **spec)
    pod = job["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "record", "hostPath": {"path": str(shared)}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "record", "mountPath": "/record"}]
    variables = {"RECORD": "/record/log", "SITE": site}
    pod["containers"][0]["env"] += [{"name": k, "value": v} for k, v in variables.items()]
    return job


class Clusters:
    def __init__(self, folder, shared, tmp_path):
        self.kubes = {name: Kube(folder / name / "kubeconfig") for name in ("blue", "green")}
        self.namespace = unique_name("shop")
        self.cli = Cli(merge_kubeconfigs(tmp_path / "kubeconfig", self.kubes), self.namespace)
        (shared := shared / self.namespace).mkdir()
        self._log = shared / "log"
        self._log.touch()
        for site, kube in reversed(self.kubes.items()):
            kube.create(manifest("Namespace", self.namespace))
            jobs = specs(Install(kube, "tickwarden-system"))
            for name, spec in jobs.items():
                kube.create(_job(name, self.namespace, spec, site, shared))
        self.records = {name: self._record_of(name) for name in jobs}

    def _record_of(self, name):
        def read():
            lines = self._log.read_text().splitlines(keepends=True)
            return "".join(line for line in lines if line.split(" ")[2].startswith(f"{name}-"))

        return Record(name, read, None)

    def run(self, *command, **how):
        began = time.monotonic()
        done = self.cli(*command, "--yes", **how)
        print(f"\n{done.output}It took {time.monotonic() - began:.0f} s.")
        return done.stdout

    def hand_over(self, source, target, **how):
        return self.run("handover", "--context", source, "--to", target, **how)

    def wait_in(self, site):
        for name, record in self.records.items():
            wait_for(
                f"{name} to run in {site}",
                lambda record=record: sites_of(record)[-1:] == [site],
                timeout=PATIENCE,
            )


@pytest.fixture
def clusters(tmp_path):
    if not (folder := os.environ.get("TICKWARDEN_TEST_CLUSTERS")):
        pytest.skip("no two clusters")
    clusters = Clusters(Path(folder), Path(os.environ["TICKWARDEN_TEST_SHARED"]), tmp_path)
    yield clusters
    for kube in clusters.kubes.values():
        kube.delete("Namespace", None, clusters.namespace)
