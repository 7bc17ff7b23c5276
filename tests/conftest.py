"""What all three tiers share: loud skips, and evidence beside each failure."""

import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.audit import AuditLog  # noqa: E402
from tests.support.cronjobs import CronJobs  # noqa: E402
from tests.support.dashboard import (  # noqa: E402, F401
    browser,
    dashboard,
    page,
    shared_dashboard,
    start_dashboard,
)
from tests.support.describe import describe_job  # noqa: E402
from tests.support.jobs import Jobs  # noqa: E402
from tests.support.seaweed import Seaweed  # noqa: E402

NO_SKIP = "TICKWARDEN_TEST_NO_SKIP"
EVIDENCE = pytest.StashKey[list]()


@pytest.fixture
def on_failure(request):
    """`on_failure(title, describe)` adds `describe()` to the report if the test fails."""
    evidence = request.node.stash.setdefault(EVIDENCE, [])
    return lambda title, describe: evidence.append((title, describe))


@pytest.fixture
def jobs(kube, namespace, records, on_failure):
    """Creates ScheduledJobs. Each tier brings its own `kube`, `namespace` and `records`."""
    jobs = Jobs(kube, namespace, records)
    on_failure("jobs", lambda: "\n=====\n".join(map(describe_job, jobs.made)))
    yield jobs
    jobs.delete_all()


@pytest.fixture
def cronjobs(kube, namespace):
    cronjobs = CronJobs(kube, namespace)
    yield cronjobs
    for cronjob in cronjobs.made:
        cronjob.delete()


@pytest.fixture
def audit(kube):
    path = kube.kubeconfig.parent / "logs/audit.jsonl"
    if not path.exists():
        pytest.skip(f"this cluster keeps no audit log at {path}")
    return AuditLog(path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when != "teardown":
        for title, describe in item.stash.get(EVIDENCE, []):
            try:
                report.sections.append((title, describe()))
            except Exception as error:  # The test's own failure matters more than this one.
                report.sections.append((title, f"could not be described: {error!r}"))
    return _refuse_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if os.environ.get(NO_SKIP) and _is_skip(report):
        report.outcome = "failed"
        report.longrepr = f"{NO_SKIP} is set, so this is a failure. {report.longrepr[2]}"
    return report


def _is_skip(report):
    return report.skipped and not hasattr(report, "wasxfail")


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    if reasons:
        terminalreporter.section(f"{len(reasons)} TESTS DID NOT RUN", "!", yellow=True, bold=True)
        for reason in sorted(set(reasons)):
            terminalreporter.line(f"{reasons.count(reason)} x {reason}", yellow=True)


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    yield server
    server.kill()
