"""A call team that fills in the week's sheet as people do: in its own words, and not to the end."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

DIALLED = 0.95  # of the list, from the top
DATED = 0.7  # of the rows that were dialled
_WORKING_DAYS = 6

# What is typed as the outcome and as the note, with how often.
_AFTER_A_CONVERSATION = {
    ("reached", ""): 60,
    ("done", ""): 20,
    ("✓", ""): 10,
    ("हाँ", ""): 8,
    ("baby died", ""): 0.8,
    ("opted out", ""): 0.6,
    ("reached", "husband says do not call again"): 0.6,
}
_AFTER_NONE: dict[tuple[str, str], float] = {
    ("not reached", ""): 50,
    ("no-answer", ""): 25,
    ("switched off", ""): 17,
    ("call back later", "at work"): 7,
    ("wrong number", ""): 1,
}


def _typed(habits: dict[tuple[str, str], float], rows: int, rng: np.random.Generator) -> np.ndarray:
    weights = np.array(list(habits.values()))
    return np.array(list(habits))[rng.choice(len(habits), rows, p=weights / weights.sum())]


def return_sheet(call_list: pd.DataFrame, reached: np.ndarray, week: date, path: Path) -> None:
    """`reached` says how the calls at the top of the list went. The others were not dialled."""
    rng = np.random.default_rng(week.toordinal())
    dialled = len(reached)
    typed = np.where(reached[:, None], _typed(_AFTER_A_CONVERSATION, dialled, rng), _typed(_AFTER_NONE, dialled, rng))
    outcomes, notes = typed.T
    days = [week + timedelta(_WORKING_DAYS * row // dialled) for row in range(dialled)]
    dates = [f"{day:%d/%m}" if rng.random() < DATED else "" for day in days]
    filled = pd.DataFrame({"intervention_date": dates, "outcome": outcomes, "notes": notes})
    sheet = call_list.join(filled).fillna({"outcome": "not dialled"}).assign(list_week=str(week))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.to_excel(path, index=False, engine="xlsxwriter")
