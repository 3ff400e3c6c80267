"""The beneficiaries table: one row a mother, sorted by id."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import CONTACTS, Settings
from scheduler.errors import InputError
from scheduler.records import twins
from scheduler.records.arrow import series, true
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.records.holds import Cause, Hold
from scheduler.records.labels import NO_NUMBER, phone_numbers
from scheduler.records.tables import Labels, Roster
from scheduler.sources.cells import values
from scheduler.sources.cells.categories import bracketed, categorise
from scheduler.sources.cells.dates import dated, swapped
from scheduler.sources.chunk import MAX_CATEGORIES, MAX_GROUPS, Chunk, Tally
from scheduler.sources.tables.exclusions import ExclusionReader, Marks
from scheduler.sources.tables.repeats import Repeats

_DATES = ["registration_date", "end_date", "exit_date"]
UNDATED_EXIT = 26 * 7  # days from her registration within which an exit that has no date is taken to lie


def _joined(parts: list[tuple[Array, pd.Series]]) -> tuple[Array, pd.Series]:
    """One column of codes and texts, from each chunk's own."""
    position, texts = pd.factorize(pd.concat([texts for _, texts in parts]))
    starts = np.cumsum([0] + [len(texts) for _, texts in parts[:-1]])
    codes = [position.astype(np.int32)[start + own] for (own, _), start in zip(parts, starts, strict=True)]
    return np.concatenate(codes), pd.Series(texts)


class _Rows:
    """The table's rows as they were read, before those that share an id are merged."""

    def __init__(self, chunks: Iterable[Chunk], settings: Settings, tally: Tally) -> None:
        self.audited = [attribute.column for attribute in settings.attributes]
        self.places: list[tuple[str, Array]] = []
        self.headers: dict[str, str] = {}
        self.exclusions = ExclusionReader(settings, tally)
        self.coded: dict[str, list[tuple[Array, pd.Series]]] = defaultdict(list)
        texts: dict[str, list[pa.Array]] = defaultdict(list)
        days: dict[str, list[Array]] = defaultdict(list)
        for whole, dates in dated(map(self.exclusions.with_remarks_apart, chunks), _DATES, settings):
            ids = values.ids(whole)
            named = true(pc.not_equal(ids, ""))
            tally.doubtful["rows with no user_id"] += int((~named).sum())
            chunk = whole.keep(named)
            self.places.append((chunk.origin, chunk.rows))
            self.headers |= chunk.headers
            texts["user_id"].append(ids.filter(named))
            for name in CONTACTS:
                texts[name].append(values.unwrap(values.text(chunk.get(name))))
            for name in _DATES:
                days[name].append(dates[name][named])
            coded = {name: values.distinct(chunk.get(name)) for name in {*self.audited, *settings.feature_names}}
            for name in sorted(coded):
                self.coded[name].append(coded[name])
            self.exclusions.add(chunk, coded)
        self.count = sum(len(rows) for _, rows in self.places)
        self.texts = {name: pa.concat_arrays(texts.pop(name)) for name in list(texts)}
        self.days = {name: np.concatenate(parts) for name, parts in days.items()}


def _labels(name: str, rows: _Rows, repeats: Repeats, settings: Settings, tally: Tally) -> Labels:
    codes, spelled = _joined(rows.coded.pop(name))
    place = f"{tally.origin}, column {rows.headers[name]}"
    if name == "income_bracket":
        place += " (amounts need the setting income_brackets)"
        spelled, amounts = bracketed(codes, spelled, settings.income_brackets)
        if amounts and settings.income_brackets is None:
            tally.warnings.append("Incomes are amounts, put in mMitra's brackets. Set income_brackets for others.")
    if name in rows.audited:
        found = categorise(place, codes, spelled, MAX_GROUPS, bin_numbers=False)
    else:
        found = categorise(place, codes, spelled, MAX_CATEGORIES, bin_numbers=True)
    unknown = len(found.names) - 1
    return replace(found, codes=repeats.agreed(rows.headers[name], found.codes, unknown))


def _contacts_of(positions: Array, name: str, rows: _Rows, repeats: Repeats, contacts: pd.DataFrame) -> pd.Series:
    """A contact column for some rows. One of several copies may be blank, and then has her merged value."""
    own = series(rows.texts[name].take(positions))
    if name not in contacts:
        return own
    return own.mask(own == "", contacts[name].iloc[repeats.mother_of[positions]].reset_index(drop=True))


def _with_exclusions(roster: Roster, rows: _Rows, marks: Marks, repeats: Repeats, today: int) -> Roster:
    """An opt-out covers all her enrolments and her phone. An exit covers the enrolment in which it falls."""
    registered = rows.days["registration_date"]
    exits = rows.days["exit_date"]
    latest = roster.registered[repeats.mother_of]
    in_this_enrolment = (exits >= latest) | (latest == NEVER)
    first_exit = np.full(len(roster.ids), NEVER)
    np.minimum.at(first_exit, repeats.mother_of[in_this_enrolment], exits[in_this_enrolment])

    # A row's exit before its own registration is from an earlier pregnancy, unless day and month were swapped.
    early = np.flatnonzero(~in_this_enrolment & ~repeats.is_earlier)
    other_reading = swapped(exits[early])
    doubtful_exit = np.zeros(rows.count, bool)
    doubtful_exit[early] = (other_reading >= latest[early]) & (other_reading <= today)

    has_exit = exits != NEVER
    left_by = np.where(has_exit, exits, np.minimum(registered + UNDATED_EXIT, NEVER))
    still_ruled_out = marks.ruled_out & (~repeats.is_earlier | (left_by >= latest))

    refusals = np.flatnonzero(marks.opted_out | marks.refused | marks.unclear)
    refused_numbers = phone_numbers(_contacts_of(refusals, "phone", rows, repeats, roster.contacts))
    refused_numbers = np.append(refused_numbers, roster.numbers[repeats.mother_of[refusals]])
    gone = np.flatnonzero(has_exit | marks.ruled_out)
    departures = twins.Departures(
        numbers=phone_numbers(_contacts_of(gone, "phone", rows, repeats, roster.contacts)),
        names=_contacts_of(gone, "name", rows, repeats, roster.contacts).to_numpy(object),
        since=np.where(marks.ruled_out, -NEVER, exits)[gone],
        until=left_by[gone],
    )
    return replace(
        roster,
        exits=first_exit,
        do_not_call=repeats.any_row(marks.opted_out),
        ruled_out=repeats.any_row(still_ruled_out | marks.refused),
        unclear_opt_out=repeats.any_row(marks.unclear),
        doubtful_exit=repeats.any_row(doubtful_exit),
        shares_opt_out=twins.on_numbers(roster.numbers, refused_numbers),
        twin_exits=twins.first_departure(departures, roster.numbers, roster.contacts.get("name"), roster.registered),
    )


def _remarks(roster: Roster, rows: _Rows, repeats: Repeats, settings: Settings) -> list[Hold]:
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


def read(chunks: Iterable[Chunk], settings: Settings, tally: Tally) -> Roster | None:
    """None if the tally holds problems that leave no roster to read."""
    rows = _Rows(chunks, settings, tally)
    if not rows.count:
        if not tally.problems:
            tally.refuse(f"{tally.origin}: no rows under the header")
        return None
    marks = rows.exclusions.finish()
    ids = rows.texts["user_id"]
    repeats = Repeats(ids, rows.days["registration_date"], rows.days["exit_date"], rows.places, tally)

    categories = {}
    for name in [name for name in rows.coded if name in rows.headers]:
        try:
            categories[name] = _labels(name, rows, repeats, settings, tally)
        except InputError as error:
            tally.refuse(str(error))
    mothers = pd.RangeIndex(len(repeats.first))
    contacts = {name: repeats.contact(name, rows.texts[name]) for name in CONTACTS if name in rows.headers}
    registered = repeats.agreed(rows.headers["registration_date"], rows.days["registration_date"], NEVER)
    ends = repeats.agreed(rows.headers.get("end_date", "end_date"), rows.days["end_date"], NEVER)
    if tally.problems:
        return None

    numbers = phone_numbers(contacts["phone"]) if "phone" in contacts else np.full(len(mothers), NO_NUMBER)
    income = categories["income_bracket"]
    filled = {
        "income_bracket": income.codes < len(income.names) - 1,
        "exit_date": repeats.any_row(rows.days["exit_date"] != NEVER),
        "do_not_call": repeats.any_row(marks.answered),
        "end_date": ends != NEVER,
        "phone": numbers != NO_NUMBER,
    }
    nobody = np.zeros(len(mothers), bool)
    never = np.full(len(mothers), NEVER)
    roster = Roster(
        ids=series(ids.take(repeats.first)),
        registered=registered,
        ends=ends,
        exits=never,
        do_not_call=nobody,
        ruled_out=nobody,
        unclear_opt_out=nobody,
        doubtful_exit=nobody,
        shares_opt_out=nobody,
        twin_exits=never,
        contacts=pd.DataFrame(contacts, index=mothers),
        numbers=numbers,
        attributes={name: categories[name] for name in rows.audited},
        features={name: categories[name] for name in settings.feature_names if name in categories},
        filled={name: int(cells.sum()) for name, cells in filled.items() if name in rows.headers},
    )
    roster = _with_exclusions(roster, rows, marks, repeats, day_number(settings.today()))
    tally.holds += _remarks(roster, rows, repeats, settings)
    return roster
