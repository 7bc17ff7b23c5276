"""A job whose Jobs wait in a queue, which suspends them in mid-run."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from hack.chaos.features.base import CONTAINER, Feature, repeated
from hack.chaos.plan import Step
from tests.support.kueue import QUEUE, Kueue
from tests.support.tools import unique_name


class Queued(Feature):
    def __init__(self, jobs: Any, cleanup: ExitStack) -> None:
        self.job = jobs.create(
            "record start; sleep 4; record end",
            name=unique_name("chaos-queue"),
            mode="Job",
            schedule="@every 15s",
            historyLimit=100,
            job={"metadata": {"labels": {QUEUE: "batch"}}},
            shutdown={"timeout": "1s"},
            container=CONTAINER,
        )
        self._kueue = cleanup.enter_context(Kueue(self.job))
        self._kueue.open = {"batch"}

    def hit(self, step: Step) -> bool:
        if not self.has_just_started():
            return False
        self._kueue.open = set()
        time.sleep(step.seconds)
        self._kueue.open = {"batch"}
        return True

    def violations(self) -> Iterator[str]:
        return queue_violations(self.entries(), self.job.runs())


def queue_violations(entries: list[Any], runs: list[dict[str, Any]]) -> Iterator[str]:
    """A suspended Job starts its attempt again, but no other Job may."""
    starts = [entry for entry in entries if entry.event == "start"]
    jobs = {(entry.key, entry.pod.rpartition("-")[0]) for entry in starts}
    yield from repeated(key for key, _ in jobs)
    yield from (f"{entry.key} started early" for entry in starts if entry.time < entry.slot)
    ended = {entry.key for entry in entries if entry.event == "end"}
    for run in runs:
        if run["result"] == "Succeeded" and run["key"] not in ended:
            yield f"{run['key']} was reported as Succeeded, but never reached its end"
        elif run["result"] not in ("Succeeded", "Running", "Missed"):
            yield f"{run['key']} was {run['result']}"
