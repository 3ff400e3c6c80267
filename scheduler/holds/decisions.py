"""What a reviewer decides on the review sheet, and what that does to the holds."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from scheduler.holds import cells
from scheduler.holds.causes import ADDED_ROW, AWAIT_REVIEW, Cause, Hold
from scheduler.holds.ledger import Decided, Decision, Ledger, LedgerEntry
from scheduler.records.outcomes import plain
from scheduler.records.tables import Roster

logger = logging.getLogger(__name__)

LIFTING = (Decision.NO_CONCERN, Decision.REFERRED)
_CAUSE_OF = {
    Decision.LOSS: Cause.LOSS,
    Decision.OPTED_OUT: Cause.OPTED_OUT,
    Decision.WRONG_NUMBER: Cause.WRONG_NUMBER,
}


@dataclass(frozen=True)
class Answer:
    """A row of a returned review sheet that has a decision."""

    decision: Decision
    item: str  # blank on a row that the reviewer added
    row: Hold  # the row's user_id, text, date and place in the file

    def as_added_row(self) -> Hold:
        """Return the hold that this answer places if it matches no existing hold."""
        return replace(self.row, cause=_CAUSE_OF.get(self.decision, Cause.KEPT), decided_on=ADDED_ROW)


class Settlement:
    """The ledger entry that a reviewer's answers lead to, built up in `entry`. `known` are all holds, lifted or not.

    A decision to keep a mother on hold lifts the reviewed hold, and places a new one. So if two copies of a sheet
    disagree, she stays on hold, whichever is read first.
    """

    def __init__(
        self, known: list[Hold], cause_now: Callable[[Hold], Cause | None], ledger: Ledger, roster: Roster
    ) -> None:
        self._cause_now = cause_now
        self._ledger = ledger
        self._roster = roster
        self._by_item = {hold.item: hold for hold in known}
        self._by_text: dict[tuple[str, str], list[Hold]] = defaultdict(list)
        self._row_of = dict(zip(self._by_item, cells.rows_of(list(self._by_item.values()), roster), strict=True))
        for hold in self._by_item.values():
            if not hold.decided_on:
                self._by_text[hold.user_id, plain(hold.text)].append(hold)
        self._done = {(decided.item, decided.user_id, decided.decision) for decided in ledger.decided}
        self._kept_on_hold = ledger.items_kept_on_hold()
        self.entry = LedgerEntry(written=ledger.today)

    def _decide(self, hold: Hold, user_id: str, decision: Decision, source: str) -> bool:
        """Record the decision. Return False if it is recorded already."""
        if (hold.item, user_id, decision) in self._done:
            return False
        self._done.add((hold.item, user_id, decision))
        self.entry.decided.append(Decided(user_id, decision, self._ledger.today, hold.item, hold.text, source))
        return True

    def _apply_answer(self, hold: Hold, answer: Answer, user_id: str) -> None:
        """Apply the answer to the hold that it refers to.

        `user_id` is the id on the answer's row. It may differ from the hold's, if the reviewer corrected it or sorted
        one column without the others.
        """
        names_another = bool(user_id) and user_id != hold.user_id
        is_about_hold = not (names_another and self._row_of[hold.item] >= 0)
        user_id = user_id or hold.user_id
        if not (is_about_hold if answer.decision in LIFTING else user_id):
            _warn(answer, "its user_id is blank, or is not that of its item")
            return
        if not self._decide(hold, user_id, answer.decision, answer.row.source):
            return
        if answer.decision in LIFTING and hold.item in self._kept_on_hold:
            _warn(answer, "an earlier one holds her. Lift that on the second tab of the newest review")
        if is_about_hold:
            self.entry.lifted.append(hold)
        if answer.decision not in LIFTING:
            current_cause = self._cause_now(hold)
            kept = current_cause if current_cause and current_cause not in AWAIT_REVIEW else Cause.KEPT
            placed = replace(hold, user_id=user_id, cause=_CAUSE_OF.get(answer.decision, kept), decided_on=hold.item)
            self.entry.placed.append(replace(placed, numbers=(), name="") if names_another else placed)

    def _hold_of(self, answer: Answer, user_id: str) -> Hold | None:
        """Return the hold with the answer's item or, on a sheet that has lost that column, with its text and date."""
        if answer.item or not answer.row.text:
            return self._by_item.get(answer.item)
        same = self._by_text[user_id, plain(answer.row.text)]
        # Always take the first, so that reading the sheet again cannot decide a later note with the same words.
        return next((hold for hold in same if answer.row.day in (None, hold.when)), None)

    def take(self, answers: list[Answer]) -> None:
        """Add to `entry` the decisions in these answers, and the holds that they lift or place."""
        added: list[tuple[Hold, Decision]] = []
        for answer, row in zip(answers, cells.rows_of([answer.row for answer in answers], self._roster), strict=True):
            user_id = self._roster.ids.iat[row] if row >= 0 else answer.row.user_id
            if hold := self._hold_of(answer, user_id):
                self._apply_answer(hold, answer, user_id)
            elif answer.decision in LIFTING:
                _warn(answer, "no hold has its item, or its user_id and text")
            elif user_id:
                added.append((answer.as_added_row(), answer.decision))
            else:
                _warn(answer, "it names no mother")
        decisions = {(hold.source, hold.row): decision for hold, decision in added}
        for hold in cells.numbered([hold for hold, _ in added], self._ledger, self._roster):
            if self._decide(hold, hold.user_id, decisions[hold.source, hold.row], hold.source):
                self.entry.placed.append(hold)


def _warn(answer: Answer, why: str) -> None:
    logger.warning(
        "Warning: %s, row %d: the decision changes nothing, since %s.", answer.row.source, answer.row.row, why
    )
