"""Bad input stops the run with its file, place and cause. Doubtful rows are counted."""

import gzip
import io
import re
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from scheduler.sources.report import MAX_ROWS


def put(frame, row, **cells):
    frame = frame.astype(dict.fromkeys(cells, object))
    frame.loc[frame.index[row], list(cells)] = list(cells.values())
    return frame


@pytest.mark.parametrize(
    ("table", "column", "value", "cause"),
    [
        ("beneficiaries", "exit_date", "left", "is not a date"),
        ("beneficiaries", "registration_date", "2026-02-30", "is not a date"),
        ("beneficiaries", "user_id", "1.23457E+11", "rounded"),
        ("calls", "duration", "long", "not a number of seconds"),
        ("calls", "startdatetime", "2026-05-01 10:00 XYZ", "is not a date"),
        ("interventions", "intervention_date", "", "is blank"),
    ],
)
def test_a_bad_cell(site, table, column, value, cause):
    text = put(site.tables[table], 40, **{column: value}).to_csv(index=False)
    message = site.write(f"{table}.csv", f"A title\n\n{text}").refusal()
    assert f"{table}.csv, row 44, column {column}" in message and cause in message


def test_all_faults_are_reported_together_and_quote_nothing_personal(site):
    roster = put(site.roster, 1, exit_date="9820012345").assign(do_not_call=[f"Asha {k}" for k in site.roster.index])
    site.save(
        beneficiaries=roster,
        calls=site.calls.drop(columns="duration"),
        interventions=site.tables["interventions"].assign(outcome=lambda rows: [f"Asha {k}" for k in rows.index]),
    )
    message = site.refusal()
    assert all(part in message for part in ("exit_date", "do_not_call", "columns.calls.duration", "outcome"))
    assert "Asha" not in message and "9820012345" not in message


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("calls.csv", lambda text: b"", "empty"),
        ("calls.csv", lambda text: text[:-12], "cut short"),
        ("calls.csv", lambda text: text.replace(b"duration", b"user_id", 1), "two columns"),
        ("calls.csv.gz", lambda text: gzip.compress(text)[:-900], "cut short"),
        ("calls.parquet", lambda text: text, "not the format"),
        ("calls.xlsx", lambda text: text, "not the format"),
        ("calls.xls", lambda text: text, "save it as"),
        ("interventions.json", lambda text: text, "save it as"),
        ("calls.csv", lambda text: text + b"1,13/05/2026,1\n1,05/13/2026,1\n", "mixes day-first"),
        ("calls.csv", lambda text: text.replace(b",", b";") + b"1;2026-05-01;1.234\n", "thousands"),
        ("calls.csv", lambda text: text + b'1,2026-05-01,"5\n2,2026-05-01,6\n', "quote is not closed"),
        ("calls.csv", lambda text: np.random.default_rng(0).bytes(5000), "calls.csv"),
    ],
)
def test_a_bad_file(site, file, damage, cause):
    message = site.write(file, damage((site.data / "calls.csv").read_bytes())).refusal()
    assert file in message and cause in message


def test_a_missing_or_doubled_table(site):
    site.calls.to_parquet(site.data / "calls.parquet")
    assert "keep one" in site.refusal()
    site.remove("calls")
    assert "no calls.csv" in site.refusal()
    assert "no such folder" in site.refusal("--data", site.root / "typo")


@pytest.mark.parametrize("cell", ["#REF!", "=A1>0"])
def test_an_error_cell_in_a_workbook_is_not_a_no(site, cell):
    site.roster.to_excel(buffer := io.BytesIO(), index=False, engine="openpyxl")
    book = openpyxl.load_workbook(buffer)
    book.active.cell(9, 1 + list(site.roster).index("do_not_call"), cell)
    book.save(buffer := io.BytesIO())
    roster = site.write("beneficiaries.xlsx", buffer.getvalue()).parsed()
    assert roster.ids[roster.unclear_opt_out].tolist() == [str(site.roster["user_id"][7])]


def test_exclusions_must_be_read(site, clean):
    renamed = site.roster.rename(columns={"do_not_call": "Opt-out"})
    assert "these columns mean: Opt-out" in site.save(beneficiaries=renamed).refusal()
    assert site.configure('[columns.beneficiaries]\ndo_not_call = "opt_out"').prints() == clean.prints()
    site.configure().save(beneficiaries=site.roster.drop(columns=["exit_date", "do_not_call"]))
    assert "keeps_no_exclusions" in site.refusal()
    assert site.configure("keeps_no_exclusions = true").run()


@pytest.mark.parametrize("change", [{"do_not_call": True}, {"exit_date": pd.Timestamp("2026-06-07")}])
@pytest.mark.parametrize("first", [True, False])
def test_an_exclusion_on_either_row_wins(site, clean, change, first):
    hers = site.roster["user_id"].astype(str) == clean.listed()[0]
    cohort = site.save(
        beneficiaries=pd.concat([site.roster, site.roster[hers].assign(**change)][:: 1 - 2 * first])
    ).cohort()
    assert not cohort.enrolled[cohort.roster.ids == clean.listed()[0]].item()


@pytest.mark.parametrize(
    "change", [{"income_bracket": "other"}, {"phone": "123"}, {"end_date": "2030-01-01"}, {"education": "other"}]
)
def test_any_other_conflict_stops(site, change):
    rival = site.roster.dropna(subset="income_bracket").head(1).assign(**change)
    message = site.save(beneficiaries=pd.concat([site.roster, rival])).refusal()
    assert f"column {next(iter(change))}: conflicts" in message and f"row {len(site.roster) + 2}" in message


def test_an_id_that_lost_its_zeros_in_one_roster_file_is_not_a_second_mother(site):
    site.write(
        "beneficiaries/a.csv", site.roster.assign(user_id="0" + site.roster["user_id"].astype(str)).to_csv(index=False)
    )
    site.write("beneficiaries/b.csv", site.roster.head(1).assign(do_not_call=True).to_csv(index=False))
    assert "leading zeros" in site.refusal()


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"user_id": 1}, "whose user_id is not on the roster"),
        ({"duration": -5}, "with a negative duration"),
        ({"startdatetime": pd.Timestamp("2199-01-01")}, "dated after today"),
        ({"startdatetime": pd.NaT}, "with no startdatetime"),
    ],
)
def test_a_few_doubtful_rows_are_counted_and_many_stop(site, clean, change, kind):
    site.save(calls=pd.concat([site.calls, site.calls.tail(3000).assign(**change)]))
    assert f"3,000 rows {kind}" in site.refusal() and "max_doubtful_share" in site.refusal()
    site.save(calls=pd.concat([site.calls, site.calls.tail(7).assign(**change)]))
    assert f"7 rows {kind}" in site.do("check").out
    assert site.run() == clean.listed() and f"7 rows {kind}" in site.report()


def _many_rows(site):
    with gzip.open(site.write("beneficiaries.csv.gz", "").data / "beneficiaries.csv.gz", "wb", 1) as file:
        file.write(b"user_id,registration_date,income_bracket,exit_date\n")
        for _ in range(MAX_ROWS["beneficiaries"] // 10**6 + 1):
            file.write(b"1,,a,\n" * 10**6)


def _many_parquet_rows(site):
    table = pa.table(dict.fromkeys(["user_id", "intervention_date"], pa.nulls(MAX_ROWS["interventions"] + 1)))
    pyarrow.parquet.write_table(table, site.write("interventions.parquet", "").data / "interventions.parquet")


def _endless_line(site):
    start = gzip.compress((site.data / "calls.csv").read_bytes() * 3)
    site.write("calls.csv.gz", start + gzip.compress(b"9" * 10**7, 1) * 400)


def _huge_file(site):
    with open(site.data / "calls.csv", "r+b") as file:
        file.truncate(201 << 30)  # sparse


def _wide_sheet(site):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "user_id", 1
    book.save(site.write("calls.xlsx", "").data / "calls.xlsx")


def _roster_with(rows, **columns):
    return lambda site: site.save(
        beneficiaries=site.roster.sample(rows, replace=True, random_state=0).assign(user_id=range(rows), **columns)
    )


LIMITS = {
    "rows of beneficiaries": _many_rows,
    "rows of interventions": _many_parquet_rows,
    "10,000 bytes": _endless_line,
    "column phone: past": _roster_with(5, phone="9" * 10_001),
    "200 GB": _huge_file,
    "cells": _wide_sheet,
    "100 different values": _roster_with(300, income_bracket=[f"band {k}" for k in range(300)]),
    "10,000 different values": _roster_with(11_000, education=[f"school {k}" for k in range(11_000)]),
    "2,000 columns": lambda site: site.write("calls.csv", "user_id,startdatetime,duration" + ",x" * 2000),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_in_2_gb(site, limit):
    LIMITS[limit](site)
    capped = (
        "import resource as r; r.setrlimit(r.RLIMIT_DATA, (2 << 30,) * 2); from scheduler.cli import console; console()"
    )
    command = [sys.executable, "-c", capped, "run", "--config", site.config, "--week", "2026-06-01"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and re.search("past the limit|than the limit", result.stderr), result.stderr
    assert limit in result.stderr and "Traceback" not in result.stderr
