"""The mothers of a simulated programme: what the roster shows of each, and the traits that it does not.

The coefficients are made up. Seeded results depend on the order in which random numbers are drawn.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from scheduler.records.arrays import Flags, Floats, Integers
from scheduler.simulation.worlds import World

STAY = 70  # weeks
CALLING_HOURS = np.arange(9, 19)
_FIRST_ID = 500_000
_LEAVES_EARLY = 0.0006  # a week's chance
_OPTS_OUT = 0.4  # of those who leave early; the others get an exit date
_INCOME_UNKNOWN = 0.03
_KEEN = 0.33  # the share of mothers who are keen. The interest of the others varies more widely
_MIDDLE_INCOME = 2  # a position in _INCOMES
_NO_LABEL = -1

# Labels, with how common each is.
_INCOMES = {"0-5k": 16, "5k-10k": 28, "10k-15k": 24, "15k-20k": 13, "20k-25k": 8, "25k-30k": 6, ">30k": 5}
_LANGUAGES = {"Hindi": 50, "Marathi": 38, "Telugu": 8, "Urdu": 4}
_SLOTS = {"Morning": 3, "Afternoon": 4, "Evening": 3}
_SLOTS_END = (12, 17)  # the hours at which the first two end
_MISJUDGED = 0.4  # the spread of her error about her own chances, when she asks for a slot
_SCHOOLING = ["None", "Primary", "Secondary", "Higher secondary", "Graduate"]


@dataclass(frozen=True)
class Population:
    """Everyone who ever enrols."""

    ids: Integers
    joined: Integers  # weeks from the start
    leaves: Integers  # the week in which she would leave early, if her stay lasted so long
    opts_out: Flags  # she leaves by opting out, and not with an exit date
    interest: Floats
    habit: Floats  # how much last week's listening adds to her interest, and its absence takes away
    answers: Floats  # her chance of picking up a service call
    by_hour: Floats | None  # [mother, calling hour]: the same, in a world where the hour matters
    response: Floats  # how strongly a service call moves her
    columns: dict[str, object]  # of the roster


@dataclass(frozen=True)
class _Background:
    """What she tells the programme. Labels are positions in the tables above."""

    income: Integers
    language: Integers
    school: Integers
    shares_phone: Flags
    age: Integers
    births: Integers


def _labels(codes: Integers, names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _pick(frequencies: dict[str, int], size: int, rng: np.random.Generator) -> Integers:
    weights = np.array(list(frequencies.values()))
    return rng.choice(len(weights), size, p=weights / weights.sum())


def _background(size: int, rng: np.random.Generator) -> _Background:
    income = _pick(_INCOMES, size, rng)
    return _Background(
        income=income,
        language=_pick(_LANGUAGES, size, rng),
        school=rng.binomial(len(_SCHOOLING) - 1, 0.3 + 0.06 * income),
        shares_phone=rng.random(size) < 0.42 - 0.05 * income,
        age=18 + rng.binomial(22, 0.33, size),
        births=rng.binomial(4, 0.22, size),
    )


def _random_blend(background: _Background, rng: np.random.Generator) -> Floats:
    """Return a random blend of each mother's traits, so that each seed has its own pattern.

    Each trait is roughly centred and scaled first.
    """
    speaks_marathi = background.language == list(_LANGUAGES).index("Marathi")
    traits = np.array(
        [
            background.school - 1.7,
            (background.age - 25) / 2.2,
            background.births - 0.9,
            2.0 * background.shares_phone - 0.6,
            speaks_marathi,
        ]
    )
    weights = rng.normal(size=len(traits))
    return weights / np.linalg.norm(weights) @ traits


def _keenness(size: int, rng: np.random.Generator) -> Floats:
    is_keen = rng.random(size) < _KEEN
    return np.where(is_keen, rng.normal(0.6, 0.25, size), rng.normal(-0.3, 0.45, size))


def _response_by_roster(world: World, background: _Background, openness: Floats, wealth: Floats) -> Floats:
    """Return the part of each mother's response to a call that her roster columns decide."""
    in_pocket = ((background.births == 0) ^ (background.school > _SCHOOLING.index("Primary"))) & (background.age < 28)
    return {
        "trend": np.exp(0.35 * openness + 0.06 * wealth - 0.06),
        "pockets": 0.35 + np.where(in_pocket, 1.6, 0),
        "none": np.ones(len(wealth)),
    }[world.responders]


def _roster_columns(background: _Background, rng: np.random.Generator) -> dict[str, object]:
    size = len(background.income)
    untold = rng.random(size) < _INCOME_UNKNOWN
    return {
        "income_bracket": _labels(np.where(untold, _NO_LABEL, background.income), list(_INCOMES)),
        "education": _labels(background.school, _SCHOOLING),
        "language": _labels(background.language, list(_LANGUAGES)),
        "phone_owner": _labels(background.shares_phone.astype(int), ["Mother", "Family"]),
        "call_slots": _labels(_pick(_SLOTS, size, rng), list(_SLOTS)),
        "age": background.age,
        "p": background.births,
        "enroll_gest_age": rng.integers(8, 34, size),
    }


def _with_hours(mothers: Population, background: _Background, world: World, rng: np.random.Generator) -> Population:
    """Return the mothers with a liking for some hours. A family's phone is at home early and late."""
    size = len(mothers.ids)
    day = np.linspace(-1, 1, len(CALLING_HOURS))
    shapes = np.array([day, np.cos(np.pi * day), day**2 - np.mean(day**2)])
    tastes = np.column_stack([rng.normal(0, 1.2, size), rng.normal(0, 0.7, size), 1.5 * background.shares_phone])
    by_hour = expit(logit(mothers.answers)[:, None] + world.hours * tastes @ shapes)
    said = CALLING_HOURS[(by_hour + rng.normal(0, _MISJUDGED, by_hour.shape)).argmax(axis=1)]
    asked = {"call_slots": _labels(np.digitize(said, _SLOTS_END), list(_SLOTS))}
    return replace(mothers, by_hour=by_hour, answers=by_hour.mean(axis=1), columns=mothers.columns | asked)


def draw_population(world: World, ahead: int, rng: np.random.Generator) -> Population:
    """Draw enough mothers to keep `world.mothers` enrolled through the history, and for `ahead` weeks more."""
    size = round(world.mothers * (STAY + world.weeks + ahead) / STAY)
    background = _background(size, rng)
    taste = _random_blend(background, rng)
    openness = _random_blend(background, rng)
    unseen = world.hidden * _keenness(size, rng)
    habit = 0.55 + 1.3 * world.hidden * (rng.beta(2, 2.5, size) - 0.44)
    wealth = world.income_gap * (background.income - _MIDDLE_INCOME)
    response = _response_by_roster(world, background, openness, wealth) * rng.gamma(8, 1 / 8, size)
    joined = rng.integers(-STAY - world.weeks + 1, ahead, size)
    mothers = Population(
        joined=joined,
        leaves=joined + rng.geometric(_LEAVES_EARLY, size),
        ids=_FIRST_ID + rng.permutation(size),
        opts_out=rng.random(size) < _OPTS_OUT,
        interest=0.25 + 0.2 * taste + 0.04 * (background.income - _MIDDLE_INCOME) + unseen,
        habit=habit,
        answers=np.clip(0.58 + 0.055 * wealth - 0.12 * background.shares_phone + 0.1 * unseen, 0.05, 0.95),
        by_hour=None,
        response=response,
        columns=_roster_columns(background, rng),
    )
    return _with_hours(mothers, background, world, rng) if world.hours else mothers
