"""The faircall command. It imports nothing heavy until a command needs it."""

import argparse
import gc
import sys
from datetime import date

from scheduler import __version__
from scheduler.errors import FaircallError


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1971 < day.year < 2200:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2026-06-21")
    return day


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "faircall",
        description="Picks the mothers to phone this week, fairly.",
        epilog="Exit codes: 0 done, 2 bad input or settings, 3 held by the audit, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, reads: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if not reads:
            return sub
        sub.add_argument("--config", metavar="FILE", help="the settings file (default: ./faircall.toml)")
        sub.add_argument("--data", help="a folder or URL with the three tables, or a database URL")
        sub.add_argument("--out", help="the folder or URL for lists and reports (default: out)")
        sub.add_argument("--budget", type=int, help="service calls a week")
        sub.add_argument("--seed", type=int, help="with the week, all that decides the draw (default: 0)")
        if name != "backfill":
            sub.add_argument("--week", type=_day, metavar="DATE", help="any day of the week (default: today)")
        for flag, what in {
            "feed-gap": "last week's call log looks broken",
            "roster-change": "the roster changed suddenly",
        }.items():
            sub.add_argument(f"--accept-{flag}", action="store_true", default=None, help=f"go on though {what}")
        return sub

    demo = command("demo", "simulate a programme and run several weeks of the job on it", reads=False)
    demo.add_argument("folder", nargs="?", default="faircall-demo", metavar="DIR")
    init = command("init", "write a commented faircall.toml and the DAG file", reads=False)
    init.add_argument("folder", metavar="DIR")
    command("check", "validate the inputs and print counts to reconcile; publishes nothing")
    run = command("run", "the weekly job: write the call list and the fairness report")
    run.add_argument("--replace", action="store_true", help="publish the week again, keeping the old version")
    backfill = command("backfill", "replay past weeks, both ends included")
    backfill.add_argument("--from", dest="first", type=_day, required=True, metavar="DATE")
    backfill.add_argument("--to", dest="last", type=_day, required=True, metavar="DATE")
    backfill.add_argument("--replace", action="store_true", help="replay weeks that are up to date, too")
    command("evaluate", "compare policies and sweep the fairness weight, on the log before a week")
    command("recheck", "withdraw from a published list anyone who must no longer be phoned")
    command("reinstate", "lift a mother's hold, and record that").add_argument("user_id", metavar="USER_ID")
    command("explain", "say why a mother was or was not listed").add_argument("user_id", metavar="USER_ID")
    simulate = command("simulate", "write a simulated programme's input files", reads=False)
    simulate.add_argument("folder", metavar="DIR")
    simulate.add_argument("--world", default="plain", help="the programme's behaviour (default: plain)")
    simulate.add_argument("--mothers", type=int, help="enrolled at one time")
    simulate.add_argument("--weeks", type=int, help="of history")
    simulate.add_argument("--week", type=_day, metavar="DATE", help="the week that the history leads up to")
    simulate.add_argument("--seed", type=int, default=0)
    simulate.add_argument("--format", choices=["csv", "parquet"], default="csv")
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        from scheduler.cli import commands

        print(commands.execute(arguments))
    except FaircallError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to finish.", file=sys.stderr)
        return 1
    return 0


def console() -> None:
    # Imports make a million objects that never die. Collecting among them costs a second, half of it at exit.
    gc.set_threshold(200_000, 50, 50)
    code = main()
    gc.freeze()
    sys.exit(code)
