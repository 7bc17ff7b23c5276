"""Flip a real CronJob's `suspend`, and judge by what the runs of both sides recorded."""

import random
import time

import pytest

from tests.support.apps import SERVE, node_python
from tests.support.cronjobs import seconds
from tests.support.twins import Twins
from tests.support.wait import wait_for

POLICIES = ("Forbid", "Replace", "Allow")
HANDLER = """
def handle(run, key):
    record("start", key=key)
    time.sleep(%d)
    record("end", key=key)
    return 200
"""
OWN_SCHEDULER = """trap exit TERM; while sleep 0.2; do now=`date +%s`; slot=$((now / 60 * 60))
if [ "$slot" != "${last:=$slot}" ]; then last=$slot
echo "start app/`date -u -d @$slot +%FT%TZ` $POD $now -" >>"$RECORD"; fi; done"""


def test_the_cronjobs_suspend_is_the_only_switch(cronjobs, jobs, records):
    twins = Twins(cronjobs, records, "Allow", 0)
    twins.apply(jobs, mode="Job", schedule="@every 5s")
    twins.job.wait_event("CronJobActive")
    twins.flip()
    wait_for("a run of ours", twins.starts, lambda starts: not all(by for _, by in starts))
    reserved = seconds(twins.cronjob.get()["status"]["lastScheduleTime"])
    twins.flip()
    wait_for("Standby", twins.job.status, lambda status: status["health"] == "Standby")
    assert min(slot for slot, by_cronjob in twins.starts() if not by_cronjob) <= reserved
    twins.assert_none_twice()


@pytest.mark.long
@pytest.mark.timeout(400)
def test_random_flips_double_no_slot_drop_none_and_overlap_none(cronjobs, jobs, records, install):
    seed = random.randrange(2**32)
    chance, fleet = random.Random(seed), {}
    print(f"seed {seed}")
    for mode, policy in ((m, p) for m in ("Job", "Command", "HTTP") for p in POLICIES):
        # An HTTP handler cannot be stopped, so only a short one shows whether Replace overlaps.
        length = 1 if (mode, policy) == ("HTTP", "Replace") else chance.choice([1, 62])
        twins = fleet[mode, policy] = Twins(cronjobs, records, policy, length)
        server = node_python(install, HANDLER % length + SERVE, PORT=8080)
        http = {"container": server, "http": {"port": 8080, "path": "/"}} if mode == "HTTP" else {}
        twins.apply(jobs, mode=mode, **http)
    app = fleet["SelfScheduled", "Forbid"] = Twins(cronjobs, records, "Forbid", 1)
    app.apply(jobs, OWN_SCHEDULER, mode="SelfScheduled", concurrencyPolicy=None)

    first = int(time.time() + 75) // 60 * 60
    slots, flips = (first, first + 60, first + 120), []
    for key in fleet:
        flips += [(first - chance.uniform(7, 14), key)] * chance.choice([0, 1])
        flips += [(slot + chance.uniform(-1, 1), key) for slot in slots if chance.random() < 0.75]
        flips += [(chance.uniform(first, slots[-1] - 1), key) for _ in range(2)]
    for at, key in sorted(flips):
        time.sleep(max(at - time.time(), 0))
        fleet[key].flip()

    for key, twins in fleet.items():
        # Under Forbid, a long run may hold a slot back until a newer one takes its place.
        def is_accounted(starts, twins=twins):
            return {slot for slot, _ in starts} | twins.reported() | twins.held(slots) >= {*slots}

        if twins is not app:
            wait_for(f"every slot of {key} to be accounted for", twins.starts, is_accounted)
    for key, twins in fleet.items():
        print(key, [(slot - first, "CronJob" if by else "ours") for slot, by in twins.starts()])
        twins.assert_none_twice()
        if twins.policy != "Allow" and twins is not app:
            twins.assert_no_overlap()
    assert {by for twins in fleet.values() for _, by in twins.starts()} == {True, False}
