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
from scheduler.records.arrays import Flags, Integers, WeekMasks
from scheduler.records.days import NEVER, date_of, week_rng
from scheduler.records.findings import InputFindings
from scheduler.records.team import Kept
from scheduler.records.times import Texts
from scheduler.records.week import Cohort, Log, RealCalls
from scheduler.trial import follow_up
from scheduler.trial.arms import arms

logger = logging.getLogger(__name__)

_SATURDAY = 5
_HEARD_WITHIN = 2  # weeks. If she answered within these, her phone works, whatever the roster says


def _weeks_with_days(count: int, days: list[WeekMasks]) -> WeekMasks:
    """Return the weeks in which each mother has rows on at least `count` days. `days` has a mask for each weekday."""
    reached = [np.zeros_like(days[0]) for _ in range(count)]  # [k]: on more than k days
    for day in days:
        for k in reversed(range(1, count)):
            reached[k] |= reached[k - 1] & day
        reached[0] |= day
    return reached[-1]


class Reading:
    """One reading of the inputs, for the weeks from `first` to `last`.

    Without `with_times` it is faster, and its cohorts suggest no times to phone. A replay never suggests them.
    """

    def __init__(
        self, settings: Settings, first: date, last: date, is_replay: bool = False, with_times: bool = True
    ) -> None:
        logger.info("Reading the inputs")
        self.settings = settings
        stamps = sources.file_stamps(settings)
        self.inputs = sources.read(settings, first, last, with_times=with_times and not is_replay)
        self.people = People(self.inputs.tables, stamps, settings, first, last)
        self.people.is_replay = is_replay
        for masks in self.inputs.feed.masks.values():
            masks[:, self.people.erased_rows] = 0

    def _listening(self, week: date) -> WeeklyListening:
        """Return the call log before this week, as masks for the roster's mothers."""

        def mask(name: sources.MaskName) -> WeekMasks:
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
        """Return last week's rows as a share of an average week's in the month before.

        Rows are counted only for the newest week that was read. Any other week gets 1.
        """
        log = self.inputs.feed
        if week != log.week or not log.rows_month_before:
            return 1.0
        return log.rows_last_week / (log.rows_month_before / sources.MONTH_BEFORE)

    def _log(self, people: People, week: date, listening: WeeklyListening, unusable: int) -> Log:
        """Return each mother's past as masks. The weeks in the mask `unusable` count as not observed."""
        on_roster = slice(len(people.roster.ids))
        eligibility = people.eligibility(week)
        contact = eligibility.contact.take(on_roster)
        other = eligibility.other.contact.take(on_roster) if eligibility.other else None
        rests = contact.rests | other.rests if other else contact.rests
        known = listening.seen | (listening.active & listening.silence.means_not_engaged)
        observed = bits.without(known, unusable)
        return Log(
            four_days=_weeks_with_days(4, listening.days) & observed,  # first, since it needs the most memory
            two_days=_weeks_with_days(2, listening.days) & observed,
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

    def _listening_of_all_ids(
        self, week: date, listening: WeeklyListening, unusable: int
    ) -> weekly_outcomes.ListeningLog:
        """Return the observed and engaged weeks of every id in the call log, on the roster or not."""
        log = self.inputs.feed
        seen = reduce(or_, (log.mask(name, week) for name in sources.DAYS))
        observed = bits.without(seen | listening.silence.means_not_engaged, unusable)
        rows_of = partial(log.rows_of, self.people.roster.ids)
        return weekly_outcomes.ListeningLog(observed, log.mask("engaged", week) & observed, rows_of)

    def _hints(self, week: date, eligible: Flags | None) -> dict[str, Texts]:
        """Return when each mother last listened and, if the log has times of day, when to phone the `eligible`."""
        log = self.inputs.feed
        codes, days = pd.factorize(log.last_engaged)
        names = ["" if day == NEVER else str(date_of(int(day))) for day in days]
        hints = {LAST_LISTENED: Texts(codes.astype(np.int16), names)}
        if log.times and eligible is not None:
            rng = week_rng(week, self.settings.seed, "times")
            hints |= best_times.suggest(log.times, self.people.calls.attempts, self.people.roster, eligible, week, rng)
        return hints

    def cohort(self, week: date, live: bool = True, kept: Kept | None = None, top_up: bool = False) -> Cohort:
        """Return the week's cohort. Raise InputError if the inputs cannot be trusted.

        A `live` list is one that is dialled. Only such a list needs everything that earlier runs read to be still
        there. `kept` is the calls and listed mothers that the week already has. With `top_up`, the run adds to a
        published list.
        """
        people = self.people
        eligibility = people.eligibility(week)
        kept = kept or Kept.none(len(people.roster.ids))
        reason = eligibility.reasons_for_draw(kept)
        running = follow_up.running(people.history.versions, week, self.settings, top_up) if live else None
        in_trial = None
        if running and running.current.covers(week):
            in_trial = arms(eligibility, running.entrants(), reason, kept, self.settings)
            reason[in_trial.candidates & ~in_trial.compared] = Reason.CONTROL_ARM
        listening = self._listening(week)
        health = feed.inspect(listening)
        warnings = self._run_checks(week, listening, health, reason, live)
        if unmet := eligibility.unmet_requests(reason):
            warnings.append(f"{unmet:,} in must_call cannot be listed. follow_up.csv says why.")
        if kept.other_calls:
            warnings.append(f"{kept.other_calls:,} calls were made beside the list, and count toward the budget.")

        cohort = self._build_cohort(people, week, listening, health, reason, kept, live)
        trial = None
        if running:
            on_list, engaged = eligibility.contact.on_list, cohort.log.engaged
            followed = running.followed(week, people.history.numbering, on_list, people.roster.ids, engaged)
            trial = running.findings(followed, week)
        before = people.history.last_run(week) if live else None
        updates = {
            "warnings": warnings,
            "missing_lists": continuity.missing_lists(people.history, people.calls_in_data, week, self.settings),
            "calls_read": continuity.calls_read(people.calls_in_data, week),
            "follow_up": len(eligibility.follow_up()),
            "trial": trial,
            "past_trial": None if trial or not before else before.summary.trial or before.summary.past_trial,
        }
        hints = self._hints(week, cohort.eligible) if live else {}
        return replace(cohort, findings=cohort.findings.model_copy(update=updates), arms=in_trial, hints=hints)

    def visit_cohort(self, people: People, week: date, kept: Kept | None = None) -> Cohort:
        """Return the week's cohort for visits.

        `people` comes from `People.for_visits`. `kept` is the visits that the week already has, or None in a replay.
        """
        hints = self._hints(week, eligible=None) if kept else {}
        kept = kept or Kept.none(len(people.roster.ids))
        eligibility = people.eligibility(week)
        listening = self._listening(week)
        cohort = self._build_cohort(
            people, week, listening, feed.inspect(listening), eligibility.reasons_for_draw(kept), kept, False
        )
        is_heard = bits.in_last(cohort.log.engaged | cohort.log.brief, _HEARD_WITHIN)
        has_no_phone = eligibility.lacks_a_number & ~is_heard
        wrong_number_rows = [
            in_force.row
            for in_force in eligibility.on_hold.current
            if in_force.cause in ABOUT_HER_NUMBER and in_force.row >= 0
        ]
        has_no_phone[wrong_number_rows] = True
        return replace(cohort, hints=hints, has_no_phone=has_no_phone)

    def _run_checks(
        self, week: date, listening: WeeklyListening, health: feed.FeedHealth, reason: Integers, live: bool
    ) -> list[str]:
        """Raise InputError if the inputs cannot be trusted, and otherwise return the warnings."""
        results = checks.CheckResults(self.inputs, self.people, week)
        if live:
            results.check_nothing_vanished()
        results.check_ids_match(listening)
        if results.check_exclusions_not_inverted(listening):
            results.check_last_week_complete(listening, health)
        results.check_roster_changes(drift.profile(self.people.roster, int((~np.isin(reason, NOT_ENROLLED)).sum())))
        results.check_somebody_eligible(count_reasons(reason))
        return results.conclude(health)

    def _build_cohort(
        self,
        people: People,
        week: date,
        listening: WeeklyListening,
        health: feed.FeedHealth,
        reason: Integers,
        kept: Kept,
        live: bool,
    ) -> Cohort:
        """Return a cohort with the fields that calls and visits have in common. It runs no checks."""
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
            | fingerprints.fingerprint_optional_tables(people, week),
            earlier_lists=people.past(week).versions,
            erasure_files=people.erasures.journal.names,
            aftermath=weekly_outcomes.count(
                people, week, log, self._listening_of_all_ids(week, listening, health.unusable), live
            ),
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
        """Return the cohort of a past week, with the service calls really made in it, for a backfill's report."""
        cohort = self.cohort(week, live=False)
        attempts = self.people.calls.attempts

        def in_the_week(rows: Flags) -> Flags:
            next_week = week + timedelta(weeks=1)
            return bits.at(resting.weeks_of(attempts, rows, attempts.days, len(cohort.state), next_week), 0)

        made = RealCalls(attempted=in_the_week(attempts.dialled), reached=in_the_week(attempts.reached))
        hashes = cohort.findings.fingerprints | {"calls_made": fingerprints.digest([made.attempted, made.reached])}
        return replace(cohort, calls_made=made, findings=cohort.findings.model_copy(update={"fingerprints": hashes}))
