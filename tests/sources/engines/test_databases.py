"""The same data in PostgreSQL, MariaDB, CSV and Parquet gives the same list."""

import os
import subprocess
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from scheduler import shipped_file
from scheduler.orchestration import mysql
from tests import servers
from tests.helpers import WEEK, Site, faircall, simulated, snapshot
from tests.servers import PASSWORD, QUOTED

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("databases")]


def fill(url, tables, **types):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        if "mysql" in url:
            connection.exec_driver_sql("SET time_zone = '+00:00'")
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False, dtype={k: v for k, v in types.items() if k in frame})


def at_the_edges(root):
    """Calls within a second of the edge of a week or of a slot, and ids that differ only in case or zeros."""
    tables = simulated(mothers=300, weeks=26, week=pd.Timestamp("2026-06-01").date())[0]
    calls = tables["calls"]
    monday = calls["startdatetime"].dt.to_period("W").dt.start_time
    seconds = np.array([0, 7 * 86400 - 1, 9 * 3600 - 1, 86400 + 11 * 3600, 2 * 86400 + 15 * 3600])
    calls["startdatetime"] = monday + pd.to_timedelta(seconds[calls.index % len(seconds)], "s")
    calls["duration"] = calls["duration"].astype(float).replace(29, 29.6).replace(0, np.nan)
    names = dict(zip(calls["user_id"].tail(8).unique(), ["007", "7", "ab", "AB"], strict=True))
    return Site(
        root, {n: f.assign(user_id=f["user_id"].map(lambda k: names.get(k, str(k)))) for n, f in tables.items()}
    )


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "Europe/London"])
def test_same_list_as_files(tmp_path, database, zone):
    site = at_the_edges(tmp_path).configure(f'timezone = "{zone or "Asia/Kolkata"}"')
    expected, prints, tables, types = site.run(), site.prints(), dict(site.tables), {}
    with_times = site.sheet(WEEK)
    if zone:
        for name, column in {"calls": "startdatetime", "interventions": "intervention_date"}.items():
            tables[name] = tables[name].assign(
                **{column: tables[name][column].dt.tz_localize(zone).dt.tz_convert("UTC")}
            )
            site.write(f"{name}.parquet", tables[name].to_parquet())
            types[column] = sa.TIMESTAMP(timezone=True)
    fill(database, tables, **types)
    assert site.prints() == site.prints(data=database) == prints
    assert site.run("--data", database, "--replace") == expected and site.json("summary")["warnings"] == []
    assert "best_time" in with_times and site.sheet(WEEK).equals(with_times)
    assert not any(word.encode() in data for data, _ in snapshot(site.out).values() for word in (PASSWORD, QUOTED))


def test_odd_names_stay_names_and_text_columns_are_read_safely(site, clean, database):
    table, column = 'log"; DROP TABLE x --', "100% `secs` :s"
    fill(database, site.tables | {table: site.calls.rename(columns={"duration": column})})
    site.configure(f"[tables]\ncalls = '{table}'\n[columns.calls]\nduration = '{column}'")
    assert site.prints(data=database) == clean.prints()
    fill(
        database, {"typed": site.calls.assign(startdatetime=site.calls["startdatetime"].dt.strftime("%d/%m/%Y %H:%M"))}
    )
    assert site.configure("[tables]\ncalls = 'typed'").prints(data=database) == clean.prints()


def test_the_shipped_schema_read_by_a_user_who_can_only_select(site, database):
    script = "\n".join(line.split("--")[0] for line in shipped_file("sql/schema.sql").read_text().splitlines())
    servers.execute(database, *filter(str.strip, script.split(";")))
    with sa.create_engine(database, poolclass=sa.NullPool).begin() as connection:
        roster = site.roster[
            [c["name"] for c in sa.inspect(connection).get_columns("beneficiaries") if c["name"] in site.roster]
        ]
        for name, frame in {"beneficiaries": roster, "calls": site.calls}.items():
            frame.to_sql(name, connection, index=False, if_exists="append")
    create = "CREATE USER reader " + ("PASSWORD" if "postgres" in database else "IDENTIFIED BY") + f" '{PASSWORD}'"
    servers.execute(
        database,
        "DROP TABLE interventions",
        "DROP TABLE opt_outs",
        create,
        *(f"GRANT SELECT ON {t} TO reader" for t in ("beneficiaries", "calls")),
    )
    reader = database.replace("owner", "reader")
    if "mysql" in database:  # which does not tell her whether a table that she may not read exists
        assert "tables.interventions" in site.refusal("--data", reader)
        site.configure('[tables]\ninterventions = ""')
    assert len(site.run("--data", reader)) == 60


def test_failures_are_clear_and_keep_the_password(site, database):
    down = sa.make_url(database).set(port=servers.free_port()).render_as_string(hide_password=False)
    cases = {
        database.replace(QUOTED, f"{QUOTED}x"): (2, "refused access"),
        database.replace(QUOTED, PASSWORD): (2, "%40"),
        down: (1, "is down"),
        database: (2, "no table calls"),
    }
    for url, (code, message) in cases.items():
        result = site.do("run", "--data", url)
        assert result.code == code and message in result.err
        assert "s3cr3t" not in result.err and "word@" not in result.err


def test_statuses_and_units_are_read_in_the_database(site, clean, database):
    rang = site.calls["duration"] == 0
    log = site.calls.assign(
        status=np.where(rang, "NO ANSWER", "it's answered"), duration=np.where(rang, 45, site.calls["duration"]) * 1000
    )
    fill(database, site.tables | {"calls": log})
    assert all(words in site.refusal("--data", database) for words in ("duration_unit", "it's answered"))
    site.configure('outcomes."it\'s answered" = "reached"')
    assert site.prints(data=database, duration_unit="milliseconds") == clean.prints()


def test_interventions_in_another_case_or_beside_the_other_tables(site, clean, database):
    schema = "export" if "postgres" in database else "programme"
    fill(database, {name.title(): table for name, table in site.tables.items()})
    assert site.prints(data=database) == clean.prints()
    if "postgres" in database:
        moves = [f'ALTER TABLE "{name.title()}" SET SCHEMA export' for name in site.tables]
        servers.execute(database, "CREATE SCHEMA export", *moves)
    else:
        database = database.replace("/programme", "/mysql")
    site.configure(f'[tables]\ncalls = "{schema}.Calls"\nbeneficiaries = "{schema}.Beneficiaries"')
    assert site.prints(data=database) == clean.prints()


def test_a_team_and_must_call_are_read_from_the_database(site, database):
    site.roster["p"] = site.roster.index % 3
    callers = pd.DataFrame({"caller": ["A", "B"], "capacity": [40, 30], "language": ["Hindi", None], "p": [None, 1]})
    site.save(beneficiaries=site.roster, callers=callers, must_call=site.roster[["user_id"]].tail(3))
    fill(database, site.tables | {"callers": callers, "must_call": site.roster[["user_id"]].tail(3)})
    assert {"callers", "must_call"} <= set(site.prints())
    assert site.prints(data=database) == site.prints()


def test_column_level_grants(site, clean, database):
    fill(database, site.tables | {"beneficiaries": site.roster.assign(aadhaar="secret")})
    create = "CREATE USER narrow " + ("PASSWORD" if "postgres" in database else "IDENTIFIED BY") + f" '{PASSWORD}'"
    narrow = database.replace("owner", "narrow")

    def grant(table, columns):
        return f"GRANT SELECT ({', '.join(columns)}) ON {table} TO narrow"

    tables = site.tables | {"beneficiaries": site.roster.drop(columns="do_not_call")}
    servers.execute(database, create, *(grant(name, frame) for name, frame in tables.items()))
    assert "column do_not_call" in site.refusal("--data", narrow)
    servers.execute(database, grant("beneficiaries", ["do_not_call"]))
    assert (
        "aadhaar" in site.refusal("--data", narrow)
        if "postgres" in database
        else "granted" in site.cohort(data=narrow).findings.warnings[0]
    )
    assert site.prints(data=narrow, ignore_columns=["aadhaar"]) == clean.prints()


def test_columns_with_no_role_and_setup(site, clean, database):
    log = site.calls.assign(
        id=range(len(site.calls)), direction="out", answered_by=np.resize(["human", "machine"], len(site.calls))
    )
    roster = site.roster.assign(muted=site.roster.index == 5).rename(columns={"phone": "Mobile"})
    fill(database, site.tables | {"calls": log, "beneficiaries": roster})
    message = site.refusal("--data", database)
    assert "mean: answered_by." in message and "mean: Mobile, muted." in message
    assert faircall("setup", "--config", site.config, "--data", database).code == 0
    settings = {"ignore_columns": ["Mobile", "muted"], "columns": {}, "status_columns": ["answered_by"]}
    settings["outcomes"] = {"human": "reached", "machine": "opted out"}
    assert site.reading(data=database, **settings).inputs.tables.holds[0].cause == "opted out"
    drafted = site.config.read_text()
    assert 'phone = "Mobile"' in drafted and '# "muted" = [' in drafted and QUOTED not in drafted


def test_an_opt_out_in_the_log_finds_its_mother_when_ids_are_decimals(site, clean, database):
    her = clean.listed()[0]
    status = np.where(site.calls["user_id"] == int(her), "opted out", "completed")
    fill(database, {"calls": site.calls.assign(callStatus=status)}, user_id=sa.Numeric(12, 2))
    fill(database, {name: table for name, table in site.tables.items() if name != "calls"})
    assert {hold.user_id for hold in site.reading(data=database).inputs.tables.holds} == {her}


def test_the_weekly_query_is_not_run_through_a_cursor(site, clean, database):
    """PostgreSQL makes no parallel plan for one."""
    fill(database, site.tables)
    direct = " WHERE current_query() NOT LIKE 'FETCH%'" if "postgres" in database else ""
    servers.execute(database, f"CREATE VIEW log AS SELECT * FROM calls{direct}")
    assert site.configure("[tables]\ncalls = 'log'").prints(data=database) == clean.prints()


def test_an_option_that_the_driver_lacks(site, database):
    assert "colour" in site.refusal("--data", f"{database}?colour=blue")


def test_mysql_over_tls(site, clean, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=elsewhere"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with servers.mariadb(f"--ssl-key={key}", f"--ssl-cert={certificate}") as server:
        servers.execute(f"{server}/mysql", "CREATE DATABASE programme")
        url = f"{server}/programme"
        fill(url, site.tables)
        stored = {"charset": "utf8", "cursor": "sscursor", "client": "mysqlclient", "ssl": f'{{"ca": "{certificate}"}}'}
        for options in (
            "ssl-mode=REQUIRED",
            "ssl-mode=DISABLED&charset=latin1",
            urlencode(mysql.query(stored)),
            f"ssl-mode=VERIFY_CA&ssl-ca={certificate}",
        ):
            assert site.prints(data=f"{url}?{options}") == clean.prints()
        for options in ("ssl-mode=VERIFY_CA", f"ssl-mode=VERIFY_IDENTITY&ssl-ca={certificate}"):
            assert "certificate" in site.do("check", "--data", f"{url}?{options}").err
    with servers.mariadb("--tls-version=" if "MYSQLD" in os.environ else "--skip-ssl") as server:
        for options in ("ssl-mode=REQUIRED", f"ssl-ca={certificate}"):
            result = site.do("check", "--data", f"{server}/mysql?{options}")
            assert result.code and ("ssl" in result.err.lower() or "handshake" in result.err)
