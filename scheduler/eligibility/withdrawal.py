"""The one test of who may stay on a list. Every version passes it before it is written."""

from dataclasses import dataclass

import numpy as np

from scheduler.eligibility.assessment import Eligibility
from scheduler.eligibility.callers import handed_over
from scheduler.eligibility.reasons import Reason
from scheduler.records.arrays import Array
from scheduler.records.team import NOBODY, CallsMade


@dataclass(frozen=True)
class Listed:
    """The rows of a list, in rank order."""

    mothers: Array  # her number, which is her row of the roster if she has one, or -1
    must_call: Array  # she was listed at a clinician's request
    callers: Array  # her caller's position in today's table, or NOBODY


@dataclass(frozen=True)
class Budget:
    calls: int
    passed_by: int  # the calls by which must_call took the week past that, when the list was drawn or topped up
    must_call: Array  # the mothers who were listed at a clinician's request, on the list now or not


@dataclass(frozen=True)
class Withdrawals:
    """For each row of the list."""

    reasons: Array  # Reason.NONE for those who stay
    callers: Array  # who phones her from now on
    dialled: Array

    @property
    def stays(self) -> Array:
        return self.reasons == Reason.NONE


def barred(mothers: Array, must_call: Array, eligibility: Eligibility, trusted: bool) -> Array:
    """Return the Reason for which each of these mothers may be on no list this week, whoever else is on it."""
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
    phone once. Inputs that are not `trusted` withdraw those whom they mark, and nobody else.
    """
    reasons = barred(listed.mothers, listed.must_call, eligibility, trusted)
    dialled = np.isin(listed.mothers, made.mothers)
    callers = listed.callers.copy()
    if not trusted:
        return Withdrawals(reasons, callers, dialled)

    def undialled() -> Array:
        """Return the undialled rows that are still on the list, those of must_call first."""
        rows = np.flatnonzero((reasons == Reason.NONE) & ~dialled)
        return rows[np.argsort(~listed.must_call[rows], kind="stable")]

    phones = eligibility.roster.phones
    rows = undialled()
    reasons[rows[phones.take(listed.mothers[rows]).on(made.numbers)]] = Reason.PHONE_IN_USE
    rows = np.append(np.flatnonzero((reasons == Reason.NONE) & dialled), undialled())
    reasons[rows[phones.take(listed.mothers[rows]).repeated()]] = Reason.PHONE_IN_USE

    if eligibility.team:
        rows = undialled()
        spare = eligibility.team.after(made.callers)
        callers[rows] = handed_over(spare, listed.mothers[rows], callers[rows], listed.must_call[rows])
        reasons[rows[callers[rows] == NOBODY]] = Reason.NO_CALLER

    counted = np.append(listed.mothers[reasons == Reason.NONE], made.mothers)
    most_calls = budget.calls + min(budget.passed_by, int(np.isin(budget.must_call, counted).sum()))
    past_the_budget = undialled()[max(0, most_calls - len(made.mothers)) :]
    reasons[past_the_budget[~listed.must_call[past_the_budget]]] = Reason.OVER_BUDGET
    return Withdrawals(reasons, callers, dialled)
