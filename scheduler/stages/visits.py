"""The list of visits. The same stages make it after the call list, from the mothers who get no call."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scheduler.cohort import Reading
from scheduler.cohort.people import People
from scheduler.eligibility.reasons import Reason, count_reasons
from scheduler.records.arrays import RosterRows
from scheduler.records.phones import Phones
from scheduler.records.summary import Summary
from scheduler.records.week import Allocation, Cohort
from scheduler.stages import list_drafts, recheck_draft
from scheduler.stages.draft import Draft
from scheduler.stages.run import Run
from scheduler.store.versions import Version

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Households:
    """Who shares a phone. The stages after extract have no phone numbers, so each number is replaced by a code."""

    phones: Phones


def _people_before_draw(run: Run, people: People, added_to: Draft | None) -> People:
    """Return the view of `people` for visits, in which the mothers who are sure to be phoned get no visit."""
    eligibility = people.eligibility(run.week)
    asked = np.flatnonzero(eligibility.must_call & (eligibility.reason == Reason.NONE))
    return people.for_visits(np.append(asked, added_to.listed(people).mothers) if added_to else asked)


def cohort_of(run: Run, reading: Reading, newest: Version | None, calls_added_to: Draft | None) -> Cohort:
    """Return the cohort to draw visits from. `calls_added_to` is the call list that a top-up adds to."""
    people = _people_before_draw(run, reading.people, calls_added_to)
    if run.backfill:
        return reading.visit_cohort(people, run.week)
    added_to = list_drafts.list_to_top_up(run.for_visits(), people, newest.visits if newest else None)
    return reading.visit_cohort(people, run.week, list_drafts.kept(run, people, added_to))


def has_room(run: Run, cohort: Cohort) -> bool:
    """Return whether the visit budget exceeds the visits that the cohort already has, made or listed."""
    return len(cohort.kept.callers) < (run.settings.visit_budget or 0)


def store(run: Run, cohort: Cohort, people: People) -> None:
    """Add the cohort for visits to the run's records, with who shares a phone."""
    phones = people.roster.phones
    codes, _ = pd.factorize(phones.numbers[phones.shared])
    run.for_visits().put(cohort)
    run.put(Households(Phones(phones.mothers[phones.shared], codes, phones.count)))


def _without(cohort: Cohort, called: RosterRows, phones: Phones) -> Cohort:
    """Return the cohort with the `called` mothers, and all who share a phone with them, no longer eligible."""
    is_out = phones.sharing_with(called)
    is_out[called] = True
    is_out[cohort.kept.mothers] = False
    is_out &= cohort.eligible
    reason = np.where(is_out, np.int8(Reason.OTHER_LIST), cohort.reason)
    findings = cohort.findings.model_copy(update={"reasons": count_reasons(reason)})
    return replace(
        cohort,
        eligible=cohort.eligible & ~is_out,
        call_back=cohort.call_back & ~is_out,
        reason=reason,
        findings=findings,
    )


def cohort_after_calls(run: Run) -> Cohort | None:
    """Return the cohort of visits without the mothers who were drawn for a call, or None if no visit can be drawn."""
    if not run.settings.visit_budget:
        return None
    called = np.flatnonzero(run.get(Cohort).enrolled)[run.get(Allocation).order]
    cohort = _without(run.for_visits().get(Cohort), called, run.get(Households).phones)
    can_add = has_room(run, cohort) and cohort.eligible.sum() > len(cohort.kept.mothers)
    return cohort if can_add else None


def with_visits(calls: Draft, run: Run, people: People, newest: Version | None) -> Draft | None:
    """Return the draft of the calls with the run's visits, or None if the week must be drawn again.

    If the run has no visits to publish, the published ones stay, since visitors may hold their sheets.
    """
    newest = None if run.backfill else newest
    summary = run.get(Summary).visits
    if summary and summary.has_list:
        cohort = cohort_after_calls(run)
        assert cohort
        visit_run = run.for_visits()
        visit_run.put(summary)
        before = _people_before_draw(run, people, list_drafts.list_to_top_up(run, people, newest))
        visits = list_drafts.draft(visit_run, before, newest.visits if newest else None, cohort)
        return visits and replace(calls, visits=visits)
    if newest and newest.visits:
        if summary:
            logger.warning("The published list of visits stands.")
        visits, _ = recheck_draft.revise_visits(Draft.stored(newest.visits), calls, people, trusted=True)
        return replace(calls, visits=visits)
    return calls
