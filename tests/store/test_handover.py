import pandas as pd
import pytest

from scheduler.config import load
from scheduler.records.week import Cohort
from scheduler.store import handover
from scheduler.store.folder import Folder


def test_a_record_comes_back_as_it_was(site):
    folder, cohort = Folder.out(load(site.config)), site.reading().replayed_cohort(site.cohort().week)
    handover.save(folder, "cohort", cohort)
    back = handover.load(folder, "cohort", Cohort)
    assert (back.week, back.findings) == (cohort.week, cohort.findings) and back.roster.ids.equals(cohort.roster.ids)
    assert back.roster.income.names == cohort.roster.income.names and (back.log.engaged == cohort.log.engaged).all()
    assert (back.calls_made.reached == cohort.calls_made.reached).all()


@pytest.mark.parametrize("value", [pd.DataFrame({"phone": ["98200"]}), {"a": {1, 2}}, [pd.DataFrame()], object()])
def test_what_it_cannot_store_is_refused(site, value):
    with pytest.raises(TypeError, match="cannot be handed"):
        handover.save(Folder.out(load(site.config)), "record", value)
    assert not site.out.exists()
