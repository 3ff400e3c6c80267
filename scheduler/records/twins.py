"""Finds the rows that belong to one mother under several ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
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


def first_departure(gone: Departures, phones: Phones, names: pd.Series | None, registered: Array) -> Array:
    """[mother]: the day from which a departure with her number and name covers her, or NEVER.

    Families share phones, so with no names on the roster nobody is covered. One blank name may be hers.
    """
    found = no_days(phones.count)
    if names is None or not len(gone.numbers) or not (names != "").any():
        return found
    sharing = pd.Index(phones.numbers).isin(gone.numbers)
    mothers = pd.DataFrame({"mother": phones.mothers[sharing], "number": phones.numbers[sharing]})
    pairs = mothers.merge(pd.DataFrame({"departure": np.arange(len(gone.numbers)), "number": gone.numbers}))
    mother = pairs["mother"].to_numpy()
    gone = gone.take(pairs["departure"].to_numpy())

    same_name = np.fromiter(map(may_be_one_name, names.iloc[mother], gone.names), bool)
    same_enrolment = (registered[mother] <= gone.until) | (registered[mother] == NEVER)
    covered = same_name & same_enrolment
    np.minimum.at(found, mother[covered], gone.since[covered])
    return found
