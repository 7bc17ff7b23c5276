"""A handover there and back, with no store."""

import pytest

from tests.support.jobs import Job
from tests.support.sites import assert_unbroken, counts_of, sites_of
from tests.support.wait import wait_gone


@pytest.mark.timeout(1800)
def test_jobs_in_each_mode_move_and_come_back(clusters):
    clusters.wait_in("blue")
    green = clusters.kubes["green"]
    assert green.list("Pod", clusters.namespace) == []
    job = Job(green, clusters.namespace, "job")
    image = job.get()["spec"]["template"]["spec"]["containers"][0]["image"]
    job.edit_container(image="local/absent:1", imagePullPolicy="Never")
    job.wait_observed()
    assert "job cannot start its pod in green" in clusters.hand_over("blue", "green", status=1)
    job.edit_container(image=image, imagePullPolicy=None)
    job.wait_observed()

    for source, target in (("blue", "green"), ("green", "blue")):
        clusters.hand_over(source, target)
        clusters.wait_in(target)
    wait_gone(
        "green's pods",
        lambda: green.list("Pod", clusters.namespace, fieldSelector="status.phase!=Succeeded"),
        timeout=300,
    )

    for name, record in clusters.records.items():
        starts = record.entries("start")
        print(f"{name}: {len(starts)} runs")
        assert sites_of(record) == ["blue", "green", "blue"], name
        record.assert_no_slot_twice()
        record.assert_no_overlap()
        if name in ("command", "http"):
            assert_unbroken(record)
        if name in ("renewed", "job"):
            slots = [entry.slot for entry in starts]
            assert slots == [*range(slots[0], slots[-1] + 1, 15)], name
        if name != "job":
            assert counts_of(record) == [*range(1, len(starts) + 1)], name
