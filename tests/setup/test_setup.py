"""From exports to a first list, with one `faircall setup`."""

import re
import subprocess
import sys
import tomllib
from datetime import date

import numpy as np
import pandas as pd
import pytest

from scheduler.cohort import Reading
from scheduler.config import load, load_if_there
from scheduler.eligibility.reasons import Reason
from scheduler.setup.command import set_up
from tests.helpers import WEEK, faircall
from tests.setup import public_schemas


def accept(path, start):
    """Remove the # from the lines that begin like this, as a person would."""
    path.write_text(re.sub(rf"(?m)^( *)# ({start})", r"\1\2", path.read_text()))


@pytest.mark.parametrize("schema", ["rch", "cht", "dhis2"])
def test_a_public_schema(tmp_path, schema):
    export = getattr(public_schemas, schema)(tmp_path / "data")
    config = tmp_path / "faircall.toml"
    assert faircall("setup", "--data", tmp_path / "data", "--config", config).code == 0
    assert tomllib.loads(config.read_text())["columns"]["beneficiaries"]["user_id"] == export.id_column
    stop = faircall("run", "--config", config, "--week", WEEK)
    assert stop.code == 2 and all(column in stop.err for column in export.markers)

    # She accepts what is proposed for each marking column, and ignores the rest. She knows that 2 means twins.
    suspects = re.findall(r'(?m)^# (".*") = \[', config.read_text())
    assert {f'"{column}"' for column in export.markers} <= set(suspects)
    for column in export.markers:
        accept(config, re.escape(f'"{column}" = '))
    accept(config, r'"[^=\n]*",$|"1001" = ')
    harmless = [column for column in suspects if column.strip('"') not in export.markers]
    text = config.read_text().replace('"Delivery_Outcomes" = [', '"Delivery_Outcomes" = ["2", ')
    text = text.replace("ignore_columns = [", f"ignore_columns = [{''.join(f'{column},' for column in harmless)}")
    config.write_text(text.replace('\n    "hangupCause",', ""))

    result = faircall("run", "--config", config, "--week", WEEK)
    assert result.code == 0, result.err
    cohort = Reading(load(config), WEEK, WEEK).cohort(WEEK)
    assert set(cohort.roster.ids[cohort.reason != Reason.NONE]) == export.marked
    assert 0.3 < cohort.state.mean() < 0.6


def with_extras(site):
    rng = np.random.default_rng(0)
    marked = site.roster["user_id"].isin(site.calls["user_id"].tail(300))
    site.save(calls=site.calls[~site.calls["user_id"].isin(site.roster["user_id"][marked])])
    harmless = {f"q{k}": rng.choice(["yes", "no"], len(site.roster)) for k in range(100)}
    site.roster = pd.concat([site.roster, pd.DataFrame(harmless)], axis=1).assign(
        Status=rng.choice(["a", "b"], len(site.roster)), k7=np.where(marked, "u", rng.choice(["v", "w"], len(marked)))
    )
    return site.save(beneficiaries=site.roster)


def test_in_a_terminal_suspects_come_first_and_a_hundred_others_take_one_answer(site):
    asked = []

    def ask(question):
        asked.append(question)
        return ["1,2", "1 2", "y"][len(asked) - 1]

    set_up(with_extras(site).config, load_if_there(site.config), set(), ask)
    assert ["k7" in asked[0], "Status" in asked[1], "these 100 columns" in asked[2]] == [True] * 3
    assert '"u": 150, 0% still get messages, 0% listen' in asked[0] and "Do not ignore a status" in asked[1]
    assert site.parsed().ruled_out.sum() == 150


def test_it_keeps_decisions_and_comments_and_adds_only_what_is_new(site):
    own = '# Mine\nignore_columns = ["q1"  # asked Meera\n]\ncallable_when.Status = ["a", "b"]  # both\n'
    with_extras(site).configure(own).set_up()
    first = site.config.read_text()
    assert all(part in first for part in ("# Mine", "# asked Meera", "# both")) and '"q1",' not in first
    site.set_up()
    assert site.config.read_text() == first
    accept(site.config, '"k7" = |"q0",')
    assert site.parsed().ruled_out.sum() == 150
    before = site.config.read_text().splitlines()
    site.edit(str(site.roster["user_id"][3]), Remarks="baby died", muted="true").set_up()
    after = site.config.read_text()
    assert set(before) <= set(after.splitlines()) and '# "muted" = [""]' in after and "baby died" not in after
    assert tomllib.loads(after)["note_columns"] == ["Remarks"]


def test_a_programme_that_was_configured_for_release_2(site, clean):
    """That release found the phone, the talk time, the unit and the remarks by their headers."""
    roster = site.roster.rename(columns={"phone": "Mobile"}).assign(Remarks=["", "fine"] * (len(site.roster) // 2))
    log = site.calls.assign(talk_time_ms=1000 * site.calls["duration"], duration=site.calls["duration"] + 25)
    message = site.save(beneficiaries=roster, calls=log).refusal()
    assert all(words in message for words in ("Mobile", "Remarks", "talk_time_ms", "faircall setup"))
    site.set_up()
    assert site.run() == clean.listed()


def test_own_names_need_nothing_and_a_wrong_folder_writes_no_file(site):
    before = site.config.read_text()
    assert "Added" not in site.set_up() and site.config.read_text() == before
    assert faircall("setup", "--config", site.root / "new.toml", "--data", site.root / "typo").code == 2
    assert not (site.root / "new.toml").exists()


def test_other_tables_are_found_by_their_names(site):
    her = site.roster.iloc[-1]
    site.remove("interventions")
    log = site.tables["interventions"].rename(columns={"user_id": "Mother", "intervention_date": "Called on"})
    site.write("Counsellor calls 2026-05-30.csv", log.to_csv(index=False))
    site.write("DND list.csv", f"Mobile No\n{her['phone']}\n").write("stock.csv", "item\ntablets\n")
    assert 'No table reads "stock.csv"' in site.set_up() and "stock.csv" in site.refusal()
    accept(site.config, '"stock.csv"')
    people = site.reading().people
    assert people.roster.do_not_call[people.roster.ids == str(her["user_id"])] and len(
        people.calls_in_data.attempts.days
    ) == len(log)


def test_a_run_does_not_import_it(site):
    code = (
        "import sys; from scheduler import cli, stages; cli.main(sys.argv[1:]); print('scheduler.setup' in sys.modules)"
    )
    command = [sys.executable, "-c", code, "check", "--config", site.config, "--week", str(date(2026, 6, 1))]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("False\n")
