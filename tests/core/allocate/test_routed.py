"""Random teams, against programmes with one unknown a mother and caller that share no code with the allocator."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize, sparse

from scheduler.core.allocate.assign_callers import assign, most_calls
from scheduler.core.allocate.counts import Quotas
from scheduler.core.allocate.draw import draw, in_sheets
from scheduler.core.allocate.policy import plan
from scheduler.core.allocate.rounding import rounded_flow
from scheduler.core.allocate.routes import Routes
from scheduler.records.team import NOBODY, Team

EXPLORATION = 0.05
LIMIT = 0.01
NONE_GIVEN = np.empty(0, int)


@dataclass
class Case:
    scores: np.ndarray
    groups: np.ndarray
    team: Team
    must: np.ndarray
    quotas: Quotas


def random_case(seed, mothers=500, budget=40):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, mothers, p=[0.5, 0.3, 0.2])
    size, callers = rng.integers(2, 9), rng.integers(2, 7)
    kinds = np.where(rng.random(mothers) < rng.random(), groups % size, rng.integers(0, size, mothers))
    serves = rng.random((size, callers)) < 0.3
    serves[np.arange(size), rng.integers(0, callers, size)] = True
    capacity = 1 + rng.multinomial(budget * rng.uniform(0.9, 1.6), rng.dirichlet(np.full(callers, 3)))
    team = Team(capacity=capacity, serves=serves, kinds=kinds, columns={})
    must = np.zeros(mothers, bool)
    asked = rng.choice(mothers, rng.integers(0, 5), replace=False)
    must[asked[assign(team, asked, NONE_GIVEN) != NOBODY]] = True
    budget = min(budget, most_calls(team, np.arange(mothers)))
    shares = np.bincount(groups) / mothers
    quotas = Quotas(
        member=np.eye(3),
        supply=np.bincount(groups),
        budget=budget,
        shares=shares[None],
        floors=np.floor(0.8 * budget * shares),
        thresholds=np.array([LIMIT]),
        steering=[],
        routes=Routes.for_team(team, groups, kinds, must, kept=np.zeros(mothers, bool)),
    )
    return Case(rng.gamma(2, 1, mothers) * (1 + 0.3 * groups + 0.2 * kinds), groups, team, must, quotas)


def listed(case, seed):
    drawn = plan(case.scores, case.groups, case.quotas, EXPLORATION, np.random.default_rng(seed))
    return np.append(np.flatnonzero(case.must), drawn.drawn), drawn.chances


def passing_counts(quotas):
    budget = quotas.budget
    every = (np.array([a, b, budget - a - b]) for a in range(1, budget) for b in range(1, budget - a))
    shares = quotas.shares[0]
    return [n for n in every if shares @ np.log(shares * budget / n) <= LIMIT and (n >= quotas.floors).all()]


def best_value(case, counts, least):
    """With these calls by group, and each mother's chance at least `least`. None if the team cannot make them."""
    mother, caller = np.nonzero(case.team.serves[case.team.kinds])
    ones, links = np.ones(len(mother)), np.arange(len(mother))
    by = {
        name: sparse.csr_array((ones, (rows, links)))
        for name, rows in {"mother": mother, "caller": caller, "group": case.groups[mother]}.items()
    }
    rules = [
        optimize.LinearConstraint(by["mother"], np.where(case.must, 1, least), 1),
        optimize.LinearConstraint(by["caller"], 0, case.team.capacity[: by["caller"].shape[0]]),
        optimize.LinearConstraint(by["group"], counts, counts),
    ]
    result = optimize.milp(-case.scores[mother], constraints=rules)
    return -result.fun if result.success else None


@pytest.mark.parametrize("seed", range(30))
def test_lists_are_valid_pass_whenever_any_can_and_are_near_the_best(seed):
    case = random_case(seed)
    rows, chances = listed(case, seed)
    callers = assign(case.team, rows, NONE_GIVEN)
    assert len(set(rows)) == case.quotas.budget == pytest.approx(chances.sum())
    assert (callers != NOBODY).all() and case.team.serves[case.team.kinds[rows], callers].all()
    assert (case.team.load(callers) <= case.team.capacity).all()

    options = passing_counts(case.quotas)
    any_can = any(best_value(case, counts, 0) is not None for counts in options)
    assert any(np.array_equal(np.bincount(case.groups[rows], minlength=3), counts) for counts in options) == any_can
    even = EXPLORATION * (case.quotas.budget - case.must.sum()) / (~case.must).sum()
    best = max(filter(None, (best_value(case, counts, even) for counts in options)), default=0)
    assert chances @ case.scores >= 0.97 * best


@pytest.mark.parametrize("seed", [1, 2])
def test_repeated_draws_match_the_stored_chances(seed, monkeypatch):
    from scheduler.core.allocate import routed

    case = random_case(seed, mothers=60, budget=12)
    case.scores = 1 + case.scores / 100  # so that many chances are far from 0 and 1
    solved = {}
    rounded = routed.Flows.rounded
    monkeypatch.setattr(
        routed.Flows, "rounded", lambda flows, x, rng: solved.update(flows=flows, x=x) or rounded(flows, x, rng)
    )
    _, chances = listed(case, 0)
    routes, rng, draws = case.quotas.routes, np.random.default_rng(0), 3000
    times = case.must * draws
    for _ in range(draws):
        for route, count in enumerate(rounded(solved["flows"], solved["x"], rng)):
            rows = routes.free[routes.of_mother == route]
            times[rows[draw(chances[rows], count, rng)]] += 1
    assert ((chances > 0.05) & (chances < 0.95)).sum() > 10
    assert (np.abs(times / draws - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / draws) + 1e-3).all()


def test_a_rounded_flow_keeps_every_total_and_every_mean():
    rng = np.random.default_rng(0)
    flow = sum(weight * np.eye(4)[rng.permutation(4)] for weight in (0.3, 1.1, 0.45, 1.15))
    tails, heads = np.divmod(np.arange(16), 4)
    draws = np.array([rounded_flow(tails, 4 + heads, flow.ravel(), rng).reshape(4, 4) for _ in range(3000)])
    assert (draws.sum(1) == 3).all() and (draws.sum(2) == 3).all()
    assert np.abs(draws - flow).max() < 1
    assert draws.mean(0) == pytest.approx(flow, abs=0.04)


def test_loads_follow_capacity_and_the_first_are_served_first():
    team = Team(np.array([40, 20, 20]), np.ones((1, 3), bool), np.zeros(100, int), {})
    assert team.load(assign(team, np.arange(40), NONE_GIVEN)).tolist() == [20, 10, 10]
    assert team.load(assign(team, np.arange(30), given=np.full(10, 1))).tolist() == [20, 0, 10]
    assert np.flatnonzero(assign(team, np.arange(90), NONE_GIVEN) == NOBODY).tolist() == list(range(80, 90))


def test_the_top_of_each_sheet_is_in_proportion():
    rng = np.random.default_rng(0)
    groups, callers = rng.integers(0, 4, 400), rng.integers(0, 4, 400)
    order = in_sheets(groups + rng.random(400), groups, callers, np.eye(4), rng)
    for caller in range(4):
        hers = groups[order][callers[order] == caller]
        assert np.abs(np.bincount(hers[:20]) - 20 * np.bincount(hers) / len(hers)).max() <= 1
