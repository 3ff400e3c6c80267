"""Who may be called in a week, why the others may not, and who enters the draw."""

import numpy as np

from scheduler.eligibility.callers import without_room
from scheduler.eligibility.reasons import Facts, Reason, ReasonSets
from scheduler.holds.causes import FollowUp
from scheduler.records.arrays import Integers, RosterRows
from scheduler.records.days import day_number, week_rng
from scheduler.records.team import CallsMade, Kept, MustCall, Team

ASKED_FOR = "in must_call, but not listed"
NO_PHONE = "her phone number is blank or a placeholder"
_EVERYONE = slice(None)


class Eligibility:
    """Why each mother may or may not be phoned in one week.

    It needs no call log, so it is cheap enough for a recheck.
    """

    def __init__(self, facts: Facts, team: Team | None, requests: MustCall) -> None:
        roster, week, contact, on_hold = facts.roster, facts.week, facts.contact, facts.on_hold
        self.roster = roster
        self.team = team
        self.week = week
        self.contact = contact  # longer than the roster: it also has the ids that the roster lacks
        self.other = facts.other
        self.lacks_a_number = facts.lacks_a_number
        self._seed = facts.settings.seed
        self.on_hold = on_hold
        self.has_not_left = facts.has_not_left
        self.reasons = ReasonSets(facts)
        self.must_call = requests.until >= day_number(week)  # whether or not she may be phoned
        self.call_back = contact.is_promised[: len(roster.ids)]
        self.reason = self.reasons.first(_EVERYONE, self.must_call)
        if team:
            may_be_called = self.reason == Reason.NONE
            no_room = without_room(team, self.must_call & may_be_called, given=np.empty(0, np.int64))
            self.reason[no_room | (may_be_called & ~team.can_serve)] = Reason.NO_CALLER

        no_number = {row: [NO_PHONE] for row in np.flatnonzero(facts.lacks_a_number).tolist()}
        self._to_look_into = no_number | on_hold.reasons(facts.has_not_left)
        self._asked_for_strangers = sorted(
            user_id for user_id, until in requests.unknown_ids.items() if until >= facts.monday
        )

    def request_reasons(self, listed: RosterRows, made: CallsMade) -> dict[int, Reason]:
        """Return, by roster row, why each mother in must_call is neither `listed` nor dialled.

        The reason is NONE if nothing stops her from being listed.
        """
        unmet = self.must_call & ~made.flags(len(self.must_call))
        unmet[listed] = False
        rows = np.flatnonzero(unmet)
        numbers = np.append(self.roster.phones.take(listed).numbers, made.numbers)
        in_use = self.roster.phones.take(rows).has_any_of(numbers) & (self.reason[rows] == Reason.NONE)
        reasons = np.where(in_use, Reason.PHONE_IN_USE, self.reason[rows])
        return dict(zip(rows.tolist(), map(Reason, reasons.tolist()), strict=True))

    def follow_up(self, listed: RosterRows | None = None, made: CallsMade | None = None) -> list[FollowUp]:
        """Return the rows of follow_up.csv: the holds, and the requests in must_call that cannot be met.

        `listed` are the mothers on the week's list, and `made` the calls that the week has had.
        """
        reasons = dict(self._to_look_into)
        listed = np.empty(0, np.int64) if listed is None else listed
        for row, reason in self.request_reasons(listed, made or CallsMade.none()).items():
            if reason is not Reason.NONE:
                reasons[row] = [*reasons.get(row, []), f"{ASKED_FOR}: {reason.text}"]
        rows = sorted(reasons)
        ids = self.roster.ids.iloc[rows]
        return [
            *(FollowUp(user_id, "; ".join(reasons[row])) for user_id, row in zip(ids, rows, strict=True)),
            *self.on_hold.strangers,
            *(FollowUp(user_id, f"{ASKED_FOR}: not on the roster") for user_id in self._asked_for_strangers),
        ]

    def reasons_for_draw(self, kept: Kept) -> Integers:
        """Return each mother's Reason for the draw, which only those with NONE enter.

        This allows for the calls that the week already has (`kept`). Of mothers who share a phone, one is chosen by
        lot, but requests in must_call and promised call-backs come first.
        """
        reason = self.reason.copy()
        reason[kept.passed_over & (reason == Reason.NONE)] = Reason.TAKEN
        is_kept = np.zeros(len(reason), bool)
        is_kept[kept.mothers] = True
        reason[is_kept] = Reason.NONE  # they count in the audit, even if they have left since their call
        if self.roster.has_phones:
            order = week_rng(self.week, self._seed, "phones").permutation(np.flatnonzero(reason == Reason.NONE))
            order = order[np.lexsort((~self.call_back[order], ~self.must_call[order]))]
            order = order[~is_kept[order]]  # those who share a phone with a kept mother are already passed over
            reason[order[self.roster.phones.take(order).repeated()]] = Reason.SHARES_PHONE
        if self.team:
            asked = self.must_call & (reason == Reason.NONE) & ~is_kept
            reason[without_room(self.team, asked, given=kept.callers)] = Reason.NO_CALLER
        return reason

    def unmet_requests(self, reason: Integers) -> int:
        """Return how many requests in must_call cannot be met, given each mother's reason in the draw."""
        return int((self.must_call & (reason != Reason.NONE)).sum()) + len(self._asked_for_strangers)
