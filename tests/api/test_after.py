"""`spec.after`, with real workers. The order is judged by what the runs record."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.cli import Cli
from tests.support.dashboard import section
from tests.support.jobs import NEVER_SOON, give_one_slot
from tests.support.requests import ask
from tests.support.tools import unique_name
from tests.support.wait import wait_for

pytestmark = pytest.mark.usefixtures("controller")

TOLD = 'record start "$(date +%s.%N) $TICKWARDEN_SCHEDULED_TIME $TICKWARDEN_AFTER_SLOTS"'
RUN = f'{TOLD}; sleep 0.3; record end "$(date +%s.%N)"'


@pytest.fixture
def cli(kube, namespace):
    return Cli(kube.kubeconfig, namespace)


def after(*jobs, timeout="1h"):
    return {"jobs": [job.name for job in jobs], "timeout": timeout}


def test_a_diamond_runs_in_order_and_each_run_is_told_what_it_followed(jobs, start_worker):
    top = jobs.create(RUN, schedule=NEVER_SOON)
    left, right = (jobs.create(RUN, schedule=NEVER_SOON, after=after(top)) for _ in range(2))
    bottom = jobs.create(RUN, schedule=NEVER_SOON, after=after(left, right))
    for job in jobs.made:
        start_worker(job)

    slot = give_one_slot(*jobs.made)

    bottom.record.wait("end")
    for job, before in [(left, [top]), (right, [top]), (bottom, [left, right])]:
        [start] = job.record.entries("start")
        began, *told = start.detail.split()
        assert told == [slot, ",".join(f"{each.name}={slot}" for each in before)]
        assert all(float(each.record.entries("end")[0].detail) < float(began) for each in before)


@pytest.mark.long
def test_one_retry_of_the_first_job_lets_the_chain_finish(cli, jobs, start_worker, page, dashboard):
    first = jobs.create(f"{RUN}; ! first", schedule=NEVER_SOON)
    second = jobs.create(RUN, schedule=NEVER_SOON, after=after(first))
    strict = {"policy": "Skip", "threshold": "2s"}
    last = jobs.create(RUN, schedule=NEVER_SOON, after=after(second), misfire=strict)
    for job in jobs.made:
        start_worker(job)
    slot = give_one_slot(*jobs.made)

    first.wait_run("Failed")
    found = cli.wait_finding(last, "DependencyNotMet")
    root = f"{first.name} (through {second.name}), whose slot {slot} ended as Failed"
    assert root in found["detail"]
    wait_for("the condition", lambda: root in last.wait_condition("Waiting")["message"])
    page.goto(dashboard.link)
    page.goto(dashboard.job_url(last))
    expect(section(page, "Why")).to_contain_text(root)
    page.get_by_role("link", name=second.name).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(second.name)
    assert second.record.entries() == last.record.entries() == []

    cli(*found["commands"][-1].split()[1:])

    assert last.record.wait("start")[0].detail.split()[1] == slot
    last.wait_run("Succeeded")
    assert last.condition("Waiting") is None


def test_a_slot_that_waits_too_long_is_missed_with_the_root_cause(cli, jobs):
    first = jobs.create(schedule="@every 2s", suspend=True)
    second = jobs.create(schedule=NEVER_SOON, after=after(first, timeout="1s"))
    last = jobs.create(
        schedule=NEVER_SOON, after=after(second, timeout="2s"), mode="Job", alerts={"grace": "1s"}
    )
    give_one_slot(second, last)

    missed, late = last.wait_run("Missed"), last.wait_condition("OnSchedule", "False")

    detail = cli.wait_finding(last, "DependencyNotMet")["detail"]
    assert missed["reason"] == "DependencyNotMet"
    for words in (missed["message"], late["message"], detail):
        assert f"{first.name} (through {second.name})" in words
        assert "that job is suspended" in words
    assert last.labelled("Job") == []
    ask(last).wait("Running")


def test_an_unknown_job_and_a_cycle_stall_until_they_are_corrected(jobs):
    later = unique_name("later")
    job = jobs.create(mode="Job", schedule=NEVER_SOON, after={"jobs": [later], "timeout": "1h"})
    stalled = job.wait_condition("Stalled")
    assert (stalled["reason"], later in stalled["message"]) == ("InvalidDependency", True)
    assert job.ledger()["spec"]["after"]["jobs"] == [later]

    other = jobs.create(mode="Job", name=later, schedule=NEVER_SOON, after=after(job))
    assert f"{later} after {job.name} after {later}" in other.wait_condition("Stalled")["message"]

    other.edit(after=None)
    for each in (job, other):
        each.wait_condition("Ready")


def test_a_slot_that_daylight_saving_makes_too_early_does_not_run_on_old_data(jobs, start_worker):
    now = datetime.now(UTC)
    zones = map(ZoneInfo, ["America/New_York", "Australia/Sydney"])
    summer = next(zone for zone in zones if now.astimezone(zone).dst())
    due = (now + timedelta(minutes=30)).replace(second=0, microsecond=0)
    first = jobs.create(RUN, schedule=f"{due:%M %H} * * *", requests={"maxBackfill": 1})
    start_worker(first)
    yesterday = (due - timedelta(days=1)).isoformat()
    ask(first, backfill={"from": yesterday, "to": yesterday}).wait("Complete")
    second = jobs.create(mode="Job", schedule=NEVER_SOON, after=after(first, timeout="2s"))
    second.wait_condition("Ready")

    soon = datetime.now(summer) + timedelta(seconds=4)
    second.edit(schedule=f"{soon:%S %M %H} * * ?", timeZone=summer.key)

    assert second.wait_condition("Stalled")["reason"] == "InvalidDependency"
    assert "daylight saving" in second.wait_run("Missed")["message"]
    assert second.labelled("Job") == []
