import pytest

from tests import servers


@pytest.fixture(scope="module", params=["postgres", "mariadb"])
def server(request):
    with getattr(servers, request.param)() as url:
        yield url


@pytest.fixture
def database(server):
    system = f"{server}/{'postgres' if 'postgres' in server else 'mysql'}"
    servers.execute(system, "DROP DATABASE IF EXISTS programme", "CREATE DATABASE programme")
    return f"{server}/programme"
