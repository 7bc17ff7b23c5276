"""ClusterJobCalendars, with a controller that watches all namespaces."""

import time

import pytest

from tests.support.calendars import today_and_tomorrow
from tests.support.cli import Cli
from tests.support.controller import Controller
from tests.support.jobs import NEVER_SOON, Jobs, build_job, give_one_slot
from tests.support.kstatus import conditions_of
from tests.support.kube import manifest
from tests.support.requests import ask
from tests.support.tools import unique_name
from tests.support.wait import wait_for

KIND = "ClusterJobCalendar"


@pytest.fixture(scope="module")
def shared_controller(own_server, kube, namespace, tmp_path_factory):
    """`own_server`, because on a borrowed one it would act on other people's jobs."""
    controller = Controller(kube, namespace, tmp_path_factory.mktemp("controller"), everywhere=True)
    try:
        yield controller.wait_ready()
    finally:
        controller.stop()


@pytest.fixture
def create_calendar(kube):
    made = []

    def create(name=None, **spec):
        made.append(name or unique_name("calendar"))
        kube.create(manifest(KIND, made[-1], spec=spec))
        return made[-1]

    yield create
    for name in made:
        kube.delete(KIND, None, name)


def calendars_of(job):
    return [each["name"] for each in job.ledger()["spec"]["timetable"].get("calendars", [])]


def test_a_freeze_stops_matching_jobs_with_no_alert_and_its_end_makes_up_no_slot(
    controller, kube, jobs, start_worker, create_calendar
):
    policies = {"misfire": {"policy": "RunAll"}, "alerts": {"grace": "3s"}}
    frozen, other = (jobs.create(schedule="@every 1s", **policies) for _ in range(2))
    kube.patch("ScheduledJob", frozen.namespace, frozen.name, {"metadata": {"labels": {"a": "b"}}})
    for job in jobs.made:
        start_worker(job)
    frozen.record.wait("end")
    frozen.edit(timeZone="Nowhere")  # A freeze also stops a job that has only its last valid plan.
    frozen.wait_condition("Stalled")

    selector = {"jobSelector": {"matchLabels": {"a": "b"}}}
    freeze = create_calendar(closedDates=[today_and_tomorrow()], appliesTo=selector)

    wait_for("the freeze", lambda: calendars_of(frozen))
    began = time.time()
    other.record.wait_more("end", 5)
    assert frozen.condition("OnSchedule")["status"] == "True"
    why = Cli(kube.kubeconfig, frozen.namespace).wait_finding(frozen, "CalendarClosed")
    assert f"{KIND}/{freeze}" in why["detail"]

    ended = time.time()
    kube.delete(KIND, None, freeze)

    frozen.record.wait_more("end", 2)
    assert [each for each in frozen.record.entries() if began < each.slot < ended] == []
    assert not frozen.events("RunMissing")


def test_labels_bring_a_job_under_a_later_freeze_and_cost_it_no_waiting_slot(
    controller, kube, fresh_namespace, records, create_calendar
):
    marked = {"matchExpressions": [{"key": "stage", "operator": "In", "values": ["prod"]}]}
    freeze = create_calendar(closedDates=["2199-01-01"], appliesTo={"namespaceSelector": marked})
    jobs = Jobs(kube, fresh_namespace, records)
    job = jobs.submit(build_job(schedule="@every 1s"))
    job.wait_observed()
    before = job.ledger()
    assert calendars_of(job) == []

    kube.patch("Namespace", None, fresh_namespace, {"metadata": {"labels": {"stage": "prod"}}})

    assert wait_for("the freeze", lambda: calendars_of(job)) == [f"{KIND}/{freeze}"]
    assert job.ledger()["spec"]["since"] == before["spec"]["since"]
    assert job.ledger()["state"] == before["state"]
    jobs.delete_all()


def test_a_bad_one_stalls_only_the_jobs_that_name_it(controller, kube, jobs, create_calendar):
    name = unique_name("holidays")
    naming, other = jobs.create(mode="Job", clusterCalendarNames=[name]), jobs.create(mode="Job")
    assert "watchNamespaces" in naming.wait_condition("Stalled")["message"]

    create_calendar(name, closedDays=["Caturday"], appliesTo={})
    wait_for("the new cause", lambda: "Caturday" in naming.condition("Stalled")["message"])
    wait_for("its own status", lambda: "Stalled" in conditions_of(kube.get(KIND, None, name)))
    assert other.wait_condition("Ready")

    kube.patch(KIND, None, name, {"spec": {"closedDays": ["Sat"]}})
    naming.wait_condition("Ready")
    for job in (naming, other):
        assert wait_for("the calendar", lambda job=job: calendars_of(job)) == [f"{KIND}/{name}"]


def freeze_all(create_calendar, jobs):
    freeze = create_calendar(closedDates=[today_and_tomorrow()], appliesTo={})
    wait_for("the freeze", lambda: all(map(calendars_of, jobs.made)))
    return freeze


@pytest.mark.parametrize("waits_for", ["after", "group"])
@pytest.mark.long
def test_a_waiting_slot_is_held_through_a_freeze_and_then_runs_once(
    controller, kube, jobs, start_worker, create_calendar, waits_for
):
    group = {"concurrencyGroup": {"name": unique_name("group")}} if waits_for == "group" else {}
    first = jobs.create("record start; hold", schedule=NEVER_SOON, **group)
    wait = group or {"after": {"jobs": [first.name], "timeout": "1h"}}
    second = jobs.create(schedule=NEVER_SOON, **wait)
    for job in jobs.made:
        start_worker(job)
    give_one_slot(first)
    [held] = first.record.wait("start")
    slot = give_one_slot(second)
    second.wait_condition("Waiting")

    freeze = freeze_all(create_calendar, jobs)
    first.record.release(held)
    first.wait_run("Succeeded")
    if not group:
        wait_for("the end of the wait", lambda: second.ledger()["state"].get("waits"))
    ask(second).wait("Complete")  # A slot that could start would have gone before it.
    assert not any("slot" in run for run in second.ledger()["state"]["runs"])
    why = Cli(kube.kubeconfig, second.namespace).wait_finding(second, "CalendarClosed")
    assert f"waits for calendar {KIND}/{freeze}" in why["detail"]
    kube.delete(KIND, None, freeze)

    second.record.wait("end", 2)
    assert [run.get("slot") for run in second.ledger()["state"]["runs"]] == [slot, None]
    wait_for("a plan that carries nothing", lambda: "carried" not in second.ledger()["spec"])


def test_a_slot_that_is_missed_in_a_freeze_names_the_calendar(controller, jobs, create_calendar):
    first = jobs.create(schedule="@every 2s", suspend=True)
    after = {"jobs": [first.name], "timeout": "1h"}
    second = jobs.create(schedule=NEVER_SOON, mode="Job", after=after)
    slot = give_one_slot(second)
    second.wait_condition("Waiting")
    freeze = freeze_all(create_calendar, jobs)

    second.edit(after=after | {"timeout": "1s"})

    missed = second.wait_run("Missed")
    assert (missed["scheduledTime"], missed["reason"]) == (slot, "CalendarClosed")
    assert f"{KIND}/{freeze}" in missed["message"]
