"""Two real API servers that share a real S3 server, each through a relay that can be cut."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.relay import Relay
from tests.support.seaweed import BUCKET, store_variables
from tests.support.sites import assert_unbroken, counts_of, sites_of
from tests.support.wait import stays, wait_for
from tickwarden.schedule.instants import parse_instant

pytestmark = pytest.mark.long

TAKEOVER = ("takeover", "--context", "green", "--yes")


@pytest.fixture
def links(seaweed):
    with contextlib.ExitStack() as cleanup:
        yield {
            name: cleanup.enter_context(contextlib.closing(Relay(seaweed.url)))
            for name in ("blue", "green")
        }


def start(site, url, *options):
    store = [f"--store=s3://{BUCKET}/tests", "--reservation=10s", f"--cluster-name={site.name}"]
    site.start_controller(*store, *options, env=store_variables(url))


@pytest.fixture
def counter(pair, links, seaweed):
    """Blue owns it, and has copied its state to the store."""

    def deploy(*options):
        start(pair.blue, links["blue"].url)
        start(pair.green, links["green"].url, "--standby", *options)
        record = pair.deploy("counter")
        wait_for("a copy", lambda: b'"saved"' in (seaweed.get(path_of(pair)) or b""))
        return record

    return deploy


def path_of(pair):
    return f"tests/namespaces/{pair.namespace}"


def reserved_until(site):
    return parse_instant(site.job("counter").ledger()["spec"]["owned"]["reserved"])


def assert_ran_or_reported(record, *sites):
    record.assert_no_slot_twice()
    record.assert_no_overlap()
    known = {entry.slot for entry in record.entries("start")}
    slots = range(min(known), max(known))
    for site in sites:
        for run in site.job("counter").ledger()["state"]["runs"]:
            if run["result"] == "Missed":
                known |= {*range(*(int(parse_instant(run[end])) for end in ("slot", "lastSlot")))}
                known.add(int(parse_instant(run["lastSlot"])))
    assert set(slots) <= known


def test_one_of_two_clusters_owns_it_whatever_their_flags_say_and_can_hand_over(pair, links):
    for site in pair.sites:
        start(site, links[site.name].url)
    record = pair.deploy("counter")
    record.wait("end", 2)
    [owner] = sites_of(record)
    other = pair.blue if owner == "green" else pair.green
    wait_for("its name", lambda: f"cluster {owner}" in other.job("counter").status()["message"])

    refused = pair.cli("takeover", "--context", other.name, "--yes", "--force", status=1)
    assert f"{owner} has just renewed its reservation" in refused.stdout
    for to in (other.name, owner):
        pair.handover(to)
        pair.wait_runs_in(record, to)

    assert sites_of(record) == [owner, other.name, owner]
    assert_unbroken(record)


def test_an_owner_that_is_cut_off_says_so_and_stops_and_comes_back_as_a_standby(
    pair, links, counter
):
    record = counter()
    links["blue"].cut()

    problem = pair.blue.wait_problem("counter", "StoreUnreachable")
    assert parse_instant(problem["since"]) < (until := reserved_until(pair.blue))
    assert "blue, has stopped renewing" in pair.green.wait_problem("counter", "NoOwner")["message"]
    assert "Saved state is from" in pair.cli(*TAKEOVER).stdout
    pair.wait_runs_in(record, "green")
    links["blue"].mend()

    assert "cluster green" in pair.blue.wait_health("counter", "Standby")["message"]
    starts = record.entries("start")
    first = next(place for place, entry in enumerate(starts) if entry.detail.startswith("green"))
    assert starts[first - 1].slot <= until < starts[first].slot
    assert counts_of(record)[first] > 1
    assert pair.green.job("counter").wait_run("Missed")["reason"] == "TakenOver"
    pair.handover("blue")
    pair.wait_runs_in(record, "blue")
    assert sites_of(record) == ["blue", "green", "blue"]
    assert_ran_or_reported(record, pair.blue)


def test_a_standby_takes_over_by_itself_from_a_dead_controller_whose_worker_lives(pair, counter):
    record = counter("--failover-after=12s")
    pair.blue.controller.kill()

    pair.wait_runs_in(record, "green")
    assert pair.blue.workers["counter"].running
    pair.blue.controller.start()

    pair.blue.wait_health("counter", "Standby")
    assert sites_of(record) == ["blue", "green"]
    assert_ran_or_reported(record, pair.green)


def test_an_outage_of_the_store_moves_nothing(pair, links, counter):
    record = counter("--failover-after=12s")
    for link in links.values():
        link.cut()
    for site in pair.sites:
        site.wait_problem("counter", "StoreUnreachable")
    until = reserved_until(pair.blue)
    stays("no later slot", lambda: record.entries("start")[-1].slot <= until, seconds=20)

    links["green"].mend()
    wait_for("green to read", lambda: "storeFault" not in pair.green.ownership()["spec"])
    links["blue"].mend()

    pair.wait_runs_in(record, "blue")
    assert sites_of(record) == ["blue"]
    assert_unbroken(record)


def test_an_owner_that_loses_the_setting_stops(pair, counter):
    record = counter()
    pair.blue.start_controller()

    problem = pair.blue.wait_problem("counter", "StoreUnreachable")

    assert "clusters.store is no longer" in problem["message"]
    pair.cli(*TAKEOVER)
    pair.wait_runs_in(record, "green")
    assert sites_of(record) == ["blue", "green"]
    record.assert_no_slot_twice()


def test_a_cluster_with_no_settings_hands_over_to_one_with_a_store_and_gets_it_back(pair, links):
    pair.blue.start_controller()
    start(pair.green, links["green"].url, "--standby", "--failover-after=1s")
    record = pair.deploy("counter")
    for to in ("green", "blue"):
        pair.handover(to)
        pair.wait_runs_in(record, to)

    assert "add --force" in pair.cli(*TAKEOVER, status=1).stdout
    stays("no failover", lambda: sites_of(record)[-1] == "blue", seconds=20)
    assert_unbroken(record)


def test_a_damaged_object_is_reported_and_left_alone(pair, seaweed, counter):
    record = counter()
    header = json.loads(seaweed.get(path_of(pair)).partition(b"\n")[0])
    assert header["cluster"] == "blue"
    pair.blue.controller.stop()
    seaweed.put(path_of(pair), huge := b"x" * 5 * 2**20)
    pair.blue.controller.start()

    for site in pair.sites:
        assert "over 4 MiB" in site.wait_problem("counter", "StoreUnreachable")["message"]
    assert seaweed.get(path_of(pair)) == huge
    seaweed.delete(path_of(pair))

    pair.wait_runs_in(record, "blue")
    assert_unbroken(record)


class IgnoresConditions(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(b"")

    def do_GET(self):
        self.reply(self.server.objects[self.path])

    def do_POST(self):
        self.reply(b"")

    def reply(self, content):
        self.send_response(200)
        self.send_header("ETag", '"same"')
        self.send_header("Last-Modified", self.date_time_string())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_DELETE = do_POST

    def log_message(self, *_):
        pass


def test_a_store_that_ignores_conditions_reserves_nothing(pair):
    with ThreadingHTTPServer(("127.0.0.1", 0), IgnoresConditions) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        start(pair.blue, f"http://127.0.0.1:{server.server_port}")
        record = pair.deploy("counter", to=[pair.blue])

        problem = pair.blue.wait_problem("counter", "StoreUnreachable")

        server.shutdown()
    assert "ignores the conditions" in problem["message"]
    assert record.entries() == []
