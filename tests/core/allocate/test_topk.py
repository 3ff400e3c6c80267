import cvxpy as cp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.core import fair_soft_topk


def oracle(scores, attributes, budget, targets, temperature, weights):
    p = cp.Variable(len(scores))
    value = scores @ p + temperature * cp.sum(cp.entr(p) + cp.entr(1 - p))
    for groups, target, weight in zip(attributes, targets, weights, strict=True):
        value += budget * weight * target @ cp.log((np.arange(len(target))[:, None] == groups) @ p)
    problem = cp.Problem(cp.Maximize(value), [cp.sum(p) == budget])
    problem.solve(cp.SCS, eps=1e-10, max_iters=200_000)
    return p.value


def case(seed, n=60):
    rng = np.random.default_rng(seed)
    income, school = rng.permutation(np.arange(n) % 4), rng.permutation(np.arange(n) % 3)
    return (
        rng.normal(size=n) + 0.4 * income - 0.3 * school,
        income,
        school,
        rng.dirichlet([9] * 4),
        rng.dirichlet([9] * 3),
    )


@pytest.mark.parametrize("fairness", [0, 0.3, 10])
@pytest.mark.parametrize(("temperature", "budget"), [(1, 20), (0.1, 1), (0.1, 12), (0.02, 12)])
@pytest.mark.slow
def test_matches_cvxpy(fairness, temperature, budget):
    scores, income, _, target, _ = case(budget)
    found = fair_soft_topk(
        torch.tensor(scores),
        torch.tensor(income),
        budget,
        target=torch.tensor(target),
        temperature=temperature,
        fairness=fairness,
    )
    expected = oracle(scores, [income], budget, [target], temperature, [fairness])
    np.testing.assert_allclose(found.probabilities, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("weights", [[0.5, 2.0], [3.0, 0.0], [8.0, 8.0]])
def test_two_attributes_match_cvxpy(weights):
    scores, income, school, *targets = case(7)
    groups, shares = torch.tensor(np.column_stack([income, school])), [torch.tensor(t) for t in targets]
    found = fair_soft_topk(torch.tensor(scores), groups, 10, target=shares, temperature=0.1, fairness=weights)
    expected = oracle(scores, [income, school], 10, targets, 0.1, weights)
    np.testing.assert_allclose(found.probabilities, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("fairness", [0, 1.5])
@pytest.mark.parametrize("two", [False, True])
def test_gradcheck(fairness, two):
    scores, income, school, *targets = case(3, n=14)
    groups = torch.tensor(np.column_stack([income, school]) if two else income)
    target = [torch.tensor(t) for t in targets] if two else torch.tensor(targets[0])
    mass = torch.linspace(1, 3, 14).double() if two else None

    def soft(w):
        options = {"target": target, "temperature": 0.3, "fairness": fairness, "mass": mass}
        return fair_soft_topk(w, groups, 4, **options).probabilities

    assert torch.autograd.gradcheck(soft, torch.tensor(scores, requires_grad=True))


@settings(max_examples=400)
@given(
    st.integers(0, 10**6),
    st.sampled_from([2, 7, 300, 2000]),
    st.sampled_from(["spread", "tied", "equal", "negative"]),
    st.sampled_from([1e-4, 1e-2, 1.0]),
    st.sampled_from([0, 0.01, 1, 1e4]),
    st.sampled_from([0, 0.1, 0.9999, 1]),
)
def test_holds_up_at_the_extremes(seed, n, kind, temperature, fairness, share):
    rng = np.random.default_rng(seed)
    w = rng.normal(size=n)
    w = {"spread": w, "tied": w.round(), "equal": 0 * w, "negative": -5 - abs(w)}[kind]
    size, budget = rng.integers(1, 6), max(1, int(share * n))
    groups, scores = rng.integers(0, size, n), torch.tensor(w, requires_grad=True)
    options = {"target": torch.tensor(rng.dirichlet([2] * size)), "temperature": temperature, "fairness": fairness}
    p = fair_soft_topk(scores, torch.tensor(groups), budget, **options).probabilities
    (p @ torch.tensor(rng.normal(size=n))).backward()
    p = p.detach().numpy()
    assert scores.grad.isfinite().all() and p.min() >= 0 and p.max() <= 1
    assert p.sum() == pytest.approx(budget, rel=1e-5)
    for group in range(size):  # a higher score never has a lower chance, and ties are equal
        order = np.argsort(w[groups == group])
        steps, rises = np.diff(w[groups == group][order]), np.diff(p[groups == group][order])
        assert (rises >= 0).all() and (rises[steps == 0] == 0).all()


@pytest.mark.parametrize("change", [{"budget": 0}, {"budget": 4}, {"temperature": 0}, {"fairness": -1}])
def test_refuses_what_has_no_solution(change):
    options = {"budget": 1, "target": torch.ones(1), "temperature": 1, "fairness": 0} | change
    with pytest.raises(ValueError, match="must"):
        fair_soft_topk(torch.zeros(3), torch.zeros(3, dtype=int), **options)
