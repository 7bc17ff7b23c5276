"""One run's output: from its pod's log while that is whole, and otherwise what was kept."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from tickwarden.api import names
from tickwarden.api.objects import Key, Object, key_of
from tickwarden.kube import trimming
from tickwarden.kube.kinds import OUTPUT, POD
from tickwarden.ledger.format.output import MAX_TAIL_BYTES, KeptOutput, kept_outputs
from tickwarden.ledger.format.state import Run
from tickwarden.oncall.cluster import Cluster
from tickwarden.oncall.errors import (
    ForbiddenError,
    NotFoundError,
    NotStartedError,
    OncallError,
    PodGoneError,
)
from tickwarden.oncall.markers import BEGINNING_LOST, cut_run
from tickwarden.schedule.instants import format_instant
from tickwarden.status.batch_jobs import JOB_UID_LABEL
from tickwarden.status.job_pods import current_container, failed_container
from tickwarden.status.pods import has_ended
from tickwarden.status.runs import instant_in

POLL_SECONDS = 0.5
STATUS_POLLS = 10

Warn = Callable[[str], None]


class Output(NamedTuple):
    run: Run
    source: str  # where the lines are from, for people
    lines: Iterator[bytes]  # raw, so whoever shows them must escape them; empty while it waits


def when_started(open_output: Callable[[], Output], keep_waiting: Callable[[str], bool]) -> Output:
    """`keep_waiting` hears why there is no output yet."""
    while True:
        try:
            return open_output()
        except NotStartedError as error:
            if not keep_waiting(str(error)):
                raise
        time.sleep(POLL_SECONDS)


class Selection(NamedTuple):
    """Which of a run's logs to read, and whether to wait for more of it."""

    follow: bool = False
    container: str | None = None
    job_index: int | None = None


def run_output(cluster: Cluster, job: Object, run: Run, wanted: Selection, warn: Warn) -> Output:
    """`warn` hears why the lines may not be exact."""
    follow, container, index = wanted
    read = partial(_from_pod, cluster, job, run, container, index)
    if run.result == "Running":
        return read(warn, follow=follow)
    try:
        output, first, warnings = _begin_reading(read, warn)
    except OncallError as error:
        try:
            if kept := _kept(cluster, job, run, container, index):
                return kept
        except ForbiddenError:
            if isinstance(error, NotFoundError):
                raise ForbiddenError(
                    f"{error}. Its end may have been kept, but you may not read joboutputs; ask"
                    " for the role tickwarden:output"
                ) from None
        raise
    if BEGINNING_LOST in warnings or not first:
        with contextlib.suppress(ForbiddenError):
            if kept := _kept(cluster, job, run, container, index):
                return kept
    for warning in warnings:
        warn(warning)
    return output._replace(lines=chain(first, output.lines))


def _begin_reading(
    read: Callable[..., Output], warn: Warn
) -> tuple[Output, list[bytes], list[str]]:
    """Reads the first line, which shows whether the log is whole. Warnings until then are held."""
    held: list[str] = []
    listener: Warn = held.append
    output = read(lambda cause: listener(cause), follow=False)
    first = list(islice(output.lines, 1))
    listener = warn
    return output, first, held


def _kept(
    cluster: Cluster, job: Object, run: Run, container: str | None, index: int | None
) -> Output | None:
    # Only the log of the pod that a failed run names is kept. Its name ends in INDEX-SUFFIX.
    if index is not None and (run.result != "Failed" or run.pod.split("-")[-2:-1] != [str(index)]):
        return None
    try:
        stored = cluster.get(OUTPUT, key_of(job))
    except ForbiddenError:
        raise
    except OncallError:
        return None
    for kept in kept_outputs(stored, job["metadata"]["uid"]):
        if kept.is_of(run) and container in (None, kept.container):
            return Output(run, _describe(kept), iter(kept.content.splitlines(keepends=True)))
    return None


def _describe(kept: KeptOutput) -> str:
    whose = f" of container {kept.container}" if kept.container else ""
    if kept.container and not kept.is_from_log:
        return f"the kept output{whose}, which may be only its last lines"
    cut = f", which is only the last {MAX_TAIL_BYTES // 1024} KiB"
    return f"the kept output{whose}{cut if kept.is_cut else ''}"


def _from_pod(
    cluster: Cluster,
    job: Object,
    run: Run,
    container: str | None,
    index: int | None,
    warn: Warn,
    *,
    follow: bool,
) -> Output:
    key = key_of(job)
    pod = _pod_of(cluster, job, run) if index is None else _pod_at(cluster, key, run, index)
    where, worker = key_of(pod), trimming.worker_container(pod)
    if worker and container in (None, worker):
        pod = _once_reported(cluster, pod, worker)
        started = run.started or run.ended or 0
        previous = _is_in_previous_container(pod, worker, started)
        lines = cluster.log_lines(
            where,
            follow=follow and not previous,
            container=worker,
            previous=str(previous).lower(),
            sinceTime=format_instant(max(started - 0.1, 0)),
        )
        lines = cut_run(lines, run.key(*key), run.attempt, run.check, warn)
        return Output(run, f"the log of pod {where.name}", lines)
    name = _started_container(pod, run, container)
    if worker:
        warn(f"{name} is not the job's container, so this is its whole log in that pod")
    lines = cluster.log_lines(where, follow=follow, container=name)
    if follow and not container:
        lines = chain(lines, _later_containers(cluster, pod, name, warn))
    return Output(run, f"the log of container {name} in pod {where.name}{index_note(pod)}", lines)


def index_note(pod: Object) -> str:
    """One index can succeed in a run that fails."""
    index = pod["metadata"].get("annotations", {}).get(names.INDEX_ANNOTATION)
    phase = pod.get("status", {}).get("phase", "Pending")
    return f" (index {index}: {phase})" if index else ""


def _later_containers(cluster: Cluster, pod: Object, first: str, warn: Warn) -> Iterator[bytes]:
    """After an init container, the next ones and then the job's, as each starts."""
    trimmed, where = trimming.pod(pod), key_of(pod)
    order = [*trimmed["setupContainers"], trimmed["jobContainers"][0]]
    for name in order[order.index(first) + 1 :] if first in order else ():
        while (current := cluster.get(POD, where)) and not _has_started(current, name):
            if has_ended(trimming.pod(current)):
                return
            yield b""
            time.sleep(POLL_SECONDS)
        if not current:
            return
        warn(f"the output continues with container {name}")
        yield from cluster.log_lines(where, follow=True, container=name)


def _once_reported(cluster: Cluster, pod: Object, container: str) -> Object:
    """A run can end before the kubelet has reported its container. Until then there is no log."""
    for _ in range(STATUS_POLLS):
        if _has_started(pod, container):
            break
        time.sleep(POLL_SECONDS)
        pod = cluster.get(POD, key_of(pod)) or pod
    return pod


def _has_started(pod: Object, container: str) -> bool:
    status = _status_of(pod, container)
    return any(_start_of(status.get(state, {})) for state in ("state", "lastState"))


def _pod_of(cluster: Cluster, job: Object, run: Run) -> Object:
    key = key_of(job)
    # The ledger names a Job's pod only when the job's own container has started, and a Job can
    # replace its pod.
    if run.job and (pods := _pods_of_batch_job(cluster, key.namespace, run)):
        return max(pods, key=lambda pod: _preference(pod, run))
    if run.pod and (pod := cluster.get(POD, Key(key.namespace, run.pod))):
        return pod
    if run.result == "Running" and (run.job or not run.pod):
        raise NotStartedError(
            f"pod {run.pod} was deleted, and the run has no new pod yet"
            if run.pod
            else "the run's pod has not been created yet"
        )
    if not run.pod and run.began:
        raise PodGoneError(f"the pods of Job {run.job} are gone, and their logs with them")
    if not run.pod:
        raise NotFoundError("the run had no pod, so it has no output; `tickwarden why` says why")
    is_own_pod = run.job or job["spec"].get("mode") == "Job"
    raise PodGoneError(
        f"pod {run.pod} is gone, and its log with it; search your log store for"
        f" {'that pod' if is_own_pod else run.key(*key)}"
    )


def _pod_at(cluster: Cluster, job: Key, run: Run, index: int) -> Object:
    """The latest pod of one index."""
    pods = _pods_of_batch_job(cluster, job.namespace, run)
    indexes = [pod["metadata"].get("annotations", {}).get(names.INDEX_ANNOTATION) for pod in pods]
    if own := [pod for pod, each in zip(pods, indexes, strict=True) if each == str(index)]:
        return max(own, key=lambda pod: pod["metadata"]["creationTimestamp"])
    if not run.job or (pods and not any(indexes)):
        raise NotFoundError("the run is not an Indexed Job; leave out --index")
    if run.result == "Running":
        raise NotStartedError(f"index {index} has no pod yet")
    raise NotFoundError(f"Job {run.job} has no pod with index {index}, or that pod is gone")


def _pods_of_batch_job(cluster: Cluster, namespace: str, run: Run) -> list[Object]:
    """By UID, because a later Job can have the same name."""
    if not run.job_uid:
        return []
    return cluster.list(POD, namespace, labelSelector=f"{JOB_UID_LABEL}={run.job_uid}")


def _preference(pod: Object, run: Run) -> tuple[bool, bool, bool, str]:
    metadata = pod["metadata"]
    stays = "deletionTimestamp" not in metadata
    is_at_work = run.result == "Running" and pod.get("status", {}).get("phase") == "Running"
    return stays, is_at_work, metadata["name"] == run.pod, metadata["creationTimestamp"]


def _started_container(pod: Object, run: Run, wanted: str | None) -> str:
    """By default the container that failed, or the init container that runs, or the job's."""
    present = [each["name"] for each in pod["spec"].get("initContainers", [])]
    present += [each["name"] for each in pod["spec"]["containers"]]
    if wanted not in (None, *present):
        raise NotFoundError(
            f"the pod has no container {wanted!r}; choose from {', '.join(present)}"
        )
    trimmed = trimming.pod(pod)
    failed = None if run.result == "Succeeded" else failed_container(trimmed)
    name = wanted or failed or current_container(trimmed)
    if _has_started(pod, name):
        return name
    if run.result == "Running":
        raise NotStartedError(f"container {name} has not started yet")
    raise NotFoundError(f"container {name} never started; `tickwarden why` says why")


def _status_of(pod: Object, name: str) -> Object:
    status = pod.get("status", {})
    statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == name), {})


def _is_in_previous_container(pod: Object, name: str, started: float) -> bool:
    status = _status_of(pod, name)
    current, last = _start_of(status.get("state", {})), _start_of(status.get("lastState", {}))
    if last is None or (current is not None and current <= started):
        return False
    if started < last:
        raise NotFoundError(
            "the container has restarted more than once since that run, and its log is gone"
        )
    return True


def _start_of(state: Object) -> float | None:
    return instant_in(state.get("running") or state.get("terminated") or {}, "startedAt")
