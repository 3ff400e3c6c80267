"""What a service call does, learnt from the weeks after each one.

A call reaches her with a chance that depends on her columns and her habit. If it does, she responds not at
all, moderately or strongly, with chances that depend on her columns. The response shifts her logits for
several weeks, by a profile that all mothers share. Habit, response and any unrecorded outcome are summed out.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from scheduler.core.model.effect_weights import Weights
from scheduler.core.model.past_calls import LAGS, Calls
from scheduler.core.model.transitions import KINDS, log_chances
from scheduler.core.whittle import whittle_index

DISCOUNT = 0.96  # mMitra's 0.99 a week, and 0.97 because habits and phone numbers do not last
LONGEST = 80  # weeks left, past which the index no longer grows
LOGIT_LIMIT = 3  # a habit's logits count as no more extreme than this
STRENGTHS = torch.tensor([0.0, 1.0, 2.0])  # of response, as multiples of the profile
# Along an axis of "kinds" of call: one that missed her, then one that reached her for each strength.
MISSED = 0
REACHED = slice(1, None)


class Scores(NamedTuple):
    """[row, 1]: the parts of two logits that her columns give."""

    responding: Tensor
    answering: Tensor


@dataclass(frozen=True)
class Effect:
    logits: Tensor  # [habit, state], with no call
    weights: Weights[Tensor]
    precision: Tensor  # of the response weights: how firmly the fit holds them

    def with_response_weights(self, response_weights: Tensor) -> Self:
        return replace(self, weights=self.weights._replace(response_weights=response_weights))

    def shifts(self) -> Tensor:
        """[lag, habit, kind, state]: the logits that a call adds.

        shift = profile[lag] · exp(by_state · state + by_logit · logit + by_habit) · strength[kind]
        """
        w = self.weights
        logits = self.logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
        scale = (w.by_state * torch.arange(2) + w.by_logit * logits + w.by_habit).exp()
        return w.profile[:, None, None, None] * scale[:, None] * torch.cat([w.unanswered, STRENGTHS])[:, None]

    def scores(self, x: Tensor) -> Scores:
        both = x @ torch.stack([self.weights.response_weights, self.weights.answer_weights], 1)
        return Scores(*both.split(1, dim=1))

    def strength_chances(self, scores: Scores) -> Tensor:
        """[row, strength]: binomial, of two tries with the chance q."""
        q = (scores.responding + self.weights.responds).sigmoid()
        return torch.cat([(1 - q) ** 2, 2 * q * (1 - q), q**2], 1)

    def answer_chances(self, scores: Scores) -> Tensor:
        """[row, habit]: that a call reaches her."""
        w = self.weights
        keenness = self.logits.mean(1).clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
        by_habit = w.answers + w.answers_by_logit * keenness + w.answers_by_habit
        return (scores.answering + by_habit).sigmoid()

    def log_likelihood(self, calls: Calls, scores: Scores) -> Tensor:
        """[call]: log Σ P(habit) · P(kind | habit) · P(the weeks after | habit, kind), over the kinds it may be."""
        logits = self.logits[:, None] + self.shifts() + calls.shocks[:, :, None, None, None]
        # [week, lag · transition, kind · habit]
        table = log_chances(logits).permute(0, 1, 4, 3, 2).reshape(len(logits), LAGS * KINDS, -1)
        paths = torch.bmm(calls.steps, table[calls.weeks]).exp().view(len(calls.x), 1 + len(STRENGTHS), -1)
        strengths = self.strength_chances(scores)
        answers = self.answer_chances(scores)
        reached = (paths[:, REACHED] * strengths[..., None]).sum(1) * answers * calls.maybe_reached
        missed = paths[:, MISSED] * (1 - answers) * calls.maybe_missed
        return (((reached + missed) * calls.habits).sum(1) + 1e-30).log()

    def lifts(self) -> Tensor:
        """[lag, her state now, habit, kind]: the chance of engaging that the call adds directly in that week."""
        plain = self.logits.sigmoid()[:, None]
        engaged = torch.arange(2.0)[:, None, None]  # the chance that she enters the week engaged
        found = []
        for boosted in (self.logits[:, None] + self.shifts()).sigmoid():
            found.append(_over_states(boosted - plain, engaged))
            engaged = _over_states(boosted, engaged)
        return torch.stack(found)

    def indices(self, discount: float = DISCOUNT) -> Tensor:
        """[weeks left, state, habit, kind]: Σ discount^lag · the Whittle index of that week's lift."""
        plain = self.logits.sigmoid()[:, None, :, None]
        is_call = torch.tensor([[0.0, 1.0]] * 2)  # [state, action]
        engage = plain + self.lifts()[..., None, None] * is_call
        lags = torch.arange(LAGS).view(-1, 1, 1, 1)
        left = torch.arange(LONGEST + 1).view(-1, 1, 1, 1, 1) - lags
        index, _same = whittle_index(engage, discount, left).unbind(-1)  # both states were given one lift
        return (discount**lags * index).sum(1)

    def by_strength(self, table: Tensor, habits: Tensor, scores: Scores) -> Tensor:
        """[row, strength]: the mean of table[row, habit, kind] over habit and answering."""
        answers = self.answer_chances(scores)
        missed = (habits * (1 - answers) * table[..., MISSED]).sum(1, keepdim=True)
        return missed + ((habits * answers)[..., None] * table[..., REACHED]).sum(1)

    def mean(self, by_strength: Tensor, scores: Scores) -> Tensor:
        return (by_strength * self.strength_chances(scores)).sum(1)


def _over_states(values: Tensor, engaged: Tensor) -> Tensor:
    """The mean of values[..., state], for one who is engaged with that chance."""
    if_silent, if_engaged = values.unbind(-1)
    return torch.lerp(if_silent, if_engaged, engaged)
