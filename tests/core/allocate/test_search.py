import pytest

from scheduler.core.allocate.search import least_weight


@pytest.mark.parametrize(("needed", "found"), [(0, 0), (0.5, 1), (4, 4), (99, 16)])
def test_takes_the_first_rung_that_meets_the_limit_or_else_the_last(needed, found):
    assert least_weight(lambda weight: weight >= needed, (0, 1, 4, 16)) == found


@pytest.mark.parametrize("needed", [0, 0.37, 900])
def test_bisection_ends_within_a_hundredth_above(needed):
    found = least_weight(lambda weight: weight >= needed, (0, 1e5), bisect_from=0.01)
    assert needed <= found <= 1.01 * needed
