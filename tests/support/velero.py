"""Back up and restore one job's objects as Velero does with its default settings.

This follows Velero's `pkg/backup/item_backupper.go`, `pkg/restore/restore.go`, the actions for
pods and Jobs in `pkg/restore/actions`, and its default restore priorities.
"""

import copy

from tests.support.kube import API_VERSIONS, ApiError
from tests.support.wait import wait_gone

EXCLUDED = "velero.io/exclude-from-backup"
RESTORE_LABELS = {"velero.io/backup-name": "nightly", "velero.io/restore-name": "nightly-1"}
# The first three have a priority. The rest follow in the alphabetical order of their plurals.
ORDER = (
    *("ServiceAccount", "Pod", "ReplicaSet"),
    *("Deployment", "JobLedger", "Job", "RoleBinding", "Role", "RunRequest", "ScheduledJob"),
)
_RESET = {"generateName", "uid", "resourceVersion", "generation", "creationTimestamp"}
_RESET |= {"ownerReferences"}
_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def objects_of(job, kind):
    if kind == "ScheduledJob":
        return list(filter(None, [job.get()]))
    if kind == "RunRequest":
        requests = job.kube.list(kind, job.namespace)
        return [each for each in requests if each["spec"]["scheduledJobName"] == job.name]
    return job.labelled(kind)


def destroy(job):
    """Delete all that a backup can hold, as the deletion of the namespace would."""

    def delete_what_is_left():
        left = [(k, obj["metadata"]["name"]) for k in reversed(ORDER) for obj in objects_of(job, k)]
        for kind, name in left:
            job.kube.delete(kind, job.namespace, name, propagationPolicy="Background")
        return left

    # The controller may be creating one more, and an API server alone collects no garbage.
    wait_gone("the job's objects", delete_what_is_left)


class Backup:
    def __init__(self, job):
        self._kube = job.kube
        self.objects = {
            kind: [obj for obj in objects_of(job, kind) if _is_backed_up(obj["metadata"])]
            for kind in ORDER
        }

    def into(self, kube):
        """Restore it in another cluster."""
        self._kube = kube
        return self

    def restore(self, kinds=ORDER, *, labels=RESTORE_LABELS, with_status=False):
        """With no `labels` it is another tool, which only creates the objects."""
        for kind in kinds:
            for obj in self.objects[kind]:
                if not _has_completed(kind, obj.get("status", {})):
                    self._create(kind, obj, labels, with_status)

    def _create(self, kind, original, labels, with_status):
        obj = _stripped(kind, original)
        metadata = obj["metadata"]
        metadata["labels"] = metadata.get("labels", {}) | labels
        try:
            self._kube.create(obj)
        except ApiError as error:
            if error.status == 409:  # An object that exists is left as it is.
                return
            raise
        where = kind, metadata["namespace"], metadata["name"]
        try:
            if with_status and "status" in original:
                self._kube.patch(*where, {"status": original["status"]}, "status")
            if labels and (managed := metadata.get("managedFields")):
                self._kube.patch(*where, {"metadata": {"managedFields": managed}})
        except ApiError as error:
            if error.status != 404:
                raise


def _is_backed_up(metadata):
    is_excluded = metadata.get("labels", {}).get(EXCLUDED) == "true"
    return not is_excluded and "deletionTimestamp" not in metadata


def _has_completed(kind, status):
    """A failed Job has no completion time, so it is restored."""
    if kind == "Pod":
        return status.get("phase") in ("Succeeded", "Failed")
    return kind == "Job" and "completionTime" in status


def _stripped(kind, original):
    obj = copy.deepcopy(original) | {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind}
    obj.pop("status", None)
    obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key not in _RESET}
    if kind == "Pod":
        obj["spec"].pop("nodeName", None)
        obj["spec"].pop("priority", None)
    if kind == "Job":
        for label in _UID_LABELS:
            obj["spec"]["selector"]["matchLabels"].pop(label, None)
            obj["spec"]["template"]["metadata"]["labels"].pop(label, None)
    return obj
