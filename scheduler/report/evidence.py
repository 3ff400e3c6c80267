"""Answers the question "Do calls help?" from the best evidence available."""

from dataclasses import dataclass

from scheduler.records.findings import Estimate, TrialFindings
from scheduler.records.summary import Summary
from scheduler.records.trial import Comparison
from scheduler.report.figures import plural, signed

AGAINST = {
    Comparison.NO_CALLS: "no calls",
    Comparison.RANDOM: "calls at random",
    Comparison.ROUND_ROBIN: "calls in turn",
    Comparison.STAFF: "staff's own choice",
}
TOO_EARLY = "Too early to tell."
_PER_CALLS = 100


@dataclass(frozen=True)
class EvidenceSummary:
    """What one source of evidence shows, as a heading and a sentence with the figures."""

    sign: int  # 1 if it shows a gain, -1 if it shows a loss, and otherwise 0
    heading: str
    figures: str
    is_randomised: bool = True


def _sign(low: float, high: float) -> int:
    return (low > 0) - (high < 0)


def of_trial(trial: TrialFindings) -> EvidenceSummary:
    """Return what a trial shows about the effect of calls."""
    against = AGAINST[trial.compare]
    if trial.value is None or trial.low is None or trial.high is None:
        return EvidenceSummary(0, TOO_EARLY, f"The trial {trial.name} has followed too few mothers for an estimate.")
    sign = _sign(trial.low, trial.high)
    headings = {1: f"Faircall's calls did better than {against}.", -1: f"Faircall's calls did worse than {against}."}
    figures = (
        f"In the trial {trial.name}, 100 calls changed engaged weeks by {signed(trial.value)} against {against} "
        f"(95% interval: {signed(trial.low)} to {signed(trial.high)})."
    )
    return EvidenceSummary(
        sign, headings.get(sign, "The trial ended with no proven difference." if trial.ended else TOO_EARLY), figures
    )


def _of_past_calls(estimate: Estimate | None, weeks: int, is_randomised: bool) -> EvidenceSummary | None:
    if not estimate or estimate.value is None or estimate.low is None or estimate.high is None:
        return None
    sign = _sign(estimate.low, estimate.high)
    value, low, high = (signed(_PER_CALLS * figure) for figure in (estimate.value, estimate.low, estimate.high))
    source = (
        "Where Faircall drew by lot" if is_randomised else "Where staff chose, against similar mothers with no call"
    )
    figures = (
        f"{source}, 100 calls changed engaged weeks by {value} over the next {plural(weeks, 'week')} "
        f"(99% interval: {low} to {high})."
    )
    if not is_randomised:
        figures += " That is not randomised, and is wrong if staff chose on something that the data does not show."
    gain = "Calls help." if is_randomised else "Mothers who were called listened more."
    return EvidenceSummary(sign, {1: gain, -1: "Calls may do harm."}.get(sign, TOO_EARLY), figures, is_randomised)


def answers(summary: Summary) -> list[EvidenceSummary]:
    """Return what each source of evidence shows, with the best answer first.

    The best is the trial if it shows a gain or a loss, and next Faircall's own draws if they do. Calls that staff chose
    come first only if neither of those has an estimate.
    """
    model = summary.model
    trial = summary.trial or summary.past_trial
    sources = [
        of_trial(trial) if trial and trial.value is not None else None,
        _of_past_calls(model.effect.randomised, model.horizon, is_randomised=True),
        _of_past_calls(model.effect.staff, model.horizon, is_randomised=False),
    ]
    ranked = sorted(filter(None, sources), key=lambda source: (not source.is_randomised, not source.sign))
    if trial and trial.value is None:
        ranked.append(of_trial(trial))
    notes = (estimate.note for estimate in (model.effect.randomised, model.effect.staff) if estimate)
    return ranked or [
        EvidenceSummary(0, TOO_EARLY, next(notes, "There are no past calls with enough weeks after them."))
    ]


def headline(summary: Summary) -> tuple[EvidenceSummary, EvidenceSummary | None]:
    """Return the best answer, and the trial's result if there is a trial and it is not that answer."""
    best, *_others = answers(summary)
    trial = summary.trial or summary.past_trial
    return best, of_trial(trial) if trial and of_trial(trial) != best else None
