"""Matches mothers' ids between tables, although spreadsheets and exports change how an id is written."""

import hashlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrays import Array, Positions, RosterRows
from scheduler.records.arrow import arrow, as_flags, series
from scheduler.records.outcomes import ascii_digits

_STRIPPED_FILE = 10  # this many ids without their leading zeros show that a spreadsheet stripped the whole file
_FEW = 0.25  # a lookup is small if it has at most this share of the known ids
_HASHED_AT_ONCE = 1 << 16
_LONGEST_INTEGER = 18  # digits that always fit 64 bits
_WORD = re.compile(r"[^\s,;:|()\[\]#='\"]+")
_UUID = r"(?i)^\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$"


def _bare_uuids(ids: pa.Array) -> pa.Array:
    return pc.ascii_lower(pc.replace_substring_regex(ids, "[-{}]", ""))


def as_integers(ids: pa.Array) -> pa.Array | None:
    """Return the ids as integers, or None unless every id is a number with no leading zero.

    Integers sort and match several times faster than text.
    """
    is_plain = pc.and_not(pc.ascii_is_decimal(ids), pc.starts_with(ids, "0"))
    if pc.all(is_plain).as_py() and pc.max(pc.binary_length(ids)).as_py() <= _LONGEST_INTEGER:
        return ids.cast(pa.int64())
    return None


def positions(ids: pa.Array, known: pa.Array) -> Positions:
    """Return the first position of each id in `known`, or -1. The match is exact."""
    # A hash table of the whole roster costs seconds, so a few ids are looked up without one.
    if len(ids) > _FEW * len(known):
        both = [as_integers(ids), as_integers(known)]
        if all(side is not None for side in both):
            ids, known = both
        return pc.index_in(ids, known).fill_null(-1).to_numpy().astype(np.int64)
    wanted = np.flatnonzero(as_flags(pc.is_in(known, ids)))
    return np.append(wanted, -1)[pc.index_in(ids, known.take(wanted)).fill_null(-1).to_numpy()]


def _positions_in_other_spelling(known: pa.Array, ids: pa.Array) -> Positions:
    """Return each id's position in `known`, ignoring a UUID's case and dashes and the script of digits, or -1."""
    rows = np.full(len(ids), -1)
    uuids = as_flags(pc.match_substring_regex(ids, _UUID))
    if uuids.any():
        rows[uuids] = pc.index_in(_bare_uuids(ids.filter(uuids)), _bare_uuids(known)).fill_null(-1).to_numpy()
    foreign = as_flags(pc.invert(pc.string_is_ascii(ids)))
    if foreign.any():
        plain = pa.array(map(ascii_digits, ids.filter(foreign).to_pylist()), pa.string())
        rows[foreign] = pc.index_in(plain, known).fill_null(-1).to_numpy()
    return rows


def without_zeros(ids: pa.Array) -> pa.Array:
    """Return the ids without their leading zeros."""
    return pc.ascii_ltrim(ids, "0")


def find(roster_ids: pd.Series, wanted: pa.Array | pd.Series) -> RosterRows:
    """Return each wanted id's row in the roster, or -1.

    A spreadsheet may have stripped the leading zeros from one file, so `7` matches `007`, unless the roster has both.
    """
    if not len(wanted):
        return np.empty(0, np.int64)
    known = arrow(roster_ids)
    ids = arrow(wanted)
    rows = positions(ids, known)
    unmatched = (rows < 0) & as_flags(pc.not_equal(ids, ""))
    if unmatched.any():
        rows[unmatched] = _positions_in_other_spelling(known, ids.filter(unmatched))
        unmatched &= rows < 0
    if unmatched.any():
        stripped = without_zeros(known)
        same_as_next = as_flags(pc.equal(stripped[1:], stripped[:-1]))  # the roster sorts `7` next to `007`
        is_unique = ~(np.append(same_as_next, False) | np.append(False, same_as_next))
        loose = positions(without_zeros(ids.filter(unmatched)), stripped)
        loose = np.where((loose >= 0) & is_unique[loose], loose, -1)
        # If `wanted` has both `7` and `007`, then `7` is somebody else, unless many ids occur in both forms.
        doubled = np.isin(loose, rows[rows >= 0])
        stray = len(np.unique(loose[doubled])) < _STRIPPED_FILE
        rows[unmatched] = np.where(doubled & stray, -1, loose)
    return rows


def find_one(roster_ids: pd.Series, user_id: str) -> int | None:
    """Return the roster row of one id, or None."""
    (row,) = find(roster_ids, pa.array([user_id])).tolist()
    return row if row >= 0 else None


def bare(ids: pd.Series) -> pd.Series:
    """Return the ids without leading zeros or a UUID's case and dashes, which spreadsheets and exports may change."""
    cells = arrow(ids)
    uuids = pc.match_substring_regex(cells, _UUID)
    return series(without_zeros(pc.if_else(uuids, _bare_uuids(cells), cells) if as_flags(uuids).any() else cells))


def words_of(texts: pd.Series) -> pd.Series:
    """Return each word of these texts that may be an id, with the index label of the text that it came from."""
    return texts.astype(object).map(_WORD.findall).explode().dropna().astype("str").str.strip(".-!?")


def hashed(ids: pd.Series, key: bytes) -> Array:
    """Return a keyed 64-bit hash of each id. Stored files and trials depend on the hashes, so never change them."""
    hashes = np.empty(len(ids), "<u8")
    for start in range(0, len(ids), _HASHED_AT_ONCE):
        batch = ids.iloc[start : start + _HASHED_AT_ONCE].tolist()
        digests = (hashlib.blake2b(user_id.encode(), digest_size=8, key=key).digest() for user_id in batch)
        hashes[start : start + len(batch)] = np.frombuffer(b"".join(digests), "<u8")
    return hashes


class Numbering:
    """A number for every id: its row of the roster or, if the roster lacks it, a number after the last row."""

    def __init__(self, roster_ids: pd.Series) -> None:
        self.roster_ids = roster_ids
        self._numbers: dict[str, int] = {}  # by bare id
        self._others: list[str] = []

    def __len__(self) -> int:
        return len(self.roster_ids) + len(self._others)

    def add(self, ids: pd.Series) -> RosterRows:
        """Return the ids' numbers, after giving a number to each id that has none."""
        numbers = find(self.roster_ids, ids)
        lacking = np.flatnonzero(numbers < 0)
        others = ids.iloc[lacking]
        for position, user_id, key in zip(lacking, others, bare(others), strict=True):
            if key not in self._numbers:
                self._numbers[key] = len(self)
                self._others.append(user_id)
            numbers[position] = self._numbers[key]
        return numbers

    def find(self, ids: pd.Series) -> RosterRows:
        """Return the ids' numbers, and -1 for any that has none."""
        numbers = find(self.roster_ids, ids)
        lacking = numbers < 0
        numbers[lacking] = [self._numbers.get(key, -1) for key in bare(ids[lacking])]
        return numbers

    def ids(self, numbers: RosterRows) -> pd.Series:
        """Return the id that each number belongs to."""
        on_roster = numbers < len(self.roster_ids)
        others = pd.Series(self._others, dtype="str").iloc[numbers[~on_roster] - len(self.roster_ids)]
        roster_first = pd.concat([self.roster_ids.iloc[numbers[on_roster]].astype("str"), others])
        return roster_first.iloc[np.argsort(np.argsort(~on_roster, kind="stable"))].reset_index(drop=True)
