"""Cells as real systems export them give the clean reading, or a refusal that names the cause."""

from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from scheduler.config import Settings, load
from scheduler.errors import InputError
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import find
from scheduler.records.phones import Phones
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import with_dates
from scheduler.sources.cells.dates import readings
from scheduler.sources.chunk import Chunk
from scheduler.sources.report import ReadReport

MAY_25 = day_number(date(2026, 5, 25))
A, B, C = 9820012345, 9820054321, 9820011223
STAND_INS = ["1970-01-01", "1900-01-01", "1899-12-30", "0001-01-01", "1753-01-01", "9999-12-31"]
NO_DATES = ["0", "12/30/1899", "1969-12-31T18:30:00Z", "---", "[NULL]", "#N/A", "Invalid date", "-infinity"]


@pytest.mark.parametrize("text", STAND_INS + NO_DATES)
def test_a_stand_in_is_no_date(text):
    for other in ("2026-05-25", "Mon May 25 2026 09:13:27 GMT+0530 (India Standard Time)"):
        assert readings(pa.array([text, other]), load(data="x", budget=1))[0].tolist() == [NEVER, MAY_25]


@pytest.mark.parametrize(
    ("texts", "problem"),
    [
        (["26-05-25", "26-05-12", "26-05-20"], ""),
        (["25-05-26", "30-05-26", "20-05-26"], ""),
        (["25.05.26", "12.05.26"], ""),
        (["05/25/26", "05/06/26"], ""),
        (["26-05-25"], "date_order"),
        (["26-05-25", "26-05-19"], "date_order"),
        (["25-05-26", "19-05-26", "31-02-26"], "not a date"),
        (["25/05/2026", "05/25/2026"], "mixes"),
    ],
)
def test_short_years(site, monkeypatch, texts, problem):
    monkeypatch.setattr(Settings, "today", lambda _: date(2026, 6, 1))
    report = ReadReport("interventions")
    chunk = Chunk(
        ("log",), np.zeros(len(texts), int), np.arange(len(texts)), {"day": pa.array(texts)}, {"day": "Day"}, report
    )
    ((_, days),) = with_dates([chunk], ["day"], load(site.config))
    if problem:
        assert problem in "".join(report.problems.values())
    else:
        assert not report.problems
        assert days["day"][0] == MAY_25
        assert report.columns["day"].span[1] >= date(2026, 5, 25)


@pytest.mark.parametrize("between", ["/", ", ", ";", " or ", "\n", " ", " +91 "])
def test_two_numbers_in_a_cell(between):
    phones = Phones.read(pd.Series([f"+91 98200 12345{between}{B}", "9.19723E+11", "9.820054321E+9", f"{C}"]))
    assert phones.mothers.tolist() == [0, 0, 2, 3]
    assert phones.numbers.tolist() == [A, B, B, C]
    assert phones.take(np.array([2, -1, 0, 3])).repeated().tolist() == [False, False, True, False]


def test_types_and_scripts():
    decimals = pa.array([Decimal(A), Decimal(0), Decimal("1.5"), Decimal(100)], pa.decimal128(38, 9))
    assert values.text(decimals).to_pylist() == [str(A), "0", "1.5", "100"]
    assert values.text(pa.array(["८०००", "आशा", None])).to_pylist() == ["8000", "आशा", ""]
    assert values.is_rounded(values.text(pa.array([A], pa.int64()).cast(pa.float32(), safe=False))).all()
    uuid = UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    assert values.text(pa.array([b"M1", uuid.bytes])).to_pylist() == ["M1", str(uuid)]
    typed = values.text(pa.array([uuid.bytes], pa.uuid()))
    assert find(pd.Series(["1", str(uuid).upper()]), typed).tolist() == [1]
    with pytest.raises(InputError, match="binary"):
        values.text(pa.array([b"\xff\xfe\x00"]))


def test_stand_ins_on_the_roster_change_nothing(site):
    clean = site.prints()
    site.edit(site.roster["user_id"][site.roster["exit_date"].isna()].astype(str), exit_date="1970-01-01")
    assert site.prints() == clean


def test_incomes(site):
    site.save(beneficiaries=site.roster.assign(income_bracket=np.resize([1, 2, 9999, -1, "---"], len(site.roster))))
    assert site.parsed().income.names == ["1", "2", "unknown"]
    site.save(beneficiaries=site.roster.assign(income_bracket=50_000 + site.roster.index))
    with pytest.raises(InputError, match="income_brackets"):
        site.parsed()


def test_phones_on_the_roster(site):
    ids = site.parsed().ids
    site.edit(ids[0], phone=f"{A} / {B}", do_not_call="yes").edit(ids[1], phone=f"{C} or {B}")
    roster = site.edit(ids[2], phone="9.19723E+11", do_not_call="#N/A").parsed()
    assert roster.shares_opt_out[1]
    assert roster.contacts["phone"][2] == ""
    assert roster.unclear_opt_out[2]
    with pytest.raises(InputError, match="rounded"):
        site.edit(ids[:200], phone="9.19723E+11").parsed()
