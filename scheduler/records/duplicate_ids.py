"""Finds the rows that belong to one mother under several ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER, no_days
from scheduler.records.names import may_be_one_name
from scheduler.records.phones import Phones


@dataclass(frozen=True)
class Departures(Columns):
    """Mothers who have left, or may have: one entry for each of their numbers."""

    numbers: Array
    names: Array
    since: Array  # the day from which it counts
    until: Array  # a registration after this day is a new enrolment


def matches(gone: Departures, phones: Phones, names: pd.Series | None, registered: Array) -> tuple[Array, Departures]:
    """Return each mother whom a departure with her number and name covers, and beside her that departure.

    Families share phones, so with no names on the roster nobody is covered. One blank name may be hers.
    """
    if names is None or not len(gone.numbers) or not (names != "").any():
        nobody = np.empty(0, np.int64)
        return nobody, gone.take(nobody)
    sharing = pd.Index(phones.numbers).isin(gone.numbers)
    mothers = pd.DataFrame({"mother": phones.mothers[sharing], "number": phones.numbers[sharing]})
    pairs = mothers.merge(pd.DataFrame({"departure": np.arange(len(gone.numbers)), "number": gone.numbers}))
    mother = pairs["mother"].to_numpy()
    gone = gone.take(pairs["departure"].to_numpy())

    same_name = np.fromiter(map(may_be_one_name, names.iloc[mother], gone.names), bool)
    same_enrolment = (registered[mother] <= gone.until) | (registered[mother] == NEVER)
    covered = same_name & same_enrolment
    return mother[covered], gone.take(covered)


def first_departure(gone: Departures, phones: Phones, names: pd.Series | None, registered: Array) -> Array:
    """Return for each mother the day from which a departure covers her, or NEVER."""
    found = no_days(phones.count)
    mothers, covering = matches(gone, phones, names, registered)
    np.minimum.at(found, mothers, covering.since)
    return found


@dataclass(frozen=True)
class Contacts(Columns):
    """One entry for each number that a mother has, or had on a list."""

    mothers: Array
    numbers: Array
    names: Array


def with_other_ids(flags: Array, earlier: Contacts, phones: Phones, names: pd.Series | None) -> Array:
    """Return for each row of the roster whether it is a flagged mother, or may be one under another id.

    That is a row with a number that she has, or had `earlier`, unless its name cannot be hers.
    `flags` go on past the roster's rows, for the mothers whom it has dropped.
    """

    def names_of(rows: Array) -> Array:
        return np.full(len(rows), "", object) if names is None else names.iloc[rows].to_numpy(object)

    sharing = phones.shared & flags[phones.mothers]
    today = Contacts(phones.mothers[sharing], phones.numbers[sharing], names_of(phones.mothers[sharing]))
    hers = Contacts.join([today, earlier.take((earlier.mothers >= 0) & flags[earlier.mothers])])
    others = ~flags[phones.mothers] & pd.Index(phones.numbers).isin(hers.numbers)
    pairs = pd.DataFrame({"row": phones.mothers[others], "number": phones.numbers[others]})
    pairs = pairs.merge(pd.DataFrame({"number": hers.numbers, "name": hers.names}))
    rows = pairs["row"].to_numpy()
    found = flags[: phones.count].copy()
    found[rows[np.fromiter(map(may_be_one_name, names_of(rows), pairs["name"]), bool)]] = True
    return found
