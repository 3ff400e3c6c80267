"""The same data in PostgreSQL, MariaDB, CSV and Parquet gives the same list."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from scheduler import shipped
from tests import servers
from tests.helpers import Site, simulated, snapshot
from tests.servers import PASSWORD, QUOTED

pytestmark = pytest.mark.xdist_group("databases")


def fill(url, tables, **types):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        if "mysql" in url:
            connection.exec_driver_sql("SET time_zone = '+00:00'")
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False, dtype={k: v for k, v in types.items() if k in frame})


def at_the_edges(root):
    """Calls within a second of midnight between Sunday and Monday, and ids that differ only in case or zeros."""
    tables = simulated(mothers=300, weeks=26, week=pd.Timestamp("2026-06-01").date())[0]
    calls = tables["calls"]
    monday = calls["startdatetime"].dt.to_period("W").dt.start_time
    calls["startdatetime"] = monday + pd.to_timedelta(np.where(calls.index % 2, 7 * 86400 - 1, 0), "s")
    calls["duration"] = calls["duration"].astype(float).replace(29, 29.6).replace(0, np.nan)
    names = dict(zip(calls["user_id"].tail(8).unique(), ["007", "7", "ab", "AB"], strict=True))
    return Site(
        root, {n: f.assign(user_id=f["user_id"].map(lambda k: names.get(k, str(k)))) for n, f in tables.items()}
    )


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "Europe/London"])
def test_same_list_as_files(tmp_path, database, zone):
    site = at_the_edges(tmp_path).configure(f'timezone = "{zone or "Asia/Kolkata"}"')
    expected, prints, tables, types = site.run(), site.prints(), dict(site.tables), {}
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
    script = "\n".join(line.split("--")[0] for line in shipped("sql/schema.sql").read_text().splitlines())
    servers.execute(database, *filter(str.strip, script.split(";")))
    with sa.create_engine(database, poolclass=sa.NullPool).begin() as connection:
        roster = site.roster[
            [c["name"] for c in sa.inspect(connection).get_columns("beneficiaries") if c["name"] != "name"]
        ]
        for name, frame in {"beneficiaries": roster, "calls": site.calls}.items():
            frame.to_sql(name, connection, index=False, if_exists="append")
    create = "CREATE USER reader " + ("PASSWORD" if "postgres" in database else "IDENTIFIED BY") + f" '{PASSWORD}'"
    servers.execute(
        database,
        "DROP TABLE interventions",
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
    assert "duration_unit" in site.refusal("--data", database)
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
    callers = pd.DataFrame({"caller": ["A", "B"], "capacity": [40, 30], "language": ["Hindi", None], "p": [None, 1]})
    site.save(callers=callers, must_call=site.roster[["user_id"]].tail(3))
    fill(database, site.tables | {"callers": callers, "must_call": site.roster[["user_id"]].tail(3)})
    assert {"callers", "must_call"} <= set(site.prints())
    assert site.prints(data=database) == site.prints()
