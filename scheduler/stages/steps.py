"""The four stages that draw a list. Each reads the records of those before it from the Run, and adds its own.

None of them writes a version. The fifth stage, in publishing.py, does that.
"""

import logging
from datetime import timedelta

from threadpoolctl import threadpool_limits

from scheduler import memory
from scheduler.cohort import Reading
from scheduler.cohort.people import People
from scheduler.eligibility.reasons import Reason
from scheduler.erasure.cleaning import work_marker
from scheduler.erasure.record import Erasures
from scheduler.errors import BlockedByAudit, InputError, UsageError
from scheduler.fairness import audit as auditor
from scheduler.fairness.standard import standards
from scheduler.records.channel import Channel
from scheduler.records.summary import Summary
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.remedies import Advice, Line, UseSettings
from scheduler.report import index, summary
from scheduler.report.funnels import QUARTER
from scheduler.review import workbook
from scheduler.review.queue import queue
from scheduler.stages import cleanup, list_drafts, preconditions, visits
from scheduler.stages.decision import NO_VERSION, Action, Situation, decide
from scheduler.stages.draft import Draft, budget_of, follow_up_table
from scheduler.stages.result import clinician_lines
from scheduler.stages.run import Run, Start
from scheduler.stages.writing import verdict_files
from scheduler.store.formats import FOLLOW_UP, REPORT, REVIEW, SUMMARY, encoded
from scheduler.store.versions import Kind, Version, VisitVersion, Week

logger = logging.getLogger(__name__)


def _is_outdated(replay: Version, run: Run, cohort: Cohort) -> bool:
    """Return whether the inputs or settings have changed since this replay was made.

    Nobody dials a replay, so it can then safely be made again.
    """
    same_settings = (
        run.settings.as_used(cohort.past_calls).affecting_the_list().items() <= replay.manifest.settings.items()
    )
    return not same_settings or replay.manifest.inputs != cohort.findings.fingerprints


def _has_room(run: Run, people: People, added_to: Draft, calls: int) -> bool:
    """Return whether a top-up can add a mother, given the number of `calls` made or listed. Warn if not."""
    listed = people.on_roster(added_to.listed(people).mothers)
    requests = people.eligibility(run.week).request_reasons(listed, people.calls_made(run.week))
    if calls < run.settings.budget or Reason.NONE in requests.values():
        return True
    logger.warning("The week has %d calls already, made or listed. To add to it, give a larger budget.", calls)
    return False


def _live_cohort(run: Run, newest: Version | None) -> Cohort | None:
    """Return the cohort to draw from, or None for a top-up that has nothing to add."""
    preconditions.refuse_stale(run)
    reading = Reading(run.settings, run.week, run.week)
    people = run.people = reading.people
    people.record()  # first, so that holds and calls are kept even if the inputs stop the run
    people.write_cache_and_export()
    added_to = list_drafts.list_to_top_up(run, people, newest)
    kept = list_drafts.kept(run, people, added_to)
    for_visits = visits.cohort_of(run, reading, newest, added_to) if run.settings.visit_budget else None
    can_add_visits = for_visits and visits.has_room(run, for_visits)
    if added_to and not can_add_visits and not _has_room(run, people, added_to, len(kept.callers)):
        return None
    if for_visits:
        visits.store(run, for_visits, people)
    cohort = reading.cohort(run.week, kept=kept, top_up=added_to is not None)
    people.record_exclusions(roster_is_checked=True)
    if added_to and newest and (withdrawn := len(added_to.withdrawn) - newest.get(SUMMARY).withdrawn):
        logger.warning("The top-up also withdraws %d. Take back the old sheets.", withdrawn)
    made = len(people.calls_made(run.week).mothers)
    if made >= run.settings.budget and not cohort.fixed.any():
        raise InputError(
            f"interventions: {made:,} service calls were made in the week of {run.week} already, which uses the budget "
            f"of {run.settings.budget:,}. Give a larger budget, or wait for next week"
        )
    if made and not added_to:
        logger.warning("%d calls were made this week already. They count toward the budget.", made)
    for warning in cohort.findings.warnings:
        logger.warning("Warning: %s", warning)
    return cohort


def extract(run: Run, reading: Reading | None = None) -> None:
    """Decide whether the run draws a list and, if so, read its cohort. A backfill has one `reading` for all weeks."""
    if not reading:
        cleanup.tidy(run.settings)
    newest = run.target.newest()
    if run.recheck_only and not newest:
        raise UsageError(f"{run.target.folder}: the week is not published, so there is no list to recheck")
    if run.top_up and newest and not run.backfill:  # a top-up drops nobody, so it never lowers the budget
        run.use_budgets(max(run.settings.budget, budget_of(newest.manifest)), run.settings.visit_budget)
    if newest and newest.visits and not run.backfill and (run.top_up or not run.settings.visit_budget):
        published = newest.visits.get(SUMMARY).budget
        run.use_budgets(run.settings.budget, max(run.settings.visit_budget or 0, published))

    cohort = None
    if run.backfill:
        reading = reading or Reading(run.settings, run.week, run.week, is_replay=True)
        run.people = reading.people
        cohort = reading.replayed_cohort(run.week)
        if newest and not (run.replace or _is_outdated(newest, run, cohort)):
            cohort = None
        elif run.settings.visit_budget:
            visits.store(run, visits.cohort_of(run, reading, None, None), reading.people)
    elif not newest or run.replace or run.top_up:
        if newest and run.settings.budget < budget_of(newest.manifest):
            logger.warning("The week's budget falls from %d to %d.", budget_of(newest.manifest), run.settings.budget)
        cohort = _live_cohort(run, newest)

    number = newest.number if newest else NO_VERSION
    supersede = bool(newest and cohort)
    installed = bool(newest and newest.is_installed)
    action = decide(Situation(newest=number, installed=installed, newest_at_start=number, supersede=supersede))
    run.mark_work(work_marker(run.people.erasures if run.people else Erasures(run.settings)))
    if cohort:
        run.put(cohort)
    run.put(
        Start(
            settings=run.given,
            budget=run.settings.budget,
            visit_budget=run.settings.visit_budget,
            newest=number,
            supersede=supersede,
            action=action,
        )
    )


def predict(run: Run) -> None:
    """Fit the model and add the Forecast to the run, for calls and for any visits, if the run draws a list."""
    if run.start().action.makes_a_list:
        from scheduler.forecast import prediction
        from scheduler.forecast import visits as visit_forecast

        logger.info("Fitting the model for the week of %s", run.week)
        memory.release_memory(len(run.get(Cohort).state))
        run.put(prediction.predict(run.settings, run.get(Cohort)))
        if run.settings.visit_budget:
            visit_run = run.for_visits()
            visit_run.put(
                visit_forecast.predict(visit_run.settings, visit_run.get(Cohort), run.get(Cohort), run.get(Forecast))
            )


def allocate(run: Run) -> None:
    """Draw the mothers and add the Allocation to the run, for calls and for any visits, if the run draws a list."""
    if run.start().action.makes_a_list:
        from scheduler.fairness import allocation

        logger.info("Drawing the list")
        memory.release_memory(len(run.get(Cohort).state))
        with threadpool_limits(1, "blas"):  # its matrices are so small that threads only wait for each other
            run.put(allocation.allocate(run.settings, run.get(Cohort), run.get(Forecast)))
            if cohort := visits.cohort_after_calls(run):
                visit_run = run.for_visits()
                visit_run.put(allocation.allocate(visit_run.settings, cohort, visit_run.get(Forecast), Channel.VISIT))


def _earlier_summaries(run: Run, cohort: Cohort) -> list[Summary]:
    """Return the summaries of the last quarter's lists, in the versions that the run read, for the report."""
    if run.backfill:
        return []
    since = run.week - timedelta(weeks=QUARTER)
    version = Version if run.channel is Channel.CALL else VisitVersion
    return [
        version(Week.at(run.settings, Kind.LIVE, day).folder, number).get(SUMMARY)
        for day, number in sorted(cohort.findings.earlier_lists.items())
        if day >= since
    ]


def _audit_and_summarise(run: Run, cohort: Cohort) -> Summary:
    forecast = run.get(Forecast)
    allocation = run.get(Allocation)
    fair = standards(run.settings, cohort, forecast, len(allocation.order))
    verdict = auditor.audit(fair, cohort.eligible[cohort.enrolled], allocation.order)
    earlier = _earlier_summaries(run, cohort)
    return summary.build(run.settings, cohort, forecast, allocation, fair[0], verdict, run.backfill, earlier)


def _store_blocked_week(run: Run, counts: Summary) -> BlockedByAudit:
    """Store the report of a list that fails the audit, and return the error that says so."""
    from scheduler.fairness.remedy import cannot_pass

    list_stands = run.target.newest() is not None
    people = run.people or People.read(run.settings, run.week)
    follow_up = follow_up_table(people.eligibility(run.week).follow_up())
    # If a list stands, its recheck writes the review.
    review = None if list_stands or run.backfill else queue(people, run.week)
    updates = {"list_stands": list_stands, "follow_up": len(follow_up), "review": review and review.counts}
    counts = counts.model_copy(update=updates)
    files = verdict_files(counts) | (encoded(FOLLOW_UP, follow_up) if len(follow_up) else {})
    folder = run.target.store_blocked(files | ({REVIEW: workbook.to_xlsx(review, run.week)} if review else {}))
    index.refresh(run.settings)
    run.finish()
    problem: Line = f"The week of {run.week} is blocked by the audit. {counts.allocation.remedy}"
    if choices := counts.allocation.would_pass:
        remedy = UseSettings(choices, replace=list_stands and run.replace, top_up=list_stands and run.top_up)
        problem = Advice(
            f"The week of {run.week} is blocked by the audit. {cannot_pass(counts.audit.calls)} It would pass", remedy
        )
    return BlockedByAudit(problem, f"See {folder}/{REPORT}", *clinician_lines(counts, folder))


def audit(run: Run) -> None:
    """Audit the list and add its Summary to the run. If it fails, write the report and raise BlockedByAudit."""
    if not run.start().action.makes_a_list:
        return
    cohort = run.get(Cohort)
    allocation = run.get(Allocation)
    for_visits = visits.cohort_after_calls(run)
    if run.top_up and run.start().supersede and len(allocation.order) == len(cohort.kept.mothers) and not for_visits:
        logger.warning("Nobody can be added to the list: no eligible mother is left who has a caller with time.")
        run.put(run.start().model_copy(update={"supersede": False, "action": Action.LEAVE}))
        return
    counts = _audit_and_summarise(run, cohort)
    if allocation.findings.team and allocation.findings.team.short:
        logger.warning("The list is shorter than the budget. %s", allocation.findings.team.short)
    if allocation.findings.excused:
        logger.warning("The mothers who are listed in any case break the audit. The list goes out all the same.")
    if not counts.has_list:
        raise _store_blocked_week(run, counts)
    if for_visits:
        counts = counts.model_copy(update={"visits": _audit_and_summarise(run.for_visits(), for_visits)})
    if counts.visits and not counts.visits.has_list:
        logger.warning("The calls go out, but no new visits do. %s", counts.visits.allocation.remedy)
    elif run.settings.visit_budget and not (for_visits or run.top_up):
        logger.warning("No visit can be added: nobody is eligible for one, or those made have used the budget.")
    run.put(counts)


DRAWING_STAGES = (extract, predict, allocate, audit)
