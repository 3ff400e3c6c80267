import numpy as np
from sklearn.linear_model import LogisticRegression

from scheduler.core import regression


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4))
    y = rng.logistic(size=2000) < x @ [1, -2, 0, 0.5]
    expected = LogisticRegression(fit_intercept=False, tol=1e-9).fit(x, y).coef_[0]
    np.testing.assert_allclose(regression.logistic(x, y, np.zeros(2000)), expected, atol=2e-3)


def test_shrinkage_silences_a_block_of_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 22))
    y = x[:, :2] @ [0.5, -0.5] + rng.normal(size=500)
    weights, _ = regression.shrinkage(x.T @ x, x.T @ y, np.repeat([0, 1], [2, 20]), typical=0.02)
    plain = np.linalg.lstsq(x, y)[0]
    assert np.abs(weights[2:]).sum() < 0.8 * np.abs(plain[2:]).sum()
    np.testing.assert_allclose(weights[:2], plain[:2], rtol=0.05)


def test_variances_stay_positive_when_rounding_makes_the_curvature_negative():
    _, variances = regression.shrinkage(np.diag([-30.0, 0.0, 5.0]), np.zeros(3), np.arange(3), typical=0.08)
    assert (variances > 0).all()
