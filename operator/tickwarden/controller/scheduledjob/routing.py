"""Decides how soon a change leads to a reconcile, and of which jobs."""

import math
from collections.abc import Mapping

from tickwarden.api.objects import Key
from tickwarden.controller.concurrencygroup.reconciler import GroupReconciler
from tickwarden.controller.relations import Index
from tickwarden.controller.scheduledjob.pacing import TIMER_MARGIN, next_half_second, pod_delay
from tickwarden.controller.scheduledjob.services import Services, signature
from tickwarden.controller.scheduledjob.step import ReconcileCache
from tickwarden.kube.kinds import BATCH_JOB, CLUSTER_CALENDAR, JOB, LEDGER, POD, REQUEST, Kind
from tickwarden.kube.workqueue import WorkQueue
from tickwarden.status.observed import Observed
from tickwarden.status.waits import SHOWN_AFTER

# A standby only keeps its metrics current. It also catches up before each scrape.
STANDBY_DELAY = 10.0


class Router:
    def __init__(
        self,
        services: Services,
        queue: WorkQueue,
        groups: GroupReconciler,
        caches: Mapping[Key, ReconcileCache],
    ) -> None:
        self.followers = Index()
        self.unread: set[Key] = set()  # the jobs whose changes a standby has left for later
        self._services, self._store = services, services.store
        self._queue, self._groups, self._caches = queue, groups, caches
        # For each job that is being reconciled in Job mode: has each held kind changed meanwhile?
        self._held: dict[Key, dict[Kind, bool]] = {}

    def calendar_edited(self, calendar: Key) -> None:
        """A cluster-wide calendar may select any job."""
        for key, cache in self._caches.items():
            if not calendar.namespace:
                self._queue.add(key)
            elif calendar.name in cache.calendar_names and key.namespace == calendar.namespace:
                self._queue.add(key, urgent=True)

    def namespace_changed(self, namespace: str) -> None:
        """A cluster-wide calendar may select jobs by its labels."""
        for key in self._caches if self._store.cache.keys(CLUSTER_CALENDAR) else ():
            if key.namespace == namespace:
                self._queue.add(key)

    def group_changed(self, group: Key) -> None:
        """Its jobs only have to name the new holders, which can wait."""
        for key in self._groups.members.jobs_naming(group):
            self._queue.defer(key, SHOWN_AFTER)

    def job_changed(self, key: Key) -> None:
        self._tell_followers(key)
        job = self._store.cache.get(JOB, key)
        if not job:
            self._queue.add(key)
            return
        if self._services.own_writes.get(key) == signature(job):
            return
        reported = job.get("status", {}).get("observedGeneration", -1)
        is_edited = job["metadata"]["generation"] > max(reported, 1)
        if is_edited or self._store.is_leader() or key not in self._caches:
            self._queue.add(key, urgent=is_edited)
        else:
            self._leave_for_later(key)

    def child_changed(self, kind: Kind, key: Key) -> None:
        cache = self._caches.get(key)
        if kind is LEDGER:
            self._tell_followers(key)
        if not cache:
            self._queue.add(key)
        elif not self._store.is_leader():
            if kind is not BATCH_JOB:  # No metric depends on one.
                self._leave_for_later(key)
        elif kind in self._held.get(key, ()):
            self._held[key][kind] = True
        elif kind is POD and cache.follows_jobs:
            pods, now = self._store.cache.of_job(POD, key), self._services.clock().wall
            if (delay := pod_delay(pods, cache.pods_matter_from, now)) < math.inf:
                self._queue.defer(key, delay)
        elif kind is LEDGER and self._only_records_a_run(key, cache):
            now = self._services.clock().wall
            self._queue.defer(key, next_half_second(now) + TIMER_MARGIN - now)
        else:
            self._queue.add(key)

    def hold(self, key: Key, *, own_writes: bool) -> None:
        """Until `release`. Only the reconcile's result says whether a change of a pod matters.

        With `own_writes`, the changes that the reconcile itself makes cause no other.
        """
        self._held[key] = dict.fromkeys((POD, LEDGER, BATCH_JOB) if own_writes else (POD,), False)

    def release(self, key: Key, seen: Observed | None) -> None:
        """`seen` is what the reconcile knew at its end."""
        changed = self._held.pop(key, {})
        is_written = changed.get(LEDGER) or changed.get(BATCH_JOB)
        if is_written and not (seen and self._is_current(seen)):
            self._queue.add(key)
        elif changed.get(POD):
            self.child_changed(POD, key)

    def _leave_for_later(self, key: Key) -> None:
        self.unread.add(key)
        self._queue.defer(key, STANDBY_DELAY)

    def _tell_followers(self, key: Key) -> None:
        for follower in self.followers.jobs_naming(key):
            self._queue.add(follower)

    def _only_records_a_run(self, key: Key, cache: ReconcileCache) -> bool:
        """Such a write of a worker's can wait while other jobs' runs are starting."""
        cached = self._store.cache
        is_awaited = cache.waits_for_ledger or cached.has_any(REQUEST, key)
        return cached.has_any(LEDGER, key) and not is_awaited

    def _is_current(self, seen: Observed) -> bool:
        cached = self._store.cache
        version = seen.ledger and seen.ledger["metadata"]["resourceVersion"]
        is_same_ledger = str(cached.version(LEDGER, seen.key)) == version
        return is_same_ledger and cached.of_job(BATCH_JOB, seen.key) == seen.batch_jobs
