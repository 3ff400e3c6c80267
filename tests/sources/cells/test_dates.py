"""Each written form of a date, under both orders of day and month."""

from datetime import date

import pyarrow as pa
import pytest

from scheduler.config import load
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells.dates import BAD, readings

JUNE_21 = day_number(date(2026, 6, 21))


def both_ways(text, **settings):
    days = readings(pa.array([text]), load(data="x", budget=1, **settings))[:, 0].tolist()
    return tuple((days * 2)[:2])


@pytest.mark.parametrize(
    "text",
    [
        "2026/6/21",
        "20260621",
        "21-Jun-26",
        "Sunday, June 21st 2026",
        "2026 Jun 21",
        "२०२६-०६-२१",
        "46194",
        "20 Jun 2026 11:00 pm UTC",
    ],
)
def test_forms_that_need_no_order(text):
    assert both_ways(text) == (JUNE_21, JUNE_21)


def test_a_day_past_the_twelfth_has_one_reading():
    assert both_ways("21.6.26") == (JUNE_21, BAD)
    assert both_ways("06/21/2026") == (BAD, JUNE_21)


@pytest.mark.parametrize("year", [2000, 2026, 2068])
def test_a_short_year_is_in_this_century(year):
    expected = day_number(date(year, 5, 5))
    assert both_ways(f"5/5/{year % 100:02}") == (expected, expected)


@pytest.mark.parametrize("text", ["31/02/2026", "1/1/026", "21 ju 2026", "21/6", "21/6/2026 25:00"])
def test_what_is_no_date(text):
    assert both_ways(text) == (BAD, BAD)


@pytest.mark.parametrize("text", ["", "NA", "None", "0000-00-00"])
def test_blanks(text):
    assert both_ways(text) == (NEVER, NEVER)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("21062026", "%d%m%Y"),
        ("2026-172", "%Y-%j"),
        ("2026-21-06 10:30", "%Y-%d-%m"),
        ("20062026 23h+0000", "%d%m%Y %Hh%z"),
    ],
)
def test_a_rare_form_needs_date_format_which_leaves_iso_readable(text, pattern):
    assert both_ways(text, date_format=pattern) == both_ways("2026-06-21", date_format=pattern) == (JUNE_21, JUNE_21)


def test_date_format_wins_over_the_usual_reading():
    assert both_ways("2026-06-05", date_format="%Y-%d-%m")[0] == day_number(date(2026, 5, 6))
