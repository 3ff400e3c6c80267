"""A real Airflow for tests: its command line, its servers, its API and its database."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from scheduler import shipped_file
from scheduler.records.days import monday
from tests import servers
from tests.helpers import Site, simulated
from tests.sources.engines.test_databases import fill

DAG = "faircall_weekly"
# Early on a Monday the week's run is not yet due in India, so take a zone in which it is.
ZONE = next(z for z in ("Asia/Kolkata", "America/Lima") if "1 0535" < f"{datetime.now(ZoneInfo(z)):%u %H%M}" < "7 2330")
NOW = monday(datetime.now(ZoneInfo(ZONE)).date())
AIRFLOW = str(Path(sys.executable).with_name("airflow"))
DIALLER = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("dialler", schedule=[Asset("faircall_call_list")], is_paused_upon_creation=False):
    EmptyOperator(task_id="dial")
"""


class Airflow:
    empty_sqlite = b""

    def __init__(self, site, **variables):
        self.site, self.home, self.login = site, site.root / "airflow", {}
        self.env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(shipped_file("dags")),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "FAIRCALL_DATA": str(site.data),
            "FAIRCALL_OUT": str(site.out),
            "FAIRCALL_BUDGET": "60",
            **variables,
        }
        self._make_database()

    def _make_database(self):
        """Migrating takes long, so each home that uses SQLite gets a copy of the first one's empty database."""
        sqlite = self.home / "airflow.db"
        if Airflow.empty_sqlite and "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" not in self.env:
            self.home.mkdir()
            sqlite.write_bytes(Airflow.empty_sqlite)
            return
        self.cli("db", "migrate")
        if sqlite.exists():
            with closing(sqlite3.connect(sqlite)) as database:
                database.execute("PRAGMA journal_mode = DELETE")  # so that one file has everything
            Airflow.empty_sqlite = sqlite.read_bytes()

    def cli(self, *words):
        result = subprocess.run([AIRFLOW, *words], env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    def start(self, stack, *words):
        return stack.enter_context(servers.running([AIRFLOW, *words], self.home / "servers.log", env=self.env))

    def api(self, path, body=None, method=None):
        headers = {"Content-Type": "application/json"} | self.login
        url = f"{self.env['AIRFLOW__API__BASE_URL']}/{path}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)

    def sql(self, query):
        return servers.execute(self.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"], query)

    def finished(self, where, count=1):
        query = f"SELECT state FROM dag_run WHERE {where} AND state IN ('success', 'failed')"
        rows = servers.wait_for(lambda: len(found := self.sql(query)) == count and found, 600, where)
        return {state for (state,) in rows}

    def trigger(self, name, dag=DAG, **conf):
        self.api(f"api/v2/dags/{dag}/dagRuns", {"dag_run_id": name, "logical_date": None, "conf": conf})
        return self.finished(f"run_id = '{name}'")

    def clear(self, name, task):
        asked = {"dry_run": False, "dag_run_id": name, "task_ids": [task], "only_failed": False}
        self.api(f"api/v2/dags/{DAG}/clearTaskInstances", asked | {"include_downstream": True})
        return self.finished(f"run_id = '{name}'")

    def log(self, name, task):
        """The lines of its last try."""
        path = max(self.home.glob(f"logs/*/run_id={name}/task_id={task}/*.log"))
        return [json.loads(line)["event"] for line in path.read_text().splitlines()]

    def assert_each_version_was_dialled_once(self):
        versions = list(range(1, self.site.json("manifest", NOW)["version"] + 1))
        assert [event["version"] for (event,) in self.sql("SELECT extra FROM asset_event ORDER BY id")] == versions
        heard = """SELECT e.extra FROM dagrun_asset_event JOIN asset_event e ON e.id = event_id
            JOIN dag_run r ON r.id = dag_run_id WHERE r.state = 'success'"""
        servers.wait_for(lambda: versions[-1] in [event["newest"] for (event,) in self.sql(heard)], what="the dialler")


@contextmanager
def deployed(root, **variables):
    """Its inputs are in PostgreSQL too, behind a connection."""
    site, port = Site(root, simulated(week=NOW, mothers=500)[0]), servers.free_port()
    dags = Path(shutil.copytree(shipped_file("dags"), root / "dags"))
    (dags / "dialler.py").write_text(DIALLER)
    with ExitStack() as stack:
        server = stack.enter_context(servers.postgres())
        servers.execute(f"{server}/postgres", "CREATE DATABASE airflow", "CREATE DATABASE programme")
        fill(f"{server}/programme", site.tables)
        airflow = Airflow(
            site,
            AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"{server}/airflow",
            AIRFLOW__API__BASE_URL=f"http://127.0.0.1:{port}",
            AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS="True",
            AIRFLOW__CORE__PARALLELISM="2",
            AIRFLOW__CORE__DAGS_FOLDER=str(dags),
            AIRFLOW_CONN_FAIRCALL_DATA=f"{server}/programme".replace("postgresql+psycopg", "postgres")
            + "?cursor=dictcursor",
            FAIRCALL_DATA="nowhere",
            FAIRCALL_TIMEZONE=ZONE,
            **variables,
        )
        airflow.start(stack, "api-server", "-H", "127.0.0.1", "-p", str(port))
        airflow.start(stack, "scheduler", "--skip-serve-logs")
        airflow.start(stack, "dag-processor")
        token = servers.wait_for(lambda: airflow.api("auth/token"), 180)["access_token"]
        airflow.login = {"Authorization": f"Bearer {token}"}
        servers.wait_for(
            lambda: airflow.api(f"api/v2/dags/{DAG}?update_mask=is_paused", {"is_paused": False}, "PATCH"), 180
        )
        yield airflow, stack
