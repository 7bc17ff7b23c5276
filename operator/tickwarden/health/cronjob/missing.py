"""When a CronJob's next Job is overdue, by the rules of the CronJob controller.

That controller creates a Job for the newest slot after `lastScheduleTime` as soon as it can, as
after a run that held the slot back. It drops the slot once `startingDeadlineSeconds` has passed.
After an edit of the schedule it does nothing until the next slot. The API server does not record
which field an edit changed, so every edit is taken for such a one.
"""

from tickwarden.cronjobs.evidence import CronJobEvidence
from tickwarden.health.cronjob.advice import Symptom, finding, live_log
from tickwarden.health.findings import Finding
from tickwarden.status.times import zoned


def next_job(evidence: CronJobEvidence) -> Symptom | None:
    cronjob = evidence.cronjob
    last = max(evidence.last_slot or 0, cronjob.created or 0)
    # A run that holds slots back is evidence enough, and an edit does not end it.
    edited = 0 if evidence.blocking_job else cronjob.edited or 0
    after, busy_until = max(last, edited), _busy_until(evidence)
    if cronjob.starting_deadline is not None:
        after = max(after, busy_until)
    if (slot := evidence.slot_after(after)) is None:
        return None
    deadline = max(slot, edited, busy_until) + evidence.settings.grace
    return Symptom("RunMissing", deadline, _why_missing(evidence, slot))


def may_follow_an_edit(evidence: CronJobEvidence) -> bool:
    """Whether an edit at an unknown time is a likely reason for a slot without a Job."""
    cronjob, last = evidence.cronjob, evidence.last_slot
    if cronjob.edited is not None or evidence.blocking_job:
        return False
    ran_on_this_schedule = last and (evidence.slots.period or evidence.slot_after(last - 1) == last)
    return not ran_on_this_schedule or cronjob.starting_deadline is not None


def _busy_until(evidence: CronJobEvidence) -> float:
    """Under Forbid, a run within the limit that its author set may hold later slots back."""
    slot, limit = evidence.last_slot, evidence.run_limit
    if evidence.cronjob.policy != "Forbid" or not slot:
        return 0
    known = filter(None, [*evidence.runs, evidence.last_finished])
    run = next((run for run in known if run.slot == slot), None)
    # Once it has ended, the slots that the policy skipped behind it are no problem.
    if run and run.ended:
        return run.ended
    if not run and (success := evidence.last_success or 0) >= slot:
        return success
    return ((run.started or run.created) if run else slot) + limit if limit else 0


def _why_missing(evidence: CronJobEvidence, slot: float) -> Finding:
    cronjob = evidence.cronjob
    missing = f"No Job was created for {zoned(slot, evidence.slots.zone)}"
    if job := evidence.blocking_job:
        detail = f"{missing}, because Job {job} has not ended and concurrencyPolicy is Forbid."
        pod = evidence.working_pod(job)
        if queues := [run.queue for run in evidence.in_progress[:1] if run.is_queued]:
            detail += f" It waits in the queue {queues[0]}."
        elif pod and pod.init:
            detail += f" Its init container {pod.init} is still running."
        elif cronjob.sidecar:
            detail += f" Its sidecar {cronjob.sidecar} may keep it running."
        return finding("HeldByRun", cronjob.key, detail, jobs=job, **live_log(pod))
    if event := evidence.warning_about("CronJob", cronjob.name, since=slot):
        cause = "JobRefused" if event.reason == "FailedCreate" else "JobNotCreated"
        return finding(cause, cronjob.key, f"{missing}: {event.message}")
    detail = f"{missing}."
    if (seconds := cronjob.starting_deadline) is not None:
        detail += (
            f" Kubernetes drops a slot that is over {seconds}s late (startingDeadlineSeconds)."
        )
    return finding("JobNotCreated", cronjob.key, detail)
