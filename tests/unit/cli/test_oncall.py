"""The pure parts of the on-call commands, and the failures that come before any request."""

import pytest
from click.testing import CliRunner

from tests.support.tools import ROOT
from tickwarden.api.objects import Key
from tickwarden.cli.logs import print_output
from tickwarden.cli.main import main
from tickwarden.health.cronjob.advice import CAUSES as CRONJOB_CAUSES
from tickwarden.health.scheduledjob.advice import CAUSES, finding
from tickwarden.health.scheduledjob.staleness import stale_status
from tickwarden.ledger.format.progress import MAX_HELD_BYTES, last_states
from tickwarden.ledger.format.state import Run
from tickwarden.oncall import markers
from tickwarden.oncall.errors import OncallError
from tickwarden.oncall.logs import index_note
from tickwarden.oncall.reruns import check_start
from tickwarden.oncall.runs import choose_run
from tickwarden.oncall.times import read_start, read_time
from tickwarden.schedule.instants import format_instant, parse_instant
from tickwarden.schedule.zones import load_zone
from tickwarden.worker.log import RUN_ENDED, RUN_STARTED, format_line


def start(key="k", attempt=1, **more):
    return format_line(RUN_STARTED, key=key, attempt=attempt, pod="p", **more) + "\n"


def end(key="k", attempt=1, **more):
    return format_line(RUN_ENDED, key=key, attempt=attempt, pod="p", **more) + "\n"


LOGS = {
    "between others": ([start("j"), "x\n", end("j"), start(), "a\n", end(), "y\n"], "a\n", []),
    "no newline at either end": (["x" + start(), "a" + end()], "a", []),
    "attempt 10 is not 1": ([start(attempt=10), "x\n", end(attempt=10), start(), "a\n"], "a\n", []),
    "another check": ([start(check="c"), "x\n", start(), "a\n", end()], "a\n", []),
    "a message that names a check": ([start(), end(message="a check=c"), "x\n"], "", []),
    "overlap": ([start(), "a\n", start("j"), "b\n", end()], "a\nb\n", [markers.OVERLAP]),
    "rotated": (["a\n", end(), "y\n"], "a\n", [markers.BEGINNING_LOST]),
    "not the next run's": ([start("j"), "x\n"], "", [markers.BEGINNING_LOST]),
}


@pytest.mark.parametrize(("lines", "output", "warnings"), LOGS.values(), ids=LOGS)
def test_a_run_is_cut_from_the_log(lines, output, warnings):
    heard = []
    cut = markers.cut_run(map(str.encode, lines), "k", 1, "", heard.append)
    assert (b"".join(cut).decode(), heard) == (output, warnings)


LONG = b"x" * (MAX_HELD_BYTES + 1)
BARS = {
    "plain lines": ([b"a\n", b"\n", b" \n", b"b"], b"a\n\n \nb"),
    "a bar": ([b"\r 10%\r 50%\r100%\n", b"done\n"], b"100%\ndone\n"),
    "a return after each state": ([b"10%\r50%\r\n"], b"50%\n"),
    "Windows lines": ([b"a\r\n", b"\r\n", b"b\r\n"], b"a\n\nb\n"),
    "one that erases itself": ([b"99%\r\x1b[2K\r   \r\n"], b"99%\n"),
    "one that never ends its line": ([b"10%\r50%\r"], b"50%"),
    "in pieces": ([b"10%\r", b"", b"5", b"0%\r10", b"0%\n"], b"100%\n"),
    "longer than any line": ([b"1%\r" * 99_999, b"2%\n"], b"2%\n"),
    "a long line": ([LONG, LONG, b"\n"], 2 * LONG + b"\n"),
}


@pytest.mark.parametrize(("pieces", "shown"), BARS.values(), ids=BARS)
def test_a_line_is_shown_as_it_was_last_drawn(pieces, shown):
    assert b"".join(last_states(pieces)) == shown


def test_output_keeps_its_text_and_loses_its_hold_on_the_terminal(capsysbinary):
    print_output([b"\x1b[31mT\xe1\xba", b"\xbft\x1b[0m\tok\r\n", b"\x1b[2J\xc2\x9b\xff"])
    assert capsysbinary.readouterr().out.decode() == "Tết\tok\n\\x1b[2J\\x9b\\xff\n"


@pytest.mark.parametrize(
    ("typed", "instant"),
    [
        ("2027-01-15", "2027-01-14T23:00:00Z"),
        (" 2027-07-15  08:00 ", "2027-07-15T06:00:00Z"),
        ("2027-01-15t08:00:00z", "2027-01-15T08:00:00Z"),
        ("2027-01-15T08:00+07:00", "2027-01-15T01:00:00Z"),
        ("crm/reminders/2027-01-15T01:00:00Z", "2027-01-15T01:00:00Z"),
    ],
)
def test_times_are_read_on_the_jobs_clock(typed, instant):
    assert format_instant(read_time(typed, load_zone("Europe/Berlin"))) == instant


@pytest.mark.parametrize(
    ("typed", "instant"),
    [
        ("12:01", "2027-03-27T11:01:00Z"),
        ("12:00", "2027-03-28T10:00:00Z"),  # The clocks change in that night.
        ("3:00", "2027-03-28T01:00:00Z"),
        (" 03:00:30", "2027-03-28T01:00:30Z"),
        ("2027-01-15T08:00", "2027-01-15T07:00:00Z"),
    ],
)
def test_a_time_of_day_is_the_next_such_time(typed, instant):
    noon = parse_instant("2027-03-27T11:00:00Z")
    assert format_instant(read_start(typed, load_zone("Europe/Berlin"), noon)) == instant


@pytest.mark.parametrize("typed", ["25:00", "03:60", "tomorrow"])
def test_a_bad_start_is_quoted_as_it_was_typed(typed):
    with pytest.raises(OncallError, match=f"^'{typed}' is not a time; write 03:00 or"):
        read_start(typed, load_zone("UTC"), 1e9)


def test_the_log_of_one_index_comes_with_the_result_of_that_index():
    annotations = {"batch.kubernetes.io/job-completion-index": "0"}
    pod = {"metadata": {"annotations": annotations}, "status": {"phase": "Succeeded"}}
    assert [index_note(pod), index_note(pod | {"metadata": {}})] == [" (index 0: Succeeded)", ""]


def test_the_time_zone_of_a_job_that_cannot_be_read_is_not_guessed():
    assert read_start("1971-01-01T01:00+01:00", None, 0) == 365 * 86_400
    for typed in ("03:00", "2027-01-15T08:00"):
        with pytest.raises(OncallError, match="with an offset"):
            read_start(typed, None, 0)


def test_a_controller_that_would_start_the_run_early_is_not_asked():
    check_start({"status": {"conditions": [], "health": "Healthy"}}, 2, now=1)
    check_start({"status": {"observedGeneration": -1}}, 2, now=1)
    with pytest.raises(OncallError, match="would start the run now"):
        check_start({"status": {"conditions": []}}, 2, now=1)


def test_a_date_ends_with_its_day_however_long_that_is():
    last = read_time("2027-10-31", load_zone("Europe/Berlin"), end_of_day=True)
    assert format_instant(last) == "2027-10-31T22:59:59Z"


@pytest.mark.parametrize("typed", ["", "tomorrow", "2027-02-30", "0001-01-01", "15/01/2027"])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(OncallError, match=r"is not a time.*T08:00 for UTC$"):
        read_time(typed, load_zone("UTC"))


def test_a_missed_slot_has_no_output_unless_it_was_run_later():
    missed = Run(result="Missed", slot=10, last_slot=30, count=3)
    later = Run(result="Failed", slot=20, request="uid")
    assert choose_run([later, missed], slot=20) == later
    with pytest.raises(OncallError, match="was missed"):
        choose_run([later, missed], slot=30)


@pytest.mark.parametrize(("seconds", "is_down"), [(15, False), (16, True)])
def test_the_controller_has_time_to_see_an_edit_of_an_old_job(seconds, is_down):
    edited = "2027-01-15T08:00:00Z"
    metadata = {
        "generation": 2,
        "creationTimestamp": "2020-01-01T00:00:00Z",
        "managedFields": [{"time": edited}],
    }
    job = {"metadata": metadata, "status": {"observedGeneration": 1}}
    assert bool(stale_status(job, parse_instant(edited) + seconds)) == is_down


def test_a_ledger_cannot_add_to_a_suggested_command():
    waits = finding("DependencyNotMet", Key("crm", "job"), "", other="a; reboot", slot="b")
    assert waits.commands[-1] == "tickwarden retry 'a; reboot' --slot b -n crm"


def test_the_manual_lists_every_cause():
    manual = (ROOT / "docs/health.md").read_text()
    assert [cause for cause in (*CAUSES, *CRONJOB_CAUSES) if f"`{cause}`" not in manual] == []


KUBECONFIGS = {
    "absent": (None, "there is no kubeconfig"),
    "empty": ("", "is empty"),
    "not YAML": ("token: secret: [", "not valid YAML"),
    "not a kubeconfig": ("- a list", "cannot use the kubeconfig"),
    "no contexts": ("kind: Config", "names no current context"),
    "wrong context": (
        "current-context: a\ncontexts: [{name: b, context: {cluster: c}}]",
        "has no context 'a'; name one of these: b",
    ),
    "no cluster": (
        "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]",
        "cannot use the kubeconfig",
    ),
    "no server": (
        "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n"
        "clusters: [{name: c, cluster: {insecure-skip-tls-verify: true}}]",
        "names no server",
    ),
}


@pytest.mark.parametrize(("content", "message"), KUBECONFIGS.values(), ids=KUBECONFIGS)
def test_a_kubeconfig_that_cannot_be_used_gets_one_line(tmp_path, content, message):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    done = CliRunner().invoke(main, ["list", "--kubeconfig", str(path)], catch_exceptions=False)
    [line] = done.stderr.splitlines()
    assert done.exit_code == 1
    assert message in line
    assert "secret" not in line
