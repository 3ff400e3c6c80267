"""Each written form of a date, under both orders of day and month."""

from datetime import date

import pyarrow as pa
import pytest

from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells.date_formats import BAD
from scheduler.sources.cells.dates import readings_of

JUNE_21 = day_number(date(2026, 6, 21))


def both_ways(text):
    readings = readings_of(pa.array([text]), "Asia/Kolkata")
    return readings.day_first.item(), readings.month_first.item()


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


@pytest.mark.parametrize("year", [2000, 2026, 2069, 2075, 2099])
def test_a_short_year_is_in_this_century(year):
    expected = day_number(date(year, 5, 5))
    assert both_ways(f"5/5/{year % 100:02}") == (expected, expected)


@pytest.mark.parametrize("text", ["31/02/2026", "1/1/1899", "1/1/026", "21 ju 2026", "21/6", "21/6/2026 25:00"])
def test_what_is_no_date(text):
    assert both_ways(text) == (BAD, BAD)


@pytest.mark.parametrize("text", ["", "NA", "None", "0000-00-00"])
def test_blanks(text):
    assert both_ways(text) == (NEVER, NEVER)
