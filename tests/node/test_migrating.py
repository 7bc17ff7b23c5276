"""Converted jobs on the node, beside the CronJobs that they came from."""

import json
import time
from datetime import UTC, datetime

import pytest
import yaml
from click.testing import CliRunner

from tests.support.jobs import IMAGE, POD_NAME
from tests.support.tools import unique_name
from tests.support.wait import stays, wait_for
from tickwarden.cli.main import main

MODES = ("Job", "Command")
# Only a CronJob's pod lacks a run key. Its name holds its slot, in minutes since the epoch.
SCRIPT = 'echo "start ${TICKWARDEN_RUN_KEY:-cron} $POD `date +%s` $1|$2|$3" >>"$RECORD"'


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def slot_of(entry):
    return int(entry.pod.split("-")[-2]) * 60 if entry.key == "cron" else entry.slot


class Migration:
    def __init__(self, kube, namespace, records, path):
        self._kube, self._namespace, self.path = kube, namespace, path
        self.name = unique_name("cron")
        container = {
            "name": "job",
            "image": IMAGE,
            "command": ["sh", "-c", SCRIPT, "sh"],
            "args": ["$(COUNTRY)", "$$(COUNTRY)", "two words"],
            "env": [{"name": "COUNTRY", "value": "NO"}, POD_NAME],
        }
        pod = {"restartPolicy": "OnFailure", "containers": [container]}
        self.record = records.attach(self.name, pod, container)
        spec = {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
        cronjob = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": self.name}}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(cronjob | {"spec": spec}))

    def kubectl(self, *args, **options):
        return self._kube.kubectl("--namespace", self._namespace, *args, **options).stdout

    def convert(self, *options):
        only = f"--field-selector=metadata.name={self.name}"
        self.path.write_text(self.kubectl("get", "cronjobs", only, "-o", "yaml"))
        result = CliRunner().invoke(main, ["convert", "-f", str(self.path), *options])
        assert result.exit_code == 0, result.stderr
        return yaml.safe_load(result.stdout)

    def run_latest_slot(self):
        """A CronJob makes up for the last slot that it missed, which spares a minute's wait."""
        status = json.dumps({"status": {"lastScheduleTime": instant(time.time() - 120)}})
        self.kubectl("patch", "cj", self.name, "--subresource=status", "--type=merge", "-p", status)

    def runs(self):
        return [(slot_of(entry), entry.key == "cron") for entry in self.record.entries()]


@pytest.fixture
def migrations(kube, namespace, records, tmp_path):
    made = {mode: Migration(kube, namespace, records, tmp_path / mode) for mode in MODES}
    yield made
    for migration in made.values():
        migration.kubectl("delete", "cronjob", migration.name, "--wait=false")


@pytest.mark.long
def test_a_converted_job_does_what_its_original_does(migrations, jobs):
    for mode, migration in migrations.items():
        job = migration.convert("--mode", mode)
        job["metadata"]["annotations"] = {"tickwarden.dev/ignore-cronjob": "true"}  # So both run.
        jobs.submit(job)
    for migration in migrations.values():
        wait_for(
            "both to run one slot",
            migration.runs,
            lambda runs: any((slot, not by_cron) in runs for slot, by_cron in runs),
            timeout=180,
        )
        assert {entry.detail for entry in migration.record.entries()} == {"NO|$(COUNTRY)|two words"}


@pytest.mark.long
def test_the_cut_over_neither_doubles_nor_drops_a_run(migrations, jobs):
    # Switching by hand with --start-time. Any instant that leaves time to patch will do.
    wait_for("time to prepare in this minute", lambda: 1 < time.time() % 60 < 45, timeout=30)
    cut = int(time.time()) + 5
    before, after = cut // 60 * 60, cut // 60 * 60 + 60
    for mode, migration in migrations.items():
        migration.run_latest_slot()
        jobs.submit(migration.convert("--mode", mode, "--start-time", instant(cut)))
    wait_for("the cut", lambda: time.time() >= cut)
    for migration in migrations.values():
        suspend = '{"spec": {"suspend": true}}'
        migration.kubectl("patch", "-f", str(migration.path), "--type=merge", "-p", suspend)

    def runs():
        return [
            sorted(run for run in each.runs() if run[0] <= after) for each in migrations.values()
        ]

    expected = [[(before, True), (after, False)]] * len(MODES)
    wait_for("one run on each side of the cut", runs, expected.__eq__, timeout=150)
    stays("no second run", runs, expected.__eq__, seconds=3)
