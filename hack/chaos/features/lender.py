"""A job with `templateFrom`, whose app is deployed in mid-run. Every second deploy fails."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from hack.chaos.features.base import Feature, repeated
from hack.chaos.plan import Step
from tests.support.lenders import BROKEN, RECORDS_RELEASE, App


class Borrower(Feature):
    def __init__(self, jobs: Any, cleanup: ExitStack) -> None:
        self._app = App(jobs)
        self._deploys = 0
        self._app.create("0")
        cleanup.callback(self._app.delete)
        self.job = self._app.lend(f"{RECORDS_RELEASE}; sleep 4; record end", schedule="@every 10s")

    def hit(self, step: Step) -> bool:
        if not self.has_just_started():
            return False
        is_broken = self._deploys % 2 == 0
        self._app.set_release(BROKEN if is_broken else str(self._deploys // 2 + 1))
        self._deploys += 1
        return True

    def has_recovered(self, calm_since: float) -> bool:
        """A deploy that failed may have overtaken the last one that could have finished."""
        self._app.set_release(last := str(self._deploys // 2))
        return any(each.time > calm_since and each.detail == last for each in self.entries("start"))

    def violations(self) -> Iterator[str]:
        return borrower_violations(self.entries())


def borrower_violations(entries: list[Any]) -> Iterator[str]:
    starts = [entry for entry in entries if entry.event == "start"]
    ended = {entry.key for entry in entries if entry.event == "end"}
    yield from repeated(entry.key for entry in starts)
    yield from (f"{entry.key} was cut off" for entry in starts[:-1] if entry.key not in ended)
    yield from (f"{entry.key} ran a failed release" for entry in starts if entry.detail == BROKEN)
    good = (entry for entry in starts if entry.detail != BROKEN)
    for earlier, later in itertools.pairwise(good):
        if int(later.detail) < int(earlier.detail):
            yield f"{later.key} went back to the release {later.detail}"
