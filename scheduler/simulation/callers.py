"""A simulated call team and its supervisor.

Callers fill in sheets in their own words, and leave some rows undialled.
"""

import math
from datetime import date, timedelta
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from scheduler.config.tables import BEST_TIME
from scheduler.holds.ledger import Decision
from scheduler.records.arrays import Array, Flags, Integers
from scheduler.store.formats import DATED_WORKBOOK
from scheduler.store.sheet import by_caller

DIALLED = 0.95  # of the list, from the top
DATED = 0.7  # of the rows that were dialled
_WORKING_DAYS = 6
_SPARE = 1.1  # the team's capacity, over the budget
# Each caller's languages and slots. Nobody speaks Urdu in the evening.
_TEAM = [
    ("Hindi", "Morning; Afternoon"),
    ("Hindi", "Afternoon; Evening"),
    ("Hindi; Urdu", "Morning; Afternoon"),
    ("Hindi; Marathi", ""),
    ("Marathi", "Morning; Afternoon"),
    ("Marathi", "Afternoon; Evening"),
    ("Hindi; Marathi", "Morning; Evening"),
    ("Hindi; Telugu", ""),
]

# What is typed as the outcome and as the note, with how often.
_AFTER_A_CONVERSATION = {
    ("reached", ""): 60,
    ("done", ""): 20,
    ("✓", ""): 10,
    ("हाँ", ""): 8,
    ("baby died", ""): 0.8,
    ("opted out", ""): 0.6,
    ("reached", "husband says do not call again"): 0.6,
    ("reached", "mara hua paida hua"): 0.4,
    ("reached", "refused iron tablets, counselled"): 2,
    ("reached", "मायके गई है"): 2,
    ("needs a clinician", "swollen feet and a headache"): 1,
}
_AFTER_NONE: dict[tuple[str, str], float] = {
    ("not reached", ""): 50,
    ("no-answer", ""): 25,
    ("switched off", ""): 17,
    ("call back later", "at work"): 7,
    ("wrong number", ""): 1,
}
_DECISIONS = {
    "baby died": Decision.LOSS,
    "mara hua paida hua": Decision.LOSS,
    "opted out": Decision.OPTED_OUT,
    "husband says do not call again": Decision.OPTED_OUT,
    "wrong number": Decision.WRONG_NUMBER,
    "needs a clinician": Decision.REFERRED,
}


def _draw_entries(frequencies: dict[tuple[str, str], float], rows: int, rng: np.random.Generator) -> Array:
    """Draw an outcome and a note for each of `rows` rows, as text [row, 2]."""
    weights = np.array(list(frequencies.values()))
    return np.array(list(frequencies))[rng.choice(len(frequencies), rows, p=weights / weights.sum())]


def write_team(budget: int, path: Path) -> None:
    """Write a callers table whose total capacity is a little more than the budget."""
    team = pd.DataFrame(_TEAM, columns=["language", "call_slots"])
    team.insert(0, "caller", [f"Caller {letter}" for letter in ascii_uppercase[: len(team)]])
    team.assign(capacity=math.ceil(_SPARE * budget / len(team))).to_csv(path, index=False)


def hours_dialled(call_list: pd.DataFrame, rng: np.random.Generator) -> Integers | None:
    """Return an hour within each row's best time, or None if the list suggests none."""
    if BEST_TIME not in call_list:
        return None
    start, end = call_list[BEST_TIME].str.extract(r"(\d+):00-(\d+):00").astype(int).to_numpy().T
    return np.asarray(rng.integers(start, end))


def return_sheets(call_list: pd.DataFrame, reached: Flags, week: date, folder: Path) -> None:
    """Fill in the list as its callers would, and write their sheets to `folder`.

    `reached` says how the calls at the top of the list went. The other rows were not dialled.
    """
    rng = np.random.default_rng(week.toordinal())
    dialled = len(reached)
    typed = np.where(
        reached[:, None], _draw_entries(_AFTER_A_CONVERSATION, dialled, rng), _draw_entries(_AFTER_NONE, dialled, rng)
    )
    outcomes, notes = typed.T
    days = [week + timedelta(_WORKING_DAYS * row // dialled) for row in range(dialled)]
    dates = [f"{day:%d/%m}" if rng.random() < DATED else "" for day in days]
    filled = pd.DataFrame({"intervention_date": dates, "outcome": outcomes, "notes": notes})
    sheet = call_list.join(filled).fillna({"outcome": "not dialled"}).assign(list_week=str(week))
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (by_caller(sheet, week) or {DATED_WORKBOOK.format(week): sheet}).items():
        rows.to_excel(folder / name, index=False, engine="xlsxwriter")


def return_review(review: Path, week: date, folder: Path) -> None:
    """Decide every row of a review sheet, as a supervisor would."""
    rows = pd.read_excel(review, dtype=str, keep_default_na=False, engine="openpyxl")
    rows["decision"] = [_DECISIONS.get(text, Decision.NO_CONCERN).value for text in rows["text"]]
    rows.to_excel(folder / f"{week} review.xlsx", index=False, engine="xlsxwriter")
