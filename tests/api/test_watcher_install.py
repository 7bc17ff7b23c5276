"""The chart with scheduledJobs.enabled=false, on an API server that has none of our CRDs yet."""

import contextlib
import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.apiserver import ApiServer
from tests.support.cli import Cli, cli_with_rights, kubeconfig_with_rights, may
from tests.support.controller import InstalledController
from tests.support.cronjobs import CronJobs
from tests.support.jobs import NEVER_SOON, build_job
from tests.support.kube import ApiError, manifest
from tests.support.receivers import Hook
from tests.support.release import Release
from tests.support.wait import wait_for

OURS, THEIRS = "tickwarden", "crm"
ACCOUNT = f"system:serviceaccount:{OURS}:tickwarden"
WATCHER = "--set=scheduledJobs.enabled=false,notifications.existingSecret=receivers"
ON = "--set=scheduledJobs.enabled=true,cronJobs.watch=true"
SCOPED = f"--set=watchNamespaces={{{THEIRS}}}"
# A row of `kubectl auth can-i --list`: the resource, URLs, names and verbs.
ROW = re.compile(r"(\S+) +\[\] +\[(.*?)\] +\[(.*?)\]")


@pytest.fixture
def kube(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        kube = ApiServer(tmp_path_factory.mktemp("apiserver"), cleanup).kube
        for name in (OURS, THEIRS):
            kube.create(manifest("Namespace", name))
        yield kube


@pytest.fixture
def release(kube):
    return Release(kube, OURS)


@pytest.fixture
def hook(tmp_path):
    with contextlib.closing(Hook()) as hook:
        (tmp_path / "apprise.conf").write_text(hook.json_url)
        yield hook


@pytest.fixture
def running(kube, tmp_path, on_failure):
    @contextlib.contextmanager
    def run():
        controller = InstalledController(kube, OURS, tmp_path)
        on_failure("controller", controller.log_tail)
        try:
            yield controller.wait_ready()
        finally:
            exit_code = controller.stop()
        assert exit_code == 0

    return run


def rights(kube, namespace):
    """What the controller may do there, and another account may not."""

    def of(user):
        listed = kube.kubectl("auth", "can-i", "--list", f"--as={user}", "-n", namespace).stdout
        rows = filter(None, map(ROW.match, listed.splitlines()))
        return {(f"{r[1]} {r[2]}".strip(), verb) for r in rows for verb in r[3].split()}

    found = sorted(of(ACCOUNT) - of(f"{ACCOUNT}-other"))
    return {what: " ".join(verb for each, verb in found if each == what) for what, _ in found}


def crds(kube):
    found = kube.list("CustomResourceDefinition", None)
    return {crd["spec"]["names"]["kind"] for crd in found}


def broken_cronjob(kube, **fields):
    cronjob = CronJobs(kube, THEIRS).create(NEVER_SOON, **fields)
    job = cronjob.start_job(time.time())
    cronjob.end_job(job, "Failed", "DeadlineExceeded")
    return cronjob, job


@pytest.mark.parametrize(
    "scoped",
    [False, pytest.param(True, marks=pytest.mark.long)],
    ids=["all namespaces", "one namespace"],
)
def test_the_watcher_reports_a_failure_and_its_end_and_can_change_nothing(
    kube, release, running, hook, audit, scoped
):
    release.install(WATCHER, *[SCOPED] * scoped)

    assert crds(kube) == {"CronJobWatch", "JobHistory"}
    role = "roles" if scoped else "clusterroles"
    watched = {
        "cronjobs.batch": "list watch",
        "jobs.batch": "list watch",
        "pods": "list watch",
        "events": "create list",
        "cronjobwatches.tickwarden.dev": "create delete list update watch",
        "jobhistories.tickwarden.dev": "create delete get list patch update",
        "scheduledjobs.tickwarden.dev": "list",
        f"{role}.rbac.authorization.k8s.io tickwarden:cronjobs": "get",
        "namespaces": "get",
    }
    elsewhere = {} if scoped else watched
    assert rights(kube, THEIRS) == watched
    assert rights(kube, "kube-system") == elsewhere
    assert rights(kube, OURS) == elsewhere | {
        "leases.coordination.k8s.io tickwarden": "create get list update watch",
        "configmaps tickwarden-notifications": "create get patch",
    }

    with running() as controller:
        cronjob, _ = broken_cronjob(kube, notes={"notify": "nobody"})
        assert "activeDeadlineSeconds" in hook.wait(cronjob.name, "is failing")
        assert controller.metric("tickwarden_cronjob_failing", **cronjob.labels) == 1
        # TickwardenOperatorDown fires without these two.
        assert controller.metric("tickwarden_controller_leader") == 1
        assert controller.metric("tickwarden_controller_synced") == 1
        cronjob.end_job(cronjob.start_job(time.time() + 60), "Complete")
        hook.wait(cronjob.name, "Resolved")

        notes = {"tickwarden.dev/notify": "crm-team"}
        kube.patch("Namespace", None, THEIRS, {"metadata": {"annotations": notes}})
        hook.wait(broken_cronjob(kube)[0].name, "do not exist: crm-team")

    writes = audit.writes(user=ACCOUNT)
    written = {write.resource for write in writes if write.code < 300}
    assert written >= {"leases", "configmaps", "cronjobwatches", "jobhistories", "events"}
    assert [write for write in writes if write.code == 403] == []
    assert "forbidden" not in controller.log()


@pytest.mark.long
def test_scheduledjobs_can_be_turned_on_and_are_never_lost_by_turning_them_off(
    kube, release, running, hook
):
    def record():
        return kube.get("CronJobWatch", THEIRS, "cronjobs") or {"spec": {}}

    release.install(WATCHER, "--set=serviceAccount.name=mine")
    with running():
        cronjob, job = broken_cronjob(kube, job={"ttlSecondsAfterFinished": 0})
        kube.delete("Job", THEIRS, job, propagationPolicy="Background")
        hook.wait(cronjob.name, "is failing")
        wait_for("the message's record", lambda: kube.list("ConfigMap", OURS))
        before = wait_for("the failure's record", record, lambda r: r["spec"].get("failures"))

    with pytest.raises(AssertionError, match=r"cronJobs\.watch=true"):
        release.upgrade("--set=scheduledJobs.enabled=true")
    release.upgrade(ON)

    # Kubernetes deletes a record whose owner has been replaced.
    [owner] = before["metadata"]["ownerReferences"]
    assert kube.get("ClusterRole", None, owner["name"])["metadata"]["uid"] == owner["uid"]
    with running() as controller:
        assert controller.metric("tickwarden_cronjob_failing", **cronjob.labels) == 1
        assert record()["metadata"]["uid"] == before["metadata"]["uid"]
        kube.create(build_job(name="mine", namespace=THEIRS))
        wait_for("its ledger", lambda: kube.get("JobLedger", THEIRS, "mine"))
    installed = crds(kube)

    with pytest.raises(AssertionError, match=f"ScheduledJob {THEIRS}/mine"):
        release.upgrade(WATCHER)
    release.rollback(1)  # Like Argo CD, this skips the chart's check.

    assert crds(kube) == installed
    assert kube.get("JobLedger", THEIRS, "mine")
    with running() as controller:
        assert "scheduledJobs.enabled" in hook.wait(f"{THEIRS}/mine", "is not ready")
        assert controller.metric("tickwarden_job_ready", scheduledjob="mine") == 0
        assert controller.metric("tickwarden_alert_labels", scheduledjob="mine") == 1
        kube.delete("ScheduledJob", THEIRS, "mine")
        hook.wait(f"{THEIRS}/mine", "was deleted")
    assert len(hook.about(cronjob.name)) == 1

    release.upgrade("--set=crds.keep=false")
    assert crds(kube) == installed


def test_the_commands_and_the_dashboard_need_no_scheduledjob_crd(
    kube, release, running, tmp_path, page, start_dashboard
):
    release.install("--set=scheduledJobs.enabled=false")
    assert "events" not in rights(kube, OURS)
    cronjob, _ = broken_cronjob(kube)
    with running():
        wait_for("the record", lambda: kube.get("CronJobWatch", THEIRS, "cronjobs"))
    with pytest.raises(ApiError, match="404"):
        kube.list("ScheduledJob", THEIRS)

    # This user is refused where an administrator is told that there is no such kind.
    reads = may("get list", "cronjobs jobs pods events cronjobwatches")
    admin = Cli(kube.kubeconfig, THEIRS)
    for cli in (admin, cli_with_rights(kube, THEIRS, tmp_path, reads)):
        for command in ("list", "audit"):
            assert [row["health"] for row in cli.json(command)] == ["Failing"]
        for name in (cronjob.name, f"cronjob/{cronjob.name}"):
            assert cli.json("why", name)["cause"] == "RunFailed"
            assert [run["result"] for run in cli.json("history", name)["runs"]] == ["TimedOut"]
        assert "there is no CronJob 'typo'" in cli.error("why", "typo")
        assert "No watched CronJobs found" in cli("list", "-l", "team=nobody").stderr
        for command in (("migrate", "--yes"), ("suspend",)):
            assert ON.replace("=", " ", 1) in cli.error(*command, cronjob.name)
    assert not cronjob.get()["spec"]["suspend"]

    reader = kubeconfig_with_rights(kube, THEIRS, tmp_path, reads)
    for options in ([kube.kubeconfig], [reader, "-n", THEIRS]):
        page.goto(start_dashboard(*options).link)
        expect(page.get_by_role("row").filter(has_text=cronjob.name)).to_contain_text("Failing")
        expect(page.get_by_text("scheduledJobs.enabled")).to_have_count(0)
