"""Compares today's roster with the roster from which the last published list was made."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from scheduler.config import Settings
from scheduler.records.findings import RosterProfile
from scheduler.records.labels import key
from scheduler.records.tables import UNKNOWN, Roster
from scheduler.remedies import AcceptRosterChange, Advice
from scheduler.sources import FEW

KEPT = 0.8  # share of the rows, or of a column's filled cells, that must remain
KEPT_EXCLUDED = 0.5  # the same for the mothers who opted out, or whom callable_when excludes
_MAY_GO_IF_EMPTY = ("end_date", "phone")


@dataclass(frozen=True)
class RosterChanges:
    """Descriptions of how the roster has changed since the last list."""

    faults: list[str] = field(default_factory=list)  # these stop a run
    notes: list[str] = field(default_factory=list)  # these are only reported


def with_advice(fault: str) -> Advice:
    """Return the fault as a line of an error, with advice on how to fix it or accept it."""
    return Advice(
        f"{fault}. Mend it, since a mother whose exit or opt-out is lost could be phoned. "
        "Only if the roster is right as it is,",
        AcceptRosterChange(),
    )


def profile(roster: Roster, enrolled: int) -> RosterProfile:
    """Return the counts that a later run compares its roster with. `enrolled` is the number of enrolled mothers."""
    return RosterProfile(
        rows=len(roster.ids),
        enrolled=enrolled,
        filled=roster.filled,
        opted_out=int(roster.do_not_call.sum()),
        ruled_out=int(roster.ruled_out.sum()),
        incomes=[key(name) for name in roster.income.names],
    )


def _losses(current: RosterProfile, before: RosterProfile, header: dict[str, str]) -> Iterator[str]:
    """Yield a description of each loss of rows, columns or exclusions. `header` gives the user's column names."""
    if current.rows < KEPT * before.rows and current.enrolled < KEPT * before.enrolled:
        yield f"the roster has shrunk from {before.rows:,} to {current.rows:,} rows since the last list"
    scale = min(1.0, current.rows / before.rows)
    for name, was_filled in before.filled.items():
        filled = current.filled.get(name)
        if filled is None:
            if was_filled or name not in _MAY_GO_IF_EMPTY:
                yield f"column {header[name]} has disappeared since the last list"
        elif was_filled and (not filled or filled < KEPT * scale * was_filled - FEW):
            yield f"column {header[name]} has gone blank: {filled:,} cells are filled, down from {was_filled:,}"

    def has_fallen(count: int, earlier: int) -> bool:
        return count + 1 < KEPT_EXCLUDED * scale * earlier  # one mother may change her mind

    if current.filled.get("do_not_call") and has_fallen(current.opted_out, before.opted_out):
        yield f"column {header['do_not_call']} marks {current.opted_out:,}, down from {before.opted_out:,}"
    if has_fallen(current.ruled_out, before.ruled_out):
        yield f"callable_when excludes {current.ruled_out:,}, down from {before.ruled_out:,}"


def compare(roster: Roster, enrolled: int, before: RosterProfile | None, settings: Settings) -> RosterChanges:
    """Return how the roster differs from the profile `before`. `enrolled` is the number of enrolled mothers."""
    current = profile(roster, enrolled)
    header = settings.columns_to_read("beneficiaries")
    changes = RosterChanges()
    if not current.filled["income_bracket"]:
        changes.faults.append(f"column {header['income_bracket']} is blank, so nothing could be audited")
    if before is None:
        return changes
    changes.faults.extend(_losses(current, before, header))

    is_new = np.array([name not in [*before.incomes, UNKNOWN] for name in current.incomes])
    if rows := int(is_new[roster.income.codes].sum()):
        change = f"{rows:,} rows have an income label never seen before"
        if rows > max(FEW, settings.max_doubtful_share * current.rows):
            changes.faults.append(f"column {header['income_bracket']}: {change}")
        else:
            changes.notes.append(f"Roster: {change}.")
    return changes
