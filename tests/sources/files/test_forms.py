"""A file as people save it gives the same list as a clean one."""

import io
import tempfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import Site, simulated
from tests.sources.forms import CHOICES, ambiguous, rewrite

ONE_CHANGE = [pytest.param(n, o, id=f"{n} {k}") for n, options in CHOICES.items() for k, o in enumerate(options) if k]
FORM = st.fixed_dictionaries({name: st.sampled_from(options) for name, options in CHOICES.items()})


def small(root):
    return Site(root, simulated(mothers=400, weeks=6)[0])


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    site = small(tmp_path_factory.mktemp("reference"))
    return site.prints(), site.run()


@pytest.mark.parametrize(("name", "option"), ONE_CHANGE)
@pytest.mark.slow
def test_each_form(tmp_path, reference, name, option):
    site = small(tmp_path)
    for table in site.tables:
        if not (name == "ids" and option == "00{}" and table == "beneficiaries"):
            rewrite(site, table, **{name: option})
    assert site.prints() == reference[0]


@pytest.mark.slow
@settings(max_examples=30)
@given(st.fixed_dictionaries(dict.fromkeys(["beneficiaries", "calls", "interventions"], FORM)), st.booleans())
def test_any_combination_of_forms(reference, forms, early_exits):
    with tempfile.TemporaryDirectory() as root:
        site = small(root)
        if early_exits:  # a column in which no day is past the 12th
            site.roster["exit_date"] = site.roster["exit_date"].where(site.roster["exit_date"].isna(), "2026-03-04")
        for table, form in forms.items():
            rewrite(site, table, **form)
        if any(ambiguous(site, table, form["dates"]) for table, form in forms.items()):
            assert "date_order" in site.refusal()
        elif early_exits:
            assert set(site.parsed().exits) == {20516, 10**6}
        else:
            assert [user_id.lstrip("0") for user_id in site.run()] == reference[1]


def test_typed_workbooks_with_other_sheets(tmp_path, reference):
    site = small(tmp_path)
    for name, frame in site.tables.items():
        with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
            pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(book, sheet_name="About", index=False)
            frame[:100].to_excel(book, sheet_name="One", startrow=2, startcol=1, index=False)
            frame[100:].to_excel(book, sheet_name="Two", index=False)
        site.write(f"{name}.xlsx", buffer.getvalue())
    assert site.prints() == reference[0]


def test_mapped_columns_and_table_names(tmp_path, reference):
    site = small(tmp_path).configure('[tables]\ncalls = "ivr"\n[columns.calls]\nduration = "Secs (heard)"')
    site.remove("calls")
    site.save(IVR=site.calls.rename(columns={"duration": "secs (heard)"}))
    assert site.prints() == reference[0]


def test_a_column_settles_its_own_order_across_files_and_the_setting_settles_the_rest(tmp_path, reference):
    site = small(tmp_path)
    for week, rows in site.calls.groupby(site.calls["startdatetime"].dt.to_period("W")):
        site.write(f"calls/{week.start_time.date()}.csv", rows.to_csv(index=False, date_format="%m/%d/%Y %H:%M"))
    assert site.prints() == reference[0]
    assert "set date_order.calls" in site.configure('date_order = "day_first"').refusal()
    assert site.configure('date_order.calls = "month_first"').prints() == reference[0]
    site.write("interventions.csv", f"user_id,intervention_date\n{site.roster['user_id'][0]},05/11/2026\n")
    assert "interventions.csv, row 2, column intervention_date" in site.refusal() and "date_order" in site.refusal()
    assert site.cohort(date_order="month_first").log.called.max() == 1 << 2


def test_ids_are_text(tmp_path):
    site = small(tmp_path)
    names = dict(zip(site.calls["user_id"].tail(8).unique(), ["007", "7", "ab", "AB"], strict=True))
    site.save(**{n: f.assign(user_id=f["user_id"].map(lambda k: names.get(k, k))) for n, f in site.tables.items()})
    cohort, plain = site.cohort(), small(tmp_path / "plain").cohort()
    for old, new in names.items():
        assert cohort.log.engaged[cohort.roster.ids == new] == plain.log.engaged[plain.roster.ids == str(old)]


def test_a_late_decimal_is_not_rounded_up(tmp_path, reference):
    site = small(tmp_path)
    seconds = site.calls["duration"].astype(str)
    brief = site.calls["duration"].between(1, 29) & (site.calls.index > 3000)
    assert site.save(calls=site.calls.assign(duration=seconds.mask(brief, "29.6"))).prints() == reference[0]


def test_a_blank_registration_is_her_first_row(site):
    her = site.calls["user_id"].iloc[-1]
    site.save(
        beneficiaries=site.roster.assign(
            registration_date=site.roster["registration_date"].mask(site.roster["user_id"] == her)
        )
    )
    roster, first = site.parsed(), site.calls.query("user_id == @her")["startdatetime"].min()
    assert roster.registered[roster.ids == str(her)] == (first - pd.Timestamp(0)).days


def test_a_merged_cell_speaks_for_all_of_its_rows(site):
    site.roster.assign(do_not_call=site.roster.index == 0).to_excel(
        buffer := io.BytesIO(), index=False, engine="openpyxl"
    )
    book = openpyxl.load_workbook(buffer)
    book.active.merge_cells("E2:E4")
    book.save(site.write("beneficiaries.xlsx", "").data / "beneficiaries.xlsx")
    assert site.parsed().do_not_call.sum() == 3
