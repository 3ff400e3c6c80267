"""Finds the rows that belong to one mother under several ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER
from scheduler.records.labels import NO_NUMBER, may_be_one_name


@dataclass(frozen=True)
class Departures(Columns):
    """Mothers who have left, or may have."""

    numbers: Array
    names: Array
    since: Array  # the day from which it counts
    until: Array  # a registration after this day is a new enrolment


def on_numbers(numbers: Array, wanted: Array) -> Array:
    """Which mothers have one of these phone numbers."""
    return pd.Index(numbers).isin(wanted[wanted != NO_NUMBER])


def first_departure(gone: Departures, numbers: Array, names: pd.Series | None, registered: Array) -> Array:
    """[mother]: the day from which a departure with her number and name covers her, or NEVER.

    Families share phones, so with no names on the roster nobody is covered. One blank name may be hers.
    """
    found = np.full(len(numbers), NEVER)
    if names is None or not len(gone.numbers) or not (names != "").any():
        return found
    sharing = np.flatnonzero(on_numbers(numbers, gone.numbers))
    mothers = pd.DataFrame({"mother": sharing, "number": numbers[sharing]})
    pairs = mothers.merge(pd.DataFrame({"departure": np.arange(len(gone.numbers)), "number": gone.numbers}))
    mother = pairs["mother"].to_numpy()
    gone = gone.take(pairs["departure"].to_numpy())

    same_name = np.fromiter(map(may_be_one_name, names.iloc[mother], gone.names), bool)
    same_enrolment = (registered[mother] <= gone.until) | (registered[mother] == NEVER)
    covered = same_name & same_enrolment
    np.minimum.at(found, mother[covered], gone.since[covered])
    return found
