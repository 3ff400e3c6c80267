"""Keeps an erased mother's opt-out or loss in force for the other ids on her phone, though her own record goes."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.erasure.inputs import is_pseudonym
from scheduler.erasure.record import Subject, belongs_to
from scheduler.erasure.subject import stored_numbers
from scheduler.holds import coverage, exclusions, in_force
from scheduler.holds.causes import Cause
from scheduler.holds.coverage import Covered
from scheduler.holds.in_force import Holds, InForce
from scheduler.holds.ledger import Ledger, LedgerEntry
from scheduler.records.arrays import RosterRows
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster


def block(numbers: Iterable[int], ledger: Ledger) -> None:
    """Store the hashes of these numbers. Any id that has one of them, now or later, is on hold."""
    hashes = coverage.number_hashes(np.array(sorted(set(numbers) - {NO_NUMBER}), np.int64))
    new = sorted(set(hashes.tolist()) - ledger.blocked_numbers)
    ledger.add(LedgerEntry(written=ledger.today, blocked_numbers=new))


def pass_on(
    holds: list[InForce], excluded: pd.DataFrame, roster: Roster, ledger: Ledger, own_rows: Sequence[int] = ()
) -> int:
    """Store what these holds and exclusions of erased mothers cover. Return how many other ids that is.

    A refusal blocks her numbers. A loss or an exit covers only her own other ids, and each gets a hold of its own.
    `own_rows` are the erased mothers' rows of the roster, if it does not yet show them under pseudonyms.
    """

    def others(covered: Covered) -> Covered:
        kept = ~np.isin(covered.mothers, own_rows) & ~is_pseudonym(roster.ids.iloc[covered.mothers])
        return Covered(covered.mothers[kept], covered.numbers[kept])

    mothers: set[int] = set()
    for refused, same in (in_force.covered_by(holds, roster), exclusions.covered_by(excluded, roster)):
        block(refused.tolist(), ledger)
        placed = {hold.key for hold in ledger.placed}
        passed_on = others(same).holds(roster, Cause.PASSED_ON, ledger.today)
        ledger.add(LedgerEntry(written=ledger.today, placed=[hold for hold in passed_on if hold.key not in placed]))
        mothers.update(others(same).mothers.tolist(), others(coverage.on_numbers(refused, roster)).mothers.tolist())
    return len(mothers)


def pass_on_before_erasure(
    subjects: list[Subject], rows: RosterRows, holds: Holds, roster: Roster, settings: Settings
) -> int:
    """Store what these mothers' opt-outs, holds and exclusions cover. Return how many other ids that is.

    `rows` are their rows of the roster, or -1.
    """
    numbers: set[int] = set()
    without_a_number = []
    for subject, row in zip(subjects, rows.tolist(), strict=True):
        if row >= 0 and (roster.do_not_call[row] or roster.refused[row] or roster.unclear_opt_out[row]):
            own_numbers = roster.phones.numbers_of(row) - {NO_NUMBER}
            numbers |= own_numbers
            if not own_numbers:  # staff may have blanked it when she opted out, before any command saw the two together
                without_a_number.append(subject)
    block([*numbers, *stored_numbers(without_a_number, holds.ledger, settings)], holds.ledger)

    hold_ids = pd.Series([found.hold.user_id for found in holds.in_force], dtype="str")
    their_holds = list(compress(holds.in_force, belongs_to(subjects, hold_ids)))
    excluded = pd.concat([holds.exclusions.stored, holds.exclusions.shown])
    their_exclusions = excluded[belongs_to(subjects, excluded["user_id"])]
    return pass_on(their_holds, their_exclusions, roster, holds.ledger, rows.tolist())
