"""The short form of `make chaos`."""

import re
import subprocess

import pytest

from hack.chaos.plan import FEATURE_FAULTS, JOB_FAULTS, RENEWAL_FAULTS, SHARED_FAULTS, SLEEP_FAULTS
from hack.chaos.trial import KUBERNETES_SECONDS, RECOVERY_SECONDS
from tests.support.tools import ROOT, scope

# The faults wait while Kubernetes' own controllers reconnect to the restarted API server.
LIMIT = 280 + KUBERNETES_SECONDS


@pytest.mark.disruptive
@pytest.mark.timeout(LIMIT + 2 * RECOVERY_SECONDS)
def test_every_fault_leaves_the_promises_standing():
    # With a scope, others share the cluster, and its API server.
    left_out = ["apiserver-restart"] if scope() else []
    left_out += FEATURE_FAULTS  # They need minutes.
    options = ["--jobs=7", "--rounds=2", f"--limit={LIMIT}"]
    options += [f"--without={each}" for each in left_out]

    done = subprocess.run([ROOT / "hack/chaos/run", *options], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    for fault in {*JOB_FAULTS, *SHARED_FAULTS} - set(left_out):
        assert re.search(rf"(?m)^{fault} +[1-9]", done.stdout), done.stdout
    for kinds in (SLEEP_FAULTS, RENEWAL_FAULTS):
        assert re.search(rf"(?m)^({'|'.join(kinds)}) +[1-9]", done.stdout), done.stdout
