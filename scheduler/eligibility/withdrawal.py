"""Decides who may stay on a list. Every version of a list passes this test before it is written."""

from dataclasses import dataclass

import numpy as np

from scheduler.eligibility.assessment import Eligibility
from scheduler.eligibility.callers import reassign_callers
from scheduler.eligibility.reasons import Reason
from scheduler.records.arrays import Flags, Integers, Positions
from scheduler.records.team import NOBODY, CallsMade


@dataclass(frozen=True)
class Listed:
    """The rows of a list, in rank order."""

    mothers: Integers  # each mother's number, which is her roster row if she has one; -1 if her id is unknown
    must_call: Flags  # she was listed at a clinician's request
    callers: Positions  # her caller's position in today's table, or NOBODY


@dataclass(frozen=True)
class Budget:
    """A week's budget of calls, and how far requests in must_call may exceed it."""

    calls: int
    exceeded_by: int  # how many calls over the budget must_call added, when the list was drawn or topped up
    must_call: Integers  # the mothers who were listed at a clinician's request, on the list now or not


@dataclass(frozen=True)
class Withdrawals:
    """Who must leave a list and why. Each array has an entry for each row of the list."""

    reasons: Integers  # Reason.NONE for those who stay
    callers: Positions  # who phones her from now on
    dialled: Flags

    @property
    def stays(self) -> Flags:
        """Flag the rows that stay on the list."""
        return self.reasons == Reason.NONE


def barring_reasons(mothers: Integers, must_call: Flags, eligibility: Eligibility, trusted: bool) -> Integers:
    """Return for each mother the Reason that keeps her off any list this week, whoever else is on it, or NONE.

    `must_call` flags those whom a clinician asked for. If the inputs are not `trusted`, missing data bars nobody.
    """
    on_roster = (mothers >= 0) & (mothers < len(eligibility.roster.ids))
    reasons = np.full(len(mothers), Reason.OFF_ROSTER if trusted else Reason.NONE, np.int8)
    reasons[on_roster] = eligibility.reasons.first(
        mothers[on_roster],
        must_call[on_roster],
        ignoring=lambda rule: rule.may_stay or (rule.is_a_blank and not trusted),
    )
    return reasons


def must_leave(listed: Listed, eligibility: Eligibility, made: CallsMade, budget: Budget, trusted: bool) -> Withdrawals:
    """Return who must leave the list, and why.

    The calls `made` and the undialled rows together stay within the budget and each caller's capacity, and use each
    phone once. If the inputs look broken, they are not `trusted`: then a mother is withdrawn only for what they
    explicitly say about her.
    """
    reasons = barring_reasons(listed.mothers, listed.must_call, eligibility, trusted)
    dialled = np.isin(listed.mothers, made.mothers)
    callers = listed.callers.copy()
    if not trusted:
        return Withdrawals(reasons, callers, dialled)

    def undialled() -> Positions:
        """Return the undialled rows that are still on the list, those of must_call first."""
        rows = np.flatnonzero((reasons == Reason.NONE) & ~dialled)
        return rows[np.argsort(~listed.must_call[rows], kind="stable")]

    phones = eligibility.roster.phones
    rows = undialled()
    reasons[rows[phones.take(listed.mothers[rows]).has_any_of(made.numbers)]] = Reason.PHONE_IN_USE
    rows = np.append(np.flatnonzero((reasons == Reason.NONE) & dialled), undialled())
    reasons[rows[phones.take(listed.mothers[rows]).repeated()]] = Reason.PHONE_IN_USE

    if eligibility.team:
        rows = undialled()
        spare = eligibility.team.with_capacity_left(made.callers)
        callers[rows] = reassign_callers(spare, listed.mothers[rows], callers[rows], listed.must_call[rows])
        reasons[rows[callers[rows] == NOBODY]] = Reason.NO_CALLER

    counted = np.append(listed.mothers[reasons == Reason.NONE], made.mothers)
    most_calls = budget.calls + min(budget.exceeded_by, int(np.isin(budget.must_call, counted).sum()))
    past_the_budget = undialled()[max(0, most_calls - len(made.mothers)) :]
    reasons[past_the_budget[~listed.must_call[past_the_budget]]] = Reason.OVER_BUDGET
    return Withdrawals(reasons, callers, dialled)
