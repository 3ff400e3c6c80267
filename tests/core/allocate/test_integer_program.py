"""What the solver's answers are taken to mean."""

import pytest

from scheduler.core.allocate.integer_program import IntegerProgram, SolverFailed


def test_only_a_proof_counts_as_no_solution():
    impossible, faulty = IntegerProgram(), IntegerProgram()
    impossible.require({impossible.unknowns(1, high=1): 1}, low=2)
    assert impossible.solve() is None
    faulty.require({faulty.unknowns(1, high=1): 1e30}, low=0)  # HiGHS refuses so large a number
    with pytest.raises(SolverFailed):
        faulty.solve()
