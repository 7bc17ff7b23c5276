"""Wires the controller's parts together, and runs them until a signal stops it."""

import asyncio
import contextlib
import gc
import logging
import secrets
import signal
import socket
import sys
from collections.abc import Coroutine
from typing import Any

from tickwarden.api.objects import Key
from tickwarden.controller.clock import system_clock
from tickwarden.controller.concurrencygroup.reconciler import GroupReconciler
from tickwarden.controller.cronjob.output import CronJobOutputs
from tickwarden.controller.cronjob.records import Records
from tickwarden.controller.cronjob.watcher import CronJobWatcher
from tickwarden.controller.history.recorder import Recorder
from tickwarden.controller.history.records import Sweeper
from tickwarden.controller.history.trackers import Trackers
from tickwarden.controller.jobcalendar.applied import AppliedCalendars
from tickwarden.controller.jobcalendar.reconciler import CalendarReconciler
from tickwarden.controller.metrics import ErrorCounts, Scrape
from tickwarden.controller.notifications.notifier import Notifier
from tickwarden.controller.notifications.subjects import Subjects
from tickwarden.controller.options import Options, watched_kinds
from tickwarden.controller.ownership.reconciler import OwnershipReconciler
from tickwarden.controller.runrequest.reconciler import RequestReconciler
from tickwarden.controller.scheduledjob.accounts import Accounts
from tickwarden.controller.scheduledjob.jobs.log_tails import LogTails
from tickwarden.controller.scheduledjob.lending.lenders import Lenders
from tickwarden.controller.scheduledjob.reconciler import Reconciler
from tickwarden.controller.scheduledjob.step import Services
from tickwarden.controller.scheduledjob.stranded import StrandedJobs
from tickwarden.controller.server import serving
from tickwarden.kube.cache import Cache
from tickwarden.kube.client import Client
from tickwarden.kube.cronjob_kinds import CRONJOB, WATCHED_FOR_CRONJOBS
from tickwarden.kube.election import Election
from tickwarden.kube.health import Health
from tickwarden.kube.kinds import (
    CALENDAR,
    CLUSTER_CALENDAR,
    GROUP,
    JOB,
    LEDGER,
    NAMESPACE,
    OWNERSHIP,
    REQUEST,
    SERVICE,
    Kind,
)
from tickwarden.kube.kopf_watches import run_with_kopf
from tickwarden.kube.kubeconfig import load_access
from tickwarden.kube.store import Store
from tickwarden.kube.watching import Watches
from tickwarden.kube.workqueue import WorkQueue

log = logging.getLogger(__name__)

CONCURRENT_RECONCILES = 8
CONCURRENT_GROUPS = 4
CONCURRENT_NAMESPACES = 4
# The API server stores JSON nested 10,000 deep, and a job can put that in its ledger. Parsing it
# must not end the watch that all jobs share.
RECURSION_LIMIT = 12_000
# A page of a list is some 100,000 objects that die together. At Python's default of 700, they
# would set off full collections, each of which stalls the loop.
ALLOCATIONS_A_COLLECTION = 50_000


async def run(options: Options) -> None:
    """Raises StartupError."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    client = Client(load_access(options.kubeconfig, options.context, pod_only=True))
    try:
        await _Controller(options, client).run()
    finally:
        await client.close()


class _Controller:
    def __init__(self, options: Options, client: Client) -> None:
        self._options = options
        self._client = client
        self._stop = asyncio.Event()
        self._health = Health()
        self._queue = WorkQueue()
        self._cache = Cache(self._on_change)
        own_namespace = client.access.namespace if client.access.in_cluster else None
        namespace = options.lease_namespace or own_namespace
        self._lease = Key(namespace or (*options.namespaces, "default")[0], options.lease_name)
        kinds = watched_kinds(options)
        self._watches = Watches(
            client, self._cache, self._health, kinds, options.namespaces, self._lease
        )
        self._election = Election(
            client,
            self._lease,
            f"{socket.gethostname()}_{secrets.token_hex(4)}",
            self._health,
            on_elected=self._on_elected,
            on_reconnected=self._watches.list_soon,
        )
        store = Store(client, self._cache, self._election.is_leader)
        clock = system_clock
        self._errors = errors = ErrorCounts()
        self._applied = AppliedCalendars(self._cache)
        services = Services(
            store=store,
            settings=options.settings,
            accounts=Accounts(client, clock),
            clock=clock,
            applied_calendars=self._applied,
            log_tails=LogTails(client, self._queue.add),
            lenders=Lenders(client, self._queue.add),
            cronjob_zone=options.cronjob_zone,
            clusters=options.clusters,
        )
        self._owners = OwnershipReconciler(store, clock, errors, options.clusters, self._queue)
        self._requests = RequestReconciler(store, clock, errors)
        self._groups = GroupReconciler(store, clock, errors)
        self._reconciler = Reconciler(services, self._queue, errors, self._groups)
        self._router = self._reconciler.router
        self._calendars = CalendarReconciler(store, clock, errors, self._router.calendar_edited)
        self._trackers = Trackers(store, clock, self._health.synced)
        self._reconciler.on_observed = self._trackers.saw_job
        self._cronjobs: CronJobWatcher | None = None
        self._outputs: CronJobOutputs | None = None
        if wanted := options.cronjobs:
            records = Records(store, wanted.time_zone, wanted.role, scoped=bool(options.namespaces))
            self._cronjobs = CronJobWatcher(store, records, wanted.time_zone, clock, errors)
            self._cronjobs.listeners.append(self._trackers.saw_cronjob)
            if wanted.keep_output:
                self._outputs = CronJobOutputs(store, clock, errors)
                self._cronjobs.listeners.append(self._outputs.saw)
        self._recorder = Recorder(store, self._trackers, self._cronjobs, clock, errors)
        job_kinds = [kind.name for kind in (JOB, CRONJOB) if kind in kinds]
        self._sweeper = Sweeper(store, options.namespaces, job_kinds, self._is_synced_leader, clock)
        self._stranded: StrandedJobs | None = None
        if not options.scheduledjobs:
            self._stranded = StrandedJobs(client, options.namespaces, clock)
        self._jobs = self._stranded or self._reconciler
        self._notifier: Notifier | None = None
        if folder := options.notifications:
            subjects = Subjects(store, self._jobs.verdicts, self._cronjobs, options.dashboard_url)
            self._notifier = Notifier(
                folder, store, self._lease, subjects, self._is_synced_leader, clock, errors
            )

    async def run(self) -> None:
        self._stop_on_signals()
        host, port = self._options.metrics_host, self._options.metrics_port
        async with serving(host, port, self._health, self._snapshot, self._notifier_fault):
            await _race(self._start(), self._stop.wait())
            if self._stop.is_set():
                return
            try:
                await self._operate()
                await self._recorder.flush()
            finally:
                await self._election.release()

    async def _start(self) -> None:
        await self._watches.fill()
        self._calendars.start()
        await self._reconciler.read_metrics()
        if self._cronjobs:
            await self._cronjobs.start()
        if self._stranded:
            await self._stranded.refresh()
        self._health.listed()
        scope = ", ".join(self._options.namespaces) or "all namespaces"
        log.info("Watching %s: %d ScheduledJobs", scope, len(self._cache.keys(JOB)))

    async def _operate(self) -> None:
        work = asyncio.create_task(self._work())
        work.add_done_callback(lambda _: self._health.halt())
        if not self._options.scheduledjobs:  # kopf would have no kind to watch.
            await _race(asyncio.wait_for(work, None), self._stop.wait())
            return
        await run_with_kopf(
            work,
            self._client,
            self._cache,
            self._watches,
            self._options.namespaces,
            self._health,
            stop=self._stop,
            on_started=self._stop_on_signals,
        )

    def _notifier_fault(self) -> str:
        return self._notifier.fault if self._notifier else ""

    async def _work(self) -> None:
        workers = [self._reconciler.work() for _ in range(CONCURRENT_RECONCILES)]
        workers.append(self._requests.work())
        parts = self._cronjobs, self._stranded, self._notifier, self._outputs
        workers += [part.work() for part in (*parts, self._recorder, self._sweeper) if part]
        workers += [self._owners.work() for _ in range(CONCURRENT_NAMESPACES)]
        workers += [self._groups.work() for _ in range(CONCURRENT_GROUPS)]
        await _race(
            self._election.run(),
            self._watches.run(self._look_at_all),
            self._calendars.work(),
            *workers,
        )

    def _stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)

    def _on_change(self, kind: Kind, key: Key) -> None:
        if kind is CRONJOB:
            self._router.cronjob_changed(key)
        if kind in WATCHED_FOR_CRONJOBS:
            if self._cronjobs:
                self._cronjobs.changed(kind, key)
            return
        if kind is REQUEST or (kind is JOB and self._cache.has_any(REQUEST, key)):
            self._requests.look_at(key)
        if kind is LEDGER:
            self._trackers.ledger_changed(key)
        if kind is CALENDAR:
            self._calendars.look_at(key)
        elif kind is CLUSTER_CALENDAR:
            self._applied.calendar_changed()
            self._calendars.look_at(key)
        elif kind is NAMESPACE:
            self._router.namespace_changed(key.name)
        elif kind is SERVICE:
            self._router.service_changed(key.namespace)
        elif kind is JOB:
            self._router.job_changed(key)
            self._owners.job_changed(key)
        elif kind is OWNERSHIP:
            self._owners.record_changed(key)
        elif kind is GROUP:
            self._groups.look_at(key)
            self._router.group_changed(key)
        else:
            self._router.child_changed(kind, key)

    def _on_elected(self) -> None:
        self._reconciler.begin_term()
        for part in (self._cronjobs, self._notifier, self._recorder):
            if part:
                part.begin_term()
        self._look_at_all()

    def _look_at_all(self) -> None:
        self._requests.look_at_all()
        self._calendars.look_at_all()
        self._groups.look_at_all()
        self._owners.look_at_all()
        for key in self._cache.keys(JOB):
            self._on_change(JOB, key)

    def _is_synced_leader(self) -> bool:
        return self._election.is_leader() and self._health.synced()

    def _snapshot(self) -> Scrape:
        return Scrape(
            readings=dict(self._jobs.readings),
            leader=self._election.is_leader(),
            synced=self._health.synced(),
            queued=len(self._queue),
            errors=dict(self._errors),
            failed_upgrades=self._reconciler.upgrades.failed,
            cronjobs=dict(self._cronjobs.readings) if self._cronjobs else {},
            notifications=dict(self._notifier.counts) if self._notifier else {},
        )


async def _race(*coroutines: Coroutine[Any, Any, object]) -> None:
    """Run them until the first one ends, then cancel the rest. Its error, if any, is raised."""
    tasks = [asyncio.create_task(each) for each in coroutines]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in tasks:
        with contextlib.suppress(asyncio.CancelledError):
            task.result()
