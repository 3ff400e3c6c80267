"""Keeps an erased mother's opt-out or loss in force for the other ids on her phone, though her own record goes."""

from collections.abc import Iterable
from itertools import compress

import numpy as np
import pandas as pd

from scheduler.erasure.inputs import is_pseudonym
from scheduler.erasure.record import Subject
from scheduler.holds import coverage, exclusions, in_force
from scheduler.holds.causes import Cause
from scheduler.holds.coverage import Covered
from scheduler.holds.in_force import Holds, InForce
from scheduler.holds.ledger import Ledger, LedgerEntry
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster


def block(numbers: Iterable[int], ledger: Ledger) -> None:
    """Store the hashes of these numbers. Any id that has one of them, now or later, is on hold."""
    hashes = coverage.number_hashes(np.array(sorted(set(numbers) - {NO_NUMBER}), np.int64))
    new = sorted(set(hashes.tolist()) - ledger.blocked_numbers)
    ledger.add(LedgerEntry(written=ledger.today, blocked_numbers=new))


def pass_on(holds: list[InForce], excluded: pd.DataFrame, roster: Roster, ledger: Ledger, her_row: int = -1) -> int:
    """Store what these holds and exclusions of erased mothers cover. Return how many other ids that is.

    A refusal blocks her numbers. A loss or an exit covers only her own other ids, and each gets a hold of its own.
    """

    def others(covered: Covered) -> Covered:
        kept = (covered.mothers != her_row) & ~is_pseudonym(roster.ids.iloc[covered.mothers])
        return Covered(covered.mothers[kept], covered.numbers[kept])

    mothers: set[int] = set()
    for refused, same in (in_force.covered_by(holds, roster), exclusions.covered_by(excluded, roster)):
        block(refused.tolist(), ledger)
        placed = {hold.key for hold in ledger.placed}
        passed_on = others(same).holds(roster, Cause.PASSED_ON, ledger.today)
        ledger.add(LedgerEntry(written=ledger.today, placed=[hold for hold in passed_on if hold.key not in placed]))
        mothers.update(others(same).mothers.tolist(), others(coverage.on_numbers(refused, roster)).mothers.tolist())
    return len(mothers)


def for_one(her: Subject, row: int, holds: Holds, roster: Roster, numbers_stored: Iterable[int]) -> int:
    """Pass on all that is known of a mother who is about to be erased. `row` is hers on the roster, or -1."""
    ids = pd.Series([found.hold.user_id for found in holds.in_force], dtype="str")
    hers = list(compress(holds.in_force, her.is_hers(ids)))
    if row >= 0 and (roster.do_not_call[row] or roster.refused[row] or roster.unclear_opt_out[row]):
        # Staff may have blanked her number along with the opt-out, before any command saw the two together.
        block(roster.phones.numbers_of(row) - {NO_NUMBER} or numbers_stored, holds.ledger)
    excluded = pd.concat([holds.exclusions.stored, holds.exclusions.shown])
    return pass_on(hers, excluded[her.is_hers(excluded["user_id"])], roster, holds.ledger, row)
