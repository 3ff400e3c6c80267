"""Writes a simulated programme as Faircall's input files."""

from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from scheduler.records.arrays import Integers, Positions
from scheduler.simulation.programme import Programme
from scheduler.simulation.worlds import World


def _save(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    else:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        plain = pa.schema([f.with_type(pa.date32()) if f.name.endswith("_date") else f for f in table.schema])
        pyarrow.csv.write_csv(table.cast(plain), path)


def add(tables: dict[str, pd.DataFrame], monday: date, folder: Path, suffix: str) -> None:
    """Write each table that has rows to `folder/<table>/<monday><suffix>`."""
    for name, frame in tables.items():
        if len(frame):
            _save(frame, folder / name / f"{monday}{suffix}")


def save_roster(programme: Programme, folder: Path, suffix: str) -> None:
    """Write the programme's current roster to `folder`. `suffix` is ".csv" or ".parquet"."""
    _save(programme.roster(), folder / f"beneficiaries{suffix}")


def simulate_week(
    programme: Programme,
    called: Positions,
    folder: Path,
    suffix: str = ".parquet",
    roster: bool = True,
    hours: Integers | None = None,
) -> None:
    """Simulate one week as `Programme.step` does, and write its files. With `roster`, write the roster again too."""
    monday = programme.monday
    add(programme.step(called, hours=hours), monday, folder, suffix)
    if roster:
        save_roster(programme, folder, suffix)


def write(world: World, seed: int, week: date, folder: Path, suffix: str = ".parquet", ahead: int = 0) -> Programme:
    """Simulate and write the history before `week`, in which staff chose whom to call. Return the programme.

    It has enough new mothers to run for `ahead` weeks more.
    """
    programme = Programme(world, seed, week, ahead)
    while programme.week_number < 0:
        simulate_week(programme, programme.staff_choice(), folder, suffix, roster=programme.week_number == -1)
    return programme
