import gc
import os
import shutil

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from scheduler.eligibility.reasons import Reason
from scheduler.evaluation import evaluate  # noqa: F401  (it must import the real `predict`)
from scheduler.forecast import prediction, visits
from tests import fixed_forecast
from tests.helpers import Site, simulated, weeks_on, without_features
from tests.tiny import Tiny

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("FAIRCALL_", "AIRFLOW", "AWS_"))]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


gc.set_threshold(200_000, 50, 50)  # as the command does, since imports make a million objects that never die

FIT_THE_MODEL = prediction.predict
prediction.predict = fixed_forecast.predict
FIT_THE_VISITS = visits.predict
visits.predict = fixed_forecast.for_visits


@pytest.fixture(autouse=True)
def _real_model_if_marked(request, monkeypatch):
    if request.node.get_closest_marker("fitted"):
        monkeypatch.setattr(prediction, "predict", FIT_THE_MODEL)
        monkeypatch.setattr(visits, "predict", FIT_THE_VISITS)


@pytest.fixture
def site(request, tmp_path):
    tables = simulated()[0]
    return Site(tmp_path, tables if request.node.get_closest_marker("fitted") else without_features(tables))


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The clean programme, with its week published. Tests only read it."""
    site = Site(tmp_path_factory.mktemp("clean"), without_features(simulated()[0]))
    site.run()
    return site


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """As `clean`, with the real model, which a command in another process uses too."""
    site = Site(tmp_path_factory.mktemp("fitted"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prediction, "predict", FIT_THE_MODEL)
        site.run()
    return site


@pytest.fixture(scope="session")
def _first_week(tmp_path_factory):
    tables = without_features(simulated(mothers=400)[0])
    del tables["interventions"]
    roster = tables["beneficiaries"]
    tables["beneficiaries"] = roster.assign(
        name=[f"Asha {chr(65 + k % 26)}{chr(97 + k // 26)}" for k in roster.index],
        end_date=roster["end_date"].mask(roster["end_date"] >= str(weeks_on(-1)), pd.Timestamp("2030-01-01")),
        exit_date=roster["exit_date"].mask(roster["exit_date"] >= str(weeks_on(-1))),
    )
    site = Site(tmp_path_factory.mktemp("first"), tables)
    site.run(week=weeks_on(-1))
    return site


@pytest.fixture
def begun(_first_week, tmp_path):
    """A programme with names and no service calls, whose list for the week before WEEK is out with the callers."""
    shutil.copytree(_first_week.out, tmp_path / "out")
    return Site(tmp_path, {name: table.copy() for name, table in _first_week.tables.items()})


@pytest.fixture
def free(begun):
    """The mothers of `begun` who are eligible."""
    return [user_id for user_id, reason in begun.reasons().items() if reason is Reason.NONE]


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path)
