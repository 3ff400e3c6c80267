"""The commands' options."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

from scheduler import __version__
from scheduler.cli import commands

_YEARS = range(1972, 2200)


def _parse_date(text: str) -> date:
    with suppress(ValueError):
        day = date.fromisoformat(text)
        if day.year in _YEARS:
            return day
    raise ArgumentTypeError(f"{text!r} is not a date like 2026-06-21")


def _setting_options() -> ArgumentParser:
    options = ArgumentParser(add_help=False)
    options.add_argument("--config", type=Path, metavar="FILE", help="the settings file (default: ./faircall.toml)")
    options.add_argument("--data", help="a folder or URL with the input tables, or a database URL")
    options.add_argument("--out", help="the folder or URL for lists and reports (default: out)")
    options.add_argument("--budget", type=int, help="service calls a week")
    options.add_argument("--visit-budget", type=int, help="home visits a week (default: none)")
    options.add_argument("--seed", type=int, help="with the week, all that decides the draw (default: 0)")
    for flag, fault in (
        ("--accept-feed-gap", "last week's call log looks broken"),
        ("--accept-roster-change", "the roster changed suddenly"),
    ):
        options.add_argument(flag, action="store_true", default=None, help=f"go on though {fault}")
    return options


def build() -> ArgumentParser:
    """Return the parser for all commands. Parsing sets `command` to the function to call."""
    parser = ArgumentParser(
        "faircall",
        description="Picks the mothers to phone this week, fairly.",
        epilog="Exit codes: 0 done, 2 bad input or settings, 3 blocked by the audit, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[Namespace], str], summary: str, *shared: ArgumentParser) -> ArgumentParser:
        subparser = choices.add_parser(command.__name__, help=summary, description=summary, parents=shared)
        subparser.set_defaults(command=command)
        return subparser

    settings = _setting_options()
    weekly = ArgumentParser(add_help=False, parents=[settings])
    weekly.add_argument("--week", type=_parse_date, metavar="DATE", help="any day of the week (default: today)")

    demo = add(commands.demo, "simulate a programme and run several weeks of the job on it")
    demo.add_argument("folder", nargs="?", default="faircall-demo", metavar="DIR")

    init = add(commands.init, "write a commented faircall.toml and the DAG file")
    init.add_argument("folder", type=Path, metavar="DIR")

    setup = add(commands.setup, "draft or update the settings file from the exports")
    setup.add_argument("--config", type=Path, metavar="FILE", help="the file to write (default: ./faircall.toml)")
    setup.add_argument("--data", help="a folder or URL with the exports, or a database URL")
    setup.add_argument("--budget", type=int, help="service calls a week")

    add(commands.check, "validate the inputs and print counts to reconcile; publishes nothing", weekly)

    run = add(commands.run, "the weekly job: write the call list and the fairness report", weekly)
    run.add_argument("--replace", action="store_true", help="publish the week again, keeping the old version")
    run.add_argument("--top-up", action="store_true", help="add to the published list, up to a larger --budget")

    backfill = add(commands.backfill, "replay past weeks, both ends included", settings)
    backfill.add_argument("--from", dest="first", type=_parse_date, required=True, metavar="DATE")
    backfill.add_argument("--to", dest="last", type=_parse_date, required=True, metavar="DATE")
    backfill.add_argument("--replace", action="store_true", help="replay weeks that are up to date, too")

    add(commands.evaluate, "compare settings, budgets and policies, and plan a trial", weekly)
    add(commands.recheck, "withdraw from a published list anyone who must no longer be phoned", weekly)

    reinstate = add(commands.reinstate, "lift a mother's hold, and record that", weekly)
    reinstate.add_argument("user_ids", nargs="+", metavar="USER_ID")

    forget = add(commands.forget, "erase mothers from everything under out", weekly)
    forget.add_argument("user_ids", metavar="USER_ID", nargs="+")

    explain = add(commands.explain, "say why a mother was or was not listed", weekly)
    explain.add_argument("user_id", metavar="USER_ID")

    simulate = add(commands.simulate, "write a simulated programme's input files")
    simulate.add_argument("folder", type=Path, metavar="DIR")
    simulate.add_argument("--world", default="plain", help="the programme's behaviour (default: plain)")
    simulate.add_argument("--mothers", type=int, help="enrolled at one time")
    simulate.add_argument("--weeks", type=int, help="of history")
    simulate.add_argument("--week", type=_parse_date, metavar="DATE", help="the week that the history leads up to")
    simulate.add_argument("--seed", type=int, default=0)
    simulate.add_argument("--format", choices=["csv", "parquet"], default="csv")
    return parser
