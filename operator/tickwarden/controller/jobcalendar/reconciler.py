"""Keeps calendars' status, and passes their edits on to the jobs that use them."""

import logging
from collections.abc import Callable

from tickwarden.api.objects import Key, Object
from tickwarden.controller.clock import Clock
from tickwarden.controller.metrics import ErrorCounts
from tickwarden.kube.errors import ApiError, StaleError
from tickwarden.kube.kinds import CALENDAR, CLUSTER_CALENDAR
from tickwarden.kube.store import Store
from tickwarden.kube.workqueue import WorkQueue
from tickwarden.status.calendars import calendar_status

log = logging.getLogger(__name__)


class CalendarReconciler:
    """Every full list reconciles all of them, which keeps each status up with the date."""

    def __init__(
        self, store: Store, clock: Clock, errors: ErrorCounts, on_edit: Callable[[Key], None]
    ) -> None:
        self._clock = clock
        self._errors = errors
        self._store = store
        self._on_edit = on_edit
        self._queue = WorkQueue()
        self._versions: dict[Key, tuple[str, int]] = {}

    def start(self) -> None:
        """Call before any job is reconciled. The calendars that exist by then are not edits.

        As edits, they would put all their jobs ahead of due slots and real edits.
        """
        cache = self._store.cache
        for kind in (CALENDAR, CLUSTER_CALENDAR):
            for key in cache.keys(kind):
                if calendar := cache.get(kind, key):
                    self._versions[key] = _version_of(calendar)

    def look_at(self, key: Key) -> None:
        self._queue.add(key)

    def look_at_all(self) -> None:
        for key in (*self._store.cache.keys(CALENDAR), *self._store.cache.keys(CLUSTER_CALENDAR)):
            self.look_at(key)

    async def work(self) -> None:
        while True:
            key = await self._queue.get()
            try:
                await self._reconcile(key)
            except (ApiError, StaleError) as error:
                log.warning("Calendar %s: %s", key, error)
                self._queue.failed(key)
            except Exception:  # A fault with one calendar must not stop the others.
                self._errors["jobcalendar"] += 1
                log.exception("Calendar %s: reconcile failed", key)
                self._queue.failed(key)

    async def _reconcile(self, key: Key) -> None:
        kind = CALENDAR if key.namespace else CLUSTER_CALENDAR
        calendar = self._store.cache.get(kind, key)
        if not calendar:
            self._versions.pop(key, None)
            self._on_edit(key)
            self._queue.forget(key)
            return
        version = _version_of(calendar)
        if self._versions.get(key) != version:
            self._versions[key] = version
            self._on_edit(key)
        if self._store.is_leader():
            status = calendar_status(calendar, self._clock().wall)
            if status != calendar.get("status"):
                await self._store.save_status(kind, calendar, status)
        self._queue.done(key)


def _version_of(calendar: Object) -> tuple[str, int]:
    return calendar["metadata"]["uid"], calendar["metadata"]["generation"]
