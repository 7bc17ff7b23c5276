"""Jobs that are broken, and jobs that only look odd, each with a model-labelled verdict."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import yaml

from tests.support.cronjobs import IMAGE, build_cronjob
from tests.support.jobs import NEVER_SOON, build_job
from tests.support.kube import manifest
from tests.support.tools import ROOT


class Expected(NamedTuple):
    health: str
    codes: str  # of its problems
    words: str  # in its message


def container(script="true", name="job", **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script]} | fields


def cron(script="true", *, main=None, pod=None, job=None, notes=None, **spec):
    pod = {"containers": [container(script, **main or {})]} | (pod or {})
    return build_cronjob(
        **{"schedule": "* * * * *"} | spec,
        notes={"grace": "45s"} | (notes or {}),
        pod={"terminationGracePeriodSeconds": 1} | pod,
        job={"backoffLimit": 0} | (job or {}),
    )


def ours(script="true", **spec):
    return build_job(script, **{"schedule": "@every 20s", "shutdown": {"timeout": "1s"}} | spec)


def from_file(name):
    return list(yaml.safe_load_all((ROOT / f"tests/data/health/{name}.yaml").read_text()))


def secret_volume(name, **more):
    mount = {"volumeMounts": [{"name": "s", "mountPath": "/s"}]}
    volume = {"name": "s", "secret": {"secretName": name} | more}
    return {"containers": [container(**mount)], "volumes": [volume]}


def local_time(**delta):
    return f"{datetime.now(UTC) + timedelta(**delta):%Y-%m-%dT%H:%M:%S}"


FORBID, REPLACE = {"concurrencyPolicy": "Forbid"}, {"concurrencyPolicy": "Replace"}
ON_FAILURE, LATE = {"restartPolicy": "OnFailure"}, {"alerts": {"grace": "45s"}}
NO_IMAGE, FROM_SECRET = "localhost/missing:1", {"envFrom": [{"secretRef": {"name": "absent"}}]}
SCRATCH = {"volumeMounts": [{"name": "tmp", "mountPath": "/t"}]}
INDEXED = {"completionMode": "Indexed", "completions": 2, "backoffLimit": None}
MINUTELY = {"mode": "Job", "schedule": "* * * * *"}

REPORTED = {
    "always-replaced": Expected("Failing", "RunFailing", "was replaced"),
    "crash-loop": Expected("Failing", "RunFailing", "exited with code 7"),
    "evicted": Expected("Failing", "RunFailing", "scratch"),
    "exit-code": Expected("Failing", "RunFailing", "exited with code 23"),
    "out-of-memory": Expected("Failing", "RunFailing", "out of memory, at its limit of 32Mi"),
    # After an hour it is Stuck, with NoRecentSuccess.
    "init-never-ends": Expected("Starting", "", "init container agent"),
    "too-long": Expected("Stuck", "RunTooLong", "maxDuration"),
    "lagging": Expected("Lagging", "ProgressLagging", "2020-01-01"),
    "replaced": Expected("Failing", "RunFailing", "Replaced"),
    "last-year": Expected("Invalid", "NeverFires", "no slot"),
}


def reported():
    files = [*list(REPORTED)[:6], "scheduledjobs"]
    found = {obj["metadata"]["name"]: obj for name in files for obj in from_file(name)}
    found["too-long"]["spec"]["alerts"]["grace"] = "1h"  # However long the test takes.
    return {name: (found[name], expected) for name, expected in REPORTED.items()}


def stuck(words):
    return Expected("Stuck", "RunStuck", words)


def failing(words):
    return Expected("Failing", "RunFailing", words)


def missing(words):
    return Expected("Missing", "RunMissing", words)


def broken():
    return {
        "no-image": (cron(main={"image": NO_IMAGE}, **REPLACE), stuck("cannot pull its image")),
        "no-secret": (cron(main=FROM_SECRET), stuck('secret "absent" not found')),
        "no-volume": (cron(pod=secret_volume("gone"), **FORBID), stuck('secret "gone" not found')),
        "no-account": (cron(pod={"serviceAccountName": "nobody"}, **REPLACE), stuck("nobody")),
        "no-node": (cron(pod={"nodeSelector": {"disk": "gold"}}), stuck("cannot be scheduled")),
        "no-binary": (cron(main={"command": ["send-mial"]}), failing("send-mial")),
        "no-command": (cron("send-mial"), failing("a command was not found")),
        "deadline": (
            cron("sleep 900", job={"activeDeadlineSeconds": 15}),
            failing("activeDeadlineSeconds"),
        ),
        "init-fails": (
            cron(pod={"initContainers": [container("exit 4", "fetch")]}),
            failing("fetch of pod"),
        ),
        "pods-replaced": (
            cron("exit 5", job={"backoffLimit": 20}, **FORBID),
            failing("exited with code 5"),
        ),
        "pod-deleted": (
            cron("exit 6", pod=ON_FAILURE, job={"backoffLimit": 1}, **FORBID),
            failing("exited with code 6"),
        ),
        "job-not-kept": (cron("exit 8", failedJobsHistoryLimit=0), failing("exited with code 8")),
        "one-index": (
            cron("exit $JOB_COMPLETION_INDEX", job=INDEXED | {"backoffLimitPerIndex": 0}),
            failing("failed indexes are 1"),
        ),
        "hangs": (cron("sleep 900", **FORBID), missing("has not ended")),
        "proxy-stays": (
            cron(
                pod={"containers": [container("sleep 900", "pgbouncer"), container()]},
                notes={"max-duration": "30s"},
                **FORBID,
            ),
            stuck("pgbouncer"),
        ),
        "proxy-outlives": (
            cron(pod={"containers": [container("exit 2"), container("sleep 900", "p")]}, **REPLACE),
            failing("exited with code 2, and container p has not ended"),
        ),
        "our-init": (
            ours(**MINUTELY, **LATE, pod={"initContainers": [container("sleep 6; exit 7", "i")]}),
            failing("container i exited with code 7"),
        ),
        "february": (cron(schedule="0 0 30 2 *"), Expected("Invalid", "NeverFires", "no date")),
        "our-image": (ours(container={"image": NO_IMAGE}, **LATE), missing("cannot pull")),
        "our-volume": (ours(pod=secret_volume("gone"), **LATE), missing('"gone" not found')),
        "our-account": (
            ours(mode="Job", schedule=NEVER_SOON, pod={"serviceAccountName": "nobody"}),
            Expected("NotReady", "", "ServiceAccount nobody"),
        ),
        "our-exit": (ours("exit 9", **MINUTELY), failing("code 9")),
        "our-timeout": (ours("sleep 900", timeout="2s"), failing("TimedOut")),
        "our-silence": (ours("sleep 900", heartbeat={"timeout": "5s"}), failing("HeartbeatLost")),
        "our-blocked": (
            ours(mode="Job", after={"jobs": ["our-timeout"], "timeout": "5s"}, **LATE),
            missing("our-timeout"),
        ),
        "our-patient": (
            ours(
                mode="Job",
                after={"jobs": ["our-timeout"], "timeout": "1h"},
                misfire={"policy": "RunAll"},
            ),
            Expected("Waiting", "", "ended as TimedOut"),
        ),
    }


def odd():
    """With the health that each must reach. None may ever be unhealthy."""
    second_try = "[ -e /t/tried ] || { touch /t/tried; exit 1; }"
    healthy = {
        "ttl-zero": cron(job={"ttlSecondsAfterFinished": 0}),
        "keeps-nothing": cron(successfulJobsHistoryLimit=0, failedJobsHistoryLimit=0),
        "long-within-limit": cron("sleep 130", notes={"max-duration": "10m"}, **FORBID),
        "long-within-deadline": cron("sleep 130", job={"activeDeadlineSeconds": 600}, **FORBID),
        "overlaps": cron("sleep 100"),
        "until-replaced": cron("sleep 900", notes={"replaced-is-success": "true"}, **REPLACE),
        "replace-in-time": cron(**REPLACE),
        "second-try": cron(
            second_try,
            main=SCRATCH,
            pod=ON_FAILURE | {"volumes": [{"name": "tmp", "emptyDir": {}}]},
            job={"backoffLimit": 6},
        ),
        "native-sidecar": cron(
            pod={"initContainers": [container("sleep 900", "proxy", restartPolicy="Always")]}
        ),
        "slow-init": cron(pod={"initContainers": [container("sleep 50", "fetch")]}),
        "two-indexes": cron(job=INDEXED),
        "optional-secret": cron(pod=secret_volume("gone", optional=True)),
        "leap-day": cron(schedule="0 0 29 2 *"),
        "odd-period": cron(schedule="@every 90s", timeZone="Pacific/Chatham"),
        "our-slow": ours("sleep 50", timeout="2m", alerts={"grace": "20s"}),
        "our-skips": ours(
            "sleep 100", schedule="@every 60s", misfire={"policy": "Skip", "threshold": "30s"}
        ),
        "our-replaced": ours("sleep 900", alerts={"replacedIsSuccess": True}, **REPLACE),
        "our-exit-code": ours("exit 24", successExitCodes=[24]),
        "our-jitter": ours(**MINUTELY, jitter="30s"),
        "our-on-request": ours(mode="Job", schedule=None),
        "our-sleeper": ours(schedule=NEVER_SOON, sleep={"enabled": True}),
    }
    return {name: (obj, Expected("Healthy", "", "")) for name, obj in healthy.items()} | {
        "our-frozen": (
            ours(mode="Job", calendarNames=["freeze"]),
            Expected("Healthy", "", "calendar freeze"),
        ),
        "our-once": (
            ours(mode="Job", schedule=None, triggers=[{"at": local_time(seconds=40)}]),
            Expected("Finished", "", ""),
        ),
        "paused": (cron("exit 1", suspend=True), Expected("Suspended", "", "")),
    }


def freeze(namespace):
    days = f"{local_time(days=-1)[:10]}/{local_time(days=1)[:10]}"
    return manifest("JobCalendar", "freeze", namespace, spec={"closedDates": [days]})
