"""`tickwarden report`: how many of each job's slots succeeded between two dates."""

import calendar
import contextlib
import csv
import re
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime

import click

from tickwarden.api.objects import Key
from tickwarden.cli.screen import Row, Screen, print_data, totals_cells
from tickwarden.cli.target import Target, with_target
from tickwarden.history.record import MAX_DAYS
from tickwarden.oncall.histories import BATCH_NOTE
from tickwarden.oncall.reports import ReportRow, report

# A spreadsheet reads such a name as a number, a date, a truth value or a formula.
_MONTHS = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:], "sept"])
_NOT_TEXT = re.compile(rf"[^a-z]|(true|false)$|({_MONTHS})[-.]?\d", re.IGNORECASE)


def _date(_: click.Context, __: click.Parameter, typed: str) -> date:
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", typed.strip()):
            return date.fromisoformat(typed.strip())
    raise click.BadParameter(f"{typed!r} is not a date; write one such as 2027-01-15")


@click.command("report")
@click.option("-A", "--all-namespaces", is_flag=True, help="Report on every namespace.")
@click.option("-l", "--selector", metavar="LABELS", default="", help="As in team=billing.")
@click.option(
    "--from", "first", metavar="DATE", required=True, callback=_date, help="The first day."
)
@click.option("--to", "last", metavar="DATE", required=True, callback=_date, help="The last day.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["json", "yaml", "csv"], case_sensitive=False),
    help="Print data for scripts or for a spreadsheet.",
)
@with_target
def command(
    target: Target, all_namespaces: bool, selector: str, first: date, last: date, output: str | None
) -> None:
    """Count each job's slots that succeeded, failed, were missed or are unknown.

    Both days are included, in each job's own time zone.
    """
    if last < first:
        raise click.UsageError("--to is before --from; swap them.")
    namespace, notes = None if all_namespaces else target.namespace, Screen(stderr=True)
    with _progress(notes) as on_progress:
        rows = report(target.cluster, namespace, selector, (first, last), on_progress)
    if output == "csv":
        _print_csv(rows)
    elif output:
        print_data([row.to_json() for row in rows], output)
    elif rows:
        _print_table(rows, with_namespace=all_namespaces)
    if not rows:
        where = f" in namespace {namespace}; -A looks in all" if namespace else ""
        notes.say(f"No jobs found{where}.")
    today = datetime.fromtimestamp(target.cluster.now(), UTC).date()
    if rows and first <= today <= last:
        notes.say(BATCH_NOTE)
    if (today - first).days >= MAX_DAYS:
        notes.warn(f"a history has only the last {MAX_DAYS} days, so earlier slots are not counted")
    for row in rows:
        if row.warning:
            notes.warn(row.warning)
    if any(row.totals is None for row in rows):
        raise SystemExit(1)


@contextlib.contextmanager
def _progress(screen: Screen) -> Iterator[Callable[[int], None]]:
    if not screen.console.is_terminal:
        yield lambda _: None
        return
    with screen.console.status("Reading the jobs") as status:
        yield lambda count: status.update(f"Read {count:,} histories")


def _print_table(rows: list[ReportRow], *, with_namespace: bool) -> None:
    totals = ["SLOTS", "SUCCEEDED", "FAILED", "MISSED", "UNKNOWN", "MEDIAN", "MAX"]
    lines = [
        Row(
            [
                *[row.key.namespace] * with_namespace,
                row.key.name,
                row.kind,
                *totals_cells(row.totals),
            ]
        )
        for row in rows
    ]
    Screen().table(["NAMESPACE"] * with_namespace + ["NAME", "KIND", *totals], lines, spare="KIND")


def _print_csv(rows: list[ReportRow]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(ReportRow(Key("", ""), "", None).to_json())
    for row in rows:
        writer.writerow(map(as_cell, row.to_json().values()))


def as_cell(value: object) -> object:
    """A leading apostrophe makes a spreadsheet keep it as text."""
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value
