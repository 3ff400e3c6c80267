"""What other systems export gives the clean list, or a refusal that names the cause."""

import gzip
import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from scheduler.config import load
from scheduler.errors import InputError
from scheduler.sources import read_despite_faults
from tests.helpers import Site, simulated
from tests.sources.forms import zipped


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, simulated(mothers=400, weeks=6)[0])


def refusal(site):
    with pytest.raises(InputError) as caught:
        site.prints()
    return str(caught.value)


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def put(site, path, data):
    (site.data / path).parent.mkdir(parents=True, exist_ok=True)
    (site.data / path).write_bytes(data.encode() if isinstance(data, str) else data)


def as_spark_writes(frame):
    buffer = io.BytesIO()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    pyarrow.parquet.write_table(table, buffer, use_deprecated_int96_timestamps=True, store_schema=False)
    return buffer.getvalue()


@pytest.mark.parametrize("prefix", ["SUM-", "COUNT", ""])
def test_mothers_are_not_totals(site, prefix):
    site.roster.loc[3, "registration_date"] = pd.NaT
    for name, frame in site.tables.items():
        frame = frame.assign(user_id=prefix + frame["user_id"].astype(str))
        frame.insert(0, "site", "SUM Hospital")
        site.write(f"{name}.csv", csv(frame) + f"Total,{len(frame)}" + "," * (frame.shape[1] - 2) + "\n")
    assert len(site.parsed().ids) == len(site.roster)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Lima"])
def test_spark_timestamps_and_partitions(site, zone):
    site.roster["end_date"] = site.roster["end_date"].astype("datetime64[us]")
    site.roster.loc[0, "end_date"] = pd.Timestamp("9999-12-31")
    clean = site.configure(f'timezone = "{zone}"').save(beneficiaries=site.roster).prints()
    site.remove("calls")
    site.remove("beneficiaries")
    calls = site.calls.assign(startdatetime=site.calls["startdatetime"].dt.tz_localize(zone))
    for k in range(2):
        put(site, f"calls/part-0000{k}-c000.snappy.parquet", as_spark_writes(calls[k::2]))
    put(site, "calls/_SUCCESS", "")
    put(site, "calls/.part-00000-c000.snappy.parquet.crc", "crc")
    for flag, rows in site.roster.groupby("do_not_call"):
        put(site, f"beneficiaries/do_not_call={flag}/part-0.parquet", as_spark_writes(rows.drop(columns="do_not_call")))
    assert site.prints() == clean


def test_partition_values_are_columns(site):
    clean = site.prints()
    site.remove("beneficiaries")
    for income, rows in site.roster.groupby(site.roster["income_bracket"].fillna("__HIVE_DEFAULT_PARTITION__")):
        folder = f"beneficiaries/income_bracket={income.replace('>', '%3E')}"
        put(site, f"{folder}/a.csv", csv(rows.drop(columns="income_bracket")))
    assert site.prints() == clean
    put(site, "beneficiaries/status=Miscarriage/a.csv", csv(site.roster[:1]))
    assert "these columns mean: status" in refusal(site)


@pytest.mark.parametrize("column", ["do_not_call", "phone", "income_bracket"])
def test_a_part_of_the_roster_lacks_a_column(site, column):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
        site.roster[:50].to_excel(book, sheet_name="One", index=False)
        site.roster[50:].drop(columns=column).to_excel(book, sheet_name="Two", index=False)
    assert re.search(f"Two.* ?no column {column}", refusal(site.write("beneficiaries.xlsx", buffer.getvalue())))


@pytest.mark.parametrize("name", ["Must call (1).csv", "beneficiaries - Copy.xlsx", "old/deaths.json", "_dnd.csv"])
def test_a_data_file_that_no_table_reads_stops_the_run_until_it_is_ignored(site, name):
    clean = site.prints()
    put(site, name, "a\n")
    assert f'ignore_files = ["{name}"]' in refusal(site)
    assert site.configure(f'ignore_files = ["{name}"]').prints() == clean


def test_litter_documents_and_out_are_passed_over(site):
    clean = site.prints()
    site.write("calls/a.csv", csv(site.calls))
    for name in ("Icon\r", "a.csv.tmp", "a.csv:Zone.Identifier", ".DS_Store", "~$a.xlsx", "README.txt"):
        put(site, name, "x")
        put(site, f"calls/{name}", "x")
    put(site, "protocol.pdf", "x")
    put(site, "lists/tables/weeks.csv", "x")
    assert site.prints(out=str(site.data / "lists")) == clean


def test_one_workbook_may_hold_several_tables(site):
    clean = site.prints()
    with pd.ExcelWriter(site.data / "export.xlsx", engine="xlsxwriter") as book:
        for name, frame in site.tables.items():
            site.remove(name)
            frame.to_excel(book, sheet_name=name, index=False)
    site.configure("".join(f'tables.{name} = "export.xlsx"\n' for name in site.tables))
    assert site.prints() == clean and not read_despite_faults(load(site.config))[1]


def test_folders_of_dates_in_a_call_log_are_no_columns(site):
    clean = site.prints()
    site.remove("calls")
    for day, rows in site.calls.groupby(site.calls["startdatetime"].dt.date):
        put(site, f"calls/year={day.year}/dt={day}/a.parquet", rows.to_parquet(index=False))
    assert site.prints() == clean


def test_short_rows(site):
    clean = site.prints()
    roster = site.roster[[*site.roster.columns.drop("do_not_call"), "do_not_call"]]
    ragged = csv(roster.assign(do_not_call=roster["do_not_call"].map({True: "yes", False: ""})))
    ragged = "\n".join(line.rstrip(",") for line in ragged.splitlines())
    assert site.write("beneficiaries.csv", ragged).prints() == clean
    assert "cut short" in refusal(site.write("beneficiaries.csv", ragged[:-25]))
    assert "cells where" in refusal(site.write("beneficiaries.csv", csv(roster).replace(",True\n", "\n", 1)))


def test_json_lines_and_archives(site):
    clean = site.prints()
    lines = [row.dropna().to_json(date_format="iso") for _, row in site.roster.iterrows()]
    site.write("beneficiaries.ndjson.gz", gzip.compress("\n".join(lines).encode()))
    site.write("calls.zip", zipped({"a.csv": csv(site.calls[:99]), "b.csv": csv(site.calls[99:])}))
    assert site.prints() == clean


def test_wildcards(site):
    clean = site.prints()
    site.configure('[tables]\ncalls = "ivr_*.csv"\nbeneficiaries = "roster_*.csv"')
    site.remove("calls")
    site.remove("beneficiaries")
    site.save(ivr_1=site.calls[:99], ivr_2=site.calls[99:])
    assert site.save(roster_20260518=site.roster[:99], roster_20260525=site.roster[99:]).prints() == clean
    old = pd.concat([site.roster, site.roster[:1].assign(user_id=1)]).assign(do_not_call=False)
    assert site.save(roster_20260518=old, roster_20260525=site.roster).prints() == clean
    assert "no exit or opt-out" in refusal(site.save(roster_20260518=old.assign(do_not_call=True)))
    assert "no exit or opt-out" in refusal(site.save(roster_20260525=site.roster.assign(do_not_call="नहीं")))


def test_an_unmapped_column_is_named_once(site):
    for k in range(3):
        site.write(f"calls/{k}.csv", csv(site.calls.rename(columns={"user_id": "mother_id"})))
    message = refusal(site)
    assert message.count("no column") == 1 and "its headers are mother_id" in message
    site.write("beneficiaries.csv", csv(site.roster, header=False))
    assert str(site.roster["phone"][0]) not in refusal(site) and "no column user_id" in refusal(site)


def test_joined_files_keep_their_own_date_order_and_rows(site):
    clean = site.prints()
    for k, style in enumerate(["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"] * 2):
        site.write(f"calls/{k}.csv", csv(site.calls[k::4], date_format=style))
    assert site.prints() == clean
    site.write("calls/4.csv", csv(site.calls[:2].assign(startdatetime=["25/05/2026", "soon"])))
    assert "calls/4.csv, row 3, column startdatetime" in refusal(site)


def test_an_old_excel_workbook(site):
    site.write("beneficiaries.xls", (Path(__file__).parent / "saved/beneficiaries.xls").read_bytes())
    roster = read_despite_faults(load(site.config))[0].roster
    assert roster.ids.tolist() == ["007", "8"]
    assert roster.do_not_call.tolist() == [True, False]
    assert roster.registered.tolist() == [20516, 20517]


def test_an_old_workbook_shows_its_errors_and_comments(site):
    """Gnumeric saved it. Mother 2 has #N/A for do_not_call, and mother 3 the comment "baby died"."""
    saved = (Path(__file__).parent / "saved/remarks.xls").read_bytes()
    tables, _ = read_despite_faults(load(site.write("beneficiaries.xls", saved).config))
    assert tables.roster.unclear_opt_out.tolist() == [False, True, False]
    assert [hold.user_id for hold in tables.holds] == ["3"]
    assert "cut short" in refusal(site.write("beneficiaries.xls", saved[:900]))
