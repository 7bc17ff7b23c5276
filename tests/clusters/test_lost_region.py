"""The installed controllers share a store, with the default reservation of five minutes."""

import contextlib
import itertools
import json
import os
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from tests.support.jobs import Job
from tests.support.process import Process
from tests.support.relay import Relay
from tests.support.seaweed import BUCKET, store_variables
from tests.support.sites import counts_of, sites_of
from tests.support.tools import ROOT, program
from tests.support.wait import wait_for
from tickwarden.schedule.zones import DAY, day_date

NODE, PORT = "10.88.0.1", 8333


@pytest.fixture
def links(seaweed, tmp_path):
    """Each cluster's way from its node to the store on this machine's loopback."""
    links = {}
    with contextlib.ExitStack() as cleanup:
        for site in ("blue", "green"):
            links[site] = cleanup.enter_context(contextlib.closing(Relay(seaweed.url)))
            socket, relay = tmp_path / f"{site}.sock", urlsplit(links[site].url).netloc
            in_node = [ROOT / "hack/cluster", "exec", "socat"]
            for command in (
                ["socat", f"UNIX-LISTEN:{socket},fork", f"TCP:{relay}"],
                [*in_node, f"TCP-LISTEN:{PORT},bind={NODE},fork,reuseaddr", f"UNIX:{socket}"],
            ):
                env = os.environ | {"CLUSTER_NAME": site}
                cleanup.callback(Process(command, tmp_path / "socat.log", env=env).kill)
        yield links


def give_store(site, kube):
    variables = store_variables(f"http://{NODE}:{PORT}")
    values = {
        "clusters": {"name": site, "store": f"s3://{BUCKET}/tests"},
        "env": [{"name": name, "value": value} for name, value in variables.items()],
    }
    command = [program("helm"), "upgrade", "tickwarden", ROOT / "charts/tickwarden", "--wait"]
    command += ["-n", "tickwarden-system", f"--kubeconfig={kube.kubeconfig}"]
    command += ["--reuse-values", "--values=-"]
    subprocess.run(command, input=json.dumps(values), text=True, check=True, stdout=subprocess.PIPE)


def problems_of(clusters, site):
    status = Job(clusters.kubes[site], clusters.namespace, "command").status()
    return [each["code"] for each in status.get("problems", [])]


@pytest.mark.timeout(1800)
def test_the_standby_takes_over_from_an_owner_that_is_cut_off(clusters, seaweed, links):
    clusters.wait_in("blue")
    for site, kube in clusters.kubes.items():
        give_store(site, kube)
    path = f"tests/namespaces/{clusters.namespace}"
    wait_for("a copy", lambda: b'"saved"' in (seaweed.get(path) or b""), timeout=180)

    links["blue"].cut()
    wait_for("an alert", lambda: "StoreUnreachable" in problems_of(clusters, "blue"), timeout=180)
    said = clusters.run("takeover", "--context", "green")
    assert "waiting for the reservation to end" in said
    assert "Saved state is from" in said
    clusters.wait_in("green")
    links["blue"].mend()
    returned = Job(clusters.kubes["blue"], clusters.namespace, "command")
    wait_for("blue to stand by", lambda: returned.status()["health"] == "Standby", timeout=180)
    clusters.hand_over("green", "blue")
    clusters.wait_in("blue")

    for name, record in clusters.records.items():
        assert sites_of(record) == ["blue", "green", "blue"], name
        record.assert_no_slot_twice()
        if name == "app":  # It is killed when the reservation ends, so it records no end.
            turns = [key for key, _ in itertools.groupby(each.key for each in record.entries())]
            assert len(turns) == len(set(turns)), record.text()
        else:
            record.assert_no_overlap()
    first, last = (day_date(int(time.time() // DAY) + days) for days in (-1, 1))
    rows = clusters.cli.json("report", "--context", "blue", f"--from={first}", f"--to={last}")
    [succeeded] = [row["succeeded"] for row in rows if row["name"] == "job"]
    starts = [entry.detail for entry in clusters.records["job"].entries("start")]
    assert succeeded >= starts.index("green:0") + starts.count("green:0"), "a history was lost"
    record = clusters.records["command"]
    sites = [entry.detail.partition(":")[0] for entry in record.entries("start")]
    first, *later = counts_of(record)[sites.index("green") :]
    assert first > 1, "green began without the saved state"
    assert later == [*range(first + 1, first + 1 + len(later))]
