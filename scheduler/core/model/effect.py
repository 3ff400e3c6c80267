"""What a service call does, learnt from the weeks after each one. docs/model.md derives it.

A call reaches her with a chance that depends on her columns and her habit. If it does, she responds in one of five
ways, with chances that depend on her columns. Each way moves the logits of her habit for some weeks. Habit, response
and any unrecorded outcome are summed out.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from scheduler.core.model.effect_weights import RESPONSES, Weights
from scheduler.core.model.past_calls import LAGS, Calls
from scheduler.core.model.transitions import log_chances
from scheduler.core.whittle import whittle_index

DISCOUNT = 0.96  # mMitra's 0.99 a week, and 0.97 because habits and phone numbers do not last
LONGEST = 80  # weeks left, past which the index no longer grows
LOGIT_LIMIT = 3  # a habit's logits count as no more extreme than this
PUT_OFF_LOGITS = -3.0  # added in the week of a call that puts her off
WOKEN_LOGIT = 4.0  # of engaging in the week of a call that wakes her, whatever her habit
# Positions on an axis of "kinds" of call: first a call that missed her, then one that reached her for each of
# RESPONSES.
MISSED = 0
REACHED = slice(1, None)

_OPENNESS = torch.tensor([response.openness for response in RESPONSES])
_IN_FIRST_WEEK = (torch.arange(LAGS) == 0).float()[:, None, None]


class Scores(NamedTuple):
    """What a mother's columns add to her openness to a call, and to her logit of answering. Each is [row, 1]."""

    responding: Tensor
    answering: Tensor


@dataclass(frozen=True)
class Effect:
    """The fitted model of what a service call does."""

    chains: Tensor  # [habit, state]: logits with no call, the dormant habit last
    weights: Weights[Tensor]
    precision: Tensor  # the posterior precision matrix of the response weights
    belief: float = 1.0  # the chance that calls do anything at all
    error: float = 0.5  # the standard error of the effect's size, as a share of it

    def with_response_weights(self, response_weights: Tensor) -> Self:
        """Return a copy with other weights for the columns that say how a mother responds."""
        return replace(self, weights=self.weights._replace(response_weights=response_weights))

    @cached_property
    def logits(self) -> Tensor:
        """Return [habit, state]: the logits of engaging with no call.

        The dormant habit's logit after an engaged week is a weight of the effect, because only calls show how long a
        dormant mother listens once she is woken.
        """
        after_silent, _ = self.chains[-1]
        return torch.cat([self.chains[:-1], torch.cat([after_silent[None], self.weights.revived])[None]])

    @cached_property
    def shifts(self) -> Tensor:
        """Return [lag, habit, kind, state]: the logits that a call adds, `lag` weeks after it."""
        w = self.weights
        logits = self.logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
        usual = w.profile[:, None, None] * (w.by_state * torch.arange(2) + w.by_logit * logits + w.by_habit).exp()
        waking = _IN_FIRST_WEEK * (WOKEN_LOGIT - self.logits).clamp(min=0) + w.after_waking[:, None, None]
        by_response = {
            "put_off": (_IN_FIRST_WEEK * PUT_OFF_LOGITS).expand_as(usual),
            "unmoved": torch.zeros_like(usual),
            "nudged": usual,
            "stirred": 2 * usual,
            "woken": waking,
        }
        return torch.stack([w.unanswered * usual, *(by_response[response.name] for response in RESPONSES)], 2)

    def scores(self, x: Tensor) -> Scores:
        """Return each row's two scores, from `x[row, column]`, the columns that the effect reads."""
        # A matrix-vector product rounds differently depending on memory alignment. This matrix product is repeatable.
        both = x @ torch.stack([self.weights.response_weights, self.weights.answer_weights], 1)
        return Scores(*both.split(1, dim=1))

    def response_chances(self, scores: Scores) -> Tensor:
        """Return [row, response]: the chance of each response, which is softmax(responses + openness · her score)."""
        logits = self.weights.responses[:, None] + _OPENNESS[:, None] * scores.responding.T
        return logits.softmax(0).T.contiguous()  # five times faster than along a short last axis

    def answer_chances(self, scores: Scores) -> Tensor:
        """Return [row, habit]: the chance that a call reaches her, if she has that habit."""
        w = self.weights
        keenness = self.chains.mean(1).clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
        by_habit = w.answers + w.answers_by_logit * keenness + w.answers_by_habit
        return (scores.answering + by_habit).sigmoid()

    def first_week(self, reached: Tensor, missed: Tensor, state: Tensor) -> Tensor:
        """Return [row, response]: her chance of engaging in the week of the call.

        `reached[row, habit]` is the chance that she has that habit and the call reaches her, and `missed` is the chance
        that she has it and the call does not. `state[row]` says whether she was engaged before the call.
        """
        engage = (self.logits[:, None] + self.shifts[0]).sigmoid()  # [habit, kind, state]

        def over_habits(by_kind: Tensor) -> Tensor:
            return reached @ by_kind[:, REACHED] + missed @ by_kind[:, [MISSED]]

        if_silent, if_engaged = map(over_habits, engage.unbind(-1))
        return torch.where(state[:, None], if_engaged, if_silent)

    def log_likelihood(self, calls: Calls, scores: Scores) -> Tensor:
        """Return the log-likelihood of the weeks after each call.

            log Σ P(habit) · P(kind | habit) · P(the weeks after | habit, kind)

        The sum is over habits, and over the kinds of call that fit the recorded outcome. The first week's odds are then
        multiplied by exp(nudge), so that with no effect they are the network's own.
        """
        plain = self.logits + calls.shocks[:, :, None, None]  # [week, lag, habit, state]
        # [week, lag · transition, kind, habit]
        table = log_chances(plain[:, :, :, None] + self.shifts).permute(0, 1, 4, 3, 2).flatten(1, 2)

        def paths(kinds: Tensor) -> Tensor:
            """Return [call, kind, habit]: the chance of the weeks that followed, for a slice of the table's kinds."""
            by_block = kinds.flatten(2).index_select(0, calls.weeks)
            return torch.bmm(calls.steps, by_block).exp_().view(len(calls.x), *kinds.shape[2:])

        responses = self.response_chances(scores)
        reached = calls.habits * self.answer_chances(scores)
        missed = calls.habits - reached
        if_reached = ((paths(table[:, :, REACHED]) * reached[:, None]).sum(2) * responses).sum(1)
        if_missed = (paths(table[:, :, [MISSED]]).squeeze(1) * missed).sum(1)
        chance = if_reached * calls.maybe_reached + if_missed * calls.maybe_missed
        engages = (self.first_week(reached, missed, calls.state) * responses).sum(1)
        return (chance + 1e-30).log() - (calls.nudge.expm1() * engages).log1p()

    def lifts(self) -> Tensor:
        """Return [lag, her state now, habit, kind]: the chance of engaging that a call adds directly in that week."""
        plain = self.logits.sigmoid()[:, None]
        engaged = torch.arange(2.0)[:, None, None]  # the chance that she enters the week engaged
        by_lag = []
        for boosted in (self.logits[:, None] + self.shifts).sigmoid():
            by_lag.append(_over_states(boosted - plain, engaged))
            engaged = _over_states(boosted, engaged)
        return torch.stack(by_lag)

    def indices(self, discount: float = DISCOUNT) -> Tensor:
        """Return [weeks left, state, habit, kind]: Σ discount^lag · the Whittle index of that week's lift."""
        plain = self.logits.sigmoid()[:, None, :, None]
        is_call = torch.tensor([[0.0, 1.0]] * 2)  # [state, action]
        engage = plain + self.lifts()[..., None, None] * is_call
        lags = torch.arange(LAGS).view(-1, 1, 1, 1)
        left = torch.arange(LONGEST + 1).view(-1, 1, 1, 1, 1) - lags
        index, _same = whittle_index(engage, discount, left).unbind(-1)  # both states were given one lift
        return (discount**lags * index).sum(1)

    def mean(self, by_response: Tensor, scores: Scores) -> Tensor:
        """Return each row's mean of `by_response[row, response]`, weighted by her chance of each response."""
        return (by_response * self.response_chances(scores)).sum(1)


def _over_states(values: Tensor, engaged: Tensor) -> Tensor:
    """Return the mean of `values[..., state]`, for a mother who is engaged with the chance `engaged`."""
    if_silent, if_engaged = values.unbind(-1)
    return torch.lerp(if_silent, if_engaged, engaged)
