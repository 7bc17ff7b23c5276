"""One real worker process: what a run is given, and how it ends."""

import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.wait import wait_for, wait_gone
from tests.support.worker import is_alive

pytestmark = pytest.mark.usefixtures("controller")

EVERY_SECOND = "@every 1s"
BEAT_BY_FILE = 'touch "$TICKWARDEN_HEARTBEAT_FILE"'
BEAT_BY_PING = 'curl -fsS -o /dev/null "$TICKWARDEN_PING_URL/heartbeat"'


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def wait_until_dead(pid):
    wait_gone(f"process {pid}", lambda: is_alive(pid), timeout=15)


def test_a_run_is_told_about_itself_and_not_about_the_worker(jobs, start_worker):
    # At any hour, one of these two zones is on another date than UTC.
    zone = "Pacific/Kiritimati" if time.gmtime().tm_hour >= 10 else "Pacific/Pago_Pago"
    job = jobs.create(
        'env | while read -r variable; do record env "$variable"; done; record end',
        schedule=EVERY_SECOND,
        timeZone=zone,
        shutdown={"timeout": "45s"},
        container={"env": [{"name": "REPORT", "value": "r-$(TICKWARDEN_SCHEDULED_DATE).csv"}]},
    )
    start_worker(job)

    earlier, run, *_ = job.record.wait("end", 2)

    seen = dict(entry.detail.split("=", 1) for entry in job.record.entries("env", key=run.key))
    date = datetime.fromtimestamp(run.slot, ZoneInfo(zone)).date().isoformat()
    expected = {
        "TICKWARDEN_JOB": job.name,
        "TICKWARDEN_TIME_ZONE": zone,
        "TICKWARDEN_RUN_KEY": f"{job.namespace}/{job.name}/{instant(run.slot)}",
        "TICKWARDEN_SCHEDULED_TIME": instant(run.slot),
        "TICKWARDEN_SCHEDULED_DATE": date,
        "TICKWARDEN_LAST_SUCCESS_TIME": instant(earlier.slot),
        "TICKWARDEN_ATTEMPT": "1",
        # Under `Drain` the app hears TERM only after the timeout, and has 5 s from then.
        "TICKWARDEN_SHUTDOWN_TIMEOUT_SECONDS": "5",
        "DOTNET_SHUTDOWNTIMEOUTSECONDS": "5",
        "SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE": "5s",
        "REPORT": f"r-{date}.csv",
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert [name for name in seen if name.startswith("TICKWARDEN_WORKER_")] == []
    assert [name for name, value in seen.items() if "@@" in value] == []


def test_arguments_expand_as_in_any_pod_and_output_passes_through(jobs, start_worker):
    words = ["$(TICKWARDEN_RUN_KEY)", "$$(TICKWARDEN_RUN_KEY)", "$(UNSET)", "two  words; ừ"]
    container = {"command": ["printf", "<%s>\\n"], "args": words}
    job = jobs.create(schedule=EVERY_SECOND, container=container)
    worker = start_worker(job)

    key = job.wait_run("Succeeded")["key"]

    assert f"\n<{key}>\n<$(TICKWARDEN_RUN_KEY)>\n<$(UNSET)>\n<two  words; ừ>\n" in worker.log()


@pytest.mark.parametrize(
    ("command", "exit_code", "said"),
    [
        pytest.param(["sh", "-c", "exit 3"], 3, "3", id="an exit code"),
        pytest.param(["sh", "-c", "kill -KILL $$$$"], 137, "KILL", id="a signal"),
        pytest.param(["no-such-program"], 127, "no-such-program", id="no such program"),
    ],
)
def test_a_failure_is_reported_and_the_next_slot_runs(jobs, start_worker, command, exit_code, said):
    job = jobs.create(schedule=EVERY_SECOND, container={"command": command})
    start_worker(job)

    runs = wait_for("two failures", lambda: job.runs("Failed"), lambda runs: len(runs) >= 2)

    assert runs[0]["key"] != runs[1]["key"]
    assert runs[0]["exitCode"] == exit_code
    assert said in runs[0]["message"]


def test_a_run_past_its_timeout_is_ended_with_its_children(jobs, start_worker):
    script = "if first; then sleep 600 & record start $!; wait; fi; record end"
    job = jobs.create(script, schedule=EVERY_SECOND, timeout="2s")
    start_worker(job)

    [slow] = job.record.wait("start")

    job.wait_run("TimedOut", key=slow.key)
    wait_until_dead(slow.detail)
    assert job.record.wait("end")[0].slot >= slow.slot + 2


@pytest.mark.parametrize(
    "launcher",
    [pytest.param("", id="in its process group"), pytest.param("setsid", id="as a daemon")],
)
def test_what_a_finished_run_left_behind_is_killed(jobs, start_worker, launcher):
    script = f"""
    first || exit 0
    {launcher} sh -c 'trap "" TERM; touch "$RECORD.released"; exec sleep 120' &
    hold
    record end $!
    """
    job = jobs.create(script, schedule=EVERY_SECOND)
    start_worker(job)

    [run] = job.record.wait("end")

    wait_until_dead(run.detail)
    job.wait_run("Succeeded", key=run.key)


@pytest.mark.parametrize("beat", [BEAT_BY_FILE, BEAT_BY_PING], ids=["file", "ping"])
def test_a_run_lives_while_it_beats_and_no_longer(jobs, start_worker, beat):
    script = f"""
    first || exit 0
    for count in $(seq 12); do {beat}; sleep 0.25; done
    record silent $$$$
    sleep 600
    """
    job = jobs.create(script, schedule=EVERY_SECOND, heartbeat={"timeout": "2s"})
    start_worker(job)

    [run] = job.record.wait("silent", timeout=30)

    job.wait_run("HeartbeatLost", key=run.key)
    wait_until_dead(run.detail)
