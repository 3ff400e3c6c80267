"""Reads the inputs, and builds a week's cohort from what was known on its Monday."""

import logging
from dataclasses import replace
from datetime import date, timedelta
from functools import reduce
from operator import or_

import numpy as np

from scheduler import sources
from scheduler.cohort import (
    aftermath,
    checks,
    continuity,
    drift,
    eligibility,
    feed,
    fingerprints,
    published,
    recent,
    resting,
    silence,
    trial,
)
from scheduler.cohort.arms import arms
from scheduler.cohort.feed import Listening
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.findings import InputFindings
from scheduler.records.reasons import NOT_ENROLLED, Reason
from scheduler.records.team import Kept
from scheduler.records.trial import Arms
from scheduler.records.week import CallsMade, Cohort, Log

logger = logging.getLogger(__name__)

_SATURDAY = 5


def _on_at_least(count: int, days: list[Array]) -> Array:
    """The weeks in which she has rows on at least `count` days."""
    reached = [np.zeros_like(days[0]) for _ in range(count)]  # [k]: on more than k days
    for day in days:
        for k in reversed(range(1, count)):
            reached[k] |= reached[k - 1] & day
        reached[0] |= day
    return reached[-1]


def _arms(people: People, week: date, running: trial.Running, reason: Array, kept: Kept) -> Arms | None:
    if not running.now.covers(week):
        return None
    return arms(people, week, running.now, running.entrants(), reason, top_up=len(kept.mothers) > 0)


class Reading:
    """One reading of the inputs, for the weeks from `first` to `last`."""

    def __init__(self, settings: Settings, first: date, last: date) -> None:
        logger.info("Reading the inputs")
        self.settings = settings
        self.inputs = sources.read(settings, first, last)
        self.people = People(self.inputs.tables, settings, first, last)

    def _listening(self, week: date) -> Listening:
        def mask(name: sources.MaskName) -> Array:
            return self.inputs.feed.mask(name, week)

        mothers = len(self.people.roster.ids)
        days = [mask(name) for name in sources.DAYS]
        seen = reduce(or_, days)
        heard_last_week = bits.at(seen, feed.LAST_WEEK)
        active = eligibility.active_weeks(self.people.roster, week)
        brief = mask("brief")[:mothers]
        engaged = mask("engaged")[:mothers]
        return Listening(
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

    def _log(self, week: date, listening: Listening, unusable: int) -> Log:
        contact = self.people.standing(week).contact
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
            listed=self.people.past(week).listed,
            on_list=self.people.past(week).on_list,
            awaited=contact.awaited,
            eligible=eligibility.eligible_weeks(self.people.roster, week, listening.active, contact, self.settings),
        )

    def cohort(self, week: date, live: bool = True, top_up: bool = False, replacing: bool = False) -> Cohort:
        """Raises InputError if the inputs cannot be believed. Only a `live` list needs all that earlier runs read."""
        people = self.people
        standing = people.standing(week)
        kept = published.kept(people, week) if top_up else Kept.none(len(people.roster.ids))
        if replacing:
            kept = replace(kept, passed_over=people.dialled_since(week))
        reason = eligibility.reasons(people.roster, standing, kept, week, self.settings)
        running = trial.running(people, week, top_up) if live else None
        in_trial = _arms(people, week, running, reason, kept) if running else None
        if in_trial:
            reason[in_trial.candidates & ~in_trial.compared] = Reason.HELD_OUT
            reason[kept.mothers] = Reason.NONE
        enrolled = ~np.isin(reason, NOT_ENROLLED)
        counts = np.bincount(reason, minlength=len(Reason))
        reasons = {kind.text: int(counts[kind]) for kind in Reason}
        profile = drift.profile(people.roster, int(enrolled.sum()))
        listening = self._listening(week)
        health = feed.inspect(listening)

        review = checks.Review(self.inputs, people, week)
        if live:
            review.nothing_has_vanished()
        review.ids_match(listening)
        if review.exclusions_are_the_right_way_round(listening):
            review.last_week_is_whole(listening, health)
        review.roster_is_steady(profile)
        review.somebody_is_eligible(reasons)
        warnings = review.conclude(health)
        if standing.unmet:
            warnings.append(f"{standing.unmet:,} in must_call cannot be listed. follow_up.csv says why.")
        if no_room := int(kept.no_room.sum()):
            warnings.append(f"{no_room:,} in must_call cannot be added until their callers have more capacity.")

        log = self._log(week, listening, health.unusable)
        findings = InputFindings(
            reasons=reasons,
            warnings=warnings,
            roster=profile,
            fingerprints=fingerprints.of(people.roster, log, reason) | fingerprints.of_team(people, week),
            earlier_lists=people.past(week).versions,
            missing_lists=continuity.missing_lists(people.history, people.calls, week, self.settings),
            hold_files=list(people.ledger.entries),
            erasure_files=people.tables.erasures.names,
            follow_up=len(standing.follow_up),
            aftermath=aftermath.of(week, people.roster.income, log) if live else None,
            trial=running.findings(running.followed(people.roster.ids, log, week), week) if running else None,
        )
        return Cohort(
            week=week,
            roster=people.roster.without_contacts(),
            log=log,
            draws=people.past(week).draws,
            state=log.state,
            enrolled=enrolled,
            eligible=reason == Reason.NONE,
            reason=reason,
            findings=findings,
            must_call=standing.must_call & (reason == Reason.NONE),
            kept=kept,
            arms=in_trial,
            team=people.tables.team,
            recent={
                name: recent.of(name, labels, enrolled, people.past(week))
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

        made = CallsMade(attempted=in_the_week(attempts.dialled), reached=in_the_week(attempts.reached))
        prints = cohort.findings.fingerprints | {"calls_made": fingerprints.digest([made.attempted, made.reached])}
        return replace(cohort, calls_made=made, findings=cohort.findings.model_copy(update={"fingerprints": prints}))
