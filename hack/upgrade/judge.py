"""Compares what a job itself recorded with what an upgrade and a rollback promise."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

HISTORY_LIMIT = 100
_BROKEN_GATES = {
    "early": "began before the job that it follows had ended",
    "crowded": "began while another job held the group's only place",
}


class Mark(NamedTuple):
    """A line of the job's record."""

    event: str  # "start", "end", or a key of _BROKEN_GATES
    key: str  # the run key, or a name that a SelfScheduled app made up
    pod: str
    item: str = ""  # the parameter of a request
    saved: str = ""  # the saved state that a start found


@dataclass(frozen=True, kw_only=True)
class Evidence:
    marks: list[Mark]  # in the order written
    period: int | None  # seconds between slots; None if the app schedules itself
    has_saved_state: bool
    requests: dict[str, str]  # each item that was asked for, and its RunRequest's last phase
    histories: list[list[dict[str, Any]]]  # status.recentRuns before each step, and at the end
    totals: dict[str, int]  # from the ledger, at the end
    ledger_uids: set[str]
    recovered: bool

    def marked(self, event: str) -> list[Mark]:
        return [mark for mark in self.marks if mark.event == event]


def violations(evidence: Evidence) -> list[str]:
    if not evidence.marked("end"):
        return ["the job recorded no whole run"]
    checks = (_doubled, _lost_slots, _cut_off, _gates, _requests, _saved_state, _history, _ledger)
    return [problem for check in checks for problem in check(evidence)]


def _doubled(evidence: Evidence) -> Iterator[str]:
    for key, count in Counter(mark.key for mark in evidence.marked("start")).items():
        if count > 1:
            yield f"{key} started {count} times"


def _lost_slots(evidence: Evidence) -> Iterator[str]:
    if evidence.period is None:
        return
    slots = {
        int(datetime.fromisoformat(mark.key.rpartition("/")[2]).timestamp())
        for mark in evidence.marked("start")
        if not mark.item
    }
    if not slots:
        yield "no slot ran"
        return
    for slot in range(min(slots), max(slots), evidence.period):
        if slot not in slots:
            yield f"the slot {datetime.fromtimestamp(slot, UTC):%Y-%m-%dT%H:%M:%SZ} never ran"


def _cut_off(evidence: Evidence) -> Iterator[str]:
    for mark, following in zip_longest(evidence.marks, evidence.marks[1:]):
        end = Mark("end", mark.key, mark.pod)
        if mark.event == "start" and following != end:
            how = "overlapped another run" if end in evidence.marks else "was cut off"
            yield f"{mark.key} {how}"


def _gates(evidence: Evidence) -> Iterator[str]:
    for event, words in _BROKEN_GATES.items():
        yield from (f"{mark.key} {words}" for mark in evidence.marked(event))


def _requests(evidence: Evidence) -> Iterator[str]:
    started = Counter(mark.item for mark in evidence.marked("start"))
    for item, phase in evidence.requests.items():
        if started[item] != 1:
            yield f"the request {item} ran {started[item]} times"
        if phase != "Complete":
            yield f"the request {item} is {phase}, not Complete"


def _saved_state(evidence: Evidence) -> Iterator[str]:
    if not evidence.has_saved_state:
        return
    for before, mark in pairwise(evidence.marked("start")):
        if json.dumps(before.key) not in mark.saved:
            yield f"{mark.key} found the saved state {mark.saved!r}, not that of {before.key}"


def _history(evidence: Evidence) -> Iterator[str]:
    ends, last_due = evidence.marked("end"), _due_at_the_end(evidence)
    totals = dict(Counter(evidence.totals) - Counter(Missed=sum(r["count"] for r in last_due)))
    if totals != {"Succeeded": len(ends)}:
        yield f"the job completed {len(ends)} runs, but its totals are {totals}"
    if (listed := len(evidence.histories[-1])) != min(len(ends) + len(last_due), HISTORY_LIMIT):
        yield f"the job completed {len(ends)} runs, but its history has {listed}"
    # A rollback removes the fields that the release lacks, so the first history sets the fields.
    fields = {field for run in evidence.histories[0] for field in run}
    for earlier, later in pairwise(evidence.histories):
        kept = [{field: run.get(field) for field in fields} for run in later]
        for run in earlier:
            has_aged_out = len(later) == HISTORY_LIMIT and _began(run) <= min(map(_began, later))
            is_kept = {field: run.get(field) for field in fields} in kept
            if run["result"] != "Running" and not (is_kept or has_aged_out):
                yield f"the history lost or changed {run}"


def _due_at_the_end(evidence: Evidence) -> list[dict[str, Any]]:
    """The trial ends with a suspension, which can come between a slot and the start of its run."""
    last = max((mark.key for mark in evidence.marked("start") if not mark.item), default="")
    missed = (run for run in evidence.histories[-1] if run["result"] == "Missed")
    return [run for run in missed if run["reason"] == "Edited" and run["key"] > last]


def _began(run: dict[str, Any]) -> str:
    return str(run.get("startTime", ""))


def _ledger(evidence: Evidence) -> Iterator[str]:
    if evidence.recovered:
        yield "the ledger was recovered"
    if len(evidence.ledger_uids) != 1:
        yield "the ledger was replaced"
