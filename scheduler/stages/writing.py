"""The one function that writes a version of a week."""

from contextlib import suppress
from functools import partial

from scheduler.cohort.people import People
from scheduler.errors import FaircallError
from scheduler.records.channel import Channel
from scheduler.report import links, weekly
from scheduler.review import for_supervisor, workbook
from scheduler.stages.draft import Draft
from scheduler.store import formats, sheet
from scheduler.store.formats import Files, Summary, encoded
from scheduler.store.versions import Week, is_list, is_sheet


def verdict_files(summary: Summary) -> Files:
    report = {formats.REPORT: weekly.render(summary)}
    return report | encoded(formats.AUDIT, summary.audit) | encoded(formats.SUMMARY, summary)


def _as_staff_get_it(draft: Draft, people: People) -> Files:
    week = draft.provenance.week
    channel = people.channel
    headed = draft.call_list.rename(columns=partial(sheet.as_headed, channel=channel))
    if draft.provenance.backfill:  # nobody dials it
        columns = [*formats.CALL_LIST.columns, sheet.as_headed("caller", channel)]
        return encoded(formats.CALL_LIST, headed.filter(columns))
    if earlier := draft.same_list_as:
        with suppress(FaircallError):  # a damaged one is made again
            own = (name for name in earlier.names if name.startswith(formats.VISIT) == (channel is Channel.VISIT))
            return {name: earlier.read(name) for name in own if is_list(name)}
    dialled = people.history.numbering.ids(people.calls.since(week))
    marked = sheet.with_dialled_marked(draft.call_list, dialled)
    workbooks = {formats.WORKBOOK: sheet.to_xlsx(marked, week, channel, for_supervisor.progress(people, week))}
    in_working_order = sheet.by_time(marked)
    if "caller" not in marked:
        workbooks[formats.DATED_WORKBOOK.format(week)] = sheet.to_xlsx(in_working_order, week, channel)
    for name, hers in sheet.by_caller(in_working_order, week, channel).items():
        workbooks[f"{formats.SHEETS}/{name}"] = sheet.to_xlsx(hers, week, channel)
    return encoded(formats.CALL_LIST, headed) | workbooks


def _list_files(draft: Draft, people: People) -> Files:
    """Return the files that a list of calls and a list of visits both have."""
    files = draft.model | encoded(formats.AUDIT, draft.summary.audit)
    files |= encoded(formats.SCORES, draft.scores) | encoded(formats.DRAW, draft.draw)
    if len(draft.withdrawn):
        files |= encoded(formats.WITHDRAWN, draft.withdrawn)
    files |= _as_staff_get_it(draft, people)
    return {formats.name_for(name, people.channel): data for name, data in files.items()}


def _week_files(draft: Draft, people: People) -> Files:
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
    """Publish the draft. Return False, with nothing written, if someone must leave a list or the number is taken."""
    lists = [(draft, people)]
    if draft.visits:
        lists.append((draft.visits, draft.people_for_visits(people)))
    if not all(one.may_be_written(its_people, trusted) for one, its_people in lists):
        return False
    files = _week_files(draft, people)
    for one, its_people in lists:
        files |= _list_files(one, its_people)
    if any(one.summary.allocation.team for one, _ in lists) and not draft.provenance.backfill:
        files[formats.SHEETS_PAGE] = links.sheets_page(draft.provenance.week, sorted(filter(is_sheet, files)))
    return week.claim(files, draft.provenance, number, made_by)
