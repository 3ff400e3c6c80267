"""What each command does with its options. Each returns the text to print."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scheduler import config, shipped
from scheduler.errors import InputError

_SETTINGS = ("data", "out", "budget", "seed", "accept_feed_gap", "accept_roster_change")


@contextmanager
def _progress() -> Iterator[None]:
    logger, handler = logging.getLogger("scheduler"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _init(folder: Path) -> str:
    sources = {
        "faircall.toml": shipped("faircall.toml"),
        "dags/faircall_weekly.py": shipped("dags/faircall_weekly.py"),
    }
    lines = []
    for name, source in sources.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines.append(f"Kept {path}, which was there already" if path.exists() else f"Wrote {path}")
        if not path.exists():
            path.touch(0o640)  # it may come to hold a password
            path.write_bytes(source.read_bytes())
    return "\n".join([*lines, f"Set data and budget, then run: faircall check --config {folder / 'faircall.toml'}"])


def _with_settings(options: Namespace) -> str:
    from scheduler import stages
    from scheduler.records.days import monday

    given = {name: getattr(options, name) for name in _SETTINGS}
    # These make no list, so they need no budget.
    fallback: dict[str, object] = {"budget": 1} if options.command in ("explain", "recheck", "reinstate") else {}
    fallback |= {"data": "data"} if options.command == "explain" else {}
    settings = config.load(options.config and Path(options.config), fallback, **given)
    if options.command == "backfill":
        folder = stages.backfill(settings, monday(options.first), monday(options.last), options.replace)
        return f"Replayed weeks: {folder}"
    week = monday(options.week or settings.today())
    match options.command:
        case "run":
            folder = stages.complete(stages.Run(settings, week, replace=options.replace))
            lines = [f"Call list: {folder}/call_list.csv (and .xlsx)", f"Report:    {folder}/report.html"]
            if held := len((folder.read("follow_up.csv") or b"").splitlines()[1:]):
                lines.append(f"Follow up: {folder}/follow_up.csv ({held:,} on hold)")
            return "\n".join(lines)
        case "reinstate":
            from scheduler.stages.reinstate import reinstate

            return reinstate(settings, options.user_id, week)
        case "check":
            from scheduler.cli.check import check

            return check(settings, week)
        case "evaluate":
            from scheduler.evaluation.replay import evaluate

            return evaluate(settings, week)
        case "recheck":
            from scheduler.stages.recheck import recheck

            return recheck(settings, week)
    from scheduler.cli.explain import explain

    return explain(settings, options.user_id, week)


def execute(options: Namespace) -> str:
    with _progress():
        if options.command == "init":
            return _init(Path(options.folder))
        if options.command not in ("demo", "simulate"):
            return _with_settings(options)
        from scheduler.simulation import demo

        if options.command == "demo":
            return demo.demo(Path(options.folder))
        if min(options.mothers or 1, options.weeks or 1, options.seed + 1) < 1:
            raise InputError("--mothers, --weeks and --seed cannot be negative")
        sizes = {name: size for name in ("mothers", "weeks") if (size := getattr(options, name))}
        return demo.simulate(Path(options.folder), options.world, sizes, options.seed, options.week, options.format)
