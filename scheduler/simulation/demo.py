"""The commands that invent a programme: `demo` and `simulate`."""

import logging
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.days import monday
from scheduler.simulation import callers, export
from scheduler.simulation.closed_loop import run_weeks
from scheduler.simulation.worlds import WORLDS

logger = logging.getLogger(__name__)

WEEKS = 5
_MARK = "# Written by faircall demo, which replaces this folder each time it runs."


def _defaults(folder: Path, budget: int) -> Settings:
    """Return default settings for a folder, ignoring FAIRCALL_* variables, which describe the real programme."""
    return Settings.model_construct(data=str(folder / "data"), out=str(folder / "out"), budget=budget)


def simulate(folder: Path, name: str, sizes: dict[str, Any], seed: int, week: date | None, kind: str) -> str:
    """Write the input files of a simulated programme to `folder`, and return a message to print.

    `name` is a key of WORLDS, and `sizes` replaces fields of that world. The history ends before `week`, which defaults
    to this week. `kind` is "csv" or "parquet".
    """
    if name not in WORLDS:
        raise InputError(f"--world: choose from {', '.join(WORLDS)}")
    if any(path.name.lower().startswith(("beneficiaries", "calls", "interventions")) for path in folder.glob("*")):
        raise InputError(f"{folder} already holds input files; choose another folder")
    world = replace(WORLDS[name], **sizes)
    budget = max(1, round(world.call_share * world.mothers))
    week = monday(week or _defaults(folder, budget).today())
    logger.info("Simulating %d weeks", world.weeks)
    export.write(world, seed, week, folder, f".{kind}")
    return f"Wrote a simulated programme. Try: faircall run --data {folder} --week {week} --budget {budget}"


def demo(folder: Path) -> str:
    """Simulate a programme in `folder`, run Faircall on it for WEEKS weeks, and return a summary to print."""
    config = folder / "faircall.toml"
    if config.exists() and config.read_text("utf-8").startswith(_MARK):
        for name in ("data", "out"):
            shutil.rmtree(folder / name, ignore_errors=True)
    elif any(folder.glob("*")):
        raise InputError(f"{folder} is not empty; name another folder: faircall demo DIR")
    world = replace(WORLDS["hours"], mothers=10_000, weeks=20, call_share=0.02)
    settings = _defaults(folder, budget=200)
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(f'{_MARK}\ndata = "data"\nout = "out"\nbudget = {settings.budget}\n', "utf-8")
    logger.info("Simulating %s mothers, then running the job for %d weeks", f"{world.mothers:,}", WEEKS)
    start = monday(settings.today()) - timedelta(weeks=WEEKS - 1)
    programme = export.write(world, seed=0, week=start, folder=folder / "data", suffix=".csv", ahead=WEEKS)
    callers.write_team(settings.budget, folder / "data" / "callers.csv")
    weeks = list(run_weeks(programme, settings, WEEKS, ".csv", sheets=True))
    outcomes = pd.read_csv(folder / "out/exports/outcomes.csv")
    decisions = outcomes["outcome"][outcomes["kind"] == "decision"].value_counts()
    waiting = pd.read_excel(weeks[-1].folder / "review.xlsx", engine="openpyxl")
    gain, random = (100 * sum(getattr(week, name) for week in weeks) / WEEKS for name in ("gain", "random_gain"))
    return (
        f"In this simulation, 100 calls added {gain:.0f} engaged weeks, against {random:.0f} for calls at random.\n"
        f"Each week a review went out, and came back in {folder}/data/interventions/. The supervisor decided: "
        f"{', '.join(f'{count} {decision}' for decision, count in decisions.items())}.\n"
        f"Review:    {weeks[-1].folder}/review.xlsx ({len(waiting)} to decide, from last week's sheets)\n"
        f"Outcomes:  {settings.out}/exports/outcomes.csv\n"
        f"Call list: {weeks[-1].folder}/call_list.csv (and .xlsx)\n"
        f"Sheets:    {weeks[-1].folder}/sheets/ (one for each caller)\n"
        f"Report:    {weeks[-1].folder}/report.html\n"
        f"All weeks: {settings.out}/index.html"
    )
