"""Simulated worlds from published papers, four variations of our own, and a trial that knows what each call gains.

Each mother is a Markov chain with `chances[mother, state, action, next state]`. State 0 is the least engaged, and
her reward is state / (states - 1). A call on Monday acts on the step from last week's state to this week's.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

NO_CALL, CALL = 0, 1
SILENT, ENGAGED = 0, 1
LOST, PERSUADABLE, SELF_MOTIVATED = 0, 1, 2

WEEKS_COUNTED_AFTER = 30  # past the trial's end, in a call's gain
BISECTIONS = 40  # of a Whittle index: at a discount of 0.96, they leave an error under 1e-10

# Seconds in the call log, [state, side of a fair coin]. A persuadable mother counts as engaged half of the time.
TWO_STATE_SECONDS = np.array([[0, 0], [60, 60]])
THREE_STATE_SECONDS = np.array([[0, 0], [10, 45], [120, 120]])

KILLIAN_SITES = np.array(["A", "B", "C"])
KILLIAN_SHARES = (0.2, 0.2, 0.6)
KILLIAN_STAYS_MOTIVATED = 0.5
KILLIAN_STAYS_LOST = 0.6
KILLIAN_LOST_IF_LEFT = np.array([0.75, 0.6, 0.6])  # by site
KILLIAN_MOTIVATED_IF_CALLED = np.array([0.75, 0.4, 0.25])  # by site
KILLIAN_SPREAD = 0.2  # of the distance from a mean chance to 0 or 1, whichever is nearer
KILLIAN_LIMITS = (0.001, 0.999)

WANG_LEAST_LIFT = 0.1
WANG_HIDDEN_WIDTHS = (64, 64)
WANG_COLUMNS = 16
WANG_NOISE = 0.1  # a standard deviation

HARMED_SHARE = 0.3
NUMERIC_COLUMNS = 6


@dataclass(frozen=True)
class Mothers:
    chances: np.ndarray  # [mother, state, action, next state]
    columns: pd.DataFrame  # what the roster shows of each
    seconds: np.ndarray  # what the call log shows of each state


@dataclass(frozen=True)
class Design:
    mothers: int = 4000
    history: int = 12  # weeks of log before the first call
    weeks: int = 20
    budget: int = 80  # calls a week
    rest_weeks: int = 4


def two_state_chances(engage):
    """From `engage[mother, state, action]`, her chance of being engaged next."""
    return np.stack([1 - engage, engage], axis=-1)


def _two_state_mothers(engage, columns):
    return Mothers(
        chances=two_state_chances(engage),
        columns=pd.DataFrame(columns, index=range(len(engage))),
        seconds=TWO_STATE_SECONDS,
    )


def killian(size, rng):
    """Killian et al. 2023, Equitable Restless Multi-Armed Bandits: three states, and three groups that differ."""
    site = rng.choice(len(KILLIAN_SITES), size, p=KILLIAN_SHARES)
    chances = np.zeros((size, 3, 2, 3))

    def draw(state, action, target, mean):
        """She goes to `target` with a chance of about `mean`, and is otherwise persuadable."""
        spread = KILLIAN_SPREAD * np.minimum(mean, 1 - mean)
        chance = rng.normal(mean, spread, size).clip(*KILLIAN_LIMITS)
        chances[:, state, action, target] = chance
        chances[:, state, action, PERSUADABLE] = 1 - chance

    for action in (NO_CALL, CALL):
        draw(SELF_MOTIVATED, action, SELF_MOTIVATED, KILLIAN_STAYS_MOTIVATED)
        draw(LOST, action, LOST, KILLIAN_STAYS_LOST)
    draw(PERSUADABLE, NO_CALL, LOST, KILLIAN_LOST_IF_LEFT[site])
    draw(PERSUADABLE, CALL, SELF_MOTIVATED, KILLIAN_MOTIVATED_IF_CALLED[site])
    return Mothers(chances=chances, columns=pd.DataFrame({"site": KILLIAN_SITES[site]}), seconds=THREE_STATE_SECONDS)


def _random_layer(inputs, width, rng):
    """Glorot-uniform weights, and no bias."""
    limit = np.sqrt(6 / (inputs.shape[1] + width))
    return inputs @ rng.uniform(-limit, limit, (inputs.shape[1], width))


def wang(size, rng):
    """Wang et al. 2023, on decision-focused learning: the roster is a noisy, scrambled view of her chances."""
    # A sorted pair is uniform on a triangle. Shifted, that is the part of the square where the lift is enough.
    engage = np.sort(rng.uniform(0, 1 - WANG_LEAST_LIFT, (size, 2, 2)), axis=-1)
    engage[..., CALL] += WANG_LEAST_LIFT

    hidden = two_state_chances(engage).reshape(size, -1)
    for width in WANG_HIDDEN_WIDTHS:
        hidden = np.maximum(_random_layer(hidden, width, rng), 0)
    signal = _random_layer(hidden, WANG_COLUMNS, rng)
    shown = rng.normal(signal, WANG_NOISE)
    return _two_state_mothers(engage, {f"x{number}": column for number, column in enumerate(shown.T)})


def ucwhittle(size, rng):
    """Wang, Xu et al. 2023: uniform chances, redrawn so that calls and engagement help. The roster shows nothing."""

    def at_least(floor, chance):
        return np.where(chance < floor, rng.uniform(floor, 1), chance)

    engage = rng.random((size, 2, 2))
    engage[..., CALL] = at_least(engage[..., NO_CALL], engage[..., CALL])
    engage[:, ENGAGED] = at_least(engage[:, SILENT], engage[:, ENGAGED])
    return _two_state_mothers(engage, {})


def harms_some(size, rng):
    """Our variation of ucwhittle: the actions are swapped for some mothers, whom `language` marks."""
    mothers = ucwhittle(size, rng)
    harmed = rng.random(size) < HARMED_SHARE
    chances = mothers.chances.copy()
    chances[harmed] = chances[harmed][:, :, [CALL, NO_CALL]]
    return replace(mothers, chances=chances, columns=pd.DataFrame({"language": harmed.astype(int)}))


def by_numbers(size, rng):
    """Our variation of ucwhittle: the actions are swapped where a weighted sum of two numeric columns is low."""
    mothers = ucwhittle(size, rng)
    columns = rng.normal(size=(size, NUMERIC_COLUMNS))
    harmed = columns[:, 0] - 0.6 * columns[:, 1] + rng.normal(0, 0.3, size) < 0
    chances = mothers.chances.copy()
    chances[harmed] = chances[harmed][:, :, [CALL, NO_CALL]]
    return replace(mothers, chances=chances, columns=pd.DataFrame(columns).add_prefix("x"))


def no_effect(size, rng):
    """Our variation of ucwhittle: a call changes nothing."""
    mothers = ucwhittle(size, rng)
    return replace(mothers, chances=mothers.chances[:, :, [NO_CALL, NO_CALL]])


def harms_all(size, rng):
    """Our variation of ucwhittle: the actions are swapped for everyone."""
    mothers = ucwhittle(size, rng)
    return replace(mothers, chances=mothers.chances[:, :, [CALL, NO_CALL]])


PUBLISHED = {"killian": killian, "wang": wang, "ucwhittle": ucwhittle}
OUR_VARIATIONS = {"harms_some": harms_some, "by_numbers": by_numbers, "no_effect": no_effect, "harms_all": harms_all}
WORLDS = PUBLISHED | OUR_VARIATIONS


def rewards(chances):
    """Of each state."""
    return np.linspace(0, 1, chances.shape[-1])


def _shift(chances, state):
    """What a call in `state[mother]` adds to her chance of each next state."""
    here = chances[np.arange(len(state)), state]
    return here[:, CALL] - here[:, NO_CALL]


def true_gains(chances, state, horizon):
    """The expected reward that a call adds over `horizon` weeks, this one included, if she is never called again."""
    shift = _shift(chances, state)
    gains = np.zeros(len(state))
    for _ in range(horizon):
        gains += shift @ rewards(chances)
        shift = np.einsum("ms,msn->mn", shift, chances[:, :, NO_CALL])
    return gains


def whittle(chances, state, discount):
    """The subsidy for not calling at which a call in `state[mother]` stops being worth it, found by bisection.

    A policy gives each state an action. Its value is linear in the subsidy,

        value = (I - γ · P)⁻¹ · (reward + subsidy · uncalled),

    and there are few enough policies to take the best of them all.
    """
    states = chances.shape[-1]
    policies = np.array(list(product((NO_CALL, CALL), repeat=states)))
    steps = chances[:, np.arange(states), policies]  # [mother, policy, state, next state]
    visits = np.linalg.inv(np.eye(states) - discount * steps)
    earned = visits @ rewards(chances)
    weeks_uncalled = np.einsum("mpsn,pn->mps", visits, policies == NO_CALL)

    shift = _shift(chances, state)
    high = np.full(len(state), discount / (1 - discount))  # all the reward that is still to come
    low = -high
    for _ in range(BISECTIONS):
        subsidy = (low + high) / 2
        value = (earned + subsidy[:, None, None] * weeks_uncalled).max(axis=1)
        worth_calling = discount * (shift * value).sum(axis=1) > subsidy
        low = np.where(worth_calling, subsidy, low)
        high = np.where(worth_calling, high, subsidy)
    return (low + high) / 2


class Trial:
    """Starts with the history already logged. Trials with one seed have the same mothers and luck, whoever is called.

    A policy may read `log`, `counts`, `state`, `eligible` and the roster's columns. The rest is the truth.
    """

    def __init__(self, world, seed, design):
        self.design = design
        self.rng = np.random.default_rng(seed)
        self.mothers = WORLDS[world](design.mothers, self.rng)
        self.counts = np.zeros_like(self.mothers.chances)  # of the steps seen so far
        self.rest_left = np.zeros(design.mothers, int)
        self.log = []  # seconds listened, [week][mother]
        self._enter(self.rng.integers(len(self.mothers.seconds), size=design.mothers))
        while self.week < 0:
            self.step(np.empty(0, int))

    @property
    def week(self):
        """The one about to be lived. The first with calls is 0."""
        return len(self.log) - self.design.history

    @property
    def eligible(self):
        return np.flatnonzero(self.rest_left == 0)

    def gain(self, called):
        """The true total gain of calling these mothers this week."""
        horizon = self.design.weeks - self.week + WEEKS_COUNTED_AFTER
        return float(true_gains(self.mothers.chances[called], self.state[called], horizon).sum())

    def step(self, called):
        """Lives one week in which these mothers are called."""
        if len(set(called)) != len(called) or len(called) > self.design.budget:
            raise ValueError("The list repeats a mother, or is over the budget")
        if self.rest_left[called].any():
            raise ValueError("The list has a mother who is resting")
        self.rest_left = np.maximum(self.rest_left - 1, 0)
        self.rest_left[called] = self.design.rest_weeks

        everyone = np.arange(self.design.mothers)
        action = np.full(len(everyone), NO_CALL)
        action[called] = CALL
        thresholds = self.mothers.chances[everyone, self.state, action].cumsum(axis=1)[:, :-1]
        luck = self.rng.random((len(everyone), 1))
        next_state = (luck >= thresholds).sum(axis=1)
        self.counts[everyone, self.state, action, next_state] += 1
        self._enter(next_state)

    def _enter(self, state):
        self.state = state
        coin = self.rng.integers(2, size=len(state))
        self.log.append(self.mothers.seconds[state, coin])
