"""Checks whether a week's inputs can be trusted. A failed check is an error, or a warning if the user accepts it."""

from datetime import date, timedelta

from scheduler import sources
from scheduler.cohort import continuity, drift
from scheduler.cohort.feed import LAST_WEEK, FeedHealth, WeeklyListening
from scheduler.cohort.people import People
from scheduler.eligibility.reasons import Reason
from scheduler.errors import InputError
from scheduler.records import bits
from scheduler.records.days import day_number
from scheduler.records.findings import RosterProfile
from scheduler.remedies import AcceptFeedGap, Advice, Line

_OUTAGES_NAMED = 6
_MESSAGED_WITHIN = 2  # weeks
_FAR_FEWER = 0.5


class CheckResults:
    """The problems, warnings and notes that the checks of one week's inputs have collected."""

    def __init__(self, inputs: sources.Inputs, people: People, week: date) -> None:
        self.people = people
        self.settings = people.settings
        self.week = week
        self.reports = inputs.reports
        self.origin = {report.table: report.origin for report in inputs.reports}
        self.problems: list[Line] = []
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def check_nothing_vanished(self) -> None:
        """Add a problem if service calls or published lists have disappeared since the last run."""
        before = self.people.past(self.week).roster
        has_shrunk = before is not None and len(self.people.roster.ids) < drift.KEPT * before.rows
        # Mothers who were purged from the roster take their service calls with them.
        accepted = self.settings.accept_feed_gap or (has_shrunk and self.settings.accept_roster_change)
        for loss in continuity.losses(self.people.history, self.people.calls_in_data, self.week, self.settings):
            if accepted:
                self.warnings.append(f"In {loss}. The run went on.")
            else:
                self.problems.append(Advice(f"{loss}. If that cannot be done,", AcceptFeedGap()))

    def check_ids_match(self, listening: WeeklyListening) -> None:
        """Add a problem if too many ids in last week's call log are not on the roster."""
        share = self.settings.max_doubtful_share
        if listening.strangers_last_week > max(sources.FEW, share * listening.ids_last_week):
            self.problems.append(
                f"{self.origin['calls']}, column user_id: {listening.strangers_last_week:,} of last week's "
                f"{listening.ids_last_week:,} ids are not on the roster. "
                f"That is more than max_doubtful_share = {share:g} allows"
            )

    def check_exclusions_not_inverted(self, listening: WeeklyListening) -> bool:
        """Add a problem and return False if the roster's column of exclusions seems to be read inverted.

        The sign is that it excludes most mothers, and that those get far more messages than the others.
        """
        roster = self.people.roster
        current = (roster.registered < day_number(self.week)) & (roster.ends >= day_number(self.week))
        current &= roster.exits > day_number(self.week)
        excluded = current & (roster.do_not_call | roster.ruled_out)
        included = current & ~excluded
        messaged = bits.in_last(listening.seen, _MESSAGED_WITHIN)
        if excluded.sum() <= max(included.sum(), sources.FEW) or not included.any():
            return True
        if messaged[included].mean() >= _FAR_FEWER * messaged[excluded].mean():
            return True
        self.problems.append(
            f"{self.origin['beneficiaries']}: do_not_call or callable_when excludes most mothers, yet those get "
            "messages and the others do not, so a column seems to be read the wrong way round. For a column of "
            "consent, give callable_when the value that means yes, and do not call it do_not_call"
        )
        return False

    def check_last_week_complete(self, listening: WeeklyListening, health: FeedHealth) -> None:
        """Add a problem if last week's call log has a gap, and a warning if the meaning of silence was guessed."""
        if listening.silence.guess_warning:
            self.warnings.append(listening.silence.guess_warning)
        if LAST_WEEK not in health.faults:
            return
        gap = f"the week of {self.week - timedelta(weeks=1)} {health.faults[LAST_WEEK]}"
        if self.settings.accept_feed_gap:
            self.warnings.append(f"In the call log, {gap}. The run went on, from each mother's last observed week.")
        else:
            problem = f"{self.origin['calls']}: {gap}. Mend the feed. If it is right as it is, as after a holiday,"
            self.problems.append(Advice(problem, AcceptFeedGap()))

    def check_roster_changes(self, profile: RosterProfile) -> None:
        """Add a problem for each sudden change in the roster since the last published list."""
        changes = drift.compare(self.people.roster, profile.enrolled, self.people.past(self.week).roster, self.settings)
        self.notes += changes.notes
        for change in changes.faults:
            if self.settings.accept_roster_change:
                self.warnings.append(f"Roster: {change}. The run went on.")
            else:
                self.problems.append(drift.with_advice(f"{self.origin['beneficiaries']}: {change}"))

    def check_somebody_eligible(self, reasons: dict[str, int]) -> None:
        """Add a problem if no mother is eligible. `reasons` counts the mothers by the text of their Reason."""
        if not reasons[Reason.NONE.text]:
            why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
            self.problems.append(
                f"{self.origin['beneficiaries']}: nobody is eligible in the week of {self.week}: {why}"
            )

    def conclude(self, health: FeedHealth) -> list[str]:
        """Raise InputError with all the problems or, if there are none, return the warnings for the report."""
        if self.problems:
            raise InputError(*self.problems)
        warnings = list(self.warnings)
        outages = [str(self.week - timedelta(weeks=ago + 1)) for ago in health.faults if ago != LAST_WEEK]
        if outages:
            weeks = ", ".join(outages[:_OUTAGES_NAMED])
            if len(outages) > _OUTAGES_NAMED:
                weeks += " and earlier"
            warnings.append(
                f"The call log has gaps in the weeks of {weeks}. They count as unobserved, not as disengaged."
            )
        for report in self.reports:
            warnings += dict.fromkeys(report.warnings)
            warnings += [
                f"In {report.table}, {rows:,} {kind} were left out." for kind, rows in report.doubtful.items() if rows
            ]
        return warnings + self.notes
