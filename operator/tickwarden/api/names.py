"""The API's group, kinds, labels and annotations."""

GROUP = "tickwarden.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
CATEGORY = "tickwarden"

JOB_KIND = "ScheduledJob"
JOB_PLURAL = "scheduledjobs"
CALENDAR_KIND = "JobCalendar"
CALENDAR_PLURAL = "jobcalendars"
CLUSTER_CALENDAR_KIND = "ClusterJobCalendar"
CLUSTER_CALENDAR_PLURAL = "clusterjobcalendars"
LEDGER_KIND = "JobLedger"
LEDGER_PLURAL = "jobledgers"
OUTPUT_KIND = "JobOutput"
OUTPUT_PLURAL = "joboutputs"
GROUP_KIND = "ConcurrencyGroup"
GROUP_PLURAL = "concurrencygroups"
REQUEST_KIND = "RunRequest"
REQUEST_PLURAL = "runrequests"
OWNERSHIP_KIND = "JobOwnership"
OWNERSHIP_PLURAL = "jobownerships"
OWNERSHIP_NAME = "jobs"  # A namespace has one JobOwnership.
WATCH_KIND = "CronJobWatch"
WATCH_PLURAL = "cronjobwatches"
WATCH_NAME = "cronjobs"  # A namespace has one CronJobWatch.
HISTORY_KIND = "JobHistory"
HISTORY_PLURAL = "jobhistories"

USER_KINDS = (JOB_KIND, CALENDAR_KIND, CLUSTER_CALENDAR_KIND, REQUEST_KIND)
INTERNAL_KINDS = (LEDGER_KIND, OUTPUT_KIND, GROUP_KIND, WATCH_KIND, HISTORY_KIND, OWNERSHIP_KIND)

# The names that Kubernetes allows: for most objects, and for namespaces and containers.
_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DOTTED_NAME = f"^{_WORD}([.]{_WORD})*$"  # CEL has no look-ahead, so this leaves out the length.
OBJECT_NAME = f"(?!.{{254}}){DOTTED_NAME}"
SHORT_NAME = f"(?!.{{64}}){_WORD}"
NO_SUCH_NAME = (
    "no object can have this name; use at most 253 lower-case letters, digits, '-' and '.', with a"
    " letter or digit at each end"
)

JOB_LABEL = f"{GROUP}/job"
RESULT_LABEL = f"{GROUP}/result"  # on a finished RunRequest: Complete or Failed
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
MANAGED_BY = "tickwarden"

# Velero leaves an object with the first out of its backups, and puts the second on each copy.
NO_BACKUP_LABELS = {"velero.io/exclude-from-backup": "true"}
RESTORED_LABEL = "velero.io/restore-name"

# On a JobHistory: the kind of its job, whether it was set aside, and since when it has had no job.
HISTORY_OF_LABEL = f"{GROUP}/history-of"
DAMAGED_LABEL = f"{GROUP}/damaged"
JOB_GONE_ANNOTATION = f"{GROUP}/job-gone"

# On a worker's pod: the UID of its job, and the hash of everything that makes the pod.
JOB_UID_ANNOTATION = f"{GROUP}/job-uid"
POD_HASH_ANNOTATION = f"{GROUP}/pod-hash"
# On a Deployment: the hash of the user's share of the pod, which an operator upgrade leaves alone.
TEMPLATE_HASH_ANNOTATION = f"{GROUP}/template-hash"
# On a Deployment: when its worker was last woken before its pod had been removed.
WOKEN_ANNOTATION = f"{GROUP}/woken"

# On a batch/v1 Job: the attempt that it is for, the hash of all that it was made from, and
# whether it was ever resumed. On its pod: the job's container, if the spec names one.
ATTEMPT_ANNOTATION = f"{GROUP}/attempt"
FINGERPRINT_ANNOTATION = f"{GROUP}/fingerprint"
RESUMED_ANNOTATION = f"{GROUP}/resumed"
CONTAINER_ANNOTATION = f"{GROUP}/container"
RUN_KEY_ANNOTATION = f"{GROUP}/run-key"  # also on its pod, for log collectors
HELD_ANNOTATION = f"{GROUP}/held"  # the fields that the Job gets only once its attempt is claimed

# Kubernetes' and Kueue's own.
SCHEDULED_AT_ANNOTATION = "batch.kubernetes.io/cronjob-scheduled-timestamp"
INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

# What users write on a ScheduledJob, and on a RunRequest.
CANCEL_ANNOTATION = f"{GROUP}/cancel"
SUSPENDED_BY_ANNOTATION = f"{GROUP}/suspended-by"
SUSPEND_REASON_ANNOTATION = f"{GROUP}/suspend-reason"
RESUMED_BY_ANNOTATION = f"{GROUP}/resumed-by"
REQUESTED_BY_ANNOTATION = f"{GROUP}/requested-by"
REQUEST_REASON_ANNOTATION = f"{GROUP}/reason"
# On a RunRequest that `tickwarden handover` creates again. See clusters/requests.py.
MOVES_TO_ANNOTATION = f"{GROUP}/moves-to"  # the UID of the JobOwnership where its copy belongs
MOVED_AS_ANNOTATION = f"{GROUP}/moved-as"  # the name of its copy, once that exists
COPY_OF_ANNOTATION = f"{GROUP}/copy-of"  # on that copy: the name of the request


# On a CronJob. Users write these, except the last, which `migrate` of release 0.2.0 wrote.
WATCH_ANNOTATION = f"{GROUP}/watch"
GRACE_ANNOTATION = f"{GROUP}/grace"
MAX_DURATION_ANNOTATION = f"{GROUP}/max-duration"
REPLACED_IS_SUCCESS_ANNOTATION = f"{GROUP}/replaced-is-success"
NOTIFY_ANNOTATION = f"{GROUP}/notify"
IGNORE_CRONJOB_ANNOTATION = f"{GROUP}/ignore-cronjob"  # or on the ScheduledJob of its name
KEEP_OUTPUT_ANNOTATION = f"{GROUP}/keep-output"
MIGRATION_ANNOTATION = f"{GROUP}/migration"
CRONJOB_ANNOTATIONS = (
    WATCH_ANNOTATION,
    GRACE_ANNOTATION,
    MAX_DURATION_ANNOTATION,
    REPLACED_IS_SUCCESS_ANNOTATION,
    NOTIFY_ANNOTATION,
    IGNORE_CRONJOB_ANNOTATION,
    KEEP_OUTPUT_ANNOTATION,
    MIGRATION_ANNOTATION,
)
# On a ScheduledJob: the UID of the CronJob that `tickwarden migrate` made it from.
MIGRATED_FROM_ANNOTATION = f"{GROUP}/migrated-from"
ROLLED_BACK_ANNOTATION = f"{GROUP}/rolled-back"  # `migrate --rollback` has suspended it

# The managers of a CronJob's `status.lastScheduleTime`, when the controller has written it.
RESERVING_MANAGER = "tickwarden-reserved"  # the ScheduledJob runs that slot
HOLDING_MANAGER = "tickwarden-held"  # that slot waits for the ScheduledJob's last run
RELEASING_MANAGER = "tickwarden-released"  # the CronJob runs every later slot
SLOT_MANAGERS = (RESERVING_MANAGER, HOLDING_MANAGER, RELEASING_MANAGER)


def ignores_cronjob(annotations: dict[str, str]) -> bool:
    return annotations.get(IGNORE_CRONJOB_ANNOTATION, "").strip().lower() == "true"


def child_labels(job_name: str) -> dict[str, str]:
    """The marker that an object must carry for the controller to treat it as this job's."""
    return {JOB_LABEL: job_name, MANAGED_BY_LABEL: MANAGED_BY}


def cluster_calendar_id(name: str) -> str:
    """What a plan and its messages call it, so that it differs from a JobCalendar of that name."""
    return f"{CLUSTER_CALENDAR_KIND}/{name}"


def identity_name(job_name: str) -> str:
    """The name of a job's Role and RoleBinding, and of its service account if we make one."""
    return f"tickwarden-{job_name}"
