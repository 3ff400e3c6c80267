"""What a command did to a week, and the messages that tell the user."""

from dataclasses import astuple, dataclass, field
from datetime import date
from typing import Self

from scheduler.records.channel import Channel
from scheduler.records.summary import Summary
from scheduler.remedies import Advice, Line, TopUp, Wording, in_words, shell_wording
from scheduler.report.verdict import judge
from scheduler.stages.decision import Action
from scheduler.store.folder import Folder
from scheduler.store.formats import (
    CALL_LIST,
    DATED_WORKBOOK,
    FOLLOW_UP,
    FOR_STAFF,
    REPORT,
    REVIEW,
    SHEETS,
    SUMMARY,
    WORKBOOK,
    name_for,
)
from scheduler.store.versions import Version

_SUPERSEDED = "A later week is published, so this list stays as it is. Nobody should dial it any more."


@dataclass(frozen=True)
class Changes:
    """What a recheck changed. The numbers count mothers."""

    withdrawn: int = 0
    added: int = 0
    corrected: int = 0
    reassigned: int = 0
    erased: bool = False  # a mother has been erased from the list since callers got it
    recounted: bool = False  # the audit covers other mothers than before
    team: bool = False  # the team's size or capacity changed
    follow_up: bool = False  # follow_up.csv changed; the next two say the same of their files
    review: bool = False
    for_staff: bool = False
    visits_withdrawn: int = 0
    to_the_visits: bool = False  # the list of visits changed in any way

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(type(a)(a + b) for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def to_the_list(self) -> bool:
        """Return whether the call list itself changed, so that callers need a new copy."""
        return bool(self.withdrawn or self.corrected or self.reassigned)


def clinician_lines(summary: Summary, folder: Folder) -> list[str]:
    """Return a line about the mothers for whom callers have asked for a clinician, if there are any."""
    count = summary.review.need_a_clinician if summary.review else 0
    mothers = "1 mother needs" if count == 1 else f"{count:,} mothers need"
    return [f"{mothers} a clinician. See the top of {folder}/{REVIEW}."] if count else []


def path_for_staff(version: Version, channel: Channel) -> str:
    """Return the path of what staff work from: the folder with a sheet for each of them, or else the one workbook."""
    sheets = f"{name_for(SHEETS, channel)}/"
    has_sheets = any(name.startswith(sheets) for name in version.names)
    return f"{version.folder}/{sheets if has_sheets else name_for(WORKBOOK, channel)}"


def _concern_lines(summary: Summary) -> list[str]:
    verdict = judge(summary)
    return [f"Concern:   {concern}" for concern in (*verdict.failures, *verdict.concerns)]


@dataclass(frozen=True)
class Result:
    """What a run did."""

    action: Action
    week: date
    version: int
    folder: Folder
    is_new: bool  # this run made the version, or put it in place
    changes: Changes = field(default_factory=Changes)
    was_resumed: bool = False  # it put in place a version that an interrupted command had claimed
    overtaken: bool = False  # another command published a version while this one worked
    superseded: bool = False  # a later week is published
    waiting: int = 0  # mothers in must_call who could be listed, and are not
    unused_budget: int | None = None  # the budget that the user gave, if the published list has another

    def __str__(self) -> str:
        if self.action.makes_a_list:
            return f"Published version {self.version} of the week of {self.week}."
        if self.action is Action.RECHECK:
            return f"The week of {self.week} was already published. A recheck has made version {self.version}."
        if self.action is Action.RESUME:
            return f"The week of {self.week} was already published, but only now is version {self.version} in place."
        return f"The week of {self.week} was already published, and stands."

    def clinician_alert_lines(self) -> list[str]:
        """Return a line that says how many mothers need a clinician, or no line if none does."""
        return clinician_lines(Version(self.folder, self.version).get(SUMMARY), self.folder)

    def recheck_lines(self) -> list[Line]:
        """Return what the recheck changed, what staff must do about it, and the report's concerns."""
        if self.superseded:
            return [_SUPERSEDED]
        version = Version(self.folder, self.version)
        summary = version.get(SUMMARY)
        return [*self._change_lines(version, summary), *_concern_lines(summary), *clinician_lines(summary, self.folder)]

    def _change_lines(self, version: Version, summary: Summary) -> list[Line]:
        """Return what changed in this version of the week, and what staff must do about it."""
        changes = self.changes
        workbook = path_for_staff(version, Channel.CALL)
        candidates = {
            "Another command changed the list meanwhile.": self.overtaken,
            "An earlier command was interrupted, and its version of the list is now in place.": self.was_resumed,
            "A mother was erased from the list.": changes.erased,
            f"{changes.withdrawn} withdrawn and {changes.added} added.": changes.withdrawn,
            f"Contact details corrected for {changes.corrected}.": changes.corrected,
            f"{changes.reassigned} given to another caller.": changes.reassigned,
        }
        sentences = [sentence for sentence, applies in candidates.items() if applies]
        if sentences:
            sentences.append(f"Give callers the new list, {workbook}, and take back the old one.")
        elif self.is_new:
            sentences.append("The call list stands." if summary.visits else "The list stands.")
        else:
            sentences.append(f"Nothing changed. Callers should have version {self.version}, in {workbook}.")
        if changes.to_the_visits:
            sentences.append(
                f"The list of visits changed, with {changes.visits_withdrawn} withdrawn. Give visitors the new one, "
                f"{path_for_staff(version, Channel.VISIT)}, and take back the old one."
            )
        if changes.follow_up:
            sentences.append(f"{self.folder}/{FOLLOW_UP.name} now lists {summary.follow_up:,}.")
        if changes.review and summary.review:
            sentences.append(f"{self.folder}/{REVIEW} now has {summary.review.rows:,} to decide.")
        if changes.for_staff:
            sentences.append(f"Give staff the new {FOR_STAFF.name}, and take back the old one.")
        if changes.withdrawn:
            sentences.append(
                f"Withdrawn so far: {'; '.join(f'{n} {why}' for why, n in summary.withdrawn_for.items())}."
            )
        sentences.append(f"Version {self.version}: {judge(summary).heading}.")
        lines: list[Line] = [*sentences]
        if self.unused_budget:
            stands = f"The budget of {self.unused_budget:,} was not used: the week already has {summary.budget:,}."
            lines.append(Advice(f"{stands} To add calls,", TopUp()) if self.unused_budget > summary.budget else stands)
        if self.waiting:
            lines.append(Advice(f"{self.waiting} in must_call not on the list. To add them,", TopUp()))
        return lines

    def describe(self, wording: Wording = shell_wording) -> str:
        """Return a description of the week for the user: its version, calls, verdict and files.

        `wording` words any remedy, for the command line or for Airflow.
        """
        version = Version(self.folder, self.version)
        summary = version.get(SUMMARY)
        verdict = judge(summary)
        calls = len(version.get(CALL_LIST))
        earlier = f", after {summary.dialled_earlier:,} from earlier versions" if summary.dialled_earlier else ""
        lists = "" if summary.backfill else " (and .xlsx)"
        lines: list[Line] = [
            f"Version {self.version}: {calls:,} calls{earlier}. {'A replay' if summary.backfill else verdict.heading}.",
            *_concern_lines(summary),
            f"Call list: {self.folder}/{CALL_LIST.name}{lists}",
            f"Report:    {self.folder}/{REPORT}",
        ]
        if any(name.startswith(f"{SHEETS}/") for name in version.names):
            lines.append(f"Sheets:    {self.folder}/{SHEETS}/ (one for each caller)")
        elif version.has(dated := DATED_WORKBOOK.format(self.week)):
            lines.append(f"Sheet:     {self.folder}/{dated}")
        if version.visits:
            visits = len(version.visits.get(CALL_LIST))
            lines.append(f"Visits:    {self.folder}/{name_for(CALL_LIST.name, Channel.VISIT)}{lists}, with {visits:,}")
            lines.append(f"Visitors:  {path_for_staff(version, Channel.VISIT)}")
        if summary.review and summary.review.rows:
            lines.append(f"Review:    {self.folder}/{REVIEW} ({summary.review.rows:,} to decide)")
        if summary.follow_up:
            lines.append(f"Follow up: {self.folder}/{FOLLOW_UP.name} ({summary.follow_up:,} to follow up)")
        if not (self.action.makes_a_list or summary.backfill):
            lines += [_SUPERSEDED] if self.superseded else self._change_lines(version, summary)
        if not self.superseded:
            lines += clinician_lines(summary, self.folder)
        return in_words(lines, wording)
