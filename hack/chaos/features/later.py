"""A job that runs only on requests with `notBefore`. Its pod is deleted just before their time."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from hack.chaos.features.base import CONTAINER, Feature, repeated
from hack.chaos.plan import Step
from tests.support.requests import RECORD_ITEM, ask
from tests.support.tools import unique_name
from tickwarden.schedule.instants import format_instant


class Later(Feature):
    def __init__(self, jobs: Any, cleanup: ExitStack) -> None:
        self.job = jobs.create(
            RECORD_ITEM,
            name=unique_name("chaos-later"),
            schedule=None,
            requests={"parameters": ["item"]},
            container=CONTAINER,
        )
        self._requests: dict[int, Any] = {}  # by their time, which is also their parameter

    def hit(self, step: Step) -> bool:
        at = int(time.time()) + step.seconds
        fields = {"notBefore": format_instant(at), "parameters": {"item": str(at)}}
        self._requests[at] = ask(self.job, **fields)
        time.sleep(max(at - 2 * step.pause - time.time(), 0))
        for pod in self.job.pods():
            self.job.kube.delete("Pod", self.job.namespace, pod["metadata"]["name"])
        return True

    def has_recovered(self, calm_since: float) -> bool:
        return all(phase in ("Complete", "Failed") for phase in self._phases().values())

    def violations(self) -> Iterator[str]:
        starts = [(int(entry.detail), entry.time) for entry in self.entries("start")]
        return later_violations(starts, self._phases())

    def _phases(self) -> dict[int, str]:
        return {at: each.status().get("phase", "") for at, each in self._requests.items()}


def later_violations(starts: list[tuple[int, int]], phases: Mapping[int, str]) -> Iterator[str]:
    """Each start is a request's time, and the time at which it started."""
    yield from repeated(f"the request for {at}" for at, _ in starts)
    for at, phase in phases.items():
        times = [began for wanted, began in starts if wanted == at]
        if phase != "Complete" or not times:
            yield f"the request for {at} is {phase or 'unanswered'}, with {len(times)} starts"
        elif min(times) < at:
            yield f"the request for {at} started early"
