"""Reads the inputs, and builds a week's cohort from what was known on its Monday."""

import logging
from dataclasses import replace
from datetime import date, timedelta
from functools import partial, reduce
from operator import or_

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort import best_times, checks, continuity, drift, feed, fingerprints, recent, silence, weekly_outcomes
from scheduler.cohort.feed import WeeklyListening
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.config.tables import LAST_LISTENED
from scheduler.eligibility import past_weeks, resting
from scheduler.eligibility.reasons import NOT_ENROLLED, Reason, count_reasons
from scheduler.holds.causes import ABOUT_HER_NUMBER
from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.days import NEVER, date_of, week_rng
from scheduler.records.findings import InputFindings
from scheduler.records.team import Kept
from scheduler.records.times import Texts
from scheduler.records.week import Cohort, Log, RealCalls
from scheduler.trial import follow_up
from scheduler.trial.arms import arms

logger = logging.getLogger(__name__)

_SATURDAY = 5
_HEARD_WITHIN = 2  # weeks. If she has picked up, messages reach her whatever the roster says of her number


def _on_at_least(count: int, days: list[Array]) -> Array:
    """The weeks in which she has rows on at least `count` days."""
    reached = [np.zeros_like(days[0]) for _ in range(count)]  # [k]: on more than k days
    for day in days:
        for k in reversed(range(1, count)):
            reached[k] |= reached[k - 1] & day
        reached[0] |= day
    return reached[-1]


class Reading:
    """One reading of the inputs, for the weeks from `first` to `last`."""

    def __init__(self, settings: Settings, first: date, last: date, is_replay: bool = False) -> None:
        logger.info("Reading the inputs")
        self.settings = settings
        stamps = sources.stamps(settings)
        self.inputs = sources.read(settings, first, last)
        self.people = People(self.inputs.tables, stamps, settings, first, last)
        self.people.is_replay = is_replay
        for masks in self.inputs.feed.masks.values():
            masks[:, self.people.erased_rows] = 0

    def _listening(self, week: date) -> WeeklyListening:
        def mask(name: sources.MaskName) -> Array:
            return self.inputs.feed.mask(name, week)

        mothers = len(self.people.roster.ids)
        days = [mask(name) for name in sources.DAYS]
        seen = reduce(or_, days)
        heard_last_week = bits.at(seen, feed.LAST_WEEK)
        active = past_weeks.active_weeks(self.people.roster, week)
        brief = mask("brief")[:mothers]
        engaged = mask("engaged")[:mothers]
        return WeeklyListening(
            active=active,
            days=[day[:mothers] for day in days],
            brief=brief,
            engaged=engaged,
            long=mask("lengthy")[:mothers],
            ids_last_week=int(heard_last_week.sum()),
            strangers_last_week=int(heard_last_week[mothers:].sum()),
            seen=seen[:mothers],
            silence=silence.meaning(active, seen[:mothers], brief | engaged, self.settings),
            row_share=self._row_share(week),
        )

    def _row_share(self, week: date) -> float:
        """Rows are counted only for the newest week that was read."""
        log = self.inputs.feed
        if week != log.week or not log.rows_month_before:
            return 1.0
        return log.rows_last_week / (log.rows_month_before / sources.MONTH_BEFORE)

    def _log(self, people: People, week: date, listening: WeeklyListening, unusable: int) -> Log:
        on_roster = slice(len(people.roster.ids))
        eligibility = people.eligibility(week)
        contact = eligibility.contact.take(on_roster)
        other = eligibility.other.contact.take(on_roster) if eligibility.other else None
        rests = contact.rests | other.rests if other else contact.rests
        known = listening.seen | (listening.active & listening.silence.means_not_engaged)
        observed = bits.without(known, unusable)
        return Log(
            four_days=_on_at_least(4, listening.days) & observed,  # first, since it needs the most room
            two_days=_on_at_least(2, listening.days) & observed,
            active=listening.active,
            observed=observed,
            engaged=listening.engaged & observed,
            brief=listening.brief & observed,
            long=listening.long & observed,
            weekend=reduce(or_, listening.days[_SATURDAY:]) & observed,
            called=contact.called,
            reached=contact.reached,
            missed=contact.missed,
            listed=people.past(week).listed[on_roster],
            on_list=contact.on_list,
            awaited=contact.awaited,
            eligible=past_weeks.eligible_weeks(people.roster, week, listening.active, rests, self.settings),
            other_contact=other.called | other.awaited if other else np.zeros(len(rests), np.int64),
        )

    def _heard(self, week: date, listening: WeeklyListening, unusable: int) -> weekly_outcomes.ListeningLog:
        log = self.inputs.feed
        seen = reduce(or_, (log.mask(name, week) for name in sources.DAYS))
        observed = bits.without(seen | listening.silence.means_not_engaged, unusable)
        rows_of = partial(log.rows_of, self.people.roster.ids)
        return weekly_outcomes.ListeningLog(observed, log.mask("engaged", week) & observed, rows_of)

    def _hints(self, week: date, eligible: Array | None) -> dict[str, Texts]:
        """Return when each mother last listened and, if the log has times of day, when to phone the `eligible`."""
        log = self.inputs.feed
        codes, days = pd.factorize(log.last_engaged)
        names = ["" if day == NEVER else str(date_of(day)) for day in days]
        hints = {LAST_LISTENED: Texts(codes.astype(np.int16), names)}
        if log.times and eligible is not None:
            rng = week_rng(week, self.settings.seed, "times")
            hints |= best_times.suggest(log.times, self.people.calls.attempts, self.people.roster, eligible, week, rng)
        return hints

    def cohort(self, week: date, live: bool = True, kept: Kept | None = None, top_up: bool = False) -> Cohort:
        """Return the week's cohort. Raise InputError if the inputs cannot be believed.

        Only a `live` list needs all that earlier runs read. `kept` is what the week has already.
        """
        people = self.people
        eligibility = people.eligibility(week)
        kept = kept or Kept.none(len(people.roster.ids))
        reason = eligibility.for_the_draw(kept)
        running = follow_up.running(people.history.versions, week, self.settings, top_up) if live else None
        in_trial = None
        if running and running.now.covers(week):
            in_trial = arms(eligibility, running.entrants(), reason, kept, self.settings)
            reason[in_trial.candidates & ~in_trial.compared] = Reason.CONTROL_ARM
        listening = self._listening(week)
        health = feed.inspect(listening)
        warnings = self._checked(week, listening, health, reason, live)
        if unmet := eligibility.unmet_requests(reason):
            warnings.append(f"{unmet:,} in must_call cannot be listed. follow_up.csv says why.")
        if kept.other_calls:
            warnings.append(f"{kept.other_calls:,} calls were made beside the list, and count toward the budget.")

        cohort = self._unchecked(people, week, listening, health, reason, kept, live)
        trial = None
        if running:
            on_list, engaged = eligibility.contact.on_list, cohort.log.engaged
            followed = running.followed(week, people.history.numbering, on_list, people.roster.ids, engaged)
            trial = running.findings(followed, week)
        before = people.history.last_run(week) if live else None
        news = {
            "warnings": warnings,
            "missing_lists": continuity.missing_lists(people.history, people.calls_in_data, week, self.settings),
            "calls_read": continuity.calls_read(people.calls_in_data, week),
            "follow_up": len(eligibility.follow_up()),
            "trial": trial,
            "past_trial": None if trial or not before else before.summary.trial or before.summary.past_trial,
        }
        hints = self._hints(week, cohort.eligible) if live else {}
        return replace(cohort, findings=cohort.findings.model_copy(update=news), arms=in_trial, hints=hints)

    def visit_cohort(self, people: People, week: date, kept: Kept | None = None) -> Cohort:
        """Return the week's cohort for visits, from the `people` for visits. A replay has nothing `kept`."""
        hints = self._hints(week, eligible=None) if kept else {}
        kept = kept or Kept.none(len(people.roster.ids))
        eligibility = people.eligibility(week)
        listening = self._listening(week)
        cohort = self._unchecked(
            people, week, listening, feed.inspect(listening), eligibility.for_the_draw(kept), kept, False
        )
        is_heard = bits.in_last(cohort.log.engaged | cohort.log.brief, _HEARD_WITHIN)
        has_no_phone = eligibility.lacks_a_number & ~is_heard
        wrong = [
            found.row for found in eligibility.on_hold.current if found.cause in ABOUT_HER_NUMBER and found.row >= 0
        ]
        has_no_phone[wrong] = True
        return replace(cohort, hints=hints, has_no_phone=has_no_phone)

    def _checked(
        self, week: date, listening: WeeklyListening, health: feed.FeedHealth, reason: Array, live: bool
    ) -> list[str]:
        """Raise InputError if the inputs cannot be believed, and otherwise return the warnings."""
        review = checks.CheckResults(self.inputs, self.people, week)
        if live:
            review.nothing_has_vanished()
        review.ids_match(listening)
        if review.exclusions_are_the_right_way_round(listening):
            review.last_week_is_whole(listening, health)
        review.roster_is_steady(drift.profile(self.people.roster, int((~np.isin(reason, NOT_ENROLLED)).sum())))
        review.somebody_is_eligible(count_reasons(reason))
        return review.conclude(health)

    def _unchecked(
        self,
        people: People,
        week: date,
        listening: WeeklyListening,
        health: feed.FeedHealth,
        reason: Array,
        kept: Kept,
        live: bool,
    ) -> Cohort:
        """Return what the cohorts for calls and for visits both have."""
        eligibility = people.eligibility(week)
        enrolled = ~np.isin(reason, NOT_ENROLLED)
        eligible = reason == Reason.NONE
        log = self._log(people, week, listening, health.unusable)
        other = eligibility.other.contact.take(slice(len(reason))) if eligibility.other else None
        findings = InputFindings(
            reasons=count_reasons(reason),
            warnings=[],
            roster=drift.profile(people.roster, int(enrolled.sum())),
            fingerprints=fingerprints.fingerprint_inputs(people.roster, log, reason)
            | fingerprints.of_team(people, week),
            earlier_lists=people.past(week).versions,
            erasure_files=people.erasures.journal.names,
            aftermath=weekly_outcomes.count(people, week, log, self._heard(week, listening, health.unusable), live),
        )
        return Cohort(
            week=week,
            roster=people.roster.without_contacts(),
            log=log,
            draws=people.past(week).draws,
            state=log.state,
            enrolled=enrolled,
            eligible=eligible,
            reason=reason,
            findings=findings,
            must_call=eligibility.must_call & eligible,
            call_back=eligibility.call_back & eligible,
            hints={},
            kept=kept,
            arms=None,
            other_contacts=RealCalls(attempted=other.called, reached=other.reached) if other else None,
            team=people.team,
            recent={
                name: recent.recent_calls(name, labels, enrolled, log.on_list, people.past(week))
                for name, labels in people.roster.attributes.items()
            },
        )

    def replayed_cohort(self, week: date) -> Cohort:
        """With the service calls that were really made in the week, which only a backfill's report reads."""
        cohort = self.cohort(week, live=False)
        attempts = self.people.calls.attempts

        def in_the_week(rows: Array) -> Array:
            next_week = week + timedelta(weeks=1)
            return bits.at(resting.weeks_of(attempts, rows, attempts.days, len(cohort.state), next_week), 0)

        made = RealCalls(attempted=in_the_week(attempts.dialled), reached=in_the_week(attempts.reached))
        prints = cohort.findings.fingerprints | {"calls_made": fingerprints.digest([made.attempted, made.reached])}
        return replace(cohort, calls_made=made, findings=cohort.findings.model_copy(update={"fingerprints": prints}))
