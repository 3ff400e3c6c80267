"""The numbers in a phone cell, which may hold several, and who shares one."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array

NO_NUMBER = -1
_PLACEHOLDER = "|".join([*(f".?{digit}+" for digit in range(10)), "0?1234567(8|89|890)?", "9876543210"])
_SCIENTIFIC = r"[0-9](?:[.,][0-9]+)?[eE]\+?[0-9]{1,2}"
_BETWEEN_NUMBERS = re.compile(r"[/\\,;|&\r\n]|[^\W\d]+")

# In digits.
_SHORTEST = 7
_NATIONAL = 10
_LONGEST = 15  # with any country code
_SPREADSHEET_KEEPS = 6


def is_scientific(phones: pd.Series) -> Array:
    return phones.str.fullmatch(_SCIENTIFIC).to_numpy(bool)


def written_out(phones: pd.Series) -> pd.Series:
    """`9.876543211E+9` in full, and a blank for `9.19723E+11`, which has lost digits."""
    scientific = is_scientific(phones)
    if not scientific.any():
        return phones
    texts = phones[scientific]
    numbers = [Decimal(text.replace(",", ".")) for text in texts]
    kept = np.array([len(number.as_tuple().digits) for number in numbers])
    whole = kept > np.array([number.adjusted() for number in numbers])
    if whole.mean() > 0.5:
        # This writer keeps every digit but trailing zeros. A spreadsheet keeps fewer, and always writes a plus.
        whole |= (kept > _SPREADSHEET_KEEPS) | ~texts.str.contains("+", regex=False).to_numpy(bool)
    found = phones.copy()
    found[scientific] = np.where(whole, [f"{number:.0f}" for number in numbers], "")
    return found


def _side_by_side(text: str) -> list[str]:
    """Spaces and dashes also stand within a number, so one ends only when it has enough digits."""
    groups = re.findall("[0-9]+", text)
    if sum(map(len, groups)) <= _LONGEST:
        return ["".join(groups)]
    if min(map(len, groups)) >= _SHORTEST:
        return groups
    numbers = [""]
    for group in groups:
        if len(numbers[-1]) >= _NATIONAL:
            numbers.append("")
        numbers[-1] += group
    return numbers


def _split(cell: str) -> list[str]:
    parts = _BETWEEN_NUMBERS.split(cell.replace("+", "/"))
    numbers = [number for part in parts for number in _side_by_side(part) if len(number) >= _SHORTEST]
    return numbers or [re.sub("[^0-9]", "", cell)]


def _last_digits(phones: pd.Series) -> pd.Series:
    """Each number's last ten digits, which it keeps with or without its country code. The index is the cell's row."""
    phones = phones.reset_index(drop=True)
    digits = phones.str.replace("[^0-9]+", "", regex=True)
    several = digits.str.len() >= 2 * _SHORTEST
    if several.any():
        apart = phones[several].map(_split).explode().astype("str")
        digits = pd.concat([digits[~several], apart]).sort_index(kind="stable")
    return digits.str.lstrip("0").str[-_NATIONAL:]


def phone_digits(phones: pd.Series) -> pd.Series:
    """Equal for all spellings of a cell's numbers, in any order."""
    digits = _last_digits(written_out(phones))
    if len(digits) > len(phones):
        digits = digits.groupby(level=0).agg(lambda numbers: " ".join(sorted(set(numbers))))
    return digits.set_axis(phones.index)


@dataclass(frozen=True)
class Phones:
    """A pair for each usable number of each mother, in the order of the rows and then of her cell."""

    mothers: Array  # [pair]: her row
    numbers: Array  # [pair]
    count: int  # of rows, with or without a number

    @classmethod
    def read(cls, cells: pd.Series) -> Self:
        digits = _last_digits(written_out(cells))
        digits = digits[(digits.str.len() >= _SHORTEST) & ~digits.str.fullmatch(_PLACEHOLDER)]
        mothers = digits.index.to_numpy(np.int64)
        numbers = digits.astype("int64[pyarrow]").to_numpy(np.int64)
        if digits.index.is_unique:
            return cls(mothers, numbers, len(cells))
        once = ~pd.MultiIndex.from_arrays([mothers, numbers]).duplicated()
        return cls(mothers[once], numbers[once], len(cells))

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), count)

    @cached_property
    def shared(self) -> Array:
        """[pair]: whether another row has the number too."""
        return pd.Index(self.numbers).duplicated(keep=False)

    def first(self) -> Array:
        """[mother]: her first number, or NO_NUMBER."""
        leads = np.diff(self.mothers, prepend=-1) > 0
        found = np.full(self.count, NO_NUMBER)
        found[self.mothers[leads]] = self.numbers[leads]
        return found

    def numbers_of(self, mother: int) -> set[int]:
        """Her numbers, or NO_NUMBER alone."""
        start, end = np.searchsorted(self.mothers, [mother, mother + 1])
        return set(self.numbers[start:end].tolist()) or {NO_NUMBER}

    def take(self, rows: Array) -> Self:
        """The phones of these rows, which are numbered afresh from 0. Row -1 has none."""
        rows = np.asarray(rows, np.int64)
        held = np.bincount(self.mothers, minlength=self.count + 1)
        sizes = held[rows]
        starts_before = (np.cumsum(held) - held)[rows]
        starts_after = np.cumsum(sizes) - sizes
        mothers = np.repeat(np.arange(len(rows)), sizes)
        pairs = np.arange(len(mothers)) + (starts_before - starts_after)[mothers]
        return type(self)(mothers, self.numbers[pairs], len(rows))

    def on(self, wanted: Array) -> Array:
        """[mother]: whether she has one of these numbers."""
        found = np.zeros(self.count, bool)
        found[self.mothers[pd.Index(self.numbers).isin(wanted)]] = True
        return found

    def owners(self, wanted: Array) -> tuple[Array, Array]:
        """Return pairs: a position in `wanted`, and a mother who has that number.

        Where a country's numbers have nine digits, the tenth is a part of the country code, and one side may lack it.
        """
        short = 10 ** (_NATIONAL - 1)
        theirs = pd.DataFrame({"position": np.arange(len(wanted)), "wanted": wanted, "end": wanted % short})
        ours = pd.DataFrame({"mother": self.mothers, "number": self.numbers, "end": self.numbers % short})
        pairs = theirs[wanted != NO_NUMBER].merge(ours)
        pairs = pairs[(pairs["wanted"] == pairs["number"]) | (pairs[["wanted", "number"]].min(axis=1) < short)]
        return pairs["position"].to_numpy(), pairs["mother"].to_numpy()

    def sharing_with(self, rows: Array) -> Array:
        """[mother]: whether she has a number of one of these mothers."""
        return self.on(self.take(rows).numbers)

    def repeated(self) -> Array:
        """[mother]: whether an earlier row, which was not itself passed over, has one of her numbers."""
        found = np.zeros(self.count, bool)
        numbers = pd.Index(self.numbers)
        if np.diff(self.mothers).all():  # one number each
            found[self.mothers[numbers.duplicated()]] = True
            return found
        taken: set[int] = set()
        for mother in np.unique(self.mothers[self.shared]).tolist():
            hers = self.numbers_of(mother)
            found[mother] = not taken.isdisjoint(hers)
            if not found[mother]:
                taken |= hers
        return found


def phone_numbers(phones: pd.Series) -> Array:
    """Each cell's first number as an integer, or NO_NUMBER for a blank, a placeholder or a rounded number."""
    return Phones.read(phones).first()
