"""One answer to "Do calls help?", from the best evidence that there is."""

from dataclasses import dataclass

from scheduler.records.findings import Estimate, TrialFindings
from scheduler.records.trial import Comparison
from scheduler.report.figures import plural, signed
from scheduler.store.formats import Summary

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
    sign: int  # 1 if it shows a gain, -1 if it shows a loss, and otherwise 0
    heading: str
    figures: str
    is_randomised: bool = True


def _sign(low: float, high: float) -> int:
    return (low > 0) - (high < 0)


def of_trial(trial: TrialFindings) -> EvidenceSummary:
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


def _of_past_calls(found: Estimate | None, weeks: int, is_randomised: bool) -> EvidenceSummary | None:
    if not found or found.value is None or found.low is None or found.high is None:
        return None
    sign = _sign(found.low, found.high)
    value, low, high = (signed(_PER_CALLS * figure) for figure in (found.value, found.low, found.high))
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
    """Return what each source shows, with the one that answers the question first.

    That is the first of a trial and Faircall's own draws to prove something. Calls that staff chose speak only if
    neither has an estimate.
    """
    model = summary.model
    trial = summary.trial or summary.past_trial
    found = [
        of_trial(trial) if trial and trial.value is not None else None,
        _of_past_calls(model.effect.randomised, model.horizon, is_randomised=True),
        _of_past_calls(model.effect.staff, model.horizon, is_randomised=False),
    ]
    ranked = sorted(filter(None, found), key=lambda one: (not one.is_randomised, not one.sign))
    if trial and trial.value is None:
        ranked.append(of_trial(trial))
    notes = (one.note for one in (model.effect.randomised, model.effect.staff) if one)
    return ranked or [
        EvidenceSummary(0, TOO_EARLY, next(notes, "There are no past calls with enough weeks after them."))
    ]


def headline(summary: Summary) -> tuple[EvidenceSummary, EvidenceSummary | None]:
    """Return the answer and, if there is a trial that is not the answer, what that shows."""
    best, *_others = answers(summary)
    trial = summary.trial or summary.past_trial
    return best, of_trial(trial) if trial and of_trial(trial) != best else None
