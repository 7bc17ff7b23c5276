"""Which job each fault of a feature hits."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from hack.chaos.features.base import Feature
from hack.chaos.features.later import Later
from hack.chaos.features.lender import Borrower
from hack.chaos.features.queue import Queued
from hack.chaos.features.twin import Twin
from hack.chaos.plan import FEATURE_FAULTS

FEATURES: dict[str, Callable[[Any, ExitStack], Feature]] = dict(
    zip(FEATURE_FAULTS, (Twin, Queued, Later, Borrower), strict=True)
)
