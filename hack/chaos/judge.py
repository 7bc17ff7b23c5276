"""Holds what a job itself recorded against its policy, and against what Tickwarden reported."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from hack.chaos.features.base import repeated
from hack.chaos.policies import Policy

MAX_RERUNS = 3


class Attempt(NamedTuple):
    slot: int
    number: int

    def __str__(self) -> str:
        return f"{_instant(self.slot)}#{self.number}"


class Mark(NamedTuple):
    """A line of the job's record: `start`, `beat` or `end`."""

    event: str
    attempt: Attempt
    pod: str
    time: int
    cursor: str = ""  # the saved state that a start found


class Hit(NamedTuple):
    fault: str
    pod: str
    began: float
    ended: float


@dataclass(frozen=True, kw_only=True)
class Evidence:
    policy: Policy
    marks: list[Mark]  # in the order written
    results: dict[Attempt, str]  # from the job's ledger, like `missed`
    missed: set[int]
    hits: list[Hit]
    calm_since: float  # when the last fault ended

    def marked(self, event: str) -> list[Mark]:
        return [mark for mark in self.marks if mark.event == event]


def violations(evidence: Evidence) -> list[str]:
    checks = [_overlapping, _stuck]
    if evidence.policy.mode != "SelfScheduled":  # whose slots are the app's own business
        checks += [_twice, _vanished, _misreported, _against_policy, _cursor, _cut_off, _pod_reused]
    return [problem for check in checks for problem in check(evidence)]


def overlaps(evidence: Evidence) -> Iterator[tuple[Mark, list[Mark]]]:
    """Each start that found the job full, with the starts of the runs that were still going."""
    last_sign = {(mark.attempt, mark.pod): index for index, mark in enumerate(evidence.marks)}
    going: list[Mark] = []
    for index, mark in enumerate(evidence.marks):
        if mark.event == "start":
            going = [each for each in going if last_sign[each.attempt, each.pod] > index]
            if len(going) >= evidence.policy.capacity:
                yield mark, going
            going = [*going, mark]


def _twice(evidence: Evidence) -> Iterator[str]:
    return repeated(mark.attempt for mark in evidence.marked("start"))


def _overlapping(evidence: Evidence) -> Iterator[str]:
    for start, going in overlaps(evidence):
        fenced = [each for each in going if not _is_beyond_fencing(evidence, each, start)]
        if len(fenced) >= evidence.policy.capacity:
            yield f"{start.attempt} started in {start.pod} while {fenced[0].attempt} still ran"


def _is_beyond_fencing(evidence: Evidence, one: Mark, other: Mark) -> bool:
    """The documented limit: of two pods, one was frozen, or cut off and told to go on."""
    excuses = {"sigstop"}
    if evidence.policy.mode == "Job":
        excuses = {"force-delete"}  # Nothing shows any longer that its container still runs.
    elif evidence.policy.when_cut_off == "Continue":
        excuses |= {"cut-off", "force-delete"}  # A pod's token goes with its object.
    return one.pod != other.pod and any(
        hit.fault in excuses
        and hit.pod == one.pod
        and hit.began <= other.time + 1
        and hit.ended + 1 >= one.time
        for hit in evidence.hits
    )


def _vanished(evidence: Evidence) -> Iterator[str]:
    started = {mark.attempt.slot for mark in evidence.marked("start")}
    # A worker can die between a claim and its start.
    cut = {
        each.slot for each, end in evidence.results.items() if end in ("Interrupted", "Replaced")
    }
    for slot in range(min(started, default=0), max(started, default=0), evidence.policy.period):
        if not (slot in started or slot in cut or slot in evidence.missed):
            yield f"{_instant(slot)} neither ran nor was reported"
    for slot in sorted(started & evidence.missed):
        yield f"{_instant(slot)} ran, but was reported as Missed"


def _misreported(evidence: Evidence) -> Iterator[str]:
    for mark in evidence.marked("start"):
        if evidence.results.get(mark.attempt, "Running") == "Running":
            yield f"{mark.attempt} started, but no result was reported"
    ended = {mark.attempt for mark in evidence.marked("end")}
    for attempt, result in evidence.results.items():
        if result == "Succeeded" and attempt not in ended:
            yield f"{attempt} was reported as Succeeded, but never reached its end"


def _against_policy(evidence: Evidence) -> Iterator[str]:
    policy, results = evidence.policy, evidence.results
    reruns = Counter(each.slot for each, result in results.items() if result == "Interrupted")
    again = {"Interrupted": policy.when_interrupted == "Rerun", "Failed": policy.flaky}
    for mark in evidence.marked("start"):
        before = results.get(Attempt(mark.attempt.slot, mark.attempt.number - 1), "")
        if mark.attempt.number > 1 and not again.get(before):
            yield f"{mark.attempt} followed an attempt that was {before or 'not reported'}"
    for attempt, result in results.items():
        is_owed = again.get(result) and reruns[attempt.slot] <= MAX_RERUNS
        is_owed = is_owed and (result == "Interrupted" or attempt.number == 1)
        # The last slots' retries are overtaken by the end of the run.
        is_owed = is_owed and attempt.slot < evidence.calm_since
        if is_owed and Attempt(attempt.slot, attempt.number + 1) not in results:
            yield f"{attempt} was {result}, and was not tried again"
    first = min((mark.attempt.slot for mark in evidence.marks), default=0)
    last = max((mark.attempt.slot for mark in evidence.marks), default=0)
    if policy.misfire == "RunAll" and (lost := [s for s in evidence.missed if first < s < last]):
        yield f"RunAll missed {len(lost)} slots, from {_instant(min(lost))}"


def _cursor(evidence: Evidence) -> Iterator[str]:
    if evidence.policy.concurrency == "Allow" or evidence.policy.mode == "Job":  # no saved state
        return
    saved = ""
    for mark in evidence.marked("start"):
        if evidence.results.get(mark.attempt) == "Succeeded":
            if mark.cursor != saved:
                yield f"{mark.attempt} found the saved state {mark.cursor!r}, not {saved!r}"
            saved = str(mark.attempt)


def _cut_off(evidence: Evidence) -> Iterator[str]:
    """No fault touches the pod of a job that sleeps or renews it."""
    ended = {mark.attempt for mark in evidence.marked("end")}
    for mark in (
        evidence.marked("start") if evidence.policy.sleeps or evidence.policy.renews else ()
    ):
        if mark.attempt not in ended:
            yield f"{mark.attempt} was cut off"


def _pod_reused(evidence: Evidence) -> Iterator[str]:
    for pod, count in Counter(mark.pod for mark in evidence.marked("start")).items():
        if count > 1 and evidence.policy.renews:
            yield f"{count} attempts started in {pod}"


def _stuck(evidence: Evidence) -> Iterator[str]:
    fresh = {mark.attempt for mark in evidence.marked("start") if mark.time > evidence.calm_since}
    if not any(mark.attempt in fresh for mark in evidence.marked("end")):
        yield "no run was completed after the faults had ended"


def _instant(slot: int) -> str:
    return f"{datetime.fromtimestamp(slot, UTC):%Y-%m-%dT%H:%M:%SZ}"
