"""`tickwarden migrate` on real CronJobs, judged by what their runs recorded."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.support.cronjobs import IMAGE, build_cronjob, seconds
from tests.support.jobs import POD_NAME
from tests.support.tools import unique_name
from tests.support.wait import wait_for

# Only a CronJob's pod lacks a run key. Its name holds its slot, in minutes since the epoch.
SCRIPT = """note() { echo "$1 ${TICKWARDEN_RUN_KEY:-cron} $POD `date +%%s` -" >>"$RECORD"; }
note start; sleep %d; note end"""
STEPS = ("created the", "suspended the", "resumed the")


class Fleet:
    def __init__(self, kube, namespace, cronjobs, records):
        self._cronjobs, self._records, self.label = cronjobs, records, unique_name("fleet")
        self._command = [Path(sys.executable).with_name("tickwarden"), "migrate", "--yes"]
        self._command += [f"--kubeconfig={kube.kubeconfig}", "-n", namespace, "-l", self.label]
        self.members = {}

    def add(self, policy, duration, **fields):
        name = unique_name("cron")
        command = ["sh", "-c", SCRIPT % duration]
        container = {"name": "job", "image": IMAGE, "command": command, "env": [POD_NAME]}
        pod = {"containers": [container]}
        record = self._records.attach(name, pod, container)
        obj = build_cronjob(name, "* * * * *", pod=pod, concurrencyPolicy=policy, **fields)
        obj["metadata"]["labels"] = {self.label: "yes"}
        cronjob = self._cronjobs.submit(obj)
        self.members[cronjob] = record
        return cronjob

    def migrate(self, *options):
        return subprocess.run([*self._command, *options], capture_output=True, text=True)

    def migrate_with_kills(self, *options):
        """Kills it as soon as it reports a write, until it has no write left to make."""
        kills = 0
        while self.kill_after(STEPS, *options):
            kills += 1
        return kills

    def kill_after(self, steps, *options):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen([*self._command, *options], text=True, **streams) as process:
            reached = any(line.partition(": ")[2].startswith(steps) for line in process.stderr)
            process.kill()
        return reached

    def runs(self, cronjob):
        """The slot of each run that has started, and whether the CronJob started it."""
        return sorted(
            (int(each.pod.split("-")[-2]) * 60, True) if each.key == "cron" else (each.slot, False)
            for each in self.members[cronjob].entries("start")
        )

    def wait_for_a_slot_after(self, instant, *, by_cronjob, among=None):
        for cronjob in among or self.members:
            wait_for(
                f"{cronjob.name} to run a later slot",
                lambda cronjob=cronjob: self.runs(cronjob),
                lambda runs: any(slot > instant and by == by_cronjob for slot, by in runs),
                timeout=180,
            )

    def assert_every_minute_ran_once(self):
        for cronjob, record in self.members.items():
            stored = cronjob.get()
            slots = [slot for slot, _ in self.runs(cronjob)]
            first = seconds(stored["metadata"]["creationTimestamp"]) // 60 * 60 + 60
            assert slots == list(range(min(first, slots[0]), slots[-1] + 1, 60)), cronjob.name
            if stored["spec"]["concurrencyPolicy"] == "Forbid":
                events = [entry.event for entry in record.entries()]
                assert {*events[::2]} == {"start"}, f"{cronjob.name} overlapped"
                assert {*events[1::2]} == {"end"}, f"{cronjob.name} overlapped"


@pytest.fixture
def fleet(kube, namespace, cronjobs, records):
    fleet = Fleet(kube, namespace, cronjobs, records)
    yield fleet
    for cronjob in fleet.members:
        kube.delete("ScheduledJob", namespace, cronjob.name)


@pytest.mark.long
def test_a_run_in_progress_is_neither_overlapped_nor_repeated(fleet):
    cronjob = fleet.add("Forbid", 8)
    cronjob.run_latest_slot()
    fleet.members[cronjob].wait("start")
    assert fleet.migrate().returncode == 0
    fleet.wait_for_a_slot_after(0, by_cronjob=False)

    assert fleet.migrate("--rollback").returncode == 0
    assert cronjob.get()["spec"]["suspend"] is False
    assert seconds(cronjob.get()["status"]["lastScheduleTime"]) >= fleet.runs(cronjob)[-1][0]
    fleet.assert_every_minute_ran_once()


@pytest.mark.long
@pytest.mark.disruptive
@pytest.mark.timeout(900)
def test_twenty_move_and_come_back_and_every_minute_runs_once(fleet):
    movable = [
        fleet.add(("Allow", "Forbid", "Replace")[i % 3], 25 if i < 6 else 0) for i in range(20)
    ]
    unconvertible = fleet.add("Allow", 0, job={"backoffLimit": 100_000})
    fleet.members[movable[1]].wait("start", timeout=120)

    result = fleet.migrate()
    assert result.returncode == 1, result.stderr
    assert f"{unconvertible.name}: cannot be moved" in result.stderr
    printed = {job["metadata"]["name"] for job in yaml.safe_load_all(result.stdout)}
    assert printed == {cronjob.name for cronjob in movable}
    assert [each for each in fleet.members if not each.get()["spec"]["suspend"]] == [unconvertible]
    fleet.wait_for_a_slot_after(time.time(), by_cronjob=False, among=movable[1:2])

    result = fleet.migrate("--rollback")
    assert result.returncode == 0, result.stderr
    fleet.wait_for_a_slot_after(time.time(), by_cronjob=True)
    fleet.assert_every_minute_ran_once()
    assert all(not all(by for _, by in fleet.runs(cronjob)) for cronjob in movable)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_killing_it_after_each_write_changes_nothing(fleet):
    for policy in ("Allow", "Forbid", "Replace"):
        fleet.add(policy, 10)
    fleet.wait_for_a_slot_after(0, by_cronjob=True)
    assert fleet.migrate_with_kills() >= 2 * len(fleet.members)
    fleet.wait_for_a_slot_after(time.time(), by_cronjob=False)
    assert fleet.migrate_with_kills("--rollback") >= 2 * len(fleet.members)
    fleet.wait_for_a_slot_after(time.time(), by_cronjob=True)
    fleet.assert_every_minute_ran_once()
