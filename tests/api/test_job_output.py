"""Job mode's kept output. The test plays the Job controller, and a front plays the kubelet."""

import base64
import contextlib
import threading
import time
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.cli import Cli
from tests.support.front import Front, old_style_authority
from tests.support.jobs import NEVER_SOON
from tests.support.kube import manifest, write_kubeconfig
from tests.support.receivers import Hook
from tests.support.requests import ask
from tests.support.wait import stays, wait_for
from tickwarden.controller.app import CONCURRENT_RECONCILES
from tickwarden.dashboard.messages import LogView
from tickwarden.dashboard.tail import Tail
from tickwarden.ledger.format.output import kept_outputs
from tickwarden.oncall.cluster import Cluster
from tickwarden.schedule.instants import format_instant


@pytest.fixture
def namespace(fresh_namespace):
    return fresh_namespace


@pytest.fixture
def node(kube, namespace, start_controller, tmp_path):
    """Answers with the pod's name as its log. A pod named `slow...` waits for `node.recovers`."""
    authority, context = old_style_authority(tmp_path / "ca")

    def serve_log(_, path):
        *_, pod, last = urlsplit(path).path.split("/")
        if last != "log":
            return None
        front.asked.append(pod)
        if pod.startswith("slow"):
            front.recovers.wait(60)
        return 200, {}, f"log of {pod}\n".encode()

    with contextlib.closing(Front(kube, context)) as front, contextlib.closing(Hook()) as hook:
        (tmp_path / "apprise.conf").write_text(hook.json_url)
        front.asked, front.recovers, front.intercept = [], threading.Event(), serve_log
        kube.apply(manifest("ServiceAccount", "default", namespace))
        front.controller = start_controller(
            namespace, "--notifications-dir", str(tmp_path), server=front.url, authority=authority
        )
        token = yaml.safe_load(kube.kubeconfig.read_text())["users"][0]["user"]["token"]
        config = write_kubeconfig(tmp_path / "config", front.url, authority, token)
        front.cli, front.config, front.hook = Cli(config, namespace), config, hook
        yield front
        front.recovers.set()


def started(job, name=None):
    """Asks for a run, and returns its Job once that is resumed."""
    earlier = [each["metadata"]["uid"] for each in job.labelled("Job")]
    ask(job, name)

    def new():
        jobs = (each for each in job.labelled("Job") if not each["spec"]["suspend"])
        return next((each for each in jobs if each["metadata"]["uid"] not in earlier), None)

    return wait_for("a resumed Job", new)


def add_pod(job, batch_job, name, phase, state, *, owned=True, group="containers"):
    template = batch_job["spec"]["template"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
    owner |= {field: batch_job["metadata"][field] for field in ("name", "uid")}
    pod = manifest("Pod", name, job.namespace, spec=template["spec"])
    pod["metadata"] |= {
        "labels": template["metadata"]["labels"],
        "ownerReferences": [owner] * owned,
    }
    job.kube.create(pod)
    first = template["spec"][group][0]["name"]
    container = {"name": first, "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": phase, f"{group[:-1]}Statuses": [container | {"state": state}]}
    job.kube.patch("Pod", job.namespace, name, {"status": status}, "status")


def fail(job, pod, *, message="", owned=True):
    batch_job, now = started(job), format_instant(int(time.time()))
    end = {"exitCode": 1, "startedAt": now, "finishedAt": now, "message": message}
    add_pod(job, batch_job, pod, "Failed", {"terminated": end}, owned=owned)
    conditions = [{"type": each, "status": "True"} for each in ("FailureTarget", "Failed")]
    status = {"startTime": now, "failed": 1, "conditions": conditions}
    job.kube.patch(
        "Job", job.namespace, batch_job["metadata"]["name"], {"status": status}, "status"
    )


def kept(job):
    stored = job.kube.get("JobOutput", job.namespace, job.name)
    return sorted(
        each.content.decode() for each in kept_outputs(stored, job.get()["metadata"]["uid"])
    )


def create(jobs, **fields):
    return jobs.create(mode="Job", schedule=NEVER_SOON, retry={"limit": 0}, **fields)


@pytest.mark.long
def test_slow_logs_hold_up_no_other_job(node, jobs):
    slow = [create(jobs) for _ in range(CONCURRENT_RECONCILES + 1)]
    for number, job in enumerate(slow):
        fail(job, f"slow-{number}")
    wait_for("every read to begin", lambda: len(node.asked) == len(slow), timeout=10)

    fail(other := create(jobs), "quick")

    assert wait_for("its output", lambda: kept(other), timeout=10) == ["log of quick\n"]
    slow[0].wait_run("Failed", timeout=10)
    node.recovers.set()
    assert wait_for("the slow output", lambda: kept(slow[0])) == ["log of slow-0\n"]


def test_an_older_failure_keeps_its_job_until_its_log_is_read(node, jobs):
    job = create(jobs)
    fail(job, "slow")
    fail(job, "later")
    wait_for("the later output", lambda: kept(job))
    stays("both Jobs", lambda: len(job.labelled("Job")) == 2, seconds=1)

    node.recovers.set()

    wait_for("the older Job to go", lambda: len(job.labelled("Job")) == 1)
    assert kept(job) == ["log of later\n", "log of slow\n"]
    assert sorted(node.asked) == ["later", "slow"]


def test_a_pod_that_only_has_the_jobs_labels_is_not_read(node, jobs):
    job = create(jobs)
    fail(job, "stranger", owned=False)
    fail(job, "own")

    assert wait_for("the output", lambda: kept(job)) == ["log of own\n"]
    assert node.asked == ["own"]


@pytest.mark.parametrize(("policy", "shown"), [(None, True), ("FallbackToLogsOnError", False)])
def test_a_message_that_may_be_from_the_log_stays_out_of_the_status(node, jobs, policy, shown):
    job = create(jobs, container={"terminationMessagePolicy": policy} if policy else None)

    fail(job, "own", message="last words")

    job.wait_run("Failed")
    assert ("last words" in str([job.status(), job.ledger(), job.events()])) is shown


def test_logs_finds_the_pod_that_replaced_the_runs_pod(node, jobs):
    job = create(jobs)
    batch_job, running = started(job), {"running": {"startedAt": format_instant(int(time.time()))}}
    add_pod(job, batch_job, "first", "Running", running)
    wait_for("its pod in the ledger", lambda: job.ledger()["state"]["runs"][0].get("pod"))
    node.controller.stop()

    job.kube.delete("Pod", job.namespace, "first")
    assert "no new pod yet; pass --follow" in node.cli.error("logs", job.name)

    add_pod(job, batch_job, "second", "Running", running)
    assert node.cli("logs", job.name).stdout == "log of second\n"


@pytest.mark.long
def test_a_notification_waits_for_the_output_that_it_is_to_include(node, jobs):
    job = create(jobs, alerts={"includeOutput": True})
    fail(job, "slow")
    job.wait_run("Failed")
    stays("no message", lambda: not node.hook.about(job.name), seconds=3)

    node.recovers.set()

    assert "log of slow" in node.hook.wait(job.name)


def test_a_termination_message_that_an_older_release_kept_still_opens(node, jobs):
    job = create(jobs)
    fail(job, "own")
    wait_for("the output", lambda: kept(job))
    job.kube.delete("Pod", job.namespace, "own")
    assert node.cli("logs", job.name).stderr.endswith("the kept output of container job\n")

    stored = job.kube.get("JobOutput", job.namespace, job.name)
    [entry] = stored["spec"]["attempts"]
    del entry["isFromLog"]
    entry["tail"] = base64.b64encode(b"old\n").decode()
    job.kube.replace(stored)

    shown = node.cli("logs", job.name)
    assert (shown.stdout, "may be only its last lines" in shown.stderr) == ("old\n", True)


def test_the_dashboard_shows_an_init_container_that_runs(node, jobs):
    job = create(jobs, pod={"initContainers": [{"name": "fetch", "image": "i"}]})
    running = {"running": {"startedAt": format_instant(int(time.time()))}}
    add_pod(job, started(job, "once"), "own", "Pending", running, group="initContainers")
    view = LogView(view="log", namespace=job.namespace, name=job.name, request="once")

    with Tail(Cluster(str(node.config)), view) as tail:
        shown = wait_for("a line", lambda: tail.to_json()["data"], lambda data: data["text"])

    assert (shown["text"], shown["ended"]) == ("log of own\n", False)
    assert "container fetch" in shown["source"]
