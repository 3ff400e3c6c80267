"""The beneficiaries table: one row a mother, sorted by id."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.bits import Array
from scheduler.config import CONTACTS, Settings
from scheduler.errors import InputError
from scheduler.labels import key, phone_digits
from scheduler.records import NEVER, Labels, Roster
from scheduler.sources import values
from scheduler.sources.categories import bracketed, categorise
from scheduler.sources.chunk import MAX_CATEGORIES, MAX_GROUPS, Chunk, Tally
from scheduler.sources.dates import dated
from scheduler.sources.layout import true

_YES_NO = {1: "yes|y|true|t|1|\x01|हाँ|हां", 0: "no|n|false|f|0|\x00|नहीं"}
_DATES = ["registration_date", "end_date", "exit_date"]


def _stripped(ids: pa.Array) -> pa.Array:
    return pc.ascii_ltrim(ids, "0")


def find(roster_ids: pd.Series, wanted: pa.Array | pd.Series) -> Array:
    """Each id's row in the roster, or -1.

    A spreadsheet may have stripped the zeros from one file, so `7` matches `007`, unless the roster has both.
    """
    known, ids = values.arrow(roster_ids), values.arrow(wanted)
    rows = pc.index_in(ids, known).fill_null(-1).to_numpy().astype(np.int64)
    if (lost := (rows < 0) & true(pc.not_equal(ids, ""))).any():
        bare = _stripped(known)
        twin = true(pc.equal(bare[1:], bare[:-1]))  # twins are neighbours in the roster's order
        free = ~(np.append(twin, False) | np.append(False, twin))
        loose = pc.index_in(_stripped(ids.filter(lost)), bare).fill_null(-1).to_numpy()
        loose = np.where((loose >= 0) & free[loose], loose, -1)
        # A spreadsheet strips a whole file. A stray `7` beside her own `007` is somebody else.
        doubled = np.isin(loose, rows[rows >= 0])
        rows[lost] = np.where(doubled & (len(np.unique(loose[doubled])) < 10), -1, loose)
    return rows


def _joined(parts: list[tuple[Array, pd.Series]]) -> tuple[Array, pd.Series]:
    position, texts = pd.factorize(pd.concat([texts for _, texts in parts]))
    starts = np.cumsum([0] + [len(texts) for _, texts in parts])
    return np.concatenate(
        [position.astype(np.int32)[k + p[0]] for p, k in zip(parts, starts, strict=False)]
    ), pd.Series(texts)


class _Repeats:
    """Merges the rows that share an id."""

    def __init__(self, ids: pa.Array, places: list[tuple[str, Array]], tally: Tally) -> None:
        bare = _stripped(ids)
        keys = pa.table({"length": pc.binary_length(bare), "bare": bare, "id": ids})
        if bare.equals(ids) and pc.all(pc.ascii_is_decimal(ids)).as_py() and pc.max(keys["length"]).as_py() < 19:
            keys = pa.table({"id": ids.cast(pa.int64())})  # the same order, several times faster
        order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
        ordered = ids.take(order)
        new = np.append(True, true(pc.not_equal(ordered[1:], ordered[:-1])))
        self.first, self.others, self.mother = order[new], order[~new], (np.cumsum(new) - 1)[~new]
        self.places, self.tally = places, tally
        tally.skipped["repeated rows"] += len(self.others)
        if len(places) > 1:
            self._check_twins(bare.take(self.first))

    def _check_twins(self, bare: pa.Array) -> None:
        """`7` and `007` are two mothers within one file. In two files, one may have lost its zeros."""
        for k in np.flatnonzero(true(pc.equal(bare[1:], bare[:-1])))[:100]:
            one, other = (self._place(int(row)) for row in self.first[k : k + 2])
            if one.rpartition(",")[0] != other.rpartition(",")[0]:
                cause = "differs only in leading zeros from that in"
                self.tally.refuse(f"{one}: the user_id {cause} {other}; save ids as text, or in one file", "twins")

    def _place(self, row: int) -> str:
        for origin, numbers in self.places:
            if row < len(numbers):
                return f"{origin}, row {numbers[row]}"
            row -= len(numbers)
        raise IndexError(row)

    def least(self, column: Array) -> Array:
        merged = column[self.first]
        np.minimum.at(merged, self.mother, column[self.others])
        return merged

    def agreed(self, name: str, column: Array, blank: int) -> Array:
        """`blank` is the largest value, and disagrees with nothing."""
        merged = self.least(column)
        rows, mothers = np.append(self.others, self.first[self.mother]), np.tile(self.mother, 2)
        differs = (column[rows] != merged[mothers]) & (column[rows] != blank)
        if differs.any():
            mother = mothers[differs.argmax()]
            rival = rows[(mothers == mother) & (column[rows] == merged[mother])][0]
            self.tally.refuse(
                f"{self._place(int(rows[differs.argmax()]))}, column {name}: conflicts with {self._place(int(rival))}, "
                f"which has the same user_id ({len(set(mothers[differs])):,} mothers in all); keep one row"
            )
        return merged

    def contact(self, name: str, cells: pa.Array) -> pd.Series:
        texts, chosen = values.series(cells), self.first.copy()
        if len(self.others):
            rows = np.union1d(self.others, self.first[self.mother])
            spelled = texts.iloc[rows]
            same = phone_digits(spelled) if name == "phone" else spelled.map(key)
            codes = np.full(len(texts), NEVER**2)
            codes[rows] = np.where(same == "", NEVER**2, pd.factorize(same)[0])
            self.agreed(name, codes, NEVER**2)
            filled = codes[self.others] < NEVER**2
            chosen[self.mother[filled]] = self.others[filled]
        return values.series(cells.take(chosen))


def read(chunks: Iterable[Chunk], settings: Settings, tally: Tally) -> Roster | None:
    """None if the tally holds problems that leave no roster to read."""
    audited = [attribute.column for attribute in settings.attributes]
    categorical = list(dict.fromkeys([*audited, *settings.feature_names]))
    arrays, texts, coded = defaultdict(list), defaultdict(list), defaultdict(list)
    places, headers = [], dict[str, str]()
    for whole, days in dated(chunks, _DATES, settings):
        ids = values.ids(whole)
        named = true(pc.not_equal(ids, ""))
        tally.doubtful["rows with no user_id"] += int((~named).sum())
        chunk = whole.keep(named)
        places.append((chunk.origin, chunk.rows))
        headers |= chunk.headers
        texts["user_id"].append(ids.filter(named))
        for name in CONTACTS:
            texts[name].append(values.unwrap(values.text(chunk.get(name))))
        for name in _DATES:
            arrays[name].append(days[name][named])
        arrays["do_not_call"].append(values.choice(chunk, "do_not_call", _YES_NO, "yes or no"))
        for name in categorical:
            coded[name].append(values.distinct(chunk.get(name)))
    if not sum(len(rows) for _, rows in places):
        if not tally.problems:
            tally.refuse(f"{tally.origin}: no rows under the header")
        return None

    ids = pa.concat_arrays(texts.pop("user_id"))
    repeats, column = _Repeats(ids, places, tally), {name: np.concatenate(parts) for name, parts in arrays.items()}

    def labels(name: str) -> Labels:
        codes, spelled = _joined(coded.pop(name))
        place = f"{tally.origin}, column {headers[name]}"
        if name == "income_bracket":
            place += " (amounts need the setting income_brackets)"
            spelled, amounts = bracketed(codes, spelled, settings.income_brackets)
            if amounts and settings.income_brackets is None:
                tally.warnings.append("Incomes are amounts, put in mMitra's brackets. Set income_brackets for others.")
        found = categorise(
            place, codes, spelled, MAX_GROUPS if name in audited else MAX_CATEGORIES, name not in audited
        )
        return replace(found, codes=repeats.agreed(headers[name], found.codes, len(found.names) - 1))

    categories = {}
    for name in (name for name in categorical if name in headers):
        try:
            categories[name] = labels(name)
        except InputError as error:
            tally.refuse(str(error))
    contacts = {name: repeats.contact(name, pa.concat_arrays(texts[name])) for name in CONTACTS if name in headers}
    registered, ends = (repeats.agreed(headers.get(name, name), column[name], NEVER) for name in _DATES[:2])
    if tally.problems:
        return None
    exits, opted_out = repeats.least(column["exit_date"]), -repeats.least(-column["do_not_call"])
    income = categories["income_bracket"]
    filled = {
        "income_bracket": income.codes < len(income.names) - 1,
        "exit_date": exits < NEVER,
        "do_not_call": opted_out >= 0,
        "end_date": ends < NEVER,
    }
    return Roster(
        ids=values.series(ids.take(repeats.first)),
        registered=registered,
        ends=ends,
        exits=exits,
        do_not_call=opted_out == 1,
        contacts=pd.DataFrame(contacts, index=pd.RangeIndex(len(exits))),
        attributes={name: categories[name] for name in audited},
        features={name: categories[name] for name in settings.feature_names if name in categories},
        filled={name: int(rows.sum()) for name, rows in filled.items() if name in headers},
    )
