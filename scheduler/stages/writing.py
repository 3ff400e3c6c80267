"""Builds the files of a version of a week, and publishes them. No other code writes a version."""

from contextlib import suppress
from functools import partial

from scheduler.cohort.people import People
from scheduler.errors import FaircallError
from scheduler.records.channel import Channel
from scheduler.records.summary import Summary
from scheduler.report import links, weekly
from scheduler.review import for_supervisor, workbook
from scheduler.stages.draft import Draft
from scheduler.store import formats, sheet
from scheduler.store.formats import Files, encoded
from scheduler.store.versions import Week, is_list, is_sheet


def verdict_files(summary: Summary) -> Files:
    """Return the report, the audit and the summary as files. A week that the audit blocks has these too."""
    report = {formats.REPORT: weekly.render(summary)}
    return report | encoded(formats.AUDIT, summary.audit) | encoded(formats.SUMMARY, summary)


def _files_for_staff(draft: Draft, people: People) -> Files:
    """Return the list as a CSV file and, unless it is a replay, as the workbooks that staff fill in."""
    week = draft.provenance.week
    channel = people.channel
    headed = draft.call_list.rename(columns=partial(sheet.as_headed, channel=channel))
    if draft.provenance.backfill:  # nobody dials it
        columns = [*formats.CALL_LIST.columns, sheet.as_headed("caller", channel)]
        return encoded(formats.CALL_LIST, headed.filter(columns))
    if earlier := draft.same_list_as:
        with suppress(FaircallError):  # if a file is damaged, the files are made again
            own = (name for name in earlier.names if name.startswith(formats.VISIT) == (channel is Channel.VISIT))
            return {name: earlier.read(name) for name in own if is_list(name)}
    dialled = people.history.numbering.ids(people.calls.since(week))
    marked = sheet.with_dialled_marked(draft.call_list, dialled)
    workbooks = {formats.WORKBOOK: sheet.to_xlsx(marked, week, channel, for_supervisor.progress(people, week))}
    in_working_order = sheet.by_time(marked)
    if "caller" not in marked:
        workbooks[formats.DATED_WORKBOOK.format(week)] = sheet.to_xlsx(in_working_order, week, channel)
    for name, caller_rows in sheet.by_caller(in_working_order, week, channel).items():
        workbooks[f"{formats.SHEETS}/{name}"] = sheet.to_xlsx(caller_rows, week, channel)
    return encoded(formats.CALL_LIST, headed) | workbooks


def _list_files(draft: Draft, people: People) -> Files:
    """Return the files that a list of calls and a list of visits both have."""
    files = draft.model | encoded(formats.AUDIT, draft.summary.audit)
    files |= encoded(formats.SCORES, draft.scores) | encoded(formats.DRAW, draft.draw)
    if len(draft.withdrawn):
        files |= encoded(formats.WITHDRAWN, draft.withdrawn)
    files |= _files_for_staff(draft, people)
    return {formats.name_for(name, people.channel): data for name, data in files.items()}


def _week_files(draft: Draft, people: People) -> Files:
    """Return the files that a week has only once, whether or not it has visits."""
    as_written: dict[str, object] = {
        "hold_files": people.ledger.journal.names,
        "erasure_files": people.erasures.journal.names,
    }
    if visits := draft.visits:
        as_written["visits"] = visits.counted()
    files = verdict_files(draft.counted().model_copy(update=as_written)) | encoded(formats.FOLLOW_UP, draft.follow_up)
    if draft.summary.trial and draft.entrants is not None:
        files |= encoded(formats.TRIAL, draft.summary.trial) | encoded(formats.ENTRANTS, draft.entrants)
    if draft.for_staff is not None:
        files |= encoded(formats.FOR_STAFF, draft.for_staff)
    if draft.review:
        files[formats.REVIEW] = workbook.to_xlsx(draft.review, draft.provenance.week)
    return files


def write_version(week: Week, number: int, draft: Draft, people: People, trusted: bool, made_by: str | None) -> bool:
    """Publish the draft as version `number` of the week, and return whether that succeeded.

    Nothing is written if a mother must leave a list, or if another command has taken the number. `trusted` is False if
    the inputs look broken. `made_by` is the run's name, if it has one.
    """
    lists = [(draft, people)]
    if draft.visits:
        lists.append((draft.visits, draft.people_for_visits(people)))
    if not all(list_draft.may_be_written(list_people, trusted) for list_draft, list_people in lists):
        return False
    files = _week_files(draft, people)
    for list_draft, list_people in lists:
        files |= _list_files(list_draft, list_people)
    if any(list_draft.summary.allocation.team for list_draft, _ in lists) and not draft.provenance.backfill:
        files[formats.SHEETS_PAGE] = links.sheets_page(draft.provenance.week, sorted(filter(is_sheet, files)))
    return week.claim(files, draft.provenance, number, made_by)
