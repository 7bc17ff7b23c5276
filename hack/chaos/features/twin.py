"""A job with a CronJob of its name, whose `suspend` is flipped within a second of a slot."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from hack.chaos.features.base import CONTAINER, Feature, repeated
from hack.chaos.plan import Step
from tests.support.cronjobs import CronJobs
from tests.support.record import NodeRecords
from tests.support.twins import Twins


class Twin(Feature):
    def __init__(self, jobs: Any, cleanup: ExitStack) -> None:
        cronjobs = CronJobs(jobs.kube, jobs.namespace)
        self._twins = Twins(cronjobs, NodeRecords(jobs.kube), "Allow", 0)
        self._twins.apply(jobs, container=CONTAINER, misfire={"policy": "RunAll"})
        cleanup.callback(self._twins.cronjob.delete)
        self.job = self._twins.job

    def hit(self, step: Step) -> bool:
        wait = -time.time() % 60 + 2 * step.pause - 1
        if not 0 < wait < 3:
            return False
        time.sleep(wait)
        self._twins.flip()
        return True

    def violations(self) -> Iterator[str]:
        return twin_violations(self._twins.starts(), self._twins.reported())


def twin_violations(starts: list[tuple[int, bool]], reported: set[int]) -> Iterator[str]:
    yield from repeated(slot for slot, _ in starts)
    ran = {slot for slot, _ in starts}
    for slot in range(min(ran, default=0), max(ran, default=0), 60):
        if slot not in ran | reported:
            yield f"{slot} neither ran nor was reported"
