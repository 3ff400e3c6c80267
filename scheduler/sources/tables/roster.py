"""The beneficiaries table: one row a mother, sorted by id."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.config import CONTACTS, Settings
from scheduler.holds.causes import Cause, Hold
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, day_number
from scheduler.records.phones import NO_NUMBER, Phones
from scheduler.records.tables import Labels, Roster
from scheduler.sources.cells.categories import bracketed, categorise, without_unknown_codes
from scheduler.sources.chunk import MATCHED, MAX_CATEGORIES, MAX_GROUPS, MAX_PAIRS, SHOWN, Chunk, PastLimit, Tally
from scheduler.sources.tables import leaving
from scheduler.sources.tables.repeats import Repeats
from scheduler.sources.tables.roster_rows import RosterRows


def _unknown_code(labels: Labels) -> int:
    return len(labels.names) - 1


def _labels(name: str, rows: RosterRows, repeats: Repeats, settings: Settings, tally: Tally) -> Labels:
    codes, spelled = rows.take_coded(name)
    place = f"{tally.origin}, column {rows.headers[name]}"
    brackets = None
    if name == "income_bracket":
        spelled = without_unknown_codes(spelled)
        brackets = bracketed(place, codes, spelled, settings.income_brackets)
        place += " (amounts need the setting income_brackets)"
        if brackets is not None:
            spelled = brackets
            if settings.income_brackets is None:
                tally.warnings.append("Incomes are amounts, put in mMitra's brackets. Set income_brackets for others.")
    if name in rows.audited:
        found = categorise(place, codes, spelled, MAX_GROUPS, bin_numbers=False)
    else:
        found = categorise(place, codes, spelled, MAX_CATEGORIES, bin_numbers=not name.startswith(MATCHED))
    known = found.values[:-1]
    if brackets is not None:
        tally.understood(name, rows.headers[name], "amounts, in brackets")
    elif len(known) and np.isfinite(known).all():
        tally.understood(name, rows.headers[name], "numbers", (float(known.min()), float(known.max())))
    else:
        tally.understood(name, rows.headers[name], "1 label" if len(known) == 1 else f"{len(known):,} labels")
    return replace(found, codes=repeats.agreed(rows.headers[name], found.codes, _unknown_code(found)))


def _remarks(roster: Roster, rows: RosterRows, repeats: Repeats, settings: Settings) -> list[Hold]:
    """Holds for the alarming words that the row's own exit or opt-out does not explain."""
    holds = []
    for remark in rows.exclusions.remarks:
        mother = repeats.mother_of[remark.position]
        has_ended = repeats.is_earlier[remark.position] or roster.exits[mother] <= day_number(settings.today())
        if roster.do_not_call[mother] or (has_ended and remark.cause is Cause.DEATH_WORD):
            continue
        holds.append(
            Hold(
                user_id=roster.ids.iat[mother],
                cause=remark.cause,
                day=None,
                text=remark.text,
                source=remark.source,
                row=remark.row,
                column=remark.column,
                seen=settings.today(),
            )
        )
    return holds


def _categories(rows: RosterRows, repeats: Repeats, settings: Settings, tally: Tally) -> dict[str, Labels]:
    categories = {}
    for name in [name for name in rows.coded if name in rows.headers]:
        with tally.noting_faults():
            categories[name] = _labels(name, rows, repeats, settings, tally)
    return categories


def _refuse_too_many_pairs(audited: list[Labels], tally: Tally) -> None:
    sizes = [len(labels.names) - 1 for labels in audited]  # `unknown` does not count
    if math.prod(sizes) > MAX_PAIRS:
        raise PastLimit(
            f"{tally.origin}: the audited columns have {' and '.join(map(str, sizes))} groups, which is past the limit "
            f"of {MAX_PAIRS} pairs. Choose a coarser second_attribute"
        )


def _mothers(rows: RosterRows, repeats: Repeats) -> leaving.Mothers:
    contacts = {name: repeats.contact(name, rows.texts[name]) for name in CONTACTS if name in rows.headers}
    count = len(repeats.first)
    return leaving.Mothers(
        registered=repeats.agreed(rows.headers["registration_date"], rows.days["registration_date"], NEVER),
        contacts=pd.DataFrame(contacts, index=pd.RangeIndex(count)),
        phones=Phones.read(contacts["phone"]) if "phone" in contacts else Phones.none(count),
    )


def read(chunks: Iterable[Chunk], settings: Settings, tally: Tally) -> Roster | None:
    """None if the tally holds problems that leave no roster to read."""
    rows = RosterRows(chunks, settings, tally)
    if not rows.count:
        if not tally.problems:
            tally.refuse(f"{tally.origin}: no rows under the header")
        return None
    marks = rows.exclusions.finish()
    repeats = Repeats(
        rows.texts.pop("user_id"), rows.days["registration_date"], rows.days["exit_date"], rows.places, tally
    )

    categories = _categories(rows, repeats, settings, tally)
    _refuse_too_many_pairs([categories[name] for name in rows.audited if name in categories], tally)
    mothers = _mothers(rows, repeats)
    numbers = mothers.phones.first()
    for name in mothers.contacts.columns.difference(list(categories)):
        tally.understood(name, rows.headers[name], "phone numbers" if name == "phone" else "text")
    ends = repeats.agreed(rows.headers.get("end_date", "end_date"), rows.days["end_date"], NEVER)
    shown = {
        name.removeprefix(SHOWN): repeats.contact(rows.headers[name], rows.texts[name])
        for name in rows.headers
        if name.startswith(SHOWN)
    }
    if tally.problems:
        return None

    income = categories["income_bracket"]
    filled = {
        "income_bracket": income.codes != _unknown_code(income),
        "exit_date": repeats.any_row(rows.days["exit_date"] != NEVER),
        "do_not_call": repeats.any_row(marks.answered),
        "end_date": ends != NEVER,
        "phone": numbers != NO_NUMBER,
    }
    left = leaving.Leaving(rows, marks, repeats, mothers)
    roster = Roster(
        ids=series(repeats.ids),
        registered=mothers.registered,
        ends=ends,
        exits=left.exits(),
        do_not_call=repeats.any_row(marks.opted_out),
        ruled_out=left.ruled_out(marks.ruled_out),
        ruled_out_by_value=left.ruled_out(marks.ruled_out_by_value),
        refused=repeats.any_row(marks.refused),
        unclear_opt_out=repeats.any_row(marks.unclear),
        doubtful_exit=left.doubtful_exit(today=day_number(settings.today())),
        shares_opt_out=left.shares_opt_out(),
        twin_exits=left.twin_exits(),
        names=mothers.contacts.get("name"),
        contacts=mothers.contacts.drop(columns=rows.unmapped, errors="ignore").assign(**shown),
        matched={column: categories[MATCHED + column] for column in tally.matched},
        numbers=numbers,
        phones=mothers.phones,
        attributes={name: categories[name] for name in rows.audited},
        features={name: categories[name] for name in settings.feature_names if name in categories},
        filled={name: int(cells.sum()) for name, cells in filled.items() if name in rows.headers},
    )
    tally.holds += _remarks(roster, rows, repeats, settings)
    return roster
