"""Assigns mothers to the arms of a trial, and picks those in the control arm whom the comparison calls."""

import hashlib

import numpy as np
import pandas as pd

from scheduler.config import Settings, Trial
from scheduler.eligibility.assessment import Eligibility
from scheduler.eligibility.reasons import Reason
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, RosterRows, WeekMasks
from scheduler.records.days import week_rng
from scheduler.records.ids import find, hashed
from scheduler.records.tables import Roster
from scheduler.records.team import NOBODY, Kept
from scheduler.records.trial import Arms, Comparison


def households(roster: Roster) -> RosterRows:
    """Return for each mother the first row of her household: the mothers who are linked to her by shared phones."""
    from scipy import sparse  # slow to import, and only a trial needs it

    size = len(roster.ids)
    numbers, _ = pd.factorize(roster.phones.numbers)
    nodes = size + len(numbers)
    links = sparse.coo_array((np.ones(len(numbers), bool), (roster.phones.mothers, size + numbers)), (nodes, nodes))
    _, component = sparse.csgraph.connected_components(links, directed=False)
    _, first = np.unique(component, return_index=True)
    return first[component[:size]]


def _random_numbers(ids: pd.Series, trial: Trial, seed: int) -> Floats:
    """Return a number from 0 to 1 for each id. It depends only on the id, the seed and the trial's name."""
    salt = hashlib.sha256(f"{seed} {trial.name}".encode()).digest()
    return hashed(ids.str.lstrip("0"), salt) / 2.0**64


def _in_control_arm(roster: Roster, household: RosterRows, entrants: pd.DataFrame, trial: Trial, seed: int) -> Flags:
    """Return whether each mother is in the control arm. A household is assigned together.

    A mother who has entered the trial keeps her arm, and passes it to whoever comes to share her phone.
    """
    is_control = _random_numbers(roster.ids, trial, seed) < trial.holdout
    rows = find(roster.ids, entrants["user_id"])
    arms = entrants["held_out"].to_numpy(bool)[rows >= 0]
    is_control[household[rows[rows >= 0]]] = arms
    is_control = is_control[household]
    is_control[rows[rows >= 0]] = arms
    return is_control


def picked(
    compare: Comparison, contacted: WeekMasks, pool: Flags, is_control: Flags, calls: int, rng: np.random.Generator
) -> Flags:
    """Flag the control arm's mothers who get the comparison's `calls`, and those whom its rule picks in the other arm.

    Only mothers in `pool` are picked: at random or, for round robin, by the longest wait since they were `contacted`.
    """
    turn = rng.random(len(pool))
    if compare is Comparison.ROUND_ROBIN:
        turn += bits.weeks_since(contacted)
    turns = np.sort(turn[pool & is_control])[::-1][:calls]
    return pool & (turn >= turns.min(initial=np.inf))


def arms(eligibility: Eligibility, entrants: pd.DataFrame, reason: Integers, kept: Kept, settings: Settings) -> Arms:
    """Return the week's arms. `reason` is each mother's without the trial.

    The comparison gets its share of the calls that the week has left.
    """
    trial = settings.trial
    assert trial
    household = households(eligibility.roster)
    is_control = _in_control_arm(eligibility.roster, household, entrants, trial, settings.seed)
    is_free = reason == Reason.NONE
    is_free[kept.mothers] = False
    asked = is_free & eligibility.must_call
    pool = is_free & ~asked
    enters = compared = np.zeros(len(pool), bool)
    if trial.compare is Comparison.STAFF:  # whom staff would have chosen is not known, so everyone is followed
        enters = pool
    else:
        calls_left = settings.budget - len(kept.callers)
        room = max(0, calls_left - int(asked.sum()))
        share = 0
        if trial.compare is not Comparison.NO_CALLS:
            share = min(max(0, round(trial.holdout * calls_left)), room)
            contacted = (eligibility.contact.called | eligibility.contact.listed)[: len(pool)]
            rng = week_rng(eligibility.week, settings.seed, "comparison")
            enters = picked(trial.compare, contacted, pool, is_control, share, rng)
        compared = enters & is_control
        # A promise to call back is kept in both arms.
        compared[np.flatnonzero(pool & is_control & eligibility.call_back & ~compared)[: (room - share) // 2]] = True
        if eligibility.team and compared.any():
            from scheduler.core.allocate.assign_callers import assign  # the solver is slow to import

            wanted = np.append(np.flatnonzero(asked), np.flatnonzero(compared))
            compared[wanted[assign(eligibility.team, wanted, given=kept.callers) == NOBODY]] = False
    return Arms(
        household=household,
        is_control=is_control,
        candidates=pool & is_control,
        compared=compared,
        enters=enters,
    )
