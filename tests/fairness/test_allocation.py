"""The allocator's guarantees, on made-up cohorts and with the audit as the judge."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

from scheduler.config import load
from scheduler.core.allocate import integer_program
from scheduler.errors import FaircallError
from scheduler.fairness.allocation import allocate
from scheduler.fairness.audit import audit
from scheduler.fairness.standard import standards
from scheduler.records.tables import Labels
from scheduler.records.team import Kept
from scheduler.records.week import RecentCalls


def made_up(income, eligible=None, school=None, state=None, recent=None, **options):
    n = len(income)
    eligible = np.ones(n, bool) if eligible is None else eligible
    columns = {"income_bracket": income} | ({} if school is None else {"school": school})
    attributes = {name: Labels(c, [f"g{k}" for k in range(c.max() + 1)], None) for name, c in columns.items()}
    cohort = SimpleNamespace(
        roster=SimpleNamespace(attributes=attributes),
        recent={name: recent or RecentCalls(*np.zeros((3, len(labels.names)))) for name, labels in attributes.items()},
        calls_with_outcomes=10**6,
        must_call=np.zeros(n, bool),
        kept=Kept.none(n),
        call_back=np.zeros(n, bool),
        fixed=np.zeros(n, bool),
        placed_before_draw=np.zeros(n, bool),
        team=None,
        arms=None,
        enrolled=np.ones(n, bool),
        eligible=eligible,
        state=np.zeros(n, bool) if state is None else state,
        rng=lambda seed, _: np.random.default_rng(seed),
    )
    return load(data="unused", **options), cohort


def attempt(income, index, eligible=None, reach=None, past_calls=10**6, **options):
    chosen, cohort = made_up(income, eligible, **options)
    findings = SimpleNamespace(past_calls=past_calls, belief=1, error=0.1, sign_shown=1)
    forecast = SimpleNamespace(index=index, reach=reach, findings=findings)
    found = allocate(chosen, cohort, forecast)
    return found, audit(standards(chosen, cohort, forecast), cohort.eligible, found.order).model_dump()


def skewed(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    return income, rng.gamma(2, 0.1, n) * (1 + income)


def calls(verdict):
    return np.array([group["calls"] for group in verdict["groups"]])


def can_pass(result):
    """By trying every split of the calls."""
    groups = result["groups"]
    target = [group["target"] for group in groups]
    for some in itertools.product(*(range(g["floor"], min(g["eligible"], result["calls"]) + 1) for g in groups[1:])):
        first = result["calls"] - sum(some)
        possible = groups[0]["floor"] <= first <= groups[0]["eligible"]
        if possible and entropy(target, [first, *some]) <= result["threshold"] + 1e-12:
            return True
    return False


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.sampled_from([3, 30, 400]),
    st.integers(1, 28),
    st.sampled_from([0, 0.002, 0.01, 0.2]),
    st.sampled_from([0, 0.05, 1]),
    st.sampled_from([0, 0.8, 1]),
)
def test_exactly_k_eligible_and_passes_whenever_any_list_can(seed, n, budget, threshold, exploration, min_share):
    rng = np.random.default_rng(seed)
    income = rng.choice(4, n, p=rng.dirichlet([1] * 4))
    eligible = (rng.random(n) < rng.random(4)[income]) | (np.arange(n) == 0)
    index = (rng.normal(size=n) + rng.normal(size=4)[income]).round(rng.choice([0, 6])) * rng.choice([0, 1, 1, 1])
    options = {"budget": budget, "kl_threshold": threshold, "exploration": exploration, "min_share": min_share}
    found, verdict = attempt(income, index, eligible, **options)
    assert len(set(found.order)) == len(found.order) == min(budget, eligible.sum())
    assert eligible[found.order].all() and not found.chances[~eligible].any()
    assert found.chances.sum() == pytest.approx(len(found.order)) and found.chances.max() <= 1 + 1e-12
    assert verdict["passed"] == can_pass(verdict)
    assert (found.findings.remedy is None) == verdict["passed"]


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(60, 300))
def test_two_attributes_pass_both_audits(seed, budget):
    income, index = skewed(seed=seed)
    school = (income + np.random.default_rng(seed + 1).binomial(2, 0.4, len(income))) // 2
    second = {"column": "school", "kl_threshold": 0.005}
    found, verdict = attempt(income, index * (1 + school), school=school, budget=budget, second_attribute=second)
    assert verdict["passed"]
    assert entropy(np.bincount(income), np.bincount(income[found.order])) <= 0.01
    if len(verdict["other_attributes"][0]["groups"]) == 3:
        assert entropy(np.bincount(school), np.bincount(school[found.order])) <= 0.005


@pytest.mark.slow
def test_repeated_draws_match_the_stored_chances():
    income, index = skewed(150)
    index, draws = index.round(1), 400  # ties must favour nobody
    results = [attempt(income, index, budget=30, exploration=0.3, seed=seed)[0] for seed in range(draws)]
    chances = results[0].chances
    assert all((result.chances == chances).all() for result in results)
    seen = np.bincount(np.concatenate([result.order for result in results]), minlength=150) / draws
    assert (np.abs(seen - chances) <= 4 * np.sqrt(chances * (1 - chances) / draws) + 0.003).all()
    assert chances.min() >= 0.3 * 30 / 150 - 1e-12


def test_spends_the_threshold_and_no_more():
    income, index = skewed()
    results = [attempt(income, index, budget=300, kl_threshold=t, min_share=0) for t in (0.001, 0.05, 50)]
    assert 0.04 < results[1][1]["kl"] <= 0.05
    weights, values = ([getattr(found.findings, name) for found, _ in results] for name in ("fairness", "value"))
    assert weights[0] > weights[1] > weights[2] == [0] and values == sorted(values)


def test_every_block_is_in_proportion_and_rank_hides_the_group():
    income, index = skewed()
    found, verdict = attempt(income, index, budget=200)
    blocks = income[found.order].reshape(10, 20)
    for k in range(10):
        assert np.abs(np.bincount(blocks[k], minlength=4) - calls(verdict) / 10).max() < 2
    assert len({tuple(block) for block in blocks}) == 10


def test_the_remedy_for_a_held_week_works():
    income, index = skewed()
    found, verdict = attempt(income, index, budget=13, kl_threshold=0.001)
    assert not verdict["passed"]
    threshold, budget = re.search(r"kl_threshold = ([\d.]+\d).*budget = (\d+)", found.findings.remedy).groups()
    assert attempt(income, index, budget=13, kl_threshold=float(threshold))[1]["passed"]
    assert attempt(income, index, budget=int(budget), kl_threshold=0.001)[1]["passed"]


def test_a_mistyped_label_neither_holds_the_week_nor_wins_a_call():
    income, index = skewed()
    income[0], index[0] = 4, 0
    found, verdict = attempt(income, index, budget=100)
    assert verdict["passed"] and verdict["groups"][-1]["group"] == "g3 + g4" and found.chances[0] < 0.01


def test_a_group_short_of_eligible_mothers_is_capped():
    income, index = skewed()
    eligible = (income != 0) | (np.cumsum(income == 0) <= 5)
    _, verdict = attempt(income, index, eligible, budget=100)
    assert verdict["passed"] and verdict["groups"][0]["calls"] == 5 and verdict["groups"][0]["shortfall"] > 30


def test_targets():
    income, index = skewed()
    state = np.random.default_rng(5).random(3000) < income / 4
    need = calls(attempt(income, index, state=state, budget=300, target="need")[1])
    assert entropy(np.bincount(income[~state]), need) <= 0.01 < entropy(np.bincount(income), need)
    shares = {"g0": 10, "g1": 10, "G2": 30, "g3": 50}
    stated = calls(attempt(income, index, budget=300, target="stated", target_shares=shares)[1])
    assert entropy(list(shares.values()), stated) <= 0.01
    plain, favoured = (attempt(income, index, budget=300, may_exceed=names)[1] for names in ([], ["g3"]))
    assert favoured["passed"] and calls(favoured)[3] > 2 * calls(plain)[3]
    assert calls(attempt(income, index, budget=300, may_exceed=["g0"])[1])[0] >= int(300 * (income == 0).mean())


@pytest.mark.parametrize("budget", [21, 41, 42, 61])
def test_the_last_rank_does_not_give_away_a_group(budget):
    income, index = skewed()
    lasts = {income[attempt(income, index, budget=budget, seed=seed)[0].order[-1]] for seed in range(15)}
    assert len(lasts) >= 3


def test_the_audit_of_pooled_groups_against_a_recount():
    income, index = skewed()
    income[:20], income[20:45], income[45:47] = 4, 5, 6  # each is owed under one call of 100, but together over one
    found, verdict = attempt(income, index, budget=100)
    pooled = np.minimum(income, 4)
    enrolled, listed = np.bincount(pooled), np.bincount(pooled[found.order])
    assert [group["members"] for group in verdict["groups"]] == [["g0"], ["g1"], ["g2"], ["g3"], ["g4", "g5", "g6"]]
    assert [group["enrolled"] for group in verdict["groups"]] == enrolled.tolist()
    assert [group["floor"] for group in verdict["groups"]] == (80 * enrolled // 3000).tolist()
    assert calls(verdict).tolist() == listed.tolist() and verdict["kl"] == pytest.approx(entropy(enrolled, listed))

    spare = np.setdiff1d(np.flatnonzero(income == 0), found.order)
    without_the_pool = np.append(found.order[pooled[found.order] < 4], spare[: listed[4]])
    failed = audit(standards(*made_up(income, budget=100), None), np.ones(3000, bool), without_the_pool)
    assert not failed.passed and failed.kl is None


@pytest.mark.parametrize("best", [0, 1e-20, 1e-300])
def test_best_indices_near_zero_beside_harm(best):
    income, index = skewed()
    found, verdict = attempt(income, np.where(np.arange(3000) % 10, -index, best * index), budget=100)
    assert verdict["passed"] and (found.order % 10 == 0).mean() > 0.85


@pytest.mark.parametrize("budget", [25, 40, 100, 1000])
def test_over_13_weeks_no_group_is_called_less_than_min_share_times_another(budget):
    shares = np.array([0.16, 0.28, 0.24, 0.13, 0.08, 0.06, 0.03, 0.02])
    rng = np.random.default_rng(budget)
    income = rng.choice(8, 6000, p=shares)
    sizes, got = np.bincount(income), np.zeros(8)
    for week in range(13):
        recent = RecentCalls(calls=got, owed=sizes / 6000 * got.sum(), last_shares=np.zeros(8))
        index = rng.gamma(2, 0.1, 6000) * (1 + income)
        found, verdict = attempt(
            income, index, recent=recent, budget=budget, kl_threshold=0.01 if budget > 25 else 0.05
        )
        assert verdict["passed"], week
        got = got + np.bincount(income[found.order], minlength=8)
    rates = got / sizes
    assert 0.8 <= rates.min() / rates.max() < (0.85 if budget > 40 else 1)


def test_a_group_that_may_exceed_is_no_yardstick():
    income, index = skewed()
    rates = calls(attempt(income, index, budget=300, may_exceed=["g3"])[1]) / np.bincount(income)
    assert rates[3] > 3 * rates[0] and rates[:3].min() >= 0.8 * rates[:3].max()


@pytest.mark.parametrize("target", ["benefit", "reached"])
def test_equalising_targets(target):
    income, index = skewed(12_000)
    index, reach = index / (1 + income) * (2 + income), (3 + income) / 8
    found, verdict = attempt(income, index, reach=reach, budget=600, target=target)
    each = np.bincount(income, found.chances * (index if target == "benefit" else reach)) / np.bincount(income)
    assert verdict["passed"] and each.min() > 0.92 * each.max()


@pytest.mark.parametrize("case", ["cold start", "futile", "harm"])
def test_benefit_stays_sane(case):
    income, index = skewed()
    index = {"cold start": index, "futile": np.where(income == 0, 0, index / (1 + income)), "harm": -index}[case]
    verdict = attempt(income, index, budget=300, target="benefit", past_calls=0 if case == "cold start" else 10**6)[1]
    assert verdict["passed"] and 0.8 < verdict["groups"][0]["target"] / (income == 0).mean() < 1.25


def test_a_solver_that_gives_up_is_not_a_held_week(monkeypatch):
    monkeypatch.setattr(integer_program, "TIME_LIMIT", 0)
    with pytest.raises(FaircallError, match="ran out of time"):
        attempt(*skewed(), budget=300)
