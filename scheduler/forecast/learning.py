"""The fitting that a weekly run and an evaluation share."""

from dataclasses import dataclass, replace

import numpy as np

from scheduler.core import tuning
from scheduler.core.model import fitting
from scheduler.core.model.effect import Effect
from scheduler.core.model.features import Features
from scheduler.core.model.habit_training import Examples
from scheduler.core.model.listening import ListeningModel, View
from scheduler.core.model.past_calls import Calls
from scheduler.core.offpolicy import decisions
from scheduler.core.offpolicy.annotator import Annotator
from scheduler.core.offpolicy.decisions import Decisions
from scheduler.core.offpolicy.past_effects import weigh_evidence
from scheduler.records.arrays import Flags, Floats, Integers
from scheduler.records.findings import FitCheck, PastEffects
from scheduler.records.week import Cohort, Standard

DECISIONS = 10_000  # past decisions of each kind that are sampled, for tuning and for the estimate of what calls did
TUNING_CALLS = 200  # the fewest past calls for tuning. Fewer say nothing about a policy


@dataclass(frozen=True)
class FittedParts:
    """The model before any tuning, and a sample of past decisions to tune it on."""

    listening: ListeningModel
    validation: Examples
    check: FitCheck
    effect: Effect
    calls: Calls | None
    past_effects: PastEffects
    annotate: Annotator
    decisions: Decisions
    view: View  # of each decision's mother, at the start of its week

    @property
    def can_tune(self) -> bool:
        """Return whether there are enough past calls for decision-focused tuning."""
        return self.calls is not None and bool(self.decisions.acted.sum() >= TUNING_CALLS)


def learn(cohort: Cohort, among: Flags, rng: np.random.Generator) -> FittedParts:
    """Fit the model, without tuning, on the mothers flagged in `among`."""
    listening, validation, check = fitting.fit_listening(Features(cohort), among, rng)
    effect, calls = fitting.fit_effect(listening, among, rng)
    past_effects, belief, error = weigh_evidence(listening, cohort.draws, among, DECISIONS, rng)
    effect = replace(effect, belief=belief, error=error)
    draws = decisions.sample(cohort.log, cohort.draws, among, DECISIONS, rng)
    view = listening.view(draws.mothers, draws.ago + 1)
    annotate = Annotator(listening, effect, draws, view)
    return FittedParts(
        listening=listening,
        validation=validation,
        check=check,
        effect=effect,
        calls=calls,
        past_effects=past_effects,
        annotate=annotate,
        decisions=annotate(draws, view),
        view=view,
    )


def income_groups(cohort: Cohort, standard: Standard) -> Integers:
    """Return each roster mother's group in the `standard` for income."""
    return standard.of_label[cohort.roster.attributes["income_bracket"].codes]


def goal_for(cohort: Cohort, standard: Standard, data: Decisions, scores: Floats) -> tuning.Objective:
    """Return the tuning objective: the value of calling this week's share of the eligible, with no fairness term.

    `scores` has the untuned index of each row of `data`.
    """
    groups = income_groups(cohort, standard)[data.mothers]
    return tuning.objective(data, scores, groups, standard.target, share=standard.budget / cohort.eligible.sum())
