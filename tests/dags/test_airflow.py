"""The DAG on a real Airflow: scheduler, DAG processor and API server, on PostgreSQL."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
import s3fs

from scheduler import shipped_file
from tests import servers
from tests.dags.deployment import AIRFLOW, DAG, NOW, Airflow, deployed
from tests.helpers import WEEK, Site, faircall, snapshot

pytestmark = [pytest.mark.slow, pytest.mark.fitted, pytest.mark.xdist_group("airflow")]
ANNOUNCE = "SELECT state, try_number FROM task_instance WHERE run_id = '{}' AND task_id = 'announce'"


@pytest.fixture(scope="module")
def alerts():
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            server.texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.texts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def live(tmp_path_factory, alerts):
    """The webhook is in Airflow's database, and the settings do not list it, as after an upgrade."""
    hook = {"conn_type": "http", "host": "127.0.0.1", "port": alerts.server_port, "password": "/hook/t0ken"}
    with deployed(tmp_path_factory.mktemp("live")) as (airflow, _):
        airflow.api("api/v2/connections", hook | {"connection_id": "faircall_alerts"})
        assert airflow.finished("run_type = 'scheduled'") == {"success"}
        airflow.scheduled_list = airflow.site.listed(NOW)  # a test may replace it
        yield airflow


def backfill(airflow, weeks, *more, last=1):
    days = [str(NOW - timedelta(weeks=k)) for k in range(weeks, last - 1, -1)]
    dates = ["--from-date", days[0], "--to-date", f"{days[-1]}T12:00"]
    airflow.cli("backfill", "create", "--dag-id", DAG, *dates, *more)
    return days


def test_dags_test_gives_the_same_files_as_the_command(site, fitted):
    Airflow(site).cli("dags", "test", DAG, f"{WEEK}T00:10:00+05:30")  # still Sunday in UTC
    assert site.json("manifest")["files"] == fitted.json("manifest")["files"]


def test_an_aws_connection_with_a_role_a_region_and_keys_in_its_extra(site):
    with servers.s3() as gate:
        s3fs.S3FileSystem(key="a", secret="b", endpoint_url=gate.url).mkdir("programme")
        extra = {
            "aws_access_key_id": "AKIAOWN",
            "aws_secret_access_key": "s3cr3t",
            "role_arn": "arn:aws:iam::123456789012:role/faircall",
            "region_name": "ap-south-1",
            "endpoint_url": gate.url,
            "service_config": {"sts": {"endpoint_url": gate.url}},
        }
        stored = json.dumps({"conn_type": "aws", "extra": extra})
        gate.seen.clear()
        airflow = Airflow(site, AIRFLOW_CONN_FAIRCALL_STORAGE=stored, FAIRCALL_OUT="s3://programme/out")
        assert "no new version" in airflow.cli("dags", "test", DAG, str(WEEK))
    signers = {headers["Authorization"] for _, path, headers in gate.seen if path.startswith("/programme")}
    assert signers and all("Credential=ASIA" in signer and "/ap-south-1/" in signer for signer in signers)


@pytest.mark.parametrize("is_named", [True, False])
def test_only_the_named_connections_are_asked_for_and_they_are_required(site, is_named):
    """The backend is AWS Secrets Manager. It fails for a connection that is named, and denies every other."""
    with servers.s3() as gate:
        gate.fault = lambda method, path: (500, "InternalServiceError") if is_named else (403, "AccessDeniedException")
        backend = {
            "endpoint_url": gate.url,
            "region_name": "ap-south-1",
            "variables_prefix": None,
            "config_prefix": None,
        }
        airflow = Airflow(
            site,
            AIRFLOW__SECRETS__BACKEND="airflow.providers.amazon.aws.secrets.secrets_manager.SecretsManagerBackend",
            AIRFLOW__SECRETS__BACKEND_KWARGS=json.dumps(
                backend | {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
            ),
            AWS_MAX_ATTEMPTS="1",
            **{"FAIRCALL_CONNECTIONS": '["faircall_data"]'} if is_named else {},
        )
        if is_named:
            with servers.running([AIRFLOW, "dags", "test", DAG, str(WEEK)], site.root / "log", env=airflow.env):
                servers.wait_for(lambda: "the secrets backend failed" in (site.root / "log").read_text())
        else:
            airflow.cli("dags", "test", DAG, str(WEEK))
        assert bool(gate.seen) == is_named != site.out.exists()


def test_a_top_up_with_a_team_and_visits(site):
    before = site.write("callers.csv", "caller,capacity\nAsha,40\nBina,40\n").run()
    conf = json.dumps({"week": str(WEEK), "top_up": True, "budget": 70, "visit_budget": 40})
    Airflow(site, FAIRCALL_VISIT_BUDGET="30").cli("dags", "test", DAG, "--conf", conf)
    assert site.json("visit_audit")["calls"] == 40
    assert len(site.listed()) == 70 and site.listed()[:60] == before
    assert sorted(path.stem for path in (site.folder() / "sheets").iterdir()) == [f"{WEEK} Asha", f"{WEEK} Bina"]


@pytest.mark.heavy
def test_the_local_launcher_publishes_at_the_first_try(tmp_path):
    for name in ("scripts", "dags"):
        shutil.copytree(Path(__file__).parents[2] / name, tmp_path / name)
    env = os.environ | {"PATH": f"{Path(AIRFLOW).parent}:{os.environ['PATH']}", "PORT": str(servers.free_port())}
    with servers.running([str(tmp_path / "scripts/local-airflow.sh")], tmp_path / "log", env=env):
        servers.wait_for(lambda: list(tmp_path.glob(".airflow/out/*/*/manifest.json")), 300)
    assert not list(tmp_path.glob(".airflow/logs/*/*/*/attempt=2.log"))


def test_the_local_launchers_sqlite_lets_a_savepoint_read_and_then_write(tmp_path):
    code = """if True:
        import runpy, sqlite3, sys, contextlib, sqlalchemy as sa
        runpy.run_path("scripts/airflow_local_settings.py")
        scheduler = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
        scheduler.executescript("PRAGMA journal_mode=WAL; CREATE TABLE runs (id)")
        with sa.create_engine(f"sqlite:///{sys.argv[1]}").begin() as backfill, backfill.begin_nested():
            backfill.exec_driver_sql("SELECT * FROM runs").all()
            with contextlib.suppress(sqlite3.OperationalError):
                scheduler.execute("INSERT INTO runs VALUES (1)")
            backfill.exec_driver_sql("INSERT INTO runs VALUES (2)")"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "db"], cwd=Path(__file__).parents[2]).returncode == 0


def test_parsing_the_dag_imports_nothing_heavy(tmp_path):
    code = (
        f"import runpy, sys; runpy.run_path({str(shipped_file(f'dags/{DAG}.py'))!r}); sys.exit('torch' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], env=os.environ | {"AIRFLOW_HOME": str(tmp_path)}).returncode == 0
    )


def test_a_scheduled_run_publishes_this_week_as_an_asset(live, tmp_path):
    ((event,),) = live.sql("SELECT extra FROM asset_event ORDER BY id LIMIT 1")
    assert event["week"] == str(NOW)
    assert Site(tmp_path, live.site.tables).run(week=NOW) == live.scheduled_list


def test_a_manual_run_with_no_logical_date(live):
    assert live.trigger("manual", budget=70, replace=True) == {"success"}
    assert live.sql("SELECT logical_date FROM dag_run WHERE run_id = 'manual'") == [(None,)]
    assert len(live.site.listed(NOW)) == 70
    assert all(word in " ".join(live.log("manual", "announce")) for word in ("70 calls", "Ready", "call_list.csv"))
    assert live.clear("manual", "publish") == {"success"}
    live.assert_each_version_was_dialled_once()


def test_a_run_that_publishes_nothing_announces_nothing(live):
    assert live.trigger("again") == {"success"}
    assert "no new version" in str(live.log("again", "announce"))
    assert live.trigger("typed", budget=80) == {"success"}
    assert re.search("budget of 80 was not used.*Top up ticked", str(live.log("typed", "announce")))
    live.assert_each_version_was_dialled_once()


def test_a_held_replacement_says_what_to_do_in_the_forms_words(live):
    assert live.trigger("held", budget=9, replace=True) == live.clear("held", "audit") == {"failed"}
    said = [line for line in live.log("held", "audit") if not line.startswith("::")][-1]
    assert "tick Replace" in said and "--" not in said
    threshold = float(re.search(r"KL threshold set to (\d+\.\d+)", said)[1])
    assert live.trigger("mended", budget=9, replace=True, kl_threshold=threshold) == {"success"}
    live.assert_each_version_was_dialled_once()


def _programme(airflow):
    return airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].replace("/airflow", "/programme")


def _opt_out(airflow):
    her = airflow.site.listed(NOW)[0]
    servers.execute(_programme(airflow), f"UPDATE beneficiaries SET do_not_call = true WHERE user_id = {her}")
    return her


def test_versions_from_the_command_line_are_announced_by_the_next_run(live):
    for _ in range(2):
        _opt_out(live)
        options = ["--data", _programme(live), "--out", live.site.out, "--week", NOW]
        assert "1 withdrawn" in faircall("recheck", *options).out
    assert live.trigger("after_the_shell") == {"success"}
    live.assert_each_version_was_dialled_once()


def test_a_held_top_up_announces_its_withdrawal(live):
    her = _opt_out(live)
    assert live.trigger("held_top_up", top_up=True, budget=23, kl_threshold=0) == {"failed"}
    assert her not in live.site.listed(NOW)
    live.assert_each_version_was_dialled_once()


def test_the_daily_recheck_announces_a_withdrawal_even_as_it_fails(live):
    programme = _programme(live)
    live.api("api/v2/dags/faircall_recheck?update_mask=is_paused", {"is_paused": False}, "PATCH")
    mistake = {"dag_run_id": "future", "logical_date": f"{NOW + timedelta(weeks=5)}T00:00:00Z"}
    live.api("api/v2/dags/faircall_recheck/dagRuns", mistake)
    servers.wait_for(lambda: live.sql("SELECT 1 FROM dag_run WHERE run_id = 'future' AND state = 'running'"))
    assert live.trigger("quiet", dag="faircall_recheck") == {"success"}
    for name, rename in (
        ("no_roster", "beneficiaries RENAME TO gone"),
        ("mended_roster", "gone RENAME TO beneficiaries"),
    ):
        servers.execute(programme, f"ALTER TABLE {rename}")
        assert live.trigger(name, dag="faircall_recheck") == {"failed" if name == "no_roster" else "success"}
    assert live.sql(ANNOUNCE.format("no_roster")) == [("skipped", 1)]
    live.api("api/v2/dags/faircall_recheck/dagRuns", {"dag_run_id": "no_list", "logical_date": "2025-01-07T00:00:00Z"})
    assert live.finished("run_id = 'no_list'") == {"success"} and live.sql(ANNOUNCE.format("no_list")) == [
        ("skipped", 1)
    ]
    her = _opt_out(live)
    servers.execute(programme, "CREATE TABLE must_call AS SELECT 1 AS no_such_column")
    assert live.trigger("broken", dag="faircall_recheck") == {"failed"} and her not in live.site.listed(NOW)
    assert re.search(r"asked not to be called.*Version \d", str(live.log("broken", "recheck")))
    assert "Announced version" in str(live.log("broken", "announce"))
    servers.execute(programme, "DROP TABLE must_call")
    live.api("api/v2/dags/faircall_recheck?update_mask=is_paused", {"is_paused": True}, "PATCH")
    live.assert_each_version_was_dialled_once()


def test_erasure_and_the_evaluation_need_no_shell_and_leave_no_id_in_airflow(live):
    mothers = live.site.listed(NOW)[:2]
    variable = {"key": "faircall_forget_secret", "value": ", ".join(mothers)}
    live.api("api/v2/variables", variable | {"value": f"{variable['value']}, M-unknown"})
    assert live.trigger("mistyped", dag="faircall_forget") == {"failed"}
    assert "id 3 of 3" in str(live.log("mistyped", "forget"))
    live.api("api/v2/variables/faircall_forget_secret", variable, "PATCH")
    assert live.trigger("erase", dag="faircall_forget") == live.trigger("weigh", dag="faircall_evaluate") == {"success"}
    assert "Erased 2 mothers" in str(live.log("erase", "forget")) and not set(mothers) & set(live.site.listed(NOW))
    assert (live.site.folder(NOW, "evaluation") / "report.html").exists()
    tables = live.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    stored = [str(live.sql(f'SELECT CAST(t AS text) FROM "{name}" t')) for (name,) in tables]
    stored += [path.read_text() for path in live.home.rglob("*.log")]
    assert not live.sql("SELECT 1 FROM variable")
    assert not re.findall(rf"(?<![\w.:-])(?:{'|'.join(mothers)}|M-unknown)\b", " ".join(stored))
    live.assert_each_version_was_dialled_once()


def test_the_webhook_hears_how_many_mothers_need_a_clinician(live, alerts):
    sheet = live.site.sheet(NOW)
    sheet.loc[sheet.index[-2:], "outcome"] = "needs a clinician"
    sheet.to_excel(live.site.folder(NOW) / "call_list.xlsx", index=False)
    assert live.trigger("clinician") == {"success"}
    assert servers.wait_for(lambda: [text for text in alerts.texts if "2 mothers need a clinician" in text], what="it")


def test_a_backfill_up_to_today_replays_each_week_but_this_one(live):
    (live.site.folder(NOW) / "failed.txt").unlink(missing_ok=True)  # an earlier test's, which a recheck would clear
    before = snapshot(live.site.out / "weeks")
    form = json.dumps({"week": str(NOW), "replace": True})
    days = backfill(live, 3, "--reprocess-behavior", "completed", "--dag-run-conf", form, last=0)
    assert live.finished("run_type = 'backfill'", 4) == {"success"}
    assert sorted(path.parent.name for path in live.site.out.glob("backfill/*/manifest.json")) == days[:-1]
    assert snapshot(live.site.out / "weeks") == before
    overlapping = """SELECT 1 FROM task_instance a JOIN task_instance b ON a.task_id = b.task_id AND a.id <> b.id
        WHERE a.task_id = 'predict' AND a.start_date BETWEEN b.start_date AND b.end_date"""
    assert not live.sql(overlapping)
    live.assert_each_version_was_dialled_once()


@pytest.mark.parametrize(
    ("task", "conf", "cause"),
    [("extract", {}, "Replay ticked"), ("audit", {"backfill": True, "budget": 9}, "is blocked")],
)
def test_bad_input_and_a_held_week_alert_without_a_retry(live, alerts, task, conf, cause):
    assert live.trigger(task, week=str(NOW - timedelta(weeks=6)), **conf) == {"failed"}
    assert live.sql(f"SELECT task_id, try_number FROM task_instance WHERE run_id = '{task}' AND state = 'failed'") == [
        (task, 1)
    ]
    assert servers.wait_for(lambda: [text for text in alerts.texts if cause in text], what="the alert")
    assert not list(live.site.out.glob(".work/*replay*"))


def test_no_secret_or_mother_is_in_a_log_or_xcom(live):
    logs = (
        b"".join(data for data, _ in snapshot(live.home / "logs").values())
        + str(live.sql("SELECT value FROM xcom")).encode()
    )
    assert b"Reading the inputs" in logs and not any(word in logs for word in (b"s3cr3t", b"t0ken", b"+91 00"))


def test_the_trigger_form_in_a_browser(live):
    with servers.chromium() as browser:
        page = browser.new_page(viewport={"width": 1300, "height": 1000}, locale="en-US")
        page.goto(f"{live.env['AIRFLOW__API__BASE_URL']}/dags/{DAG}")
        page.get_by_test_id("trigger-dag-button").click()
        page.get_by_text("Accept a roster change").wait_for()
        assert all(
            page.get_by_role("dialog").get_by_text(title).count()
            for title in ("Week", "Budget", "KL threshold", "Replay")
        )
        page.wait_for_timeout(500)
        page.screenshot(path=live.home / "form.png")


@pytest.mark.heavy
def test_a_backfill_on_two_celery_workers_survives_a_kill(tmp_path):
    port = servers.free_port()
    redis = [servers.program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    variables = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
    }
    with servers.running(redis, cwd=tmp_path), deployed(tmp_path, **variables) as (airflow, stack):
        options = ["celery", "worker", "--skip-serve-logs", "-c", "1"]
        workers = [airflow.start(stack, *options, "-H", name, "--pid", str(tmp_path / name)) for name in ("one", "two")]
        assert airflow.finished("run_type = 'scheduled'") == {"success"}
        days = backfill(airflow, 4)
        busy = "SELECT pid FROM task_instance WHERE state = 'running' AND task_id = 'predict' AND pid > 0"
        pid = servers.wait_for(lambda: airflow.sql(busy), 300)[0][0]
        done = "SELECT count(*) FROM task_instance WHERE state = 'success' AND run_id LIKE 'backfill%'"
        assert airflow.sql(done)[0][0] >= 2
        victim = next(p for w in workers if (p := psutil.Process(w.pid)) in psutil.Process(pid).parents())
        for process in [victim, *victim.children(recursive=True)]:
            process.send_signal(signal.SIGKILL)
        assert airflow.finished("run_type = 'backfill'", 4) == {"success"}
        assert airflow.sql("SELECT task_id, try_number FROM task_instance WHERE try_number > 1") == [("predict", 2)]
        assert sorted(path.parent.name for path in airflow.site.out.glob("backfill/*/manifest.json")) == days
