"""Records of what each stage found. They are stored in audit.json and summary.json, and later weeks read them.

A field has a default if some released format of those files lacks it.
"""

from datetime import date

from pydantic import BaseModel

from scheduler.records.trial import Comparison

REVISED_FOR = 13  # for this many weeks, a late sheet or row still changes a week's outcomes


class Finding(BaseModel, frozen=True, allow_inf_nan=False):
    """The base of the stored records. They are immutable, and their numbers are finite."""


class RosterProfile(Finding, frozen=True):
    """Counts that describe a roster, so that next week's run can notice a suspicious change."""

    rows: int
    enrolled: int
    filled: dict[str, int]  # cells that are not blank, by column
    opted_out: int
    ruled_out: int = 0
    incomes: list[str]


class WeekOutcome(Finding, frozen=True):
    """One week's counts of mothers, each as a list by income label. A count that is not known is None."""

    listed: list[int] | None = None  # on the list's newest version, or dialled from any
    dialled: list[int] | None = None  # this and the next three count only listed mothers
    reached: list[int] | None = None
    missed: list[int] | None = None
    awaited: list[int] | None = None
    enrolled: list[int] | None = None
    observed: list[int] | None = None  # this and the next count only enrolled mothers
    engaged: list[int] | None = None
    places: int = 0  # mothers on any version. If there are fewer later, one was erased
    listeners: int = 0  # engaged ids in the whole call log. If there are more later, rows came late


class WeeklyOutcomes(Finding, frozen=True):
    """The outcomes of earlier weeks, by Monday."""

    labels: list[str]
    weeks: dict[date, WeekOutcome]


class TrialEffect(Finding, frozen=True):
    """A trial's estimate of the engaged weeks that 100 calls add, with its interval. These are None at first."""

    listed: int  # mothers followed, in Faircall's arm
    held_out: int  # mothers followed, in the control arm
    value: float | None = None
    low: float | None = None
    high: float | None = None


class TrialFindings(TrialEffect, frozen=True):
    """A trial's progress and its estimate, overall and by income group."""

    name: str
    compare: Comparison
    weeks: int  # the weeks that have ended
    planned_weeks: int
    ended: bool
    by_income: dict[str, TrialEffect]


class InputFindings(Finding, frozen=True):
    """What the extract stage found in the inputs."""

    reasons: dict[str, int]  # mothers, by the text of their Reason
    warnings: list[str]
    roster: RosterProfile
    fingerprints: dict[str, str]  # of everything that the list is made from
    earlier_lists: dict[date, int] = {}  # the version of each
    missing_lists: list[date] = []  # the weeks whose lists were missing when the run was made
    calls_read: dict[date, int] | None = None  # mothers with a service call in `data`, by week
    hold_files: list[str] = []
    erasure_files: list[str] = []
    follow_up: int = 0  # the number of mothers who need a follow-up
    aftermath: WeeklyOutcomes | None = None
    trial: TrialFindings | None = None
    past_trial: TrialFindings | None = None  # the last result of a trial that is no longer in the settings


class Estimate(Finding, frozen=True):
    """An estimate of the engaged weeks that one call adds, with its interval."""

    ess: float  # effective sample size, in calls
    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str = ""  # why there is no number, or what it rests on


class PastEffects(Finding, frozen=True):
    """The estimated effects of past calls that Faircall drew and that staff chose. None if there were none."""

    randomised: Estimate | None
    staff: Estimate | None

    @property
    def sign_shown(self) -> int:
        """Return 1 if Faircall's own draws show that calls help, -1 if they show harm, and otherwise 0."""
        estimate = self.randomised
        if not estimate or estimate.low is None or estimate.high is None:
            return 0
        return (estimate.low > 0) - (estimate.high < 0)


class Losses(Finding, frozen=True):
    """The log-loss of each listening model on the validation set. None if it is not finite."""

    network: float | None
    fallback: float | None


class FitCheck(Finding, frozen=True):
    """Which listening model was used, and the validation that chose it."""

    used: str  # "network" or "fallback"
    weeks: int  # in the validation set
    log_loss: Losses | None = None


class Tuning(Finding, frozen=True):
    """What the decision-focused tuning changed on the validation set, and whether it was kept."""

    value_change: float
    likelihood_change: float
    kept: bool


class Calibration(Finding, frozen=True):
    """Predicted and observed engagement, summed over the weeks of the validation set.

    The lists are by income label or, in a summary, by the audit's group.
    """

    weeks: list[float]
    predicted: list[float]
    observed: list[float]


class Returns(Finding, frozen=True):
    """The share of silent mothers who picked up again soon after a visit, and the share that was expected."""

    visits: int
    came_back: float  # a share of the visits, like the next three
    expected: float  # the share that would have come back with no visit
    error: float  # the standard error of `added`
    margin: float  # `added` shows an effect only if it is further from 0 than this

    @property
    def added(self) -> float:
        """Return the share of mothers who came back because of the visit."""
        return self.came_back - self.expected

    @property
    def sign_shown(self) -> int:
        """Return 1 if visits are shown to help, -1 if they are shown to harm, and otherwise 0."""
        return (self.added > self.margin) - (self.added < -self.margin)


class ModelFindings(Finding, frozen=True):
    """What the predict stage found: how well the model fits, and what a call is estimated to do."""

    learner: str
    tuning: Tuning | None
    check: FitCheck
    calibration: Calibration
    past_calls: int
    profile: list[float]  # the log-odds that a call adds, week by week
    belief: float = 1.0  # the probability that calls have any effect. It scales the index
    error: float = 0.5  # the standard error of the effect of calls, as a share of that effect
    features: list[str]
    horizon: int  # weeks over which `effect` is counted
    effect: PastEffects
    returns: Returns | None = None  # for visits, in place of `effect`

    @property
    def sign_shown(self) -> int:
        """Return 1 if past calls or visits are shown to help, -1 if they are shown to harm, and otherwise 0."""
        return (self.returns or self.effect).sign_shown


class Bottleneck(Finding, frozen=True):
    """The roster value, such as a language, for which one more caller would add the most engaged weeks."""

    column: str
    value: str
    calls: int  # the extra caller's capacity
    gain: float  # engaged weeks


class TeamFindings(Finding, frozen=True):
    """The size of the call team, and how it limited the list."""

    callers: int
    capacity: int
    unserved: list[int]  # enrolled mothers whom no caller can serve, by the audit's income group
    short: str | None  # why the list is shorter than the budget
    bottleneck: Bottleneck | None


class AllocationFindings(Finding, frozen=True):
    """What the allocate stage found: the list's expected value, and what fairness cost."""

    exploration: float
    fairness: list[float]  # λ for each attribute
    temperature: float
    value: float  # engaged weeks that the list is expected to add
    low: float | None = None  # its 95% interval
    high: float | None = None
    unconstrained_value: float
    unconstrained_calls: list[float]  # by group, with no fairness limit
    curve: list[tuple[float, float, float]]  # λ, KL, value
    remedy: str | None  # what to do if no list can pass the audit, in the words of the report
    would_pass: list[dict[str, float]] = []  # changes of settings, each of which would let a list pass
    team: TeamFindings | None = None  # a recheck updates this and the next two
    must_call: int = 0  # listed mothers whom a clinician asked for
    call_back: int = 0  # listed mothers who were promised a call back
    kept: int = 0  # mothers who were on the list before a top-up, or dialled before a replacement
    excused: bool = False  # only clinicians' requests and kept mothers fail the audit, so the list is published

    @property
    def is_routed(self) -> bool:
        """Return whether anything besides fairness limited the choice of mothers."""
        return bool(self.team or self.must_call or self.call_back or self.kept)


class GroupAudit(Finding, frozen=True):
    """One group's target, floor and calls in the audit."""

    group: str
    members: list[str]  # the roster's labels
    enrolled: int
    eligible: int
    target: float
    floor: int
    shortfall: int  # calls that the group is owed, but has no eligible mothers for
    calls: int


class AttributeAudit(Finding, frozen=True):
    """The audit of one roster column: how far the groups' shares of the list are from their targets."""

    attribute: str
    passed: bool
    kl: float | None  # None where it is infinite
    threshold: float
    groups: list[GroupAudit]
    kl_population: float | None
    calls: int


class Audit(AttributeAudit, frozen=True):
    """The contents of audit.json: the figures for income, with `passed` true only if every attribute passes."""

    other_attributes: list[AttributeAudit]

    @property
    def attributes(self) -> list[AttributeAudit]:
        """Return the audit of each attribute, income first."""
        return [self, *self.other_attributes]
