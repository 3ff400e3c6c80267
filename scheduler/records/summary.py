"""The counts behind a week's report, as summary.json stores them."""

from datetime import date
from typing import Literal

from pydantic import Field, JsonValue

from scheduler.records.findings import AllocationFindings, Audit, Finding, InputFindings, ModelFindings


class ListOutcomes(Finding, frozen=True):
    """What happened to the mothers on each week's list, as counts by [group][week]."""

    dialled: list[list[int]]
    reached: list[list[int]]
    missed: list[list[int]]  # known not to have been reached
    awaited: list[list[int]]  # no row says whether she was dialled


class WeeklyCounts(Finding, frozen=True):
    """Mothers by [group][week], starting with the week just ended."""

    enrolled: list[list[int]]
    observed: list[list[int]]
    engaged: list[list[int]]
    listed: list[list[int]]  # on the newest version or dialled from any; with no `of_list`, on any version
    attempted: list[list[int]]  # whether listed or not, as are the next two
    reached: list[list[int]]
    missed: list[list[int]] | None = None
    of_list: ListOutcomes | None = None


class LabelShare(Finding, frozen=True):
    """What a list gives to the mothers with one income label."""

    calls: int
    added: float  # engaged weeks, as forecast


class Coverage(Finding, frozen=True):
    """Enrolled mothers by group, and by the number of weeks in which anyone dialled them."""

    never: list[int]
    once: list[int]
    repeatedly: list[int]
    unknown: list[int]  # no call is recorded, but she was on a sheet that is not back


class Served(Finding, frozen=True):
    """What staff did in the last quarter, from a list or not. Several attempts in one week count once."""

    calls: int
    visits: int
    mothers: int  # who were reached by either


class Alternative(Finding, frozen=True):
    """The targets under another setting."""

    setting: str  # as it would be typed
    calls: list[float]  # by group


class Change(Finding, frozen=True):
    """How a list differs from the one that callers had before. Counts are of mothers."""

    by: Literal["replacement", "recheck", "top-up"]
    dropped: int
    added: int
    corrected: int
    reassigned: int = 0


class Waiting(Finding, frozen=True):
    """Counts of the rows on the review sheet that wait for a decision."""

    rows: int = 0
    kept_from_calls: int = 0  # mothers who would be eligible but for a note
    longest_wait: int = 0  # days


class ReviewQueue(Waiting, frozen=True):
    """The open questions on a week's review sheet."""

    need_a_clinician: int = 0  # mothers
    is_a_backlog: bool = False
    by_label: dict[str, Waiting] = Field(default_factory=dict)  # of income


class Summary(InputFindings, frozen=True):
    """The counts behind a week's report. Lists by group follow the audit's groups."""

    week: date
    backfill: bool
    product_version: str
    settings: dict[str, JsonValue]
    audit: Audit
    unnamed: list[list[str]]  # for each attribute, the labels that too few mothers have to be printed
    income_order: tuple[str, ...] = ()  # the setting
    allocation: AllocationFindings
    model: ModelFindings
    weeks: WeeklyCounts
    outcomes_noted: bool
    calls_made: tuple[list[int], list[int]] | None  # in a backfill: attempted and reached in the week itself
    withdrawn: int = 0  # by rechecks
    withdrawn_for: dict[str, int] = Field(default_factory=dict)  # the same, by reason
    corrected: int = 0
    served: Served | None = None
    by_label: dict[str, LabelShare] | None = None
    added_earlier: dict[date, list[float]] = Field(default_factory=dict)  # each recent list's forecast, by group
    coverage: Coverage | None = None
    alternatives: list[Alternative] = Field(default_factory=list)
    as_drawn: Audit | None = None  # before any recheck withdrew a mother
    change: Change | None = None  # the latest
    topped_up: bool = False  # if so, the forecast is for the list after the top-up
    list_stands: bool = False  # a blocked replacement leaves the published list as it is
    dialled_earlier: int = 0  # mothers whom the audit counts because they were dialled before they left the list
    rows: int | None = None  # of the list, when it was written. If it has fewer now, a mother was erased
    over_budget: int = 0  # calls by which must_call took the week past its budget
    review: ReviewQueue | None = None
    visits: "Summary | None" = None  # the same for the list of visits, where the week has one or the audit blocked it

    @property
    def budget(self) -> int:
        """The number of calls that the settings allowed."""
        return int(str(self.settings["budget"]))

    @property
    def has_list(self) -> bool:
        """Whether a list was published.

        A published list can fail the audit only after a recheck, or because of mothers who must be called.
        """
        return self.audit.passed or self.as_drawn is not None or self.withdrawn > 0 or self.allocation.excused
