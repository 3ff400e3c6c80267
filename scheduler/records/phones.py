"""Reads the numbers in phone cells, which may hold several, and finds the mothers who share a number."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array, Flags, Integers, Positions, RosterRows

NO_NUMBER = -1
_PLACEHOLDER = "|".join([*(f".?{digit}+" for digit in range(10)), "0?1234567(8|89|890)?", "9876543210"])
_SCIENTIFIC = r"[0-9](?:[.,][0-9]+)?[eE]\+?[0-9]{1,2}"
_BETWEEN_NUMBERS = re.compile(r"[/\\,;|&\r\n]|[^\W\d]+")

# Lengths, in digits.
_SHORTEST = 7
_NATIONAL = 10
_LONGEST = 15  # with any country code
_SPREADSHEET_KEEPS = 6


def is_scientific(phones: pd.Series) -> Flags:
    """Return whether each cell is a number in scientific notation, such as `9.19723E+11`."""
    return phones.str.fullmatch(_SCIENTIFIC).to_numpy(bool)


def written_out(phones: pd.Series) -> pd.Series:
    """Return the cells with scientific notation written out in full, or blank where it has lost digits.

    `9.876543211E+9` becomes `9876543211`, and `9.19723E+11` becomes blank.
    """
    scientific = is_scientific(phones)
    if not scientific.any():
        return phones
    texts = phones[scientific]
    numbers = [Decimal(text.replace(",", ".")) for text in texts]
    kept = np.array([len(number.as_tuple().digits) for number in numbers])
    whole = kept > np.array([number.adjusted() for number in numbers])
    if whole.mean() > 0.5:
        # Most numbers are whole, so the program that wrote them drops only trailing zeros.
        # A spreadsheet keeps fewer digits, and always writes a plus.
        whole |= (kept > _SPREADSHEET_KEEPS) | ~texts.str.contains("+", regex=False).to_numpy(bool)
    in_full = phones.copy()
    in_full[scientific] = np.where(whole, [f"{number:.0f}" for number in numbers], "")
    return in_full


def _split_at_spaces(text: str) -> list[str]:
    """Return the numbers in a text that has only spaces or dashes between them.

    Spaces and dashes also occur within a number, so a number ends only when it has enough digits.
    """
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
    numbers = [number for part in parts for number in _split_at_spaces(part) if len(number) >= _SHORTEST]
    return numbers or [re.sub("[^0-9]", "", cell)]


def _last_digits(phones: pd.Series) -> pd.Series:
    """Return each number's last ten digits, which are the same with or without a country code.

    The index of the result is the position of the number's cell.
    """
    phones = phones.reset_index(drop=True)
    digits = phones.str.replace("[^0-9]+", "", regex=True)
    several = digits.str.len() >= 2 * _SHORTEST
    if several.any():
        apart = phones[several].map(_split).explode().astype("str")
        digits = pd.concat([digits[~several], apart]).sort_index(kind="stable")
    return digits.str.lstrip("0").str[-_NATIONAL:]


def phone_digits(phones: pd.Series) -> pd.Series:
    """Return a text for each cell that is equal for all spellings of its numbers, in any order."""
    digits = _last_digits(written_out(phones))
    if len(digits) > len(phones):
        digits = digits.groupby(level=0).agg(lambda numbers: " ".join(sorted(set(numbers))))
    return digits.set_axis(phones.index)


@dataclass(frozen=True)
class Phones:
    """The usable phone numbers of a table, as (mother, number) pairs, in the order of the rows and within each cell."""

    mothers: RosterRows  # [pair]
    numbers: Integers  # [pair]
    count: int  # the table's rows, with or without a number

    @classmethod
    def read(cls, cells: pd.Series) -> Self:
        """Parse a column of phone cells. Short numbers, placeholders and repeats within a cell are dropped."""
        digits = _last_digits(written_out(cells))
        digits = digits[(digits.str.len() >= _SHORTEST) & ~digits.str.fullmatch(_PLACEHOLDER)]
        mothers = digits.index.to_numpy(np.int64)
        numbers: Array = digits.astype("int64[pyarrow]").to_numpy(np.int64)
        if digits.index.is_unique:
            return cls(mothers, numbers, len(cells))
        once = ~pd.MultiIndex.from_arrays([mothers, numbers]).duplicated()
        return cls(mothers[once], numbers[once], len(cells))

    @classmethod
    def none(cls, count: int) -> Self:
        """Return the phones of `count` rows that have no numbers."""
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), count)

    @cached_property
    def shared(self) -> Flags:
        """Return for each pair whether another mother has the same number."""
        return pd.Index(self.numbers).duplicated(keep=False)

    def first(self) -> Integers:
        """Return each mother's first number, or NO_NUMBER."""
        is_first = np.diff(self.mothers, prepend=-1) > 0
        first_numbers = np.full(self.count, NO_NUMBER)
        first_numbers[self.mothers[is_first]] = self.numbers[is_first]
        return first_numbers

    def numbers_of(self, mother: int) -> set[int]:
        """Return one mother's numbers, or {NO_NUMBER} if she has none."""
        start, end = np.searchsorted(self.mothers, [mother, mother + 1])
        return set(self.numbers[start:end].tolist()) or {NO_NUMBER}

    def take(self, rows: RosterRows) -> Self:
        """Return the phones of these rows, which are renumbered from 0. Row -1 has no numbers."""
        rows = np.asarray(rows, np.int64)
        numbers_per_row = np.bincount(self.mothers, minlength=self.count + 1)
        sizes = numbers_per_row[rows]
        starts_before = (np.cumsum(numbers_per_row) - numbers_per_row)[rows]
        starts_after = np.cumsum(sizes) - sizes
        mothers = np.repeat(np.arange(len(rows)), sizes)
        pairs = np.arange(len(mothers)) + (starts_before - starts_after)[mothers]
        return type(self)(mothers, self.numbers[pairs], len(rows))

    def has_any_of(self, wanted: Integers) -> Flags:
        """Return for each mother whether she has one of the `wanted` numbers."""
        has_number = np.zeros(self.count, bool)
        has_number[self.mothers[pd.Index(self.numbers).isin(wanted)]] = True
        return has_number

    def owners(self, wanted: Integers) -> tuple[Positions, RosterRows]:
        """Find who has each `wanted` number. Return two arrays of pairs: positions in `wanted`, and mothers.

        A number of nine digits also matches the last nine of a longer one. In a country whose numbers have nine digits,
        the tenth is part of the country code, which one of the two may lack.
        """
        short = 10 ** (_NATIONAL - 1)
        sought = pd.DataFrame({"position": np.arange(len(wanted)), "wanted": wanted, "end": wanted % short})
        known = pd.DataFrame({"mother": self.mothers, "number": self.numbers, "end": self.numbers % short})
        pairs = sought[wanted != NO_NUMBER].merge(known)
        pairs = pairs[(pairs["wanted"] == pairs["number"]) | (pairs[["wanted", "number"]].min(axis=1) < short)]
        return pairs["position"].to_numpy(), pairs["mother"].to_numpy()

    def sharing_with(self, rows: RosterRows) -> Flags:
        """Return for each mother whether she has a number of any mother in `rows`."""
        return self.has_any_of(self.take(rows).numbers)

    def repeated(self) -> Flags:
        """Return for each mother whether one of her numbers is on an earlier row that is not itself a repeat."""
        is_repeat = np.zeros(self.count, bool)
        numbers = pd.Index(self.numbers)
        if np.diff(self.mothers).all():  # one number each
            is_repeat[self.mothers[numbers.duplicated()]] = True
            return is_repeat
        taken: set[int] = set()
        for mother in np.unique(self.mothers[self.shared]).tolist():
            own_numbers = self.numbers_of(mother)
            is_repeat[mother] = not taken.isdisjoint(own_numbers)
            if not is_repeat[mother]:
                taken |= own_numbers
        return is_repeat


def phone_numbers(phones: pd.Series) -> Integers:
    """Return each cell's first number as an integer, or NO_NUMBER for a blank, a placeholder or a rounded number."""
    return Phones.read(phones).first()
