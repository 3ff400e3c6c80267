"""The one function that writes a version of a week."""

from contextlib import suppress

from scheduler.cohort.people import People
from scheduler.errors import FaircallError
from scheduler.report import weekly
from scheduler.review import for_supervisor, workbook
from scheduler.stages.draft import Draft
from scheduler.store import formats, sheet
from scheduler.store.formats import Files, Summary, encoded
from scheduler.store.versions import Week, is_list


def verdict_files(summary: Summary) -> Files:
    report = {formats.REPORT: weekly.render(summary)}
    return report | encoded(formats.AUDIT, summary.audit) | encoded(formats.SUMMARY, summary)


def _list_files(draft: Draft, people: People) -> Files:
    week = draft.provenance.week
    if draft.provenance.backfill:  # nobody dials it
        return encoded(formats.CALL_LIST, draft.call_list.filter([*formats.CALL_LIST.columns, "caller"]))
    if earlier := draft.same_list_as:
        with suppress(FaircallError):  # a damaged one is made again
            return {name: earlier.read(name) for name in earlier.names if is_list(name)}
    dialled = people.history.numbering.ids(people.calls.since(week))
    marked = sheet.with_dialled_marked(draft.call_list, dialled)
    workbooks = {formats.WORKBOOK: sheet.to_xlsx(marked, week, for_supervisor.progress(people, week))}
    in_working_order = sheet.by_time(marked)
    if "caller" not in marked:
        workbooks[formats.DATED_WORKBOOK.format(week)] = sheet.to_xlsx(in_working_order, week)
    for name, hers in sheet.by_caller(in_working_order, week).items():
        workbooks[f"{formats.SHEETS}/{name}"] = sheet.to_xlsx(hers, week)
    return encoded(formats.CALL_LIST, draft.call_list) | workbooks


def _files(draft: Draft, people: People) -> Files:
    as_written = {
        "rows": len(draft.call_list),
        "hold_files": people.ledger.journal.names,
        "erasure_files": people.erasures.journal.names,
    }
    files = verdict_files(draft.summary.model_copy(update=as_written)) | draft.model
    files |= encoded(formats.SCORES, draft.scores) | encoded(formats.DRAW, draft.draw)
    files |= encoded(formats.FOLLOW_UP, draft.follow_up)
    if len(draft.withdrawn):
        files |= encoded(formats.WITHDRAWN, draft.withdrawn)
    if draft.summary.trial and draft.entrants is not None:
        files |= encoded(formats.TRIAL, draft.summary.trial) | encoded(formats.ENTRANTS, draft.entrants)
    if draft.for_staff is not None:
        files |= encoded(formats.FOR_STAFF, draft.for_staff)
    if draft.review:
        files[formats.REVIEW] = workbook.to_xlsx(draft.review, draft.provenance.week)
    return files | _list_files(draft, people)


def write_version(week: Week, number: int, draft: Draft, people: People, trusted: bool, made_by: str | None) -> bool:
    """Publish the draft. Return False, with nothing written, if someone must leave it or the number is taken."""
    if not draft.may_be_written(people, trusted):
        return False
    return week.claim(_files(draft, people), draft.provenance, number, made_by)
