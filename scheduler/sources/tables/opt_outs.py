"""The optional opt_outs table: ids and phone numbers that must never be called."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.records.arrays import RosterRows
from scheduler.records.arrow import series
from scheduler.records.ids import bare, find
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk
from scheduler.sources.report import FEW
from scheduler.sources.tables.roster_rows import without_rounded


def _opted_out(chunk: Chunk, roster: Roster) -> RosterRows:
    """Return the roster's rows that have one of the chunk's ids or numbers."""
    ids = series(values.ids(chunk))
    written = series(values.strip_spreadsheet_marks(values.text_of(chunk, "phone")))
    phones = Phones.read(without_rounded(written))
    has_number = np.isin(np.arange(len(ids)), phones.mothers)
    by_id = find(roster.ids, ids)
    if "phone" in chunk.columns:
        chunk.report.understood("phone", chunk.headers["phone"], "phone numbers")
        unusable = written.str.contains(r"\d").to_numpy(bool) & ~has_number & (by_id < 0)
        chunk.refuse("phone", unusable, "is not a whole phone number; export the column as text", quote=False)
    if not roster.has_phones:
        cause = "cannot be matched, since the roster has no phones; map columns.beneficiaries.phone"
        chunk.refuse("phone", has_number & (by_id < 0), cause, quote=False)
    positions, by_phone = roster.phones.owners(phones.numbers)
    is_matched = by_id >= 0
    is_matched[phones.mothers[positions]] = True
    chunk.report.skipped["rows that match nobody on the roster"] += int((~is_matched).sum())
    return np.append(by_id[by_id >= 0], by_phone)


def _forms(ids: pd.Series) -> set[tuple[int, bool]]:
    """Return the forms that these ids have: each length, with whether an id of that length is all digits."""
    ids = bare(ids)
    forms = pd.DataFrame({"length": ids.str.len(), "is_number": ids.str.isdigit()})
    return set(forms.drop_duplicates().itertuples(index=False, name=None))


def _has_ids_in_another_form(chunks: list[Chunk], roster: Roster) -> bool:
    """Return whether the table names mothers by id alone, and none of its ids has the form of an id on the roster."""
    if any(len(Phones.read(series(values.text_of(chunk, "phone"))).numbers) for chunk in chunks):
        return False
    ids = pd.concat([series(values.ids(chunk)) for chunk in chunks])
    return len(ids) > FEW and _forms(ids).isdisjoint(_forms(roster.ids))


def apply(chunks: Iterable[Chunk], roster: Roster) -> Roster:
    """Return the roster with do_not_call set for everyone in the table, and shares_opt_out for their phones."""
    parts = list(chunks)
    if not parts:
        return roster
    rows = np.concatenate([_opted_out(chunk, roster) for chunk in parts])
    if (report := parts[0].report).data_rows and not len(rows):
        if _has_ids_in_another_form(parts, roster):
            report.questions.append(
                f"{report.origin}: none of its ids is written like those of the roster, so these mothers would be "
                "phoned. Export the ids in the roster's form, or give their numbers in a column phone"
            )
        else:  # a programme may drop its opt-outs from the roster
            report.warnings.append("No row of opt_outs matches a mother on the roster.")
    do_not_call = roster.do_not_call.copy()
    do_not_call[rows] = True
    shares = roster.shares_opt_out | roster.phones.sharing_with(rows)
    return replace(roster, do_not_call=do_not_call, shares_opt_out=shares)
