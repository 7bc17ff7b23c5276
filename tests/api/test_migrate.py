"""What `tickwarden migrate` refuses, restores and makes up for. The node tier counts real runs."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.support.cli import Cli, kubeconfig_with_rights, may
from tests.support.cronjobs import build_cronjob
from tests.support.jobs import NEVER_SOON
from tests.support.tools import unique_name
from tests.support.wait import wait_for

MIGRATION = "tickwarden.dev/migration"


@pytest.fixture
def cli(kube, namespace, cronjobs):
    yield Cli(kube.kubeconfig, namespace)
    for cronjob in cronjobs.made:
        kube.delete("ScheduledJob", namespace, cronjob.name)


def job_of(cronjob):
    return cronjob.kube.get("ScheduledJob", cronjob.namespace, cronjob.name)


def is_untouched(cronjob):
    stored = cronjob.get()
    return not stored["spec"]["suspend"] and MIGRATION not in stored["metadata"].get(
        "annotations", {}
    )


def test_the_others_move_when_some_cannot_and_can_move_again_after_a_rollback(
    cli, cronjobs, jobs, controller
):
    good = cronjobs.create(NEVER_SOON, notes={"grace": "15m", "notify": "Payments, ops"})
    paused = cronjobs.create(NEVER_SOON, suspend=True)
    held = cronjobs.create(NEVER_SOON, job={"suspend": True})
    taken = cronjobs.create(NEVER_SOON, name=jobs.create(suspend=True).name)
    from_chart = build_cronjob(unique_name("chart"), NEVER_SOON)
    from_chart["metadata"]["annotations"]["meta.helm.sh/release-name"] = "crm"
    helm = cronjobs.submit(from_chart)

    planned = cli("migrate", "--all", "--dry-run", status=1)
    assert "pass --yes" in cli("migrate", "--all", status=1).stderr
    assert job_of(good) is None

    result = cli("migrate", "--all", "--yes", status=1)
    assert result.stdout == planned.stdout
    for cronjob, cause in (
        (held, "spec.suspend"),
        (taken, "already exists"),
    ):
        assert any(cronjob.name in line and cause in line for line in result.stderr.splitlines())
        assert is_untouched(cronjob)
    assert "Helm manages it" in result.stderr
    printed = {job["metadata"]["name"]: job["spec"] for job in yaml.safe_load_all(result.stdout)}
    assert printed.keys() == {good.name, paused.name, helm.name}
    assert printed[good.name]["alerts"] == {"grace": "15m", "notify": ["payments", "ops"]}
    assert printed[good.name]["mode"] == "Job"
    assert [job_of(each)["spec"]["suspend"] for each in (good, paused)] == [False, True]
    assert {each["name"]: each["health"] for each in cli.json("audit")}[good.name] == "Suspended"
    assert "already migrated" in cli("migrate", good.name).stderr

    cli("migrate", good.name, f"cronjob/{paused.name}", "--rollback", "--yes")
    assert is_untouched(good)
    assert [job_of(good)["spec"]["suspend"], paused.get()["spec"]["suspend"]] == [True, True]
    assert "Its CronJob runs" in cli.wait_why(good, "Suspended")["remedy"]
    assert "tickwarden why cronjob/" in cli.error("run", f"cronjob/{good.name}")

    good.edit(schedule="0 0 2 1 *")
    cli("migrate", good.name, helm.name, "--force", "--yes")
    assert job_of(good)["spec"]["schedule"] == "0 0 2 1 *"
    assert [job_of(each)["spec"]["suspend"] for each in (good, helm)] == [False, False]

    cli("migrate", good.name, "--rollback", "--yes")
    assert "stands by" in cli("resume", good.name).stdout


@pytest.mark.long
@pytest.mark.parametrize("annotated", ["cronjob", "sj"])
def test_a_job_whose_name_is_a_coincidence_is_left_alone(cli, cronjobs, jobs, annotated):
    job = jobs.create(schedule=NEVER_SOON)
    cronjob = cronjobs.create(NEVER_SOON, name=job.name)
    job.kubectl("annotate", annotated, job.name, "tickwarden.dev/ignore-cronjob=true")

    assert "a different job" in cli("migrate", job.name, "--yes", status=1).stderr
    assert "already runs as a CronJob" in cli("migrate", "--all", "--rollback", "--yes").stderr
    assert is_untouched(cronjob)

    cronjob.edit(suspend=True)
    assert "a different job" in cli("migrate", job.name, "--rollback", "--yes", status=1).stderr
    assert [job_of(cronjob)["spec"]["suspend"], cronjob.get()["spec"]["suspend"]] == [False, True]


@pytest.mark.long
def test_a_job_that_does_not_become_ready_leaves_its_cronjob_as_it_was(cli, cronjobs, controller):
    cronjob = cronjobs.create(NEVER_SOON, concurrencyPolicy="Forbid")
    result = cli("migrate", cronjob.name, "--yes", "--mode=Command", "--timeout=2s", status=1)
    assert "gave up" in result.stderr
    assert is_untouched(cronjob)
    assert job_of(cronjob) is None


@pytest.mark.long
def test_a_migration_that_0_2_0_began_is_finished(kube, cli, cronjobs, controller):
    cronjob = cronjobs.create(NEVER_SOON, suspend=True)
    started = json.dumps({"phase": "Started", "time": int(time.time()), "suspended": False})
    notes = {"metadata": {"annotations": {MIGRATION: started}}}
    kube.patch("CronJob", cronjob.namespace, cronjob.name, notes)

    cli("migrate", cronjob.name, "--yes")
    assert not job_of(cronjob)["spec"]["suspend"]
    cli("migrate", cronjob.name, "--rollback", "--yes")
    assert is_untouched(cronjob)


@pytest.mark.long
def test_a_rollback_wins_against_a_migration_and_both_need_only_edit(
    kube, namespace, cronjobs, controller, cli, tmp_path
):
    cronjob = cronjobs.create(NEVER_SOON)
    rights = may("get list create update patch delete", "cronjobs scheduledjobs")
    kubeconfig = kubeconfig_with_rights(kube, namespace, tmp_path, rights)
    command = [Path(sys.executable).with_name("tickwarden"), "migrate", cronjob.name, "--yes"]
    with subprocess.Popen([*command, f"--kubeconfig={kubeconfig}", "-n", namespace]) as migration:
        wait_for("the ScheduledJob", lambda: job_of(cronjob))
        Cli(kubeconfig, namespace)("migrate", cronjob.name, "--rollback", "--yes")
    assert migration.returncode == 1
    assert is_untouched(cronjob)
