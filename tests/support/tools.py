"""Where the project's own scripts keep the test cluster and its programs."""

import atexit
import functools
import itertools
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@functools.cache
def exported(variable):
    """A variable as `hack/env` sets it. The caller's own KUBECONFIG is never picked up."""
    script = 'unset KUBECONFIG; eval "$(hack/env)"; printf %s "${!1}"'
    return subprocess.check_output(["bash", "-c", script, "-", variable], cwd=ROOT, text=True)


def program(name):
    """The path of a program that a test needs; the test is skipped without it."""
    path = shutil.which(name, path=exported("PATH"))
    if path is None:
        pytest.skip(f"{name} is not installed; `make test` installs it")
    return path


def scope():
    """The name given to `hack/deploy`, or None for the cluster-wide install."""
    return os.environ.get("TICKWARDEN_TEST_SCOPE") or None


# Counted, because two of 5,000 random names of this length are often the same.
_NAME_NUMBERS = itertools.count(secrets.randbelow(16**6))


def unique_name(prefix):
    return f"{prefix}-{next(_NAME_NUMBERS) % 16**6:06x}"


def free_port():
    """A port that a server can listen on, and that the kernel gives to no one else meanwhile."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    atexit.register(reservation.close)
    return reservation.getsockname()[1]
