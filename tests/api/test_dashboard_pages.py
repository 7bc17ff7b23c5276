"""The dashboard in a browser. What a button did is judged by what the job records."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.calendars import Calendar
from tests.support.dashboard import confirm, section
from tests.support.jobs import NEVER_SOON, build_job
from tickwarden.dashboard.board import PAGE_SIZE

MARKUP = "<img/src=x>"


def test_the_list_is_live_puts_the_unhealthy_first_and_keeps_text_as_text(
    page, dashboard, jobs, controller
):
    page.goto(dashboard.link)
    expect(page.get_by_text("There are no jobs here")).to_be_visible()
    expect(page.get_by_text("only those that you may list")).to_be_visible()
    assert dashboard.token not in page.url
    names = page.locator("a.job")

    jobs.create(name="a-paused", suspend=True)
    broken = jobs.create(name="z-broken", schedule=f"{MARKUP} * * * *")
    expect(page.get_by_role("heading", name="1 of 2 jobs needs attention")).to_be_visible()
    expect(names).to_contain_text(["z-broken", "a-paused"])
    expect(page.get_by_role("row").filter(has_text="z-broken")).to_contain_text(MARKUP.upper())
    expect(page.locator("main img")).to_have_count(0)

    page.keyboard.press("/")
    page.keyboard.type(" BROK ")
    expect(names).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(section(page, "Why")).to_contain_text("The spec is invalid")
    expect(section(page, "Why")).to_contain_text(f"edit sj z-broken -n {broken.namespace} --kubec")
    expect(page.locator("main img")).to_have_count(0)

    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value(" BROK ")
    page.get_by_role("searchbox").fill("nothing like it")
    page.get_by_role("link", name="Show all jobs").click()
    expect(names).to_have_count(2)

    names.first.focus()
    broken.edit(schedule=NEVER_SOON, suspend=True)
    expect(names).to_contain_text(["a-paused", "z-broken"])
    expect(names.last).to_be_focused()

    page.keyboard.press("Enter")
    expect(section(page, "Why")).to_be_visible()
    broken.delete()
    expect(page.get_by_role("heading", name="No such job")).to_be_visible()


def test_a_run_takes_parameters_and_its_dead_letter_is_retried(
    page, dashboard, jobs, controller, start_worker
):
    script = 'record ran "$TICKWARDEN_PARAM_WHO"; hold; ! first'
    job = jobs.create(script, schedule=NEVER_SOON, requests={"parameters": ["who", "elements"]})
    start_worker(job)
    page.goto(dashboard.link)
    page = page.context.new_page()  # A link works in another tab.
    page.goto(dashboard.job_url(job))

    page.get_by_role("button", name="Run now").click()
    page.get_by_label("who").fill("never sent")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Run now").click()
    page.get_by_label("who").fill(MARKUP)
    confirm(page, "Run")
    expect(section(page, "Queue")).to_contain_text(f"who={MARKUP}")
    job.record.release(job.record.wait("ran")[0])

    section(page, "Dead letters").get_by_role("button", name="Retry").click()
    confirm(page, "Retry")

    expect(section(page, "Runs").get_by_role("row")).to_contain_text(["Succeeded", "Failed"])
    expect(section(page, "Dead letters")).to_contain_text("No failed request")
    expect(section(page, "Duration").locator("rect")).to_have_count(2)
    assert [entry.detail for entry in job.record.entries("ran")] == [MARKUP, MARKUP]


def test_suspending_asks_how_long_and_explains_a_bad_answer(page, dashboard, jobs, controller):
    job = jobs.create(schedule="0 8 * * *", timeZone="Asia/Tokyo", requests={"allow": False})
    page.goto(dashboard.link)
    page.goto(dashboard.job_url(job))
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    page.get_by_role("button", name="Suspend").click()

    for typed, refusal in [("2020-01-01", "has passed"), ("1d", "24h")]:
        page.get_by_label("For how long").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(refusal)
    page.get_by_label("For how long").fill("2099-01-01 09:00")
    confirm(page, "Suspend")
    assert job.get()["spec"]["suspendUntil"] == "2099-01-01T00:00:00Z"

    page.get_by_role("button", name="Resume", exact=True).click()
    confirm(page, "Resume")
    assert "suspendUntil" not in job.get()["spec"]


def test_the_timeline_shades_closed_days_and_has_no_slot_in_them(page, dashboard, jobs, controller):
    day = datetime.now(UTC).date() + timedelta(days=3)
    job = jobs.create(schedule="0 12 * * *", calendarNames=["office"])
    calendar = Calendar(job.kube, job.namespace, "office", closedDates=[str(day)])
    page.goto(dashboard.link)
    page.get_by_role("link", name="7d", exact=True).click()

    expect(page.locator(".lane .closed")).to_have_text([f"Closed {day}: closedDates"])
    expect(page.locator(".lane .slot")).to_have_count(6)
    expect(page.locator(".lane .slot").filter(has_text=str(day))).to_have_count(0)

    calendar.edit(closedDates=[])
    expect(page.locator(".lane .slot").filter(has_text=str(day))).to_have_count(1)
    expect(page.locator(".lane .closed")).to_have_count(0)


def test_search_reaches_every_page_and_a_phone_need_not_scroll_sideways(
    page, start_dashboard, kube, fresh_namespace
):
    for number in range(PAGE_SIZE + 1):
        job = build_job(name=f"{'long' * 11}-{number:03}", namespace=fresh_namespace)
        job["metadata"]["labels"] = {"team": f"t{number}"}
        kube.create(job)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(start_dashboard(kube.kubeconfig, "-n", fresh_namespace).link)
    names = page.locator("a.job")

    expect(names).to_have_count(PAGE_SIZE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_count(1)
    page.reload()
    expect(names).to_have_count(1)
    page.get_by_role("searchbox").fill("team=t7")
    expect(names).to_have_text([re.compile("-007$")])
