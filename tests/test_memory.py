import gc
import weakref

import pytest

from scheduler import memory


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize(("mothers", "freed"), [(1000, False), (10_000_000, True)])
def test_only_a_large_programme_pays_for_freeing_cycles(mothers, freed):
    gc.disable()
    try:
        left = weakref.ref(Cycle())
        memory.release_memory(mothers)
        assert (left() is None) == freed
    finally:
        gc.enable()
