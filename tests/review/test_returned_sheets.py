"""A returned sheet is Faircall's own format: no text on it is dropped, and it is parsed once."""

import io
import os
import shutil

import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment

from scheduler.eligibility.reasons import Reason
from scheduler.sources.files import reading
from tests import servers
from tests.helpers import WEEK, weeks_on
from tests.tiny import IDS

TEXT = "baby died, do not call"


def questions(site):
    site.recheck()
    return list(site.review()[["user_id", "text"]].itertuples(index=False))


@pytest.mark.parametrize("name", ["anc_2_date", "remarks", "date_2", "outcome 2", "kind", "decision"])
@pytest.mark.parametrize("still_a_setting", [True, False])
def test_a_column_that_faircall_wrote_is_neither_an_attempt_nor_a_note(tiny, name, still_a_setting):
    tiny.edit(IDS, **{name: "2026-06-02 mother-in-law died"}).configure(f'sheet_columns = "{name}"').run()
    tiny.hand_in(tiny.sheet(WEEK).assign(outcome="not dialled"))
    tiny.edit(IDS, **{name: "changed since"})
    if not still_a_setting:
        tiny.configure()
    assert questions(tiny) == [] and set(tiny.reasons(weeks_on(1)).values()) == {Reason.NONE}


@pytest.mark.parametrize(
    "line",
    [
        "{her},baby died, do not call",
        ',{her},"baby died, do not call"',
        '"{her}: baby died, do not call"',
        ',"{her} baby died, do not call"',
        ',,,,,,"the mother on {phone} says baby died, do not call"',
        ",{her},,,,,,,,,baby died",
    ],
)
@pytest.mark.parametrize("above", [False, True])
def test_a_line_outside_the_table_holds_the_mother_whom_it_names(tiny, line, above):
    tiny.run()
    her = tiny.unlisted()[0]
    parts = [tiny.sheet(WEEK).to_csv(index=False), line.format(her=her, phone=tiny.phone(her)) + "\n"]
    tiny.write("interventions/sheet.csv", "".join(reversed(parts) if above else parts))
    ((user_id, text),) = questions(tiny)
    assert user_id == her and "baby died" in text and tiny.reasons()[her] in (Reason.ON_HOLD, Reason.AWAITS_REVIEW)


@pytest.mark.parametrize("place", ["A9", "B9", "G9", "M20", "comment", "tab"])
def test_text_that_names_no_mother_goes_to_review_where_she_can_be_named(tiny, place):
    her = tiny.run()[0]
    book = openpyxl.load_workbook(tiny.folder() / "call_list.xlsx")
    if place == "comment":
        book.active["C30"].comment = Comment(TEXT, "caller")
    elif place == "tab":
        book.create_sheet("mine")["B2"] = TEXT
    else:
        book.active[place] = TEXT
    book.save(saved := io.BytesIO())
    assert questions(tiny.write("interventions/sheet.xlsx", saved.getvalue())) == [("", TEXT)]
    assert her in tiny.listed()
    assert questions(tiny.hand_in(tiny.review().assign(decision="loss"), "first.csv")) == [("", TEXT)]
    assert questions(tiny.hand_in(tiny.review().assign(decision="loss", user_id=her), "second.csv")) == []
    assert tiny.reasons()[her] is Reason.ON_HOLD


def test_a_column_that_only_numbers_the_rows_is_no_note_and_a_repeated_header_stops_nothing(tiny):
    her = tiny.run()[0]
    sheet = tiny.sheet(WEEK).assign(serial=range(1, 5))
    sheet.insert(len(sheet.columns), "notes", ["gone away", "", "", ""], allow_duplicates=True)
    assert questions(tiny.hand_in(sheet)) == [(her, "gone away")]


def test_file_names_carry_the_week(tiny):
    tiny.run()
    assert (tiny.folder() / f"call_list-{WEEK}.xlsx").read_bytes() == (tiny.folder() / "call_list.xlsx").read_bytes()
    tiny.write("callers.csv", "caller,capacity\nUma,4\n").run("--replace")
    names = {path.name for path in tiny.folder().rglob("*.xlsx")}
    assert names == {"call_list.xlsx", "review.xlsx", f"{WEEK} Uma.xlsx"}


@pytest.fixture
def parsed(monkeypatch):
    """The sheets that have been parsed."""
    paths = []
    read_file = reading._read_file

    def watched(file, *rest):
        paths.extend([file.path] if "/" in file.path else [])
        return read_file(file, *rest)

    monkeypatch.setattr(reading, "_read_file", watched)
    return paths


def test_a_sheet_is_parsed_once_and_gives_the_same_week(tiny, parsed):
    listed = tiny.run()
    tiny.dial(dict(zip(listed, ["call back", "not dialled", "loss", "gaon gayi"], strict=True)), "sheet.xlsx")
    fresh = tiny.prints(week=weeks_on(1))
    tiny.recheck()
    parsed.clear()
    shutil.copytree(tiny.data / "interventions", tiny.root / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(tiny.data / "interventions")
    shutil.move(tiny.root / "copy", tiny.data / "interventions")
    cached = tiny.prints(week=weeks_on(1))
    assert not parsed and all(cached[name] == fresh[name] for name in ("eligibility", "beneficiaries"))
    shutil.rmtree(tiny.out / ".cache")
    assert tiny.prints(week=weeks_on(1)) == cached and parsed


def test_a_changed_sheet_setting_or_cache_is_never_trusted(tiny):
    her = tiny.run()[0]
    tiny.configure('outcomes.gone = "reached"').dial({her: "done"}).recheck()
    path = tiny.data / "interventions/sheet.csv"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"done", b"gone"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert questions(tiny) == [] and questions(tiny.configure()) == [(her, "gone")]
    for cache in (tiny.out / ".cache").iterdir():
        cache.write_bytes(b"junk")
    assert tiny.reasons(weeks_on(1))[her] is Reason.AWAITS_REVIEW and len(tiny.outcomes()) == 1


def test_holds_that_a_restored_backup_lacks_are_read_again(tiny):
    her = tiny.run()[0]
    shutil.copytree(tiny.out, tiny.root / "backup")
    tiny.dial({her: "loss"}).recheck()
    shutil.move(tiny.out / ".cache", tiny.root / "backup")
    shutil.rmtree(tiny.out)
    shutil.move(tiny.root / "backup", tiny.out)
    assert her not in tiny.recheck()


@pytest.mark.slow
def test_a_comment_in_a_sheet_that_libreoffice_saved_in_its_own_format(tiny):
    her = tiny.run()[2]
    book = openpyxl.load_workbook(tiny.folder() / "call_list.xlsx")
    book.active["C4"].comment = Comment("बाळ गेले", "caller")
    book.save(tiny.root / "mine.xlsx")
    servers.save_with_libreoffice(tiny.root / "mine.xlsx", "ods", tiny.data / "interventions")
    assert questions(tiny) == [(her, "बाळ गेले")]


def test_a_word_that_was_printed_in_the_cell_is_still_a_note_when_a_caller_types_it(tiny):
    tiny.save(must_call=pd.DataFrame({"user_id": IDS[:1], "reason": "fears that the baby is gone"})).run()
    sheet = tiny.sheet(WEEK).assign(language=["", "speaks only Varli", "", ""])
    sheet.loc[IDS[0], "before_you_dial"] = "baby is gone"
    assert set(questions(tiny.hand_in(sheet))) == {(IDS[0], "baby is gone"), (sheet.index[1], "speaks only Varli")}
