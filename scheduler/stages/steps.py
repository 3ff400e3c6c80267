"""The five stages of a week. Each reads the records of those before it from the Run, and adds its own."""

import logging
from collections.abc import Callable
from dataclasses import replace

from threadpoolctl import threadpool_limits

from scheduler import memory
from scheduler.cohort import Reading
from scheduler.errors import Held, InputError, Overtaken
from scheduler.fairness import audit as auditor
from scheduler.fairness.standard import standards
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.report import index, summary
from scheduler.stages import erasing, failures, guards, outputs, upkeep
from scheduler.stages.decision import NO_VERSION, Action, Situation, decide
from scheduler.stages.recheck import recheck
from scheduler.stages.run import Result, Run, Start
from scheduler.store.folder import Folder
from scheduler.store.formats import REPORT, Summary
from scheduler.store.versions import Version

logger = logging.getLogger(__name__)


def _is_outdated(replay: Version, run: Run, cohort: Cohort) -> bool:
    """A replay was never dialled, so one whose inputs or settings have changed can safely be made again."""
    same_settings = run.settings.as_used(cohort.past_calls).deciding().items() <= replay.manifest.settings.items()
    return not same_settings or replay.manifest.inputs != cohort.findings.fingerprints


def _read_cohort(run: Run, reading: Reading | None) -> Cohort:
    guards.refuse_stale(run)
    reading = reading or Reading(run.settings, run.week, run.week)
    run.people = reading.people
    if run.backfill:
        return reading.replayed_cohort(run.week)
    reading.people.record_holds()  # first, so that they are kept even if the inputs stop the run
    has_list = run.week in reading.people.history.versions
    cohort = reading.cohort(run.week, top_up=run.top_up and has_list, replacing=run.replace and has_list)
    if run.replace and cohort.kept.passed_over.any():
        logger.warning(
            "Calls were made this week. Those mothers are left out, and the new list is a whole budget more."
        )
    for warning in cohort.findings.warnings:
        logger.warning("Warning: %s", warning)
    return cohort


def _can_be_topped_up(run: Run) -> bool:
    """First rechecks the list, since a top-up keeps everyone on it."""
    if run.replace:
        raise InputError("a list cannot be both replaced and topped up")
    if run.backfill or not run.target.newest():
        return False
    guards.refuse_stale(run)
    done = recheck(run.settings, run.week, run.name)
    if done.faults:
        raise InputError(str(done), *done.faults)
    if done.withdrawn or done.corrected or done.reassigned:
        logger.warning("Rechecked first: %s", done)
    if done.calls >= run.settings.budget and not done.waiting:
        logger.warning("The list has %d calls already. To add to it, give a larger budget.", done.calls)
        return False
    return True


def extract(run: Run, reading: Reading | None = None) -> None:
    """A backfill passes one `reading` for all its weeks."""
    guards.refuse_future(run.week, run.settings)
    if not reading:
        upkeep.tidy(run.settings)
    tops_up = run.top_up and _can_be_topped_up(run)
    newest = run.target.newest()
    number = newest.number if newest else NO_VERSION
    cohort = _read_cohort(run, reading) if run.backfill else None
    supersede = run.replace or tops_up or bool(newest and cohort and _is_outdated(newest, run, cohort))
    installed = bool(newest and newest.is_installed)
    action = decide(Situation(newest=number, installed=installed, newest_at_start=number, supersede=supersede))
    if action.makes_a_list:
        run.put(cohort or _read_cohort(run, reading))
    elif newest and not run.backfill:
        guards.look_over(newest, run)
    run.put(Start(settings=run.settings.deciding(), newest=number, supersede=supersede, action=action))


def predict(run: Run) -> None:
    if run.start().action.makes_a_list:
        from scheduler.forecast import prediction

        logger.info("Fitting the model for the week of %s", run.week)
        run.put(prediction.predict(run.settings, run.get(Cohort)))


def allocate(run: Run) -> None:
    if run.start().action.makes_a_list:
        from scheduler.fairness import allocation

        logger.info("Drawing the list")
        memory.give_back(len(run.get(Cohort).state))
        with threadpool_limits(1, "blas"):  # its matrices are so small that threads only wait for each other
            run.put(allocation.allocate(run.settings, run.get(Cohort), run.get(Forecast)))


def audit(run: Run) -> None:
    """Raises Held, once the report is written, if the list fails."""
    if not run.start().action.makes_a_list:
        return
    cohort = run.get(Cohort)
    forecast = run.get(Forecast)
    allocation = run.get(Allocation)
    if len(allocation.order) == len(cohort.kept.mothers):
        logger.warning("Nobody can be added to the list: no eligible mother is left who has a caller with time.")
        run.put(run.start().model_copy(update={"supersede": False, "action": Action.LEAVE}))
        return
    fair = standards(run.settings, cohort, forecast, len(allocation.order))
    verdict = auditor.audit(fair, cohort.eligible[cohort.enrolled], allocation.order)
    earlier = outputs.earlier_summaries(run)
    counts = summary.build(run.settings, cohort, forecast, allocation, fair[0], verdict, run.backfill, earlier)
    if allocation.findings.team and allocation.findings.team.short:
        logger.warning("The list is shorter than the budget. %s", allocation.findings.team.short)
    if allocation.findings.excused:
        logger.warning("The mothers who must be called break the audit. The list goes out all the same.")
    if verdict.passed or allocation.findings.excused:
        run.put(counts)
        return
    counts = counts.model_copy(update={"list_stands": run.target.newest() is not None})
    folder = run.target.store_held(outputs.held_files(counts, guards.people_now(run).standing(run.week)))
    index.refresh(run.settings)
    run.finish()
    again = ""
    if counts.list_stands and run.start().supersede:
        again = " Its list stands, so " + ("keep --top-up." if run.top_up else "keep --replace.")
    raise Held(f"The week of {run.week} is held. {allocation.findings.remedy}{again} See {folder}/{REPORT}")


def _claim(run: Run, start: Start) -> bool:
    """Publishes the next version. False if another run was first."""
    replaced = Version(run.target.folder, start.newest) if start.newest and not run.backfill else None
    memory.give_back(len(run.get(Cohort).state))
    files = outputs.week_files(run, guards.people_now(run), replaced)
    guards.refuse_new_erasure(run.settings, run.get(Cohort).findings.erasure_files)
    return run.target.publish(files, outputs.provenance(run, run.get(Summary)), start.newest + 1, run.name)


def _conclude(run: Run, action: Action, version: int) -> Result:
    if action.makes_a_list:
        run.target.clear_held()
    if action is not Action.LEAVE:
        run.target.clear_failure()
    is_new = action is not Action.LEAVE or run.own_version() == version
    result = Result(action=action, week=run.week, version=version, folder=run.target.folder, is_new=is_new)
    logger.info("%s", result)
    index.refresh(run.settings)
    run.finish()
    if not run.backfill:
        for path in erasing.drop_old_contacts(run.settings, run.week):
            logger.warning("Warning: %s cannot be read, so it keeps its contacts. Mend it or delete it.", path)
    return result


def publish(run: Run) -> Result:
    began_at = run.start().newest if run.has_records else NO_VERSION
    if own := run.own_version(after=began_at):  # a retry after the claim
        run.target.install()
        return _conclude(run, Action.PUBLISH, own)
    start = run.start()
    situation = run.situation(start)
    if decide(situation).makes_a_list:
        situation = replace(situation, basis_changed=guards.basis_has_changed(run))
    action = decide(situation)

    if action is Action.RESTART:
        logger.info("The roster or an earlier list changed during the run, so it starts again")
        return perform(replace(run, people=None))
    if action.makes_a_list and _claim(run, start):
        return _conclude(run, action, start.newest + 1)
    situation = run.situation(start)
    run.target.install()
    if start.supersede and start.action.makes_a_list and not run.backfill:
        run.finish()
        raise Overtaken(
            f"Another command published version {situation.newest} of the week of {run.week} meanwhile, so this run's "
            "list was not published. Look at that one, and run again if you still want yours."
        )
    return _conclude(run, decide(situation), situation.newest)


def perform(run: Run, reading: Reading | None = None) -> Result:
    """Every stage, in this process."""
    with failures.shown_on_index(run.settings, run.week, live=not run.backfill):
        extract(run, reading)
        predict(run)
        allocate(run)
        audit(run)
        return publish(run)


def complete(run: Run) -> Folder:
    """As `perform`, for a caller who needs only the week's folder."""
    return perform(run).folder


Stage = Callable[[Run], Result | None]
STAGES: dict[str, Stage] = {stage.__name__: stage for stage in (extract, predict, allocate, audit, publish)}


def _stages_due(name: str, run: Run) -> list[str]:
    """With the earlier ones if their records are gone, as they are after a held audit or an erasure."""
    if run.has_records or (name == publish.__name__ and run.own_version()):
        return [name]
    return list(STAGES)[: list(STAGES).index(name) + 1]


def perform_stage(name: str, run: Run) -> Result | None:
    """One stage, in a process of its own. Bad input ends a replay for good, so its stored stages are removed."""
    try:
        with failures.shown_on_index(run.settings, run.week, live=not run.backfill):
            *_earlier, result = (STAGES[due](run) for due in _stages_due(name, run))
            return result
    except InputError:
        if run.backfill:
            run.abandon()
        raise
