"""One function for each command, which returns the text to print. Imports are local, so that `--help` is quick."""

import sys
from argparse import Namespace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from scheduler import shipped_file
from scheduler.errors import InputError
from scheduler.remedies import in_words

if TYPE_CHECKING:
    from scheduler.config import Settings

_SETTING_OPTIONS = ("data", "out", "budget", "visit_budget", "seed", "accept_feed_gap", "accept_roster_change")
_ANY_BUDGET = 1  # for a command that makes no list


def _settings(options: Namespace, **fallback: object) -> "Settings":
    """Load the settings, with the command's options on top. `fallback` has values for settings that are not given."""
    from scheduler import config

    given = {name: getattr(options, name) for name in _SETTING_OPTIONS}
    return config.load(options.config, fallback, **given)


def _week(options: Namespace, settings: "Settings") -> date:
    from scheduler.records.days import monday

    return monday(options.week or settings.today())


def init(options: Namespace) -> str:
    """Write a commented settings file and the DAG file into a folder, keeping any that exist."""
    from scheduler.store import disk

    lines = []
    settings_file = options.folder / "faircall.toml"
    for name in (settings_file.name, "dags/faircall_weekly.py"):
        path = options.folder / name
        if path.exists():
            lines.append(f"Kept {path}, which was there already")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path == settings_file:  # it may come to hold a password
            disk.write(path, shipped_file(name).read_bytes())
        else:
            path.write_bytes(shipped_file(name).read_bytes())
        lines.append(f"Wrote {path}")
    lines.append(f"Set data and budget, then run: faircall setup --config {settings_file}")
    return "\n".join(lines)


def setup(options: Namespace) -> str:
    """Draft or update the settings file from the exports, asking questions if there is a terminal."""
    from scheduler import config
    from scheduler.setup.command import set_up

    path = config.path_of(options.config)
    given = {name: value for name in ("data", "budget") if (value := getattr(options, name)) is not None}
    settings = config.load_if_there(path, {"budget": _ANY_BUDGET}, **given)
    return set_up(path, settings, set(given), ask=input if sys.stdin and sys.stdin.isatty() else None)


def check(options: Namespace) -> str:
    """Validate the inputs, and return their counts."""
    from scheduler.cli.check import check

    settings = _settings(options)
    return check(settings, _week(options, settings))


def run(options: Namespace) -> str:
    """Run the weekly job, and return a description of what the week now has."""
    from scheduler import stages

    settings = _settings(options)
    week = _week(options, settings)
    return stages.perform(stages.Run(settings, week, replace=options.replace, top_up=options.top_up)).describe()


def backfill(options: Namespace) -> str:
    """Replay a range of past weeks."""
    from scheduler import stages

    return f"Replayed weeks: {stages.backfill(_settings(options), options.first, options.last, options.replace)}"


def evaluate(options: Namespace) -> str:
    """Compare settings, budgets and policies, and write a report."""
    from scheduler.evaluation.evaluate import evaluate

    settings = _settings(options)
    return evaluate(settings, _week(options, settings))


def recheck(options: Namespace) -> str:
    """Withdraw from the published list every mother who must no longer be phoned."""
    from scheduler import stages

    settings = _settings(options, budget=_ANY_BUDGET)
    return in_words(stages.recheck(settings, _week(options, settings)).recheck_lines())


def reinstate(options: Namespace) -> str:
    """Lift the holds of the given mothers."""
    from scheduler.stages.reinstate import reinstate

    settings = _settings(options, budget=_ANY_BUDGET)
    return reinstate(settings, options.user_ids, _week(options, settings))


def forget(options: Namespace) -> str:
    """Erase the given mothers from `out`, after asking for confirmation if there is a terminal."""
    from scheduler.stages.forget import forget

    settings = _settings(options, budget=_ANY_BUDGET, data="data")
    question = f"Erase {', '.join(options.user_ids)} for good? Type yes: "
    if sys.stdin and sys.stdin.isatty() and input(question).strip() != "yes":
        raise InputError("Nothing was erased.")
    return str(forget(settings, options.user_ids, _week(options, settings)))


def explain(options: Namespace) -> str:
    """Return why one mother was or was not listed."""
    from scheduler.cli.explain import explain

    settings = _settings(options, budget=_ANY_BUDGET, data="data")
    return explain(settings, options.user_id, _week(options, settings))


def demo(options: Namespace) -> str:
    """Simulate a programme, and run several weeks of the job on it."""
    from scheduler.simulation.demo import demo

    return demo(Path(options.folder))


def simulate(options: Namespace) -> str:
    """Write the input files of a simulated programme."""
    from scheduler.simulation.demo import simulate

    sizes = {name: size for name in ("mothers", "weeks") if (size := getattr(options, name))}
    if any(number < 0 for number in (*sizes.values(), options.seed)):
        raise InputError("--mothers, --weeks and --seed cannot be negative")
    return simulate(options.folder, options.world, sizes, options.seed, options.week, options.format)
