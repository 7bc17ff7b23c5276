"""Specs that are good or bad. Both `parse_job` and the real API server are judged by them."""

from tests.support.jobs import build_job

POD = "spec.template.spec"
JOB = {"name": "job", "image": "app:1", "command": ["run"]}
SIDECAR = {"name": "proxy", "image": "proxy:1"}
INDEXED = {"completionMode": "Indexed", "completions": 3}
PROBE = {"exec": {"command": ["true"]}}


def job(**fields):
    return build_job(**{"name": "example"} | fields)


def with_nulls(**spec):
    obj = job()
    obj["spec"] |= spec
    return obj


def stopping(timeout, grace, pre_stop=None):
    return job(
        mode="SelfScheduled" if pre_stop is PROBE else "Command",  # which takes only a sleep hook
        shutdown={"timeout": timeout} if timeout else None,
        pod={"terminationGracePeriodSeconds": grace},
        container={"lifecycle": {"preStop": pre_stop}} if pre_stop else None,
    )


def labelled(labels):
    return job(alerts={"labels": labels})


def posting(**http):
    return job(mode="HTTP", http=http)


def checking(*names, mode="SelfScheduled"):
    return job(mode=mode, checks=[{"name": name, "schedule": "@hourly"} for name in names])


GOOD = {
    "smallest": job(),
    "waiting": job(after={"jobs": ["a.b"], "timeout": "1h"}, concurrencyGroup={"name": "db"}),
    "exit codes": job(mode="Job", successExitCodes=[24], retry={"onExitCodes": [75]}),
    "several pods": job(
        mode="Job", job=INDEXED | {"backoffLimitPerIndex": 0, "maxFailedIndexes": 0}
    ),
    "every field": job(
        containerName="job",
        suspend=True,
        timeout="1h30m",
        shutdown={"timeout": "45s", "policy": "Signal"},
        heartbeat={"timeout": "1s"},
        fencing={"lease": "5s"},
        alerts={"grace": "1s", "failuresInARow": 3, "labels": {"team": "crm", "_x1": "a {{b}}"}},
        historyLimit=100,
        workerPort=65535,
    ),
    "fields left blank": with_nulls(shutdown=None, timeout=None, alerts={"labels": {"a": None}}),
    "limits for alerts": job(alerts={"maxDuration": "1h", "maxLag": "26h"}),
    "name of 63 characters": job(name="a" * 63),
    "name with a dot": job(name="a.b"),
    "fractional duration": job(timeout="1.5h"),
    "duration in milliseconds": job(timeout="1000ms"),
    "no time to shut down": job(shutdown={"timeout": "0"}),
    "sidecar with probes and no command": job(
        containerName="job", pod={"containers": [SIDECAR | {"livenessProbe": PROBE}, JOB]}
    ),
    "pod fields that we do not know": job(pod={"future": {"a": [1]}}, container={"future": 1}),
    "CronJob's restart policy": job(pod={"restartPolicy": "OnFailure"}),
    "quantity as a number": job(container={"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}),
    "linux": job(pod={"os": {"name": "linux"}, "nodeSelector": {"kubernetes.io/os": "linux"}}),
    "template metadata": job(
        template={
            "metadata": {"creationTimestamp": None, "labels": {"a": "b"}, "annotations": {"c": ""}},
            "spec": {"containers": [JOB]},
        }
    ),
    "grace period just long enough": stopping("45s", 55),
    "grace period just covers a sleep": stopping("45s", 62, {"sleep": {"seconds": 7}}),
    "grace period just covers another hook": stopping("45s", 85, PROBE),
    "any grace period without a timeout": stopping(None, 0),
    "every policy at its most": job(
        concurrencyPolicy="Allow",
        maxConcurrent=64,
        misfire={"policy": "RunAll", "threshold": "8760h", "maxCatchUp": 10_000},
        retry={"limit": 1000, "backoff": "1h", "maxBackoff": "24h"},
        whenInterrupted="Rerun",
        fencing={"whenCutOff": "Stop"},
        rollout="Immediate",
    ),
    "every policy at its least": job(
        concurrencyPolicy="Replace",
        maxConcurrent=1,
        misfire={"policy": "Skip", "threshold": "1s", "maxCatchUp": 1},
        retry={"limit": 0, "backoff": "0s", "maxBackoff": "0"},
    ),
    "policies left blank": with_nulls(misfire=None, retry={"limit": None}, rollout=None),
    "HTTP with only a port": posting(port=1),
    "HTTP with a query": posting(port=65535, path="/run?full=1&a=%20"),
    "checks": checking("a", "Nightly_report-2.b", "starter"),
    "100 checks": checking(*(f"c{n}" for n in range(100))),
    "no checks in Command mode": checking(mode="Command"),
    "Job mode": job(mode="Job"),
    "polled heartbeat": job(
        mode="SelfScheduled", heartbeat={"timeout": "1m", "http": {"port": 80, "path": "/up"}}
    ),
}

# The object, the field that both must blame, and words of our remedy.
BAD = {
    "no spec": ({k: v for k, v in job().items() if k != "spec"}, "spec", "is required"),
    "no zone": (job(timeZone=None), "spec.timeZone", "is required"),
    "no template": (job(template=None), "spec.template", "is required"),
    "a Deployment's kind": (
        job(template=None, templateFrom={"deployment": "deploy/web"}),
        "spec.templateFrom.deployment",
        "only the Deployment's name",
    ),
    "a whole template and a borrowed one": (
        job(templateFrom={"deployment": "web"}),
        f"{POD}.containers",
        "with no image",
    ),
    "containerName in a borrowed pod": (
        job(template=None, templateFrom={"deployment": "web"}, containerName="app"),
        "spec.containerName",
        "templateFrom.container",
    ),
    "a Job's field with no Job": (job(job={"parallelism": 2}), "spec.job", "set mode: Job"),
    "indexes without a number": (
        job(mode="Job", job={"completionMode": "Indexed"}),
        "spec.job.completions",
        "number of its indexes",
    ),
    "a limit for each index, without indexes": (
        job(mode="Job", job={"backoffLimitPerIndex": 0}),
        "spec.job.backoffLimitPerIndex",
        "set completionMode: Indexed",
    ),
    "more failed indexes than there are": (
        job(mode="Job", job=INDEXED | {"backoffLimitPerIndex": 0, "maxFailedIndexes": 4}),
        "spec.job.maxFailedIndexes",
        "no larger than completions",
    ),
    "misspelt field": (job(timezone="UTC"), "spec.timezone", "did you mean timeZone?"),
    "a Job's deadline": (
        job(mode="Job", job={"activeDeadlineSeconds": 60}),
        "spec.job.activeDeadlineSeconds",
        "use spec.timeout",
    ),
    "snake case": (job(history_limit=3), "spec.history_limit", "did you mean historyLimit?"),
    "misspelt inner field": (job(alerts={"grase": "1m"}), "spec.alerts.grase", "mean grace?"),
    "name of 64 characters": (job(name="a" * 64), "metadata.name", "shorten it to 63"),
    "name in capitals": (job(name="Nightly"), "metadata.name", "lower-case"),
    "quoted boolean": (job(suspend="true"), "spec.suspend", "without quotes"),
    "quoted number": (job(historyLimit="5"), "spec.historyLimit", "without quotes"),
    "boolean for a number": (job(historyLimit=True), "spec.historyLimit", "whole number"),
    "no history": (job(historyLimit=0), "spec.historyLimit", "at least 1"),
    "too much history": (job(historyLimit=101), "spec.historyLimit", "at most 100"),
    "privileged port": (job(workerPort=80), "spec.workerPort", "at least 1024"),
    "duration in days": (job(timeout="1d"), "spec.timeout", "a day is 24h"),
    "duration with no unit": (job(timeout="30"), "spec.timeout", "like 90s"),
    "duration as a number": (job(timeout=30), "spec.timeout", "like 90s"),
    "duration with a space": (job(timeout="1h 30m"), "spec.timeout", "like 90s"),
    "duration with a newline": (job(timeout="1h\n"), "spec.timeout", "like 90s"),
    "empty duration": (job(timeout=""), "spec.timeout", "like 90s"),
    "negative duration": (job(timeout="-5s"), "spec.timeout", "from 1s"),
    "zero timeout": (job(timeout="0s"), "spec.timeout", "from 1s"),
    "duration that overflows": (job(timeout="9" * 20 + "h"), "spec.timeout", "to 8760h"),
    "short lease": (job(fencing={"lease": "4999ms"}), "spec.fencing.lease", "from 5s"),
    "short heartbeat": (job(heartbeat={"timeout": "0.5s"}), "spec.heartbeat.timeout", "from 1s"),
    "empty heartbeat": (job(heartbeat={}), "spec.heartbeat.timeout", "is required"),
    "short alert grace": (job(alerts={"grace": "0s"}), "spec.alerts.grace", "from 1s"),
    "lag in days": (job(alerts={"maxLag": "1d"}), "spec.alerts.maxLag", "a day is 24h"),
    "no duration": (job(alerts={"maxDuration": "0s"}), "spec.alerts.maxDuration", "from 1s"),
    "lag in Job mode": (job(mode="Job", alerts={"maxLag": "1h"}), "spec.alerts.maxLag", "saved"),
    "lag with overlap": (
        job(concurrencyPolicy="Allow", alerts={"maxLag": "1h"}),
        "spec.alerts.maxLag",
        "saved state",
    ),
    "long shutdown": (job(shutdown={"timeout": "25h"}), "spec.shutdown.timeout", "to 24h"),
    "policy in lower case": (job(shutdown={"policy": "drain"}), "spec.shutdown.policy", "'Drain'"),
    "overlap in lower case": (
        job(concurrencyPolicy="forbid"),
        "spec.concurrencyPolicy",
        "'Forbid'",
    ),
    "no concurrency": (job(maxConcurrent=0), "spec.maxConcurrent", "at least 1"),
    "too much concurrency": (job(maxConcurrent=65), "spec.maxConcurrent", "at most 64"),
    "misfire as a word": (job(misfire="Skip"), "spec.misfire", "mapping"),
    "unknown misfire": (job(misfire={"policy": "FireNow"}), "spec.misfire.policy", "'RunAll'"),
    "no threshold": (job(misfire={"threshold": "0s"}), "spec.misfire.threshold", "from 1s"),
    "no catch-up": (job(misfire={"maxCatchUp": 0}), "spec.misfire.maxCatchUp", "at least 1"),
    "long catch-up": (job(misfire={"maxCatchUp": 10_001}), "spec.misfire.maxCatchUp", "at most"),
    "misspelt catch-up": (job(misfire={"maxCatchup": 5}), "spec.misfire.maxCatchup", "maxCatchUp?"),
    "retry as a number": (job(retry=3), "spec.retry", "mapping"),
    "negative retries": (job(retry={"limit": -1}), "spec.retry.limit", "at least 0"),
    "too many retries": (job(retry={"limit": 1001}), "spec.retry.limit", "at most 1000"),
    "backoff as a number": (job(retry={"backoff": 10}), "spec.retry.backoff", "like 90s"),
    "backoff in days": (job(retry={"maxBackoff": "1d"}), "spec.retry.maxBackoff", "a day is 24h"),
    "retry when interrupted": (job(whenInterrupted="Retry"), "spec.whenInterrupted", "'Rerun'"),
    "unknown fencing": (job(fencing={"whenCutOff": "Kill"}), "spec.fencing.whenCutOff", "'Stop'"),
    "Deployment's strategy": (job(rollout="Recreate"), "spec.rollout", "'WhenIdle'"),
    "mode in lower case": (job(mode="http"), "spec.mode", "'HTTP'"),
    "HTTP with nowhere to post": (job(mode="HTTP"), "spec.http", "set http:"),
    "http in Command mode": (job(http={"port": 80}), "spec.http", "set mode: HTTP"),
    "http with no port": (posting(path="/run"), "spec.http.port", "is required"),
    "named port": (posting(port="web"), "spec.http.port", "whole number"),
    "port out of range": (posting(port=65536), "spec.http.port", "at most 65535"),
    "relative path": (posting(port=80, path="run"), "spec.http.path", "start with /"),
    "path with a space": (posting(port=80, path="/a b"), "spec.http.path", "%20"),
    "path with a newline": (posting(port=80, path="/a\n"), "spec.http.path", "printable"),
    "checks in Command mode": (checking("a", mode="Command"), "spec.checks", "SelfScheduled"),
    "twin checks": (checking("a", "a"), "spec.checks", "rename one"),
    "101 checks": (checking(*(f"c{n}" for n in range(101))), "spec.checks", "at most 100"),
    "check named like a ping": (checking("fail"), "spec.checks[0].name", "none of"),
    "check named like an exit code": (checking("0"), "spec.checks[0].name", "a letter"),
    "check with a slash": (checking("a/b"), "spec.checks[0].name", "part of a URL"),
    "check with no schedule": (
        job(mode="SelfScheduled", checks=[{"name": "a"}]),
        "spec.checks[0].schedule",
        "is required",
    ),
    "heartbeat in Job mode": (
        job(mode="Job", heartbeat={"timeout": "1m"}),
        "spec.heartbeat",
        "livenessProbe",
    ),
    "polled heartbeat with no port": (
        job(heartbeat={"timeout": "1m", "http": {"path": "/up"}}),
        "spec.heartbeat.http.port",
        "is required",
    ),
    "reserved label": (labelled({"severity": "page"}), "spec.alerts.labels", "another name"),
    "label with a dash": (labelled({"on-call": "a"}), "spec.alerts.labels", "write on_call"),
    "internal label": (labelled({"__name__": "a"}), "spec.alerts.labels", "nor __"),
    "label that is a number": (labelled({"tier": 1}), "spec.alerts.labels.tier", "quote it"),
    "long label": (labelled({"a": "x" * 257}), "spec.alerts.labels.a", "at most 256"),
    "21 labels": (labelled({f"a{n}": "" for n in range(21)}), "spec.alerts.labels", "at most 20"),
    "template as text": (job(template="run"), "spec.template", "mapping"),
    "template without spec": (job(template={"containers": [JOB]}), POD, "is required"),
    "no containers": (job(pod={"containers": []}), f"{POD}.containers", "1 or more"),
    "containers as a mapping": (job(pod={"containers": JOB}), f"{POD}.containers", "a list"),
    "twin containers": (
        job(containerName="job", pod={"containers": [JOB, JOB]}),
        f"{POD}.containers",
        "rename one",
    ),
    "which container": (job(pod={"containers": [JOB, SIDECAR]}), "spec.containerName", "set it"),
    "no such container": (job(containerName="other"), "spec.containerName", "set it"),
    "no image": (job(container={"image": None}), f"{POD}.containers", "needs an image"),
    "no command": (job(container={"command": None}), f"{POD}.containers", "ENTRYPOINT"),
    "empty command": (job(container={"command": []}), f"{POD}.containers", "ENTRYPOINT"),
    "command as text": (
        job(container={"command": "run"}),
        f"{POD}.containers[0].command",
        "must be a list",
    ),
    "number in args": (job(container={"args": [60]}), f"{POD}.containers[0].args[0]", "quote it"),
    "number in a variable": (
        job(container={"env": [{"name": "PORT", "value": 80}]}),
        f"{POD}.containers[0].env[1].value",
        "quote it",
    ),
    "both lists of exit codes": (
        job(retry={"onExitCodes": [1], "exceptExitCodes": [2]}),
        "spec.retry.exceptExitCodes",
        "not both",
    ),
    "exit codes of a service": (
        job(mode="SelfScheduled", successExitCodes=[1]),
        "spec.successExitCodes",
        "Command or Job",
    ),
    "after with no schedule": (
        job(schedule=None, after={"jobs": ["a"], "timeout": "1h"}),
        "spec.after",
        "needs a schedule",
    ),
    "after another namespace": (
        job(after={"jobs": ["crm/a"], "timeout": "1h"}),
        "spec.after.jobs[0]",
        "no namespace",
    ),
    "a service in a group": (
        job(mode="SelfScheduled", concurrencyGroup={"name": "db"}),
        "spec.concurrencyGroup",
        "cannot wait",
    ),
    "liveness": (job(container={"livenessProbe": PROBE}), f"{POD}.containers", "heartbeat"),
    "readiness": (job(container={"readinessProbe": PROBE}), f"{POD}.containers", "remove it"),
    "startup": (job(container={"startupProbe": PROBE}), f"{POD}.containers", "remove it"),
    "pod deadline": (
        job(pod={"activeDeadlineSeconds": 60}),
        f"{POD}.activeDeadlineSeconds",
        "set spec.timeout",
    ),
    "windows": (job(pod={"os": {"name": "windows"}}), f"{POD}.os", "use mode: Job"),
    "windows nodes": (
        job(pod={"nodeSelector": {"kubernetes.io/os": "windows"}}),
        f"{POD}.nodeSelector",
        "use mode: Job",
    ),
    **{
        f"grace period {why}": (obj, f"{POD}.terminationGracePeriodSeconds", "remove it")
        for why, obj in {
            "a second short": stopping("45s", 54),
            "a fraction short": stopping("45.1s", 55),
            "short of a sleep": stopping("45s", 61, {"sleep": {"seconds": 7}}),
            "short of another hook": stopping("45s", 84, PROBE),
        }.items()
    },
}
