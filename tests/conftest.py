import os

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("FAIRCALL_", "AIRFLOW", "AWS_"))]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The clean programme, with its week published. Tests only read it."""
    site = Site(tmp_path_factory.mktemp("clean"))
    site.run()
    return site
