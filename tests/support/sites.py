"""Two API servers that have the same jobs, whose workers write to one file."""

import contextlib
import itertools
import threading

import urllib3
import yaml

from tests.support.cli import Cli
from tests.support.controller import Controller
from tests.support.jobs import Job, build_job
from tests.support.kube import ApiError, manifest
from tests.support.record import LocalRecords
from tests.support.tools import unique_name
from tests.support.wait import wait_for
from tests.support.worker import Worker

# Each run adds one to the saved state, and records the sum.
COUNTS = """\
n=$(($(cat "$TICKWARDEN_STATE_FILE" 2>/dev/null || true) + 1))
record start "$SITE:$n"; {work}; echo $n >"$TICKWARDEN_STATE_FILE"; record end
"""
EVERY_SLOT = {
    "schedule": "@every 1s",
    "misfire": {"policy": "RunAll"},
    "historyLimit": 100,
    "fencing": {"lease": "5s"},
}


def counting(work=":"):
    return COUNTS.format(work=work)


def sites_of(record):
    """In which cluster the job ran, without repeats: ["blue", "green", "blue"]."""
    sites = (entry.detail.partition(":")[0] for entry in record.entries("start"))
    return [site for site, _ in itertools.groupby(sites)]


def counts_of(record):
    return [int(entry.detail.partition(":")[2]) for entry in record.entries("start")]


def assert_unbroken(record):
    """For a job that runs each second, and makes up for every late slot."""
    record.assert_no_slot_twice()
    record.assert_no_overlap()
    slots, counts = [entry.slot for entry in record.entries("start")], counts_of(record)
    assert slots == [*range(slots[0], slots[-1] + 1)], record.text()
    assert counts == [*range(1, len(counts) + 1)], record.text()


def merge_kubeconfigs(path, kubes):
    """One context for each name. The first is the current one."""
    merged = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(kubes))}
    for name, kube in kubes.items():
        config = yaml.safe_load(kube.kubeconfig.read_text())
        config["contexts"] = [{"context": {"cluster": name, "user": name}}]
        for section in ("clusters", "users", "contexts"):
            merged.setdefault(section, []).append(config[section][0] | {"name": name})
    path.write_text(yaml.safe_dump(merged))
    return path


class Site:
    """It stands in for the kubelet and the Deployment controller too."""

    def __init__(self, name, server, namespace, directory):
        self.name, self.server, self.kube, self.namespace = name, server, server.kube, namespace
        self.controller, self.workers, self.has_nodes = None, {}, True
        self._directories = (directory / f"{name}-{number}" for number in itertools.count())
        self.kube.create(manifest("Namespace", namespace))
        self.kube.apply(manifest("ServiceAccount", "default", namespace))
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_workers, daemon=True)
        self._thread.start()

    def start_controller(self, *options, env=None, ready=True):
        if self.controller:
            self.controller.stop()
        self.controller = Controller(self.kube, self.namespace, self._folder(), *options, env=env)
        return self.controller.wait_ready() if ready else self.controller

    def job(self, name):
        return Job(self.kube, self.namespace, name)

    def ownership(self):
        return self.kube.get("JobOwnership", self.namespace, "jobs")

    def wait_health(self, name, health):
        __tracebackhide__ = True
        what = f"{name} to be {health} in {self.name}"
        return wait_for(what, self.job(name).status, lambda it: it.get("health") == health)

    def wait_problem(self, name, code):
        __tracebackhide__ = True

        def problems():
            return {each["code"]: each for each in self.job(name).status().get("problems", [])}

        return wait_for(f"{code} in {self.name}", problems, lambda found: code in found)[code]

    def close(self):
        self._closed.set()
        self._thread.join()
        for process in filter(None, [self.controller, *self.workers.values()]):
            process.kill()
        self.server.start()
        self.kube.delete("Namespace", None, self.namespace)

    def _folder(self):
        (folder := next(self._directories)).mkdir()
        return folder

    def _keep_workers(self):
        while not self._closed.wait(0.2):
            with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError, AssertionError):
                for deployment in self.kube.list("Deployment", self.namespace):
                    self._keep_worker(deployment)

    def _keep_worker(self, deployment):
        name, is_wanted = deployment["metadata"]["name"], deployment["spec"]["replicas"] > 0
        worker, template = self.workers.get(name), deployment["spec"]["template"]
        if worker and not (is_wanted and worker.running and worker.template == template):
            self.workers.pop(name).stop()
            worker = None
        # A restore creates the Deployment before its job.
        if is_wanted and not worker and self.has_nodes and self.job(name).get():
            worker = self.workers[name] = Worker(
                self.job(name), self._folder(), env={"SITE": self.name}
            )
            worker.template = template
        replicas, ready = int(bool(worker)), int(bool(worker and worker.probe("/readyz")))
        status = {"observedGeneration": deployment["metadata"]["generation"]}
        status |= {"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": ready}
        if any(deployment["status"].get(key, 0) != value for key, value in status.items()):
            self.kube.patch("Deployment", self.namespace, name, {"status": status}, "status")


class Pair:
    def __init__(self, first, second, directory):
        self.namespace, self._records = unique_name("pair"), LocalRecords(directory)
        self.blue = Site("blue", first, self.namespace, directory)
        self.green = Site("green", second, self.namespace, directory)
        self.sites = (self.blue, self.green)
        kubes = {site.name: site.kube for site in self.sites}
        self.kubeconfig = merge_kubeconfigs(directory / "kubeconfig", kubes)
        self.cli = Cli(self.kubeconfig, self.namespace)

    def start(self):
        """Blue has no settings for clusters, and green stands by."""
        self.blue.start_controller(ready=False)
        self.green.start_controller("--cluster-name=green", "--standby")
        self.blue.controller.wait_ready()
        return self

    def deploy(self, name, script=None, *, to=None, **spec):
        """Returns the job's record, once each controller has seen it."""
        fields = self._records.spec | EVERY_SLOT | spec
        obj = build_job(script or counting(), name=name, namespace=self.namespace, **fields)
        pod = obj["spec"]["template"]["spec"]
        record = self._records.attach(name, pod, pod["containers"][0])
        for site in reversed(to or self.sites):
            site.kube.create(obj)
            site.job(name).wait_observed()
        return record

    def handover(self, to, *options, **how):
        __tracebackhide__ = True
        source = "blue" if to == "green" else "green"
        return self.cli("handover", "--context", source, "--to", to, "--yes", *options, **how)

    def wait_runs_in(self, record, site):
        """Until a run that began after this call has ended there."""
        __tracebackhide__ = True
        before = len(record.entries("start"))
        wait_for(
            f"a run in {site}",
            lambda: record.entries("start")[before : len(record.entries("end"))],
            lambda starts: starts and starts[-1].detail.startswith(site),
        )

    def describe(self):
        parts = []
        for site in self.sites:
            parts += [f"== {site.name}", (site.ownership() or {}).get("spec")]
            for job in site.kube.list("ScheduledJob", self.namespace):
                ledger = site.job(job["metadata"]["name"]).ledger() or {"spec": {}, "state": {}}
                parts += [job["metadata"]["name"], job.get("status", {}).get("message")]
                parts += [ledger["spec"].get("owned"), ledger["state"] | {"runs": "..."}]
            parts += [each.log_tail() for each in [site.controller] if each]
        return "\n".join(map(str, parts))

    def close(self):
        for site in self.sites:
            site.close()
