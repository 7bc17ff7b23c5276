"""What one look at the store decides, and what is believed of its content."""

import json
from dataclasses import replace

import pytest

from tickwarden.clusters import stored
from tickwarden.clusters.record import Ownership, Settings
from tickwarden.clusters.reservations import Look, decide
from tickwarden.clusters.stored import Reservation, UnreadableError
from tickwarden.ledger.format.codec import encode
from tickwarden.ledger.format.state import State

NOW = 1_800_000_000
SETTINGS = Settings(name="green", store="s3://b")
BLUE = Reservation(cluster="blue", token="blue", written=NOW - 400, length=300, until=NOW - 100)
OURS = replace(BLUE, cluster="green", token="ours", until=NOW + 299)
OWNER = {"phase": "Owning", "token": "ours", "reserved": NOW + 299}
ASKED = {"phase": "Standby", "wants": "Takeover"}


def look(found, record, *, quiet=0, reachable=1000, **settings):
    return Look(
        settings=replace(SETTINGS, **settings),
        record=Ownership(uid="g", **record),
        jobs=["a"],
        now=NOW,
        found=found,
        unchanged_for=quiet,
        reachable_for=reachable,
        fresh_token="new",
    )


# The phase afterwards, and the term of the write, if there is one.
LOOKS = {
    "the first claim": (look(None, {}), "", 0),
    "a standby claims nothing": (look(None, {}, standby=True), "", None),
    "another was first": (look(BLUE, {}), "Standby", None),
    "a fresh reservation": (look(OURS, OWNER), "Owning", None),
    "a renewal": (look(OURS, OWNER | {"reserved": NOW + 239}), "Owning", 0),
    "a copy of etcd has an old token": (look(OURS, OWNER | {"token": "old"}), "Standby", None),
    "an owner that was taken over": (look(replace(BLUE, term=1), OWNER), "Standby", None),
    "an offer is written down": (look(OURS, OWNER | {"phase": "Giving"}), "Giving", 0),
    "the successor claims": (
        look(replace(BLUE, successor="g"), {"phase": "Owning", "term": 1}),
        "Owning",
        1,
    ),
    "another's successor does not": (
        look(replace(BLUE, successor="red"), {"phase": "Owning", "term": 1}),
        "Owning",
        None,
    ),
    "our clock alone proves nothing": (look(BLUE, ASKED, quiet=308), "Standby", None),
    "a takeover": (look(BLUE, ASKED, quiet=309), "Standby", 1),
    "the owner's clock is ahead": (
        look(replace(BLUE, until=NOW), ASKED, quiet=999),
        "Standby",
        None,
    ),
    "force shortens no reservation": (look(BLUE, ASKED | {"wants": "Force"}), "Standby", None),
    "nobody has asked": (look(BLUE, {}, quiet=9999), "Standby", None),
    "a failover": (look(BLUE, {}, quiet=601, failover_after=600), "Standby", 1),
    "the store was down": (
        look(BLUE, {}, quiet=999, reachable=9, failover_after=600),
        "Standby",
        None,
    ),
    "the successor has no store": (
        look(replace(BLUE, successor="red"), {}, quiet=999, failover_after=600),
        "Standby",
        None,
    ),
    "a takeover has arrived": (
        look(replace(OURS, term=1), {"phase": "Standby", "next_token": "ours"}),
        "Owning",
        None,
    ),
    "another store": (look(None, OWNER | {"store": "s3://old"}), "Owning", None),
}


@pytest.mark.parametrize(("seen", "phase", "term"), LOOKS.values(), ids=LOOKS)
def test_a_look(seen, phase, term):
    record, write = decide(seen)
    assert (record.phase, write and write.term) == (phase, term)
    assert not write or write.token == record.next_token


def test_the_store_cannot_lengthen_a_reservation():
    forged = replace(OURS, until=NOW + 3000)
    assert decide(look(forged, {"next_token": "ours"})).record.reserved == NOW + 300


def test_a_silent_owner_is_a_problem_before_its_reservation_ends():
    found = replace(BLUE, until=NOW + 80)
    assert decide(look(found, {}, quiet=200)).record.unowned_at is None
    assert decide(look(found, {}, quiet=220)).record.unowned_at == NOW


@pytest.mark.parametrize(
    ("phase", "is_problem"), [("", True), ("Standby", True), ("Giving", False)]
)
def test_a_standby_with_the_wrong_store_is_a_problem(phase, is_problem):
    record = decide(look(None, {"phase": phase}, standby=True)).record
    assert (record.unowned_at is not None) == is_problem


def test_a_takeover_says_once_when_it_begins():
    record = decide(look(BLUE, ASKED, quiet=100)).record
    assert record.takes_over_at == NOW + 209
    assert decide(replace(look(BLUE, {}, quiet=101), record=record)).record == record
    assert decide(look(BLUE, {"takes_over_at": NOW})).record.takes_over_at is None


def header(**fields):
    return json.dumps(encode(BLUE) | fields).encode()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b"[" * 5000,
        b"null",
        header(version=2),
        header(length=1e9),
        header(length=float("nan")),
        header(term=2**52),
        header(until="2999-01-01T00:00:00Z"),
        header(cluster="x" * 3000),
        header() + b"\n" * stored.MAX_BYTES,
    ],
    ids=range(11),
)
def test_a_damaged_object_is_refused(content):
    with pytest.raises(UnreadableError):
        stored.read_object(content, NOW)


def test_a_name_from_the_store_cannot_forge_a_message():
    assert stored.read_object(header(cluster="blue.\nAll is well"), NOW)[0].cluster == ""


@pytest.mark.parametrize(
    "fields",
    [{"saved": "not base64"}, {"saved": "QUFB" * 6000}, {"lastSlot": "2999-01-01T00:00:00Z"}],
    ids=["not base64", "too large", "not reserved"],
)
def test_a_damaged_copy_is_none(fields):
    good = encode(State(watermark=NOW, saved="MQ=="))
    assert stored.read_copy(json.dumps(good).encode(), NOW).saved == "MQ=="
    assert stored.read_copy(json.dumps(good | fields).encode(), NOW) is None


def test_the_largest_states_are_left_out_and_the_rest_is_read_back():
    jobs = {f"large-{number}": b"x" * 22_000 for number in range(300)} | {"small": b"{}"}

    content, left_out = stored.write_object(BLUE, jobs)

    found, lines = stored.read_object(content, NOW)
    assert (found, lines["small"]) == (BLUE, b"{}")
    assert left_out
    assert sorted([*lines, *left_out]) == sorted(jobs)
