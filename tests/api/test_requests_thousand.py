"""Far more requests than a capacity of 10."""

import pytest

from tests.support.requests import (
    RECORD_ITEM,
    RESULT_LABEL,
    ask,
    ask_for_items,
    items_started,
    queue_of,
)
from tests.support.wait import wait_for

pytestmark = pytest.mark.usefixtures("controller")

COUNT, CAPACITY = 1000, 10
# More than one round's worth. The unit tests put 1,000 through each drop rule.
DROP_COUNT = 80


def create_job(jobs, when_full):
    policy = {"parameters": ["item"], "capacity": CAPACITY, "whenFull": when_full}
    job = jobs.create(RECORD_ITEM, schedule=None, requests=policy)
    job.wait_observed()
    return job


def wait_until_open(controller, job, count):
    """Wait until only `count` requests have yet to begin, with the queue bounded all the while."""

    def probe():
        assert len(queue_of(job)) <= CAPACITY
        return controller.metric("tickwarden_queued_requests", scheduledjob=job.name)

    wait_for(f"{count} requests left", probe, lambda left: left == count, timeout=600)


def wait_labelled(job, result, count):
    selector = f"{RESULT_LABEL}={result},tickwarden.dev/job={job.name}"
    return wait_for(
        f"{count} requests to be {result}",
        lambda: job.kube.list("RunRequest", job.namespace, labelSelector=selector),
        lambda found: len(found) == count,
        timeout=120,
    )


@pytest.mark.timeout(900)
@pytest.mark.long
def test_wait_loses_none_keeps_their_order_and_starves_no_other_job(jobs, start_worker, controller):
    job, other = create_job(jobs, "Wait"), create_job(jobs, "Wait")
    start_worker(other)
    ask_for_items(job, range(COUNT))
    start_worker(job)

    ask(other).wait("Complete")

    assert len(items_started(job)) < COUNT
    wait_until_open(controller, job, 0)
    wait_labelled(job, "Complete", COUNT)
    assert items_started(job) == list(range(COUNT))


@pytest.mark.parametrize(
    ("when_full", "kept"),
    [
        ("DropWrite", range(CAPACITY)),
        ("DropOldest", range(DROP_COUNT - CAPACITY, DROP_COUNT)),
        ("DropNewest", [*range(CAPACITY - 1), DROP_COUNT - 1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.long
def test_a_drop_rule_fails_just_the_right_ones(jobs, start_worker, controller, when_full, kept):
    job = create_job(jobs, when_full)

    ask_for_items(job, range(DROP_COUNT))

    wait_until_open(controller, job, CAPACITY)
    failed = wait_labelled(job, "Failed", DROP_COUNT - CAPACITY)
    items = {int(each["spec"]["parameters"]["item"]) for each in failed}
    assert items == set(range(DROP_COUNT)).difference(kept)
    [(reason, message)] = {(each["status"]["reason"], each["status"]["message"]) for each in failed}
    assert reason == "Dropped"
    assert when_full in message
    start_worker(job)
    wait_labelled(job, "Complete", CAPACITY)
    assert items_started(job) == list(kept)
