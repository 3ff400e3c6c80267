"""Finds the rows that belong to one mother under several ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array, Days, Flags, Integers, RosterRows
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER, no_days
from scheduler.records.names import may_be_one_name
from scheduler.records.phones import Phones


@dataclass(frozen=True)
class Departures(Columns):
    """Mothers who have left the programme, or may have. There is one row for each of their phone numbers."""

    numbers: Integers
    names: Array  # text
    since: Days  # the day from which the departure applies
    until: Days  # a registration after this day is a new enrolment


def matches(
    departures: Departures, phones: Phones, names: pd.Series | None, registered: Days
) -> tuple[RosterRows, Departures]:
    """Return the mothers who match a departure by phone number and name, and the matching departure of each.

    `registered` is each mother's day of registration. A single blank name matches any name. But if the roster has no
    names at all, nobody matches, because families share phones.
    """
    if names is None or not len(departures.numbers) or not (names != "").any():
        nobody = np.empty(0, np.int64)
        return nobody, departures.take(nobody)
    sharing = pd.Index(phones.numbers).isin(departures.numbers)
    mothers = pd.DataFrame({"mother": phones.mothers[sharing], "number": phones.numbers[sharing]})
    pairs = mothers.merge(pd.DataFrame({"departure": np.arange(len(departures.numbers)), "number": departures.numbers}))
    mother = pairs["mother"].to_numpy()
    departures = departures.take(pairs["departure"].to_numpy())

    same_name = np.fromiter(map(may_be_one_name, names.iloc[mother], departures.names), bool)
    same_enrolment = (registered[mother] <= departures.until) | (registered[mother] == NEVER)
    covered = same_name & same_enrolment
    return mother[covered], departures.take(covered)


def first_departure(departures: Departures, phones: Phones, names: pd.Series | None, registered: Days) -> Days:
    """Return for each mother the first day from which a matching departure applies, or NEVER."""
    first_day = no_days(phones.count)
    mothers, covering = matches(departures, phones, names, registered)
    np.minimum.at(first_day, mothers, covering.since)
    return first_day


@dataclass(frozen=True)
class Contacts(Columns):
    """Phone numbers and names: one row for each number that a mother has, or had on a list."""

    mothers: RosterRows
    numbers: Integers
    names: Array  # text


def with_other_ids(flags: Flags, earlier: Contacts, phones: Phones, names: pd.Series | None) -> Flags:
    """Return for each row of the roster whether it is a flagged mother, or may be one under another id.

    A row may be a flagged mother if it has a number that she has now or had in `earlier`, and a name that could be
    hers. `flags` may be longer than the roster: the extra items are mothers whom the roster no longer has.
    """

    def names_of(rows: RosterRows) -> Array:
        return np.full(len(rows), "", object) if names is None else names.iloc[rows].to_numpy(object)

    sharing = phones.shared & flags[phones.mothers]
    today = Contacts(phones.mothers[sharing], phones.numbers[sharing], names_of(phones.mothers[sharing]))
    flagged = Contacts.join([today, earlier.take((earlier.mothers >= 0) & flags[earlier.mothers])])
    others = ~flags[phones.mothers] & pd.Index(phones.numbers).isin(flagged.numbers)
    pairs = pd.DataFrame({"row": phones.mothers[others], "number": phones.numbers[others]})
    pairs = pairs.merge(pd.DataFrame({"number": flagged.numbers, "name": flagged.names}))
    rows = pairs["row"].to_numpy()
    may_be_flagged = flags[: phones.count].copy()
    may_be_flagged[rows[np.fromiter(map(may_be_one_name, names_of(rows), pairs["name"]), bool)]] = True
    return may_be_flagged
