"""What each stage found out. These records go into audit.json and summary.json, which later weeks read back.

A field with a default is one that some released format lacks.
"""

from datetime import date

from pydantic import BaseModel

from scheduler.records.trial import Comparison

REVISED_FOR = 13  # weeks, in which a sheet or a row that comes late still changes the tables


class Finding(BaseModel, frozen=True, allow_inf_nan=False):
    pass


class RosterProfile(Finding, frozen=True):
    """What next week's roster is compared with."""

    rows: int
    enrolled: int
    filled: dict[str, int]  # cells, by column
    opted_out: int
    ruled_out: int = 0
    incomes: list[str]


class WeekOutcome(Finding, frozen=True):
    """One week's mothers by label. None where it is not known."""

    listed: list[int] | None = None  # on the list's newest version, or dialled from any
    dialled: list[int] | None = None  # of those, as are the next three
    reached: list[int] | None = None
    missed: list[int] | None = None
    awaited: list[int] | None = None
    enrolled: list[int] | None = None
    observed: list[int] | None = None  # of those, as is the next
    engaged: list[int] | None = None
    places: int = 0  # mothers on any version. If there are fewer later, one was erased
    listeners: int = 0  # engaged ids in the whole call log. If there are more later, rows came late


class WeeklyOutcomes(Finding, frozen=True):
    """What came of the weeks before."""

    labels: list[str]
    weeks: dict[date, WeekOutcome]


class TrialEffect(Finding, frozen=True):
    """Engaged weeks that 100 calls have added. None until there is an estimate."""

    listed: int  # mothers followed, in Faircall's arm
    held_out: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


class TrialFindings(TrialEffect, frozen=True):
    name: str
    compare: Comparison
    weeks: int  # that are over
    planned_weeks: int
    ended: bool
    by_income: dict[str, TrialEffect]


class InputFindings(Finding, frozen=True):
    reasons: dict[str, int]  # mothers, by the text of their Reason
    warnings: list[str]
    roster: RosterProfile
    fingerprints: dict[str, str]  # of everything that the list is made from
    earlier_lists: dict[date, int] = {}  # the version of each
    missing_lists: list[date] = []  # that the run went on without
    calls_read: dict[date, int] | None = None  # mothers with a service call in `data`, by week
    hold_files: list[str] = []
    erasure_files: list[str] = []
    follow_up: int = 0  # mothers
    aftermath: WeeklyOutcomes | None = None
    trial: TrialFindings | None = None
    past_trial: TrialFindings | None = None  # the last result of one that is no longer in the settings


class Estimate(Finding, frozen=True):
    """Engaged weeks that one call adds."""

    ess: float  # the effective number of calls behind it
    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str = ""  # why there is no number, or what it rests on


class PastEffects(Finding, frozen=True):
    """What past calls did. None where there are none of that kind."""

    randomised: Estimate | None
    staff: Estimate | None

    @property
    def sign_shown(self) -> int:
        """1 if Faircall's own draws show that calls help, -1 if they show harm, and otherwise 0."""
        found = self.randomised
        return 0 if not found or found.low is None or found.high is None else (found.low > 0) - (found.high < 0)


class Losses(Finding, frozen=True):
    """Log-loss on held-out weeks. None where it is not finite."""

    network: float | None
    fallback: float | None


class FitCheck(Finding, frozen=True):
    used: str  # "network" or "fallback"
    weeks: int  # held out
    log_loss: Losses | None = None


class Tuning(Finding, frozen=True):
    """How held-out mothers judged the decision-focused tuning."""

    value_change: float
    likelihood_change: float
    kept: bool


class Calibration(Finding, frozen=True):
    """Sums over held-out weeks, by income label or, in a summary, by the audit's group."""

    weeks: list[float]
    predicted: list[float]
    observed: list[float]


class Returns(Finding, frozen=True):
    """How many silent mothers picked up again soon after a visit."""

    visits: int
    came_back: float  # a share, as are the next three
    expected: float  # with no visit
    error: float
    margin: float  # that the difference must pass

    @property
    def added(self) -> float:
        return self.came_back - self.expected

    @property
    def sign_shown(self) -> int:
        return (self.added > self.margin) - (self.added < -self.margin)


class ModelFindings(Finding, frozen=True):
    learner: str
    tuning: Tuning | None
    check: FitCheck
    calibration: Calibration
    past_calls: int
    profile: list[float]  # the log-odds that a call adds, week by week
    belief: float = 1.0  # the chance that calls do anything, by which the index is scaled
    error: float = 0.5  # the standard error of their effect, as a share of it
    features: list[str]
    horizon: int  # weeks over which `effect` is counted
    effect: PastEffects
    returns: Returns | None = None  # in place of that, for visits

    @property
    def sign_shown(self) -> int:
        return (self.returns or self.effect).sign_shown


class Bottleneck(Finding, frozen=True):
    """Where one more caller would add the most."""

    column: str
    value: str
    calls: int  # her capacity
    gain: float  # engaged weeks


class TeamFindings(Finding, frozen=True):
    callers: int
    capacity: int
    unserved: list[int]  # enrolled mothers whom no caller can serve, by the audit's income group
    short: str | None  # why the list is shorter than the budget
    bottleneck: Bottleneck | None


class AllocationFindings(Finding, frozen=True):
    exploration: float
    fairness: list[float]  # λ for each attribute
    temperature: float
    value: float  # engaged weeks that the list is expected to add
    low: float | None = None  # its 95% interval
    high: float | None = None
    unconstrained_value: float
    unconstrained_calls: list[float]  # by group, with no fairness limit
    curve: list[tuple[float, float, float]]  # λ, KL, value
    remedy: str | None  # for a list that cannot pass, in the words of the report
    would_pass: list[dict[str, float]] = []  # with any one of these groups of settings
    team: TeamFindings | None = None  # this and the next two are brought up to date by a recheck
    must_call: int = 0  # mothers on the list
    call_back: int = 0  # the same
    kept: int = 0  # mothers who were on the list before a top-up, or dialled before a replacement
    excused: bool = False  # those two kinds alone break the audit, so the list goes out all the same

    @property
    def is_routed(self) -> bool:
        """Whether more than fairness limited the choice."""
        return bool(self.team or self.must_call or self.call_back or self.kept)


class GroupAudit(Finding, frozen=True):
    group: str
    members: list[str]  # the roster's labels
    enrolled: int
    eligible: int
    target: float
    floor: int
    shortfall: int  # calls that it is owed, and has no eligible mothers for
    calls: int


class AttributeAudit(Finding, frozen=True):
    attribute: str
    passed: bool
    kl: float | None  # None where it is infinite
    threshold: float
    groups: list[GroupAudit]
    kl_population: float | None
    calls: int


class Audit(AttributeAudit, frozen=True):
    """audit.json: income's figures, with `passed` true only if every attribute passes."""

    other_attributes: list[AttributeAudit]

    @property
    def attributes(self) -> list[AttributeAudit]:
        return [self, *self.other_attributes]
