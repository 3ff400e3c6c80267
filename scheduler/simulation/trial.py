"""A closed loop: the real job runs each week, its list is dialled, and it learns from what follows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scheduler import stages
from scheduler.config import Settings
from scheduler.simulation import export
from scheduler.simulation.programme import Programme


@dataclass(frozen=True)
class Outcome:
    folder: Path
    gain: float  # true engaged weeks added, a call
    random_gain: float  # the same for calls drawn evenly from the eligible
    kl: float


def trial(programme: Programme, settings: Settings, weeks: int, suffix: str = ".parquet") -> Iterator[Outcome]:
    """`settings.data` holds the programme's files so far. The last week's list is left undialled."""
    for week in range(weeks):
        folder = Path(str(stages.complete(stages.Run(settings, programme.monday))))
        rows = pd.Index(programme.ids).get_indexer(pd.Index(pd.read_csv(folder / "call_list.csv")["user_id"]))
        gains, kl = programme.gains(), json.loads((folder / "audit.json").read_bytes())["kl"]
        yield Outcome(folder, float(gains[rows].mean()), float(gains[programme.eligible].mean()), kl)
        if week < weeks - 1:
            export.live(programme, rows, Path(settings.data), suffix)
