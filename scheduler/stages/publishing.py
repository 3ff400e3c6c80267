"""The fifth stage, which makes every change to a week: read, draft, claim a version, and check for changes again."""

import logging
from dataclasses import dataclass, field, replace

from scheduler import memory, sources
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.eligibility.reasons import Reason
from scheduler.erasure import contacts
from scheduler.errors import ConcurrentChange, FaircallError, InputError, UsageError
from scheduler.records.week import Cohort
from scheduler.remedies import Line
from scheduler.report import index
from scheduler.stages import list_drafts, preconditions, recheck_draft, visits
from scheduler.stages.cleanup import remove_erased
from scheduler.stages.decision import NO_VERSION, Action, Situation, decide
from scheduler.stages.draft import Draft, budget_of
from scheduler.stages.result import Changes, Result
from scheduler.stages.run import Run
from scheduler.stages.steps import DRAWING_STAGES
from scheduler.stages.writing import write_version
from scheduler.store.versions import Version, note_published

logger = logging.getLogger(__name__)

TRIES = 8
# A recheck uses the values that these settings had when the list was drawn.
_DRAWN_UNDER = ("second_attribute", "rest_weeks", "retry_weeks", "max_calls", "visit_budget")


@dataclass
class _Progress:
    """What the attempts to publish have done so far."""

    drew: Action | None = None  # set once the run's own draw is published
    wrote: set[int] = field(default_factory=set)  # the numbers of the versions written
    changes: Changes = field(default_factory=Changes)
    resumed: bool = False
    superseded: bool = False
    waiting: int = 0
    faults: list[Line] = field(default_factory=list)


def _current_people(run: Run, settings: Settings) -> People:
    """Return up-to-date People for the run. The inputs are read again only if something has changed."""
    is_usable = run.people and run.people.settings.affecting_the_list() == settings.affecting_the_list()
    if run.people and is_usable and (run.backfill or not run.people.has_changed()):
        return run.people
    run.people = None  # so that the memory is free for the next reading
    remove_erased(settings)
    people = run.people = People.read(settings, run.week)
    people.is_replay = run.backfill
    if not run.backfill:
        people.record()
        people.write_cache_and_export()
    return people


def _settings_as_drawn(settings: Settings, version: Version) -> Settings:
    """Return today's settings, but with the version's values for those in _DRAWN_UNDER."""
    today = {name: value for name, value in settings if name not in _DRAWN_UNDER}
    stored = version.manifest.settings
    return Settings.model_validate(today | {name: stored[name] for name in _DRAWN_UNDER if name in stored})


def _draw_again(run: Run) -> None:
    logger.info("The inputs or the lists changed during the run, so it starts again")
    run.people = None
    for stage in DRAWING_STAGES:
        stage(run)


def _publish_the_draw(run: Run, newest: Version | None, action: Action, done: _Progress) -> bool:
    """Try to publish the list that the run has drawn. Return whether the week is then up to date."""
    preconditions.refuse_stale(run)
    people = _current_people(run, run.settings)
    if people.faults:
        raise InputError(*people.faults)
    memory.release_memory(len(run.get(Cohort).state))
    number = (newest.number if newest else NO_VERSION) + 1
    draft = list_drafts.draft(run, people, newest, run.get(Cohort))
    draft = draft and visits.with_visits(draft, run, people, newest)
    if not (draft and write_version(run.target, number, draft, people, trusted=True, made_by=run.name)):
        if run.target.newest() == newest:  # no other command took the number, so the draw is out of date
            _draw_again(run)
        return False
    done.drew = action
    done.wrote.add(number)
    run.target.clear_blocked()
    return run.backfill or not people.has_changed({run.week: number})


def _recheck(run: Run, newest: Version, done: _Progress) -> bool:
    """Try to bring the published list up to date. Return whether that is done."""
    if run.backfill:
        run.target.install()
        return True
    people = _current_people(run, _settings_as_drawn(run.settings, newest))
    if run.target.newest() != newest:
        return False
    is_over = max(people.history.versions) > run.week
    done.superseded = is_over and not run.recheck_only
    if done.superseded:
        run.target.install()
        return True
    if contacts.has_lost_contacts(newest):
        raise UsageError(f"{newest.folder}: its list is older than keep_contacts_weeks, so nobody can dial it")

    old = Draft.stored(newest)
    old_visits = Draft.stored(newest.visits) if newest.visits else None
    done.faults = recheck_draft.faults(old, people)
    if old_visits and not done.faults:
        done.faults = recheck_draft.faults(old_visits, people.for_visits())
    trusted = not done.faults
    revised = recheck_draft.revise(old, people, trusted, is_over)
    draft, changes = revised.draft, revised.changes
    if old_visits:
        new_visits, visit_changes = recheck_draft.revise_visits(old_visits, draft, people, trusted, is_over)
        draft, changes = replace(draft, visits=new_visits), changes + visit_changes
    number = newest.number
    if changes:
        number += 1
        if not write_version(run.target, number, draft, people, trusted, made_by=None):
            return False
        done.wrote.add(number)
        done.changes += changes
    else:
        run.target.install()
    listed = people.on_roster(draft.listed(people).mothers)
    requests = people.eligibility(run.week).request_reasons(listed, people.calls_made(run.week))
    done.waiting = sum(reason is Reason.NONE for reason in requests.values())
    return not people.has_changed({run.week: number})


def _try_once(run: Run, done: _Progress) -> bool:
    """Read, draft and claim once. Return whether the week is then up to date."""
    newest = run.target.newest()
    installed = bool(newest and newest.is_installed)
    if not done.drew:
        start = run.start()
        number = newest.number if newest else NO_VERSION
        action = decide(Situation(number, installed, newest_at_start=start.newest, supersede=start.supersede))
        if action.makes_a_list and start.action.makes_a_list:
            return _publish_the_draw(run, newest, action, done)
        if action.makes_a_list or (start.supersede and run.top_up):  # the list that it was to work on has changed
            _draw_again(run)
            return False
        if start.supersede and not run.backfill:
            run.target.install()
            run.finish()
            raise ConcurrentChange(
                f"Another command published version {number} of the week of {run.week} meanwhile, so this run's "
                "list was not published. Look at that one, and run again if you still want yours."
            )
    assert newest
    done.resumed |= not installed
    return _recheck(run, newest, done)


def _result(run: Run, done: _Progress, began_at: int) -> Result:
    """Return what the run did. `began_at` is the number of the newest version when it began."""
    newest = run.target.newest()
    assert newest
    action = Action.RECHECK if done.wrote else Action.RESUME if done.resumed else Action.LEAVE
    found_published = not (done.drew or run.recheck_only or run.backfill)
    is_unused = found_published and run.settings.budget != budget_of(newest.manifest)
    return Result(
        unused_budget=run.settings.budget if is_unused else None,
        action=done.drew or action,
        week=run.week,
        version=newest.number,
        folder=newest.folder,
        is_new=bool(done.drew or done.wrote or done.resumed),
        changes=done.changes,
        was_resumed=done.resumed,
        overtaken=newest.number > began_at + len(done.wrote),
        superseded=done.superseded,
        waiting=done.waiting,
    )


def publish(run: Run) -> Result:
    """Publish the run's draw if it has one, and otherwise recheck the published list.

    If an input, a record or a list changes meanwhile, it tries again. So it returns only when the list is up to date.
    """
    began_at = run.start().newest if run.has_records else NO_VERSION
    if sources.is_database(run.settings) and not run.backfill:
        run.people = None  # nothing shows whether a database has changed, so it is read again
    done = _Progress()
    if run.own_version(after=began_at):  # an earlier try of this run has already claimed a version
        done.drew = Action.PUBLISH
    if not any(_try_once(run, done) for _ in range(TRIES)):
        raise FaircallError(
            f"The inputs or the lists kept changing, so the week of {run.week} may not be up to date. Run it again."
        )
    result = _result(run, done, began_at)
    if not run.backfill:
        note_published(run.settings, run.week, result.version)
    run.finish()
    if done.faults:
        raise InputError(*result.recheck_lines(), *done.faults)
    run.target.clear_failure()
    index.refresh(run.settings)
    if not (run.backfill or run.recheck_only):
        for path in contacts.drop_old_contacts(run.settings, run.week):
            logger.warning("Warning: %s cannot be read, so it keeps its contacts. Mend it or delete it.", path)
    if not run.recheck_only:
        logger.info("%s", result)
    return result
