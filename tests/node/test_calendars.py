"""A calendar's edits reach a running worker."""

import time

import pytest

from tests.support.calendars import Calendar, today_and_tomorrow
from tests.support.wait import stays, wait_for
from tickwarden.schedule.instants import parse_instant

GRACE = 8


@pytest.mark.long
def test_closing_today_stops_a_job_with_no_alert_and_reopening_makes_up_for_nothing(
    jobs, kube, namespace
):
    calendar = Calendar(
        kube, namespace, holidays={"country": "VN"}, openDates=[today_and_tomorrow()]
    )
    # Suspended until its pod is up, so that a slow start raises no alert of its own.
    job = jobs.create(
        calendarNames=[calendar.name],
        suspend=True,
        misfire={"policy": "RunAll"},
        alerts={"grace": f"{GRACE}s"},
        podRenewal="Never",
    )
    job.wait_condition("Ready")
    pods = job.ready_pods()
    job.edit(suspend=False)
    job.record.wait("end", 2)

    calendar.edit(openDates=None, closedDates=[today_and_tomorrow()])
    wait_for(
        "the next run to be on another day",
        lambda: parse_instant(job.status()["nextRunTime"]) - time.time(),
        lambda wait: wait > 3600,
    )
    closed = time.time()
    stays("no alert", lambda: job.condition("OnSchedule")["status"] == "True", seconds=GRACE + 4)
    reopened = time.time()
    calendar.edit(closedDates=None, openDates=[today_and_tomorrow()])
    job.record.wait_more("end", 2)

    slots = [entry.slot for entry in job.record.entries("start")]
    assert [slot for slot in slots if closed < slot < reopened] == []
    assert max(slots) > reopened
    assert job.events("RunMissing") == []
    assert job.ready_pods() == pods
    job.record.assert_no_slot_twice()
    calendar.delete()
