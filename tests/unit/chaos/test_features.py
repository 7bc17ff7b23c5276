"""The judges of the twin, the queue, `notBefore` and `templateFrom` can fail."""

import pytest

from hack.chaos.features.later import later_violations
from hack.chaos.features.lender import borrower_violations
from hack.chaos.features.queue import queue_violations
from hack.chaos.features.twin import twin_violations
from tests.support.record import Entry
from tickwarden.schedule.instants import format_instant


def key(slot):
    return f"ns/job/{format_instant(slot)}"


def start(slot, detail="", pod="job1-a", late=0):
    return Entry("start", key(slot), pod, slot + late, detail)


def whole(slot, detail=""):
    return [start(slot, detail), start(slot)._replace(event="end")]


def ended(result):
    return [{"key": key(60), "result": result}]


@pytest.mark.parametrize(
    ("judge", "evidence", "words"),
    [
        (twin_violations, ([(0, True), (60, False), (180, True)], {120}), []),
        (twin_violations, ([(0, True), (0, False)], set()), ["2 times"]),
        (twin_violations, ([(0, True), (120, False)], set()), ["60 neither ran"]),
        (queue_violations, ([start(60, pod="job1-b"), *whole(60)], ended("Succeeded")), []),
        (queue_violations, ([start(60, pod="job2-a"), *whole(60)], []), ["2 times"]),
        (queue_violations, ([start(60, late=-1)], []), ["early"]),
        (queue_violations, ([start(60)], ended("Succeeded")), ["never reached"]),
        (queue_violations, ([start(60)], ended("Interrupted")), ["was Interrupted"]),
        (later_violations, ([(60, 60)], {60: "Complete"}), []),
        (later_violations, ([(60, 59)], {60: "Complete"}), ["early"]),
        (later_violations, ([(60, 60), (60, 61)], {60: "Complete"}), ["2 times"]),
        (later_violations, ([], {60: "Complete"}), ["0 starts"]),
        (later_violations, ([(60, 60)], {60: "Failed"}), ["is Failed"]),
        (borrower_violations, ([*whole(60, "9"), start(70, "10")],), []),
        (borrower_violations, ([*whole(60, "1"), start(60, "1")],), ["2 times"]),
        (borrower_violations, ([start(60, "1"), *whole(70, "1")],), ["cut off"]),
        (borrower_violations, (whole(60, "broken"),), ["failed release"]),
        (borrower_violations, ([*whole(60, "2"), *whole(70, "1")],), ["went back"]),
    ],
)
def test_each_broken_promise_is_found(judge, evidence, words):
    found = list(judge(*evidence))
    assert all(word in problem for word, problem in zip(words, found, strict=True))
