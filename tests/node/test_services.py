"""The SelfScheduled and HTTP modes, in pods."""

import base64
import importlib.metadata
import io
import itertools
import zipfile

import pytest

from hack.monitoring import controller_pods, monitor
from tests.support.apps import SERVE, node_python
from tests.support.kube import manifest
from tests.support.tools import exported, unique_name
from tests.support.wait import wait_for

SELF_SCHEDULED = {"mode": "SelfScheduled", "schedule": None}
MISSING = "TickwardenRunMissing"

# It knows nothing of Tickwarden, and goes on firing for a while after TERM.
APSCHEDULER = """
from apscheduler.schedulers.background import BackgroundScheduler
scheduler = BackgroundScheduler(timezone="UTC")
scheduler.add_job(record, "interval", seconds=0.1, args=["tick"])
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
scheduler.start()
signal.sigwait([signal.SIGTERM])
time.sleep(8)
scheduler.shutdown()
record("down")
"""

CONSUMER = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
record("up")
signal.sigwait([signal.SIGTERM])
give_up = time.monotonic() + int(os.environ["TICKWARDEN_SHUTDOWN_TIMEOUT_SECONDS"])
for item in range(10):
    if time.monotonic() < give_up:
        time.sleep(0.2)
        record("item", os.environ["TICKWARDEN_SHUTDOWN_TIMEOUT_SECONDS"])
"""

# The main thread outlives the loop, as in a host whose background task has thrown.
LOOP_DIES_ONCE = """
def loop():
    for turn in range(8 if first() else 10**6):
        ping("/heartbeat")
        ping()
        time.sleep(0.5)
    record("died")
record("up")
threading.Thread(target=loop, daemon=True).start()
time.sleep(600)
"""

ONE_CHECK_STOPS = """
while True:
    ping("/mail")
    if first() or os.path.exists(os.environ["RECORD"] + ".released"):
        ping("/backup")
    time.sleep(0.5)
"""


@pytest.fixture
def apscheduler(kube, namespace):
    """The name of a ConfigMap that holds the library, as installed here, in a zip file."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in importlib.metadata.files("apscheduler"):
            if file.suffix != ".pyc":
                archive.write(file.locate(), str(file))
    name = unique_name("apscheduler")
    data = {"libs.zip": base64.b64encode(packed.getvalue()).decode()}
    kube.create(manifest("ConfigMap", name, namespace, binaryData=data))
    yield name
    kube.delete("ConfigMap", namespace, name)


@pytest.mark.long
def test_apscheduler_never_runs_in_two_pods(jobs, install, apscheduler):
    container = node_python(install, APSCHEDULER, PYTHONPATH="/libs/libs.zip")
    job = jobs.create(
        container=container | {"volumeMounts": [{"name": "libs", "mountPath": "/libs"}]},
        pod={"volumes": [{"name": "libs", "configMap": {"name": apscheduler}}]},
        **SELF_SCHEDULED,
    )
    old = job.record.wait("tick")[0].pod
    # A second owner of the same pods, which the controller cannot scale back.
    spec = {key: job.deployment()["spec"][key] for key in ("selector", "template")}
    spec["template"]["metadata"]["labels"]["forced"] = "yes"
    spec["selector"]["matchLabels"]["forced"] = "yes"
    forced = manifest(
        "Deployment", f"{job.name}-forced", job.namespace, spec=spec | {"replicas": 2}
    )
    job.kube.create(forced)
    try:
        wait_for(
            "three pods to run",
            lambda: [pod["status"]["phase"] for pod in job.pods()],
            lambda phases: phases.count("Running") == 3,
        )
        job.kubectl("delete", "pod", old, "--wait=false")
        job.record.wait("down", pod=old)
        job.record.wait_more("tick", 20)
    finally:
        entries = job.record.entries()
        job.kube.delete("Deployment", job.namespace, forced["metadata"]["name"])

    turns = [pod for pod, _ in itertools.groupby(entry.pod for entry in entries)]
    assert len(turns) == 2
    assert turns[0] == old


def test_a_consumer_finishes_its_queue_in_the_time_that_it_is_told(jobs, install):
    container = node_python(install, CONSUMER)
    job = jobs.create(container=container, shutdown={"timeout": "20s"}, **SELF_SCHEDULED)
    [old] = job.record.wait("up")

    job.kubectl("delete", "pod", old.pod, "--wait=false")

    job.record.wait("up", 2)
    seen = [(entry.event, entry.detail) for entry in job.record.entries()]
    assert seen == [("up", ""), *[("item", "20")] * 10, ("up", "")]


def test_a_dead_loop_in_a_live_process_is_restarted_by_the_liveness_probe(jobs, install):
    job = jobs.create(
        container=node_python(install, LOOP_DIES_ONCE),
        mode="SelfScheduled",
        heartbeat={"timeout": "5s"},
        alerts={"grace": "3s"},
    )
    job.record.wait("died")
    job.wait_condition("OnSchedule", "False")
    job.wait_event("HeartbeatStale")

    before, after = job.record.wait("up", 2)

    assert before.pod == after.pod
    assert "failed liveness probe" in job.kubectl("events", "--for", f"pod/{after.pod}").stdout
    job.wait_condition("OnSchedule")
    job.wait_condition("Ready")


@pytest.mark.long
def test_a_check_that_stops_reporting_alerts_alone(jobs, kube, install, monkeypatch):
    monkeypatch.setenv("PATH", exported("PATH"))
    job = jobs.create(
        container=node_python(install, ONE_CHECK_STOPS),
        checks=[{"name": name, "schedule": "* * * * * *"} for name in ("mail", "backup")],
        alerts={"grace": "10s", "labels": {"team": "crm"}},
        suspend=True,
        **SELF_SCHEDULED,
    )
    job.wait_condition("Ready")
    labels = {"namespace": job.namespace, "scheduledjob": job.name}
    with monitor(controller_pods(kube.kubeconfig, install.namespace)) as monitoring:
        job.edit(suspend=False)

        alert = monitoring.wait_for_alert(MISSING, check="backup", team="crm", **labels)

        assert "backup" in alert.annotations["summary"]
        message = job.wait_condition("OnSchedule", "False")["message"]
        assert "the check backup" in message
        assert "mail" not in message
        code = "import os; open(os.environ['RECORD'] + '.released', 'w')"
        job.kubectl("exec", f"deploy/{job.name}", "--", "python3", "-c", code)
        monitoring.wait_for_alert(MISSING, "resolved", check="backup", **labels)
        assert {each.labels["check"] for each in monitoring.delivered(**labels)} == {"backup"}


def test_a_pod_deleted_in_mid_request_finishes_it(jobs, install):
    handler = """
def handle(run, key):
    record("start", key=key)
    time.sleep(8 if first() else 0)
    record("end", key=key)
    return 200
"""
    job = jobs.create(
        container=node_python(install, handler + SERVE, PORT=8080), mode="HTTP", http={"port": 8080}
    )
    held = job.record.wait("start")[0]

    job.kubectl("delete", "pod", held.pod, "--wait=false")

    assert job.record.wait("end", 3)[-1].pod != held.pod
    job.record.assert_no_overlap()
    job.record.assert_no_slot_twice()
    job.wait_run("Succeeded", key=held.key)
    job.wait_condition("Ready")
