"""What the trial asks of each of them."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hack.chaos.plan import Step

# Without a request, a pod on a busy machine gets next to no CPU.
CONTAINER = {"resources": {"requests": {"cpu": "30m"}}}


class Feature(ABC):
    job: Any

    @abstractmethod
    def hit(self, step: Step) -> bool:
        """Inject the fault. False if this is not the moment."""

    def has_recovered(self, calm_since: float) -> bool:
        return any(entry.time > calm_since for entry in self.entries("end"))

    @abstractmethod
    def violations(self) -> Iterator[str]: ...

    def entries(self, event: str | None = None) -> list[Any]:
        return list(self.job.record.entries(event))

    def has_just_started(self) -> bool:
        return any(entry.time > time.time() - 2 for entry in self.entries("start"))


def repeated(keys: Iterator[object]) -> Iterator[str]:
    return (f"{key} started {count} times" for key, count in Counter(keys).items() if count > 1)
