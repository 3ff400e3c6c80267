"""Her phone and name protect her under any usual header, and reach the callers only when they are mapped."""

import pandas as pd
import pytest

from scheduler.eligibility.reasons import Reason
from tests.helpers import WEEK, weeks_on


def eligible(site, **options):
    return [user_id for user_id, reason in site.reasons(**options).items() if reason is Reason.NONE]


def renamed(site, **headers):
    return site.save(beneficiaries=site.roster.rename(columns=headers))


@pytest.mark.parametrize(
    ("phone", "name"),
    [("Mobile", "Mother Name"), ("Mother's phone no.", "full_name"), ("contactNumber", "Name of beneficiary")],
)
def test_holds_find_her_under_another_id(begun, phone, name):
    refused, her_sister, bereaved, herself, her_neighbour = eligible(begun)[:5]
    begun.edit([refused, her_sister], phone="9811100001").edit(refused, do_not_call="yes")
    begun.edit([bereaved, herself, her_neighbour], phone="9811100002").edit([bereaved, herself], name="Meena Rao")
    begun.edit(bereaved, exit_date="2026-05-29")
    mapped = begun.reasons()
    assert [mapped[her_sister], mapped[herself], mapped[her_neighbour]] == [Reason.HELD, Reason.HELD, Reason.NONE]
    assert renamed(begun, phone=phone, name=name).reasons() == mapped


def test_callers_see_them_only_if_a_setting_says_so(begun):
    def columns():
        return set(pd.read_csv(begun.folder() / "call_list.csv"))

    renamed(begun, phone="Mobile", name="Mother Name").run()
    assert not columns() & {"phone", "name", "Mobile", "Mother Name"}
    assert "columns.beneficiaries.phone" in begun.report()
    begun.configure('sheet_columns = ["Mother Name"]\ncolumns.beneficiaries.phone = "Mobile"').run("--replace")
    assert columns() >= {"phone", "Mother Name"}


def test_a_number_that_is_not_hers_is_not_used(site):
    without = eligible(site.save(beneficiaries=site.roster.drop(columns="phone")))
    site.roster["phone"] = [f"98111000{k % 40:02}" for k in site.roster.index]
    assert eligible(renamed(site, phone="Contact No")) == without
    site.roster["phone"] = [f"98111{k // 2:05}" for k in site.roster.index]
    assert eligible(renamed(site, phone="ASHA mobile")) == without
    assert len(eligible(renamed(site, phone="Mobile"))) < len(without)
    assert eligible(site, ignore_columns=["Mobile"]) == without


@pytest.mark.parametrize("header", ["Mobile", "column 9"])
def test_a_wrong_number_holds_her_though_the_list_had_none(site, header):
    site.remove("interventions")
    her = renamed(site, phone=header).run(week=weeks_on(-1))[0]
    sheet = site.sheet(weeks_on(-1)).assign(outcome="reached")
    sheet.loc[her, "outcome"] = "wrong number"
    site.hand_in(sheet).run()
    assert site.reasons(WEEK)[her] is Reason.HELD
    assert site.configure(f'columns.beneficiaries.phone = "{header}"').reasons(WEEK)[her] is Reason.HELD
