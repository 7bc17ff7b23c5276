"""Which change leads to a reconcile of a job in Job mode, and how soon."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.reconciles import NOW, settled_job
from tickwarden.api.objects import Key
from tickwarden.controller.scheduledjob.pacing import POD_DELAY
from tickwarden.controller.scheduledjob.routing import STANDBY_DELAY, Router
from tickwarden.controller.scheduledjob.step import ReconcileCache
from tickwarden.kube.cache import Cache
from tickwarden.kube.kinds import BATCH_JOB, LEDGER, POD
from tickwarden.ledger.rules.clock import Moment

KEY = Key("crm", "mail")
RUNNING = ReconcileCache("u", follows_jobs=True, pods_matter_from=math.inf)


def routed(*, is_leader=True):
    """The router, what it reads, and the delay of each reconcile that it asks for."""
    delays, caches = [], {KEY: RUNNING}
    store = SimpleNamespace(cache=Cache(lambda *_: None), is_leader=lambda: is_leader)
    services = SimpleNamespace(store=store, clock=lambda: Moment(NOW, 0))
    queue = SimpleNamespace(add=lambda _: delays.append(0), defer=lambda _, s: delays.append(s))
    return Router(services, queue, None, caches), store.cache, caches, delays


@pytest.mark.parametrize("own_writes", [True, False])
def test_a_pod_that_ends_while_its_jobs_end_is_being_read_is_not_lost(own_writes):
    router, _, caches, delays = routed()
    router.hold(KEY, own_writes=own_writes)
    router.child_changed(POD, KEY)
    caches[KEY] = replace(RUNNING, pods_matter_from=0)

    router.release(KEY, settled_job(mode="Job").observed)

    assert delays == [POD_DELAY]


@pytest.mark.parametrize(("version", "delays"), [("1", []), ("2", [0])])
def test_only_anothers_write_during_a_reconcile_causes_one_more(version, delays):
    router, cache, _, asked = routed()
    seen = settled_job(mode="Job").observed
    metadata = seen.ledger["metadata"] | {"resourceVersion": version}
    cache.put(LEDGER, seen.ledger | {"metadata": metadata})
    router.hold(KEY, own_writes=True)
    router.child_changed(LEDGER, KEY)

    router.release(KEY, seen)

    assert asked == delays


def test_a_standby_notes_what_it_must_read_before_a_scrape():
    router, _, _, delays = routed(is_leader=False)
    router.child_changed(BATCH_JOB, KEY)
    router.child_changed(LEDGER, KEY)
    assert (router.unread, delays) == ({KEY}, [STANDBY_DELAY])
