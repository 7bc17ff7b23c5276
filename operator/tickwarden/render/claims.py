"""Volume claims that a waiting worker keeps from other pods."""

from collections.abc import Iterator, Sequence

from tickwarden.api.errors import FieldProblem
from tickwarden.api.modes import traits_of
from tickwarden.api.objects import Object
from tickwarden.api.scheduledjob import ScheduledJob
from tickwarden.api.volumes import is_shareable


def warnings(job: ScheduledJob, neighbours: Sequence[Object]) -> Iterator[FieldProblem]:
    """For a job that never sleeps, although its author has not asked for that."""
    if not traits_of(job.spec.mode).can_sleep or job.spec.sleep.enabled is not None:
        return
    shareable = []
    for resource in neighbours:
        match resource:
            case {"kind": "PersistentVolumeClaim", "metadata": {"name": name}} if is_shareable(
                resource
            ):
                shareable.append(name)
    if held := [name for name in job.spec.template.spec.claim_names if name not in shareable]:
        yield FieldProblem(
            "spec.template.spec.volumes",
            f"this job does not sleep, so its pod holds the claim {held[0]} all day. If that is"
            " ReadWriteOnce, no pod on another node can use it; use mode: Job, or accept this with"
            " sleep: {enabled: false}",
        )
