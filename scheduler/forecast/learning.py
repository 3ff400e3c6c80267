"""What a weekly run and an evaluation both learn from some of the mothers."""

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
from scheduler.core.offpolicy.past_effects import weigh
from scheduler.records.arrays import Array
from scheduler.records.findings import FitCheck, PastEffects
from scheduler.records.week import Cohort, Standard

DECISIONS = 10_000  # of each kind, for tuning and for the estimate of what calls did
TUNING_CALLS = 200  # fewer cannot say anything about a policy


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
        return self.calls is not None and bool(self.decisions.acted.sum() >= TUNING_CALLS)


def learn(cohort: Cohort, among: Array, rng: np.random.Generator) -> FittedParts:
    listening, validation, check = fitting.fit_listening(Features(cohort), among, rng)
    effect, calls = fitting.fit_effect(listening, among, rng)
    past_effects, belief, error = weigh(listening, cohort.draws, among, DECISIONS, rng)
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


def income_groups(cohort: Cohort, standard: Standard) -> Array:
    """[mother]: her group in the audit."""
    return standard.of_label[cohort.roster.attributes["income_bracket"].codes]


def goal_for(cohort: Cohort, standard: Standard, data: Decisions, scores: Array) -> tuning.Objective:
    """The value of calling this week's share of the eligible, with no fairness term yet."""
    groups = income_groups(cohort, standard)[data.mothers]
    return tuning.objective(data, scores, groups, standard.target, share=standard.budget / cohort.eligible.sum())
