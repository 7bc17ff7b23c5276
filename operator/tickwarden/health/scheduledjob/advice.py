"""What can be wrong with a ScheduledJob, and what to do about it. The causes' names are public."""

from collections.abc import Sequence

from tickwarden.api import names
from tickwarden.api.objects import Key
from tickwarden.health.findings import MISSING_REFERENCE, Advice, Finding

_EDIT = "kubectl edit sj {name} -n {ns}"
_PODS = f"kubectl describe pods -l {names.JOB_LABEL}={{name}} -n {{ns}}"
_POD_LOG = f"kubectl logs -l {names.JOB_LABEL}={{name}} --tail=30 -n {{ns}}"
_STOP = ("tickwarden logs {name} --follow -n {ns}", "tickwarden cancel {name} -n {ns}")
_HISTORY = "tickwarden history {name} -n {ns}"
_RUN = "tickwarden run {name} --wait -n {ns}"
_LOGS = "tickwarden logs {name} --failed -n {ns}"
_WHY_OTHER = "tickwarden why {other} -n {ns}"
_RETRY = "tickwarden retry {name} --wait -n {ns}"

_ADVICE = {
    "ControllerDown": Advice(
        "Unknown",
        "The controller is down, is very busy, or does not watch this namespace",
        "Workers continue with their current plan. Edits, requests, Job mode, sleeping workers and"
        " the status wait for the controller. Tell whoever runs it, or look at its pods. Its chart"
        " must have scheduledJobs.enabled=true.",
        ("kubectl get pods -A -l app.kubernetes.io/name=tickwarden",),
    ),
    "InvalidSpec": Advice(
        "Invalid",
        "The spec is invalid",
        "Correct what the message names. Until then the last valid spec, if any, is used.",
        (_EDIT,),
    ),
    "InvalidDependency": Advice(
        "Invalid",
        "A job in spec.after cannot be waited for",
        "Create that job, or correct spec.after. Until then, this job's slots wait and are missed.",
        (_EDIT,),
    ),
    "DeploymentMissing": Advice(
        "Invalid",
        "The Deployment in spec.templateFrom does not exist",
        "Create it, or correct the name. No run starts from the pod of a deleted Deployment.",
        ("kubectl get deployments -n {ns}", _EDIT),
    ),
    "WaitingForRollout": Advice(
        "NotReady",
        "The Deployment in spec.templateFrom has not finished a rollout",
        "The job recovers by itself when it has. If that takes long, fix or undo the rollout.",
        ("kubectl get deployments,replicasets -n {ns}",),
    ),
    "NameTaken": Advice(
        "Invalid",
        "Another object has a name that the job needs",
        "Rename the job, or remove that object.",
    ),
    "ApiRefused": Advice(
        "NotReady",
        "The API server refused one of the job's objects",
        "Check quotas, admission policies and the controller's roles.",
    ),
    "InternalError": Advice(
        "NotReady",
        "The controller failed on this job",
        "Report it with the traceback from the controller's log. You can still suspend the job.",
        ("kubectl get pods -A -l app.kubernetes.io/name=tickwarden",),
    ),
    "LedgerUnreadable": Advice(
        "NotReady",
        "The job's ledger cannot be read",
        "Find what writes to it, which may be the job itself.",
        ("kubectl get jobledger {name} -o yaml --show-managed-fields -n {ns}",),
    ),
    "ImagePullFailed": Advice(
        "NotReady",
        "The image cannot be pulled",
        "Correct the image's name or tag, or add its pull secret.",
        (_EDIT,),
    ),
    "Unschedulable": Advice(
        "NotReady",
        "No node can take the pod",
        "Lower its requests, loosen its selectors, or add a node.",
        (_EDIT, "kubectl describe nodes"),
    ),
    "QuotaExceeded": Advice(
        "NotReady",
        "The namespace's quota has no room for the pod",
        "Raise the quota, free some of it, or lower the pod's requests.",
        ("kubectl describe resourcequota -n {ns}",),
    ),
    "PodRefused": Advice(
        "NotReady",
        "The cluster refused the pod",
        "Change the template, or the policy that the message names.",
        (_EDIT,),
    ),
    "ContainerCannotStart": Advice(
        "NotReady",
        "A container cannot start",
        "Correct what the message names, such as a missing Secret or key, or the securityContext.",
        (_PODS,),
    ),
    "MissingReference": MISSING_REFERENCE,
    "CrashLoop": Advice(
        "NotReady",
        "A container keeps crashing",
        "Read its log, then correct its command or settings.",
        (f"{_POD_LOG} -c {{container}}", _PODS),
    ),
    "OutOfMemory": Advice(
        "Failing",
        "It ran out of memory",
        "Raise the container's resources.limits.memory.",
        (_EDIT,),
    ),
    "ClockSkew": Advice(
        "NotReady", "The node's clock is wrong", "Fix the node's clock (check NTP)."
    ),
    "NodeLost": Advice(
        "NotReady",
        "The pod's node is down or cut off",
        "Bring the node back. If you are sure that the machine is off, delete the Node or give it"
        " the taint node.kubernetes.io/out-of-service:NoExecute. The job then continues.",
        ("kubectl get nodes",),
    ),
    "RecentNodeLoss": Advice(
        "Healthy", "The job's node was lost in the last 24 hours", "", ("kubectl get nodes",)
    ),
    "WorkerStarting": Advice(
        "Starting",
        "The pod is not ready yet",
        "If this lasts over a minute, read its Events.",
        (_PODS,),
    ),
    "WakeTooSlow": Advice(
        "NotReady",
        "The pod takes longer to start than sleep.wakeBefore",
        "Find the slow step in its Events, such as the image pull. Raise sleep.wakeBefore.",
        (_PODS, _EDIT),
    ),
    "NotReady": Advice(
        "NotReady", "The job is not ready", "Read its Events and its pods'.", (_PODS,)
    ),
    "HeldByPod": Advice(
        "Starting",
        "Another pod has the job's lease",
        "Wait: the next pod takes over when this one ends, or one fencing.lease after its last"
        " renewal. If its node is lost, make sure that the machine is off.",
        (f"kubectl get pods -l {names.JOB_LABEL}={{name}} -o wide -n {{ns}}",),
    ),
    "HeldByRun": Advice(
        "Healthy",
        "An earlier run is still in progress",
        "Let it end, or cancel it. Set spec.timeout for next time.",
        _STOP,
    ),
    "RunTooLong": Advice(
        "Stuck",
        "A run is taking too long",
        "Read its output. If it hangs, cancel it, and set spec.timeout for next time.",
        _STOP,
    ),
    "HeartbeatStale": Advice(
        "Stuck",
        "The worker has stopped renewing its lease",
        "Check its pod and its node.",
        (_PODS,),
    ),
    "QueueStuck": Advice(
        "Stuck",
        "The queue of requests does not move",
        "Slots go before requests, so look for runs that leave no time between slots.",
        (_HISTORY,),
    ),
    "NoRecentSuccess": Advice(
        "Stuck",
        "No run has succeeded for a long time",
        "Find the run that does not end. If long runs are normal, say how long with"
        " alerts.maxDuration.",
        (_HISTORY,),
    ),
    "ProgressLagging": Advice(
        "Lagging",
        "The job is falling behind",
        "Check that each run saves processedUntil, and that it keeps up with its input.",
        (_HISTORY,),
    ),
    "RunSlowerThanUsual": Advice(
        "Lagging",
        "A run is slower than usual",
        "Find out when the runs became slower, and what changed then.",
        (_HISTORY, "tickwarden logs {name} -n {ns}"),
    ),
    "MemoryNearLimit": Advice(
        "Healthy",
        "A run came close to the memory limit",
        "Raise the container's resources.limits.memory, before a run is killed.",
        (_EDIT,),
    ),
    "NeverFires": Advice(
        "Invalid",
        "The job will never run",
        "Correct its dates or its calendars. To run it only on request, remove its schedule.",
        (_EDIT,),
    ),
    "NoEvidence": Advice("Unknown", "Its health cannot be judged", "The next run will show it."),
    "DependencyNotMet": Advice(
        "Waiting",
        "A job that this one runs after has not succeeded",
        "Make that slot succeed before the wait ends. The jobs after it then continue.",
        (_WHY_OTHER, "tickwarden retry {other} --slot {slot} -n {ns}"),
    ),
    "WaitingForJobs": Advice("Waiting", "It is waiting for another job", "", (_WHY_OTHER,)),
    "WaitingForGroup": Advice(
        "Waiting",
        "It is waiting for a place in its concurrency group",
        "Wait, or cancel a run that holds a place. To allow more runs, raise the limit in every job"
        " of the group.",
        (_WHY_OTHER,),
    ),
    "WaitingForQueue": Advice(
        "Waiting",
        "Its Job is waiting for a queue",
        "Wait, or check the queue's name and quota. If a person suspended the Job, resume it. After"
        " an edit, cancel the run, because its Job keeps the old settings.",
        ("kubectl describe job {job_name} -n {ns}",),
    ),
    "RunMissing": Advice(
        "Missing",
        "A run is overdue, and no cause was found",
        "Read the job's Events, and its worker's log. If the worker cannot reach the API server,"
        " check network policies.",
        ("kubectl describe sj {name} -n {ns}", _POD_LOG),
    ),
    "NotReported": Advice(
        "Missing",
        "The app has not reported a run",
        "See whether it ran. If it did, it must call $TICKWARDEN_PING_URL, plus /NAME for a check.",
        (_POD_LOG,),
    ),
    "LedgerRecovered": Advice(
        "Starting",
        "The job's ledger was lost, and has been recovered",
        "Wait: nothing starts for one fencing.lease, in case a run is still in progress.",
    ),
    "RunFailed": Advice(
        "Failing",
        "The last run failed",
        "Read its output; run it again once it can succeed.",
        (_LOGS, _RETRY),
    ),
    "RunReplaced": Advice(
        "Failing",
        "The last run was replaced before it had ended",
        "Make it faster, run it less often, or use concurrencyPolicy: Forbid. If it is meant to run"
        " until it is replaced, set alerts.replacedIsSuccess.",
        (_LOGS, _EDIT),
    ),
    "ServiceFailed": Advice(
        "NotReady",
        "The service has failed",
        "Read its log.",
        (_POD_LOG,),
    ),
    "Suspended": Advice(
        "Suspended",
        "The job is suspended",
        "Resume it. Slots that passed meanwhile do not run.",
        ("tickwarden resume {name} -n {ns}",),
    ),
    "Standby": Advice("Standby", "The job stands by"),
    "CronJobActive": Advice(
        "Standby",
        "The CronJob of the same name runs the slots",
        "To switch to this job, suspend the CronJob with the command below, or in Git. To stay with"
        " the CronJob, suspend or delete this job. If they are different jobs, annotate this one"
        f" with {names.IGNORE_CRONJOB_ANNOTATION}=true instead.",
        ('kubectl patch cronjob {name} -p \'{{"spec":{{"suspend":true}}}}\' -n {ns}',),
    ),
    "HeldByCronJob": Advice(
        "Healthy",
        "The CronJob's last run is still in progress",
        "Let it end, or delete its Job.",
        ("kubectl delete job {jobs} --ignore-not-found -n {ns}",),
    ),
    "OtherCluster": Advice("Standby", "This cluster does not run the job"),
    "NoOwner": Advice(
        "Missing",
        "No cluster runs the job",
        "If the cluster that should own the namespace is alive, repair it there. If it is gone, or"
        " if it is this one, take over.",
        ("tickwarden takeover -n {ns}",),
    ),
    "HandoverUnfinished": Advice(
        "Missing",
        "A handover has stopped half way",
        "Run `tickwarden handover` again, in either direction. If the other cluster is gone, run"
        " `tickwarden takeover --force` in this one.",
    ),
    "StoreUnreachable": Advice(
        "NotReady",
        "The controller cannot use clusters.store",
        "Read the controller's log. Check its credentials, its network and the bucket.",
        ("kubectl get pods -A -l app.kubernetes.io/name=tickwarden",),
    ),
    "NoReservation": Advice(
        "Starting",
        "The cluster has not reserved the job's slots",
        "If this lasts, check that the controller is running.",
        ("kubectl get pods -A -l app.kubernetes.io/name=tickwarden",),
    ),
    "CalendarClosed": Advice(
        "Healthy",
        "A calendar is closed",
        "If it should be open, edit the calendar. A request runs the job even while it is closed.",
        (_RUN,),
    ),
    "Cancelled": Advice("Healthy", "The last run was cancelled"),
    "HeartbeatRestart": Advice(
        "Healthy",
        "The job lost its heartbeat in the last 24 hours",
        "Read its log from that time to find out why it hung.",
        (f"kubectl logs -l {names.JOB_LABEL}={{name}} --previous --tail=30 -n {{ns}}",),
    ),
    "RetryPending": Advice("Healthy", "A retry is waiting for its backoff"),
    "RequestScheduled": Advice("Healthy", "A request is waiting for its time"),
    "SlotsMissed": Advice(
        "Healthy",
        "Slots were missed",
        "If their work is still needed, run them. The problem ends when the last one, or a later"
        " slot, succeeds.",
    ),
    "NoSlots": Advice(
        "Healthy", "No run is scheduled", "Edit its schedule, or run it now.", (_EDIT, _RUN)
    ),
    "Healthy": Advice("Healthy", "Nothing is wrong"),
}
CAUSES = tuple(_ADVICE)
_OTHER = Advice("Unknown", "The job has a problem")


def finding(cause: str, job: Key, detail: str, **words: str | Sequence[str]) -> Finding:
    """A stored cause may be a newer release's."""
    return _ADVICE.get(cause, _OTHER).finding(cause, job, detail, **words)
