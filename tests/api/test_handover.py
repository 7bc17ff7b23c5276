"""Handovers between two real API servers, with no store."""

import contextlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import yaml

from tests.support.cli import Cli, kubeconfig_with_rights, may
from tests.support.cronjobs import CronJobs, seconds
from tests.support.jobs import NEVER_SOON
from tests.support.kube import Kube, manifest
from tests.support.sites import assert_unbroken, counting, counts_of, merge_kubeconfigs, sites_of
from tests.support.tools import ROOT
from tests.support.velero import RESTORE_LABELS, Backup, destroy
from tests.support.wait import wait_for, wait_gone
from tickwarden.oncall.cluster import Cluster
from tickwarden.schedule.instants import format_instant

long = pytest.mark.long


class Killed(BaseException):
    pass


@contextlib.contextmanager
def after_write(is_the_one, act, verb="replace"):
    """Calls `act` after each write by a command for which `is_the_one(kind, obj)` is true."""

    real = getattr(Cluster, verb)

    def write(cluster, kind, *arguments):
        saved = real(cluster, kind, *arguments)
        if is_the_one(kind.name, saved):
            act()
        return saved

    with mock.patch.object(Cluster, verb, write):
        yield


def kill():
    raise Killed


def once_in(phase):
    times = itertools.count()
    return lambda _, obj: obj["spec"].get("phase") == phase and not next(times)


def from_the_offer(number):
    """The offer, its acceptance, the source's standby, each ledger, and then a release."""
    seen = []

    def is_the_one(kind, obj):
        if kind == "JobHistory":
            return False
        if seen or obj["spec"].get("phase") == "Giving":
            seen.append(obj)
        return len(seen) == number

    return is_the_one


def ask_for_later(site, job):
    spec = {"scheduledJobName": job, "notBefore": format_instant(time.time() + 3600)}
    site.kube.create(manifest("RunRequest", "later", site.namespace, spec=spec))
    wait_waiting_in([site], site.name)


def wait_waiting_in(sites, name):
    """Exactly one request is open, in that cluster."""
    __tracebackhide__ = True

    def open_requests():
        return [
            (site.name, each.get("status", {}).get("reason"), len(each["metadata"]["name"]) < 20)
            for site in sites
            for each in site.kube.list("RunRequest", site.namespace)
            if each.get("status", {}).get("phase") != "Failed"
        ]

    wait_for("one request", open_requests, lambda found: found == [(name, "Scheduled", True)])


def test_a_job_moves_and_comes_back_with_every_slot_run_once(pair):
    record = pair.start().deploy("counter")
    pair.wait_runs_in(record, "blue")
    pair.green.wait_health("counter", "Standby")
    assert pair.green.job("counter").deployment()["spec"]["replicas"] == 0
    assert "owned" not in pair.blue.job("counter").ledger()["spec"]
    assert "hand over counter from blue to green" in pair.handover("green", "--dry-run").stdout
    assert [site.ownership() for site in pair.sites] == [None, None]

    assert "tickwarden handover --to blue" in pair.handover("green").stdout
    pair.wait_runs_in(record, "green")
    assert "belongs to cluster green" in pair.cli("why", "counter", "--context", "blue").stdout
    pair.handover("blue")
    pair.wait_runs_in(record, "blue")

    assert sites_of(record) == ["blue", "green", "blue"]
    assert_unbroken(record)


@long
def test_a_migrated_job_moves_and_reserves_the_slots_of_its_cronjob_in_each_cluster(pair):
    cronjobs = {
        site.name: CronJobs(site.kube, pair.namespace).create(name="counter", suspend=True)
        for site in pair.sites
    }
    record = pair.start().deploy("counter")
    pair.wait_runs_in(record, "blue")
    assert not cronjobs["green"].get()["status"]

    for to in ("green", "blue"):
        pair.handover(to)
        pair.wait_runs_in(record, to)
        latest = record.entries("start")[-1].slot
        assert seconds(cronjobs[to].get()["status"]["lastScheduleTime"]) >= latest

    assert sites_of(record) == ["blue", "green", "blue"]
    assert_unbroken(record)


@long
def test_the_history_moves_with_results_that_the_ledger_has_lost(pair, tmp_path):
    record = pair.start().deploy("counter", historyLimit=2)
    record.wait("end", 8)
    roles = yaml.safe_load((ROOT / "charts/tickwarden/files/user-roles.yaml").read_text())
    rules = [*roles["handover"]["rules"], may("get list", "pods deployments")]
    rules.append(may("create patch", "runrequests"))  # These and the reads are in `edit`.
    users = {
        site.name: Kube(kubeconfig_with_rights(site.kube, pair.namespace, tmp_path, *rules))
        for site in pair.sites
    }
    pair.cli = Cli(merge_kubeconfigs(tmp_path / "users", users), pair.namespace)

    pair.handover("green")
    pair.wait_runs_in(record, "green")
    pair.green.job("counter").edit(suspend=True)
    pair.green.wait_health("counter", "Suspended")
    wait_for("its last run", lambda: not pair.green.job("counter").ledger()["state"].get("holder"))
    pair.green.controller.stop()

    history = pair.green.kube.get("JobHistory", pair.namespace, "counter")["spec"]
    days = [line.split() for line in history["days"].values()]
    succeeded, unknown = (sum(int(day[column]) for day in days) for column in (0, 3))
    assert (succeeded, unknown) == (len(record.entries("end")), 0)
    lines = (site.controller.log().count("AttemptFinished") for site in pair.sites)
    assert sum(lines) == succeeded


@long
def test_it_refuses_a_target_that_is_not_fit_and_stops_nothing(pair):
    record = pair.start().deploy("counter")

    def refusal(*options):
        return pair.handover("green", *options, status=1).stdout

    pair.deploy("extra", to=[pair.blue], schedule=NEVER_SOON)
    assert "green lacks the job extra" in refusal()
    pair.deploy("extra", to=[pair.green], schedule=NEVER_SOON, suspend=True)
    assert "extra is not suspended in the same way" in refusal()
    pair.blue.job("extra").edit(suspend=True)
    with mock.patch.object(Cluster, "now", lambda it: time.time() + 9 * (it.context == "green")):
        assert "are 9 s apart" in refusal()
    assert [site.ownership() for site in pair.sites] == [None, None]

    pair.green.has_nodes = False
    pair.blue.job("counter").wait_condition("Ready")
    assert "counter cannot start its pod in green" in refusal("--timeout=3s")
    wait_gone("its pod", lambda: pair.green.job("counter").deployment()["spec"]["replicas"])
    pair.green.controller.stop()
    assert (
        "no controller in green answers" in pair.handover("green", "--timeout=2s", status=1).stderr
    )
    assert "blue already owns it" in pair.handover("blue").stdout

    assert "owned" not in pair.blue.job("counter").ledger()["spec"]
    assert_unbroken(record)


@long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("then", ["green", "blue"])
def test_the_command_is_killed_after_each_write(pair, then):
    records = [pair.start().deploy("first"), pair.deploy("second")]
    ask_for_later(pair.blue, "first")
    for number in range(1, 7):
        with after_write(from_the_offer(number), kill), pytest.raises(Killed):
            pair.handover("green")
        for to in dict.fromkeys([then, "blue"]):
            pair.handover(to)
            wait_waiting_in(pair.sites, to)
            for record in records:
                pair.wait_runs_in(record, to)
    for record in records:
        assert_unbroken(record)


@long
@pytest.mark.parametrize("verb", ["patch", "create"])
def test_a_request_is_created_once_if_the_command_is_killed_while_it_moves(pair, verb):
    pair.start().deploy("asked", schedule=None)
    ask_for_later(pair.blue, "asked")
    for then in ("blue", "green"):
        with after_write(lambda kind, _: kind == "RunRequest", kill, verb), pytest.raises(Killed):
            pair.handover("green")
        pair.handover(then)
        wait_waiting_in(pair.sites, then)


@long
@pytest.mark.parametrize("part", ["controller", "server"])
def test_each_controller_and_api_server_is_killed_on_the_way(pair, part):
    record = pair.start().deploy("counter")

    def restart(site):
        victim = getattr(site, part)
        victim.kill() if part == "controller" else victim.stop()
        restarts.append(pool.submit(victim.start))

    with ThreadPoolExecutor() as pool:
        restarts = []
        with (
            after_write(once_in("Giving"), lambda: restart(pair.blue)),
            after_write(once_in("Standby"), lambda: restart(pair.green)),
        ):
            pair.handover("green")
    assert [each.exception() for each in restarts] == [None, None]
    pair.wait_runs_in(record, "green")
    assert_unbroken(record)


@long
def test_a_run_holds_its_job_and_its_group_but_no_other(pair):
    group = {"concurrencyGroup": {"name": "warehouse"}}
    slow = pair.start().deploy("slow", counting("hold"), **group)
    [run] = slow.wait("start")
    mate, free = pair.deploy("mate", **group), pair.deploy("free")
    endless = pair.deploy(
        "endless",
        'trap "record end; exit 1" TERM; record start "$SITE:0"; sleep 600 & wait',
        schedule="@every 4s",
        concurrencyPolicy="Replace",
    )
    endless.wait("start")

    with ThreadPoolExecutor() as pool:
        moving = pool.submit(pair.handover, "green")
        try:
            pair.wait_runs_in(free, "green")
            wait_for("the endless job to move", lambda: "green" in sites_of(endless))
            added = pair.deploy("added")
            pair.wait_runs_in(added, "green")
            assert (len(slow.entries()), mate.entries()) == (1, [])
        finally:
            slow.release(run)
    assert "waiting for the run of slow in blue to end" in moving.result().stdout

    for record in (slow, mate):
        pair.wait_runs_in(record, "green")
    assert sites_of(added) == ["green"]
    endless.assert_no_overlap()
    for record in (slow, free, added):
        assert_unbroken(record)


@long
def test_a_retry_and_a_waiting_request_move_and_a_job_of_every_cluster_stays(pair):
    retry = {"limit": 1000, "backoff": "1s", "maxBackoff": "1s"}
    script = 'record start "$SITE:$TICKWARDEN_ATTEMPT"; [ "$SITE" = green ]'
    failing = pair.start().deploy("failing", script, retry=retry, schedule="@every 15s")
    asked, local = pair.deploy("asked", schedule=None), pair.deploy("local", everyCluster=True)

    def ask(site, name, **spec):
        spec["scheduledJobName"] = "asked"
        site.kube.create(manifest("RunRequest", name, pair.namespace, spec=spec))

    def reasons(site):
        requests = site.kube.list("RunRequest", pair.namespace)
        return sorted(each.get("status", {}).get("reason", "") for each in requests)

    for site in pair.sites:
        CronJobs(site.kube, pair.namespace).create(NEVER_SOON, name="plain")
        ask(site, "in-git", notBefore=format_instant(time.time() + 3600))
    wait_for("a refusal", lambda: reasons(pair.green) == ["NotOwned"])
    first, *_ = failing.wait("start")

    done = pair.handover("green")
    pair.handover("green")

    assert "the CronJob plain is active in both clusters" in done.stderr
    attempts = wait_for(
        "a retry of the first slot in green",
        lambda: [entry.detail.split(":") for entry in failing.entries(key=first.key)],
        lambda found: found[-1][0] == "green",
    )
    assert [int(number) for _, number in attempts] == [*range(1, len(attempts) + 1)]
    assert reasons(pair.blue) == ["HandedOver"]
    wait_for("its copy", lambda: reasons(pair.green) == ["NotOwned", "Scheduled"])
    assert asked.entries() == []
    before = len(local.entries("start"))
    wait_for(
        "both clusters to run it",
        lambda: {entry.detail.partition(":")[0] for entry in local.entries("start")[before:]},
        lambda sites: sites == {"blue", "green"},
    )
    assert "owned" not in pair.blue.job("local").ledger()["spec"]


@long
def test_neither_a_restored_backup_nor_a_deleted_record_gains_the_namespace(pair):
    record = pair.start().deploy("counter")
    pair.wait_runs_in(record, "blue")
    pair.handover("green")
    blue, backup, owner = pair.blue, Backup(pair.green.job("counter")), pair.green.ownership()
    wait_gone("blue's worker", lambda: blue.workers)

    blue.kube.delete("JobOwnership", pair.namespace, "jobs")
    assert "was lost" in blue.wait_problem("counter", "NoOwner")["message"]
    destroy(blue.job("counter"))
    metadata = {"namespace": pair.namespace, "name": "jobs", "labels": RESTORE_LABELS}
    blue.kube.create(owner | {"metadata": metadata})
    backup.into(blue.kube).restore()

    assert "a copy from a backup" in blue.wait_problem("counter", "NoOwner")["message"]
    wait_for("its recovery", lambda: blue.job("counter").events("LedgerRecovered"))
    wait_gone("blue's worker", lambda: blue.job("counter").deployment()["spec"]["replicas"])
    assert sites_of(record) == ["blue", "green"]
    pair.handover("blue")
    pair.wait_runs_in(record, "blue")
    record.assert_no_slot_twice()
    assert counts_of(record) == [*range(1, len(counts_of(record)) + 1)]


@long
def test_a_takeover_with_no_store_needs_force_and_a_handover_then_stops_the_old_owner(pair):
    record = pair.start().deploy("counter")
    pair.wait_runs_in(record, "blue")
    pair.blue.has_nodes = False
    pair.blue.workers["counter"].stop()
    takeover = ("takeover", "--context", "green", "--yes")

    assert "add --force" in pair.cli(*takeover, status=1).stderr
    assert "take over counter" in pair.cli(*takeover, "--force", "--dry-run").stdout
    assert pair.green.ownership() is None
    assert "may have run in the former owner" in pair.cli(*takeover, "--force").stdout

    pair.wait_runs_in(record, "green")
    assert pair.green.job("counter").wait_run("Missed")["reason"] == "TakenOver"
    assert "both clusters own it" in pair.handover("green").stdout
    pair.blue.wait_health("counter", "Standby")
    record.assert_no_slot_twice()
