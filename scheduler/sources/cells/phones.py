"""A roster's phone cells, without the numbers that have lost digits."""

import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrow import arrow, series
from scheduler.records.bits import Array
from scheduler.records.phones import NO_NUMBER, phone_numbers, written_out
from scheduler.sources.cells import values
from scheduler.sources.chunk import FEW, Chunk, Tally

_SAVED_AGAIN = "[1-9][0-9]{5}0{6,}"  # 9.19723E+11, once it has been saved as a number


class PhoneReader:
    """Reads the roster's chunks in turn."""

    def __init__(self) -> None:
        self._rounded = 0
        self._filled = 0
        self._first: tuple[Chunk, Array] | None = None

    def cells(self, chunk: Chunk) -> pa.Array:
        """A rounded number is blank, so that it is neither dialled nor matched."""
        written = series(values.unwrap(values.text_of(chunk, "phone")))
        phones = written_out(written)
        padded = phones.str.fullmatch(_SAVED_AGAIN).to_numpy(bool, copy=True)
        if padded.any():
            padded[padded] = phone_numbers(phones[padded]) != NO_NUMBER
        if padded.sum() > 1:  # one may be a real number
            phones = phones.mask(padded, "")
        filled = (written != "").to_numpy()
        rounded = filled & (phones == "").to_numpy()
        self._filled += int(filled.sum())
        self._rounded += int(rounded.sum())
        if rounded.any() and not self._first:
            self._first = chunk, rounded
        return arrow(phones)

    def finish(self, settings: Settings, tally: Tally) -> None:
        """Refuses what is too widespread to be doubt about a few mothers."""
        if not self._first:
            return
        chunk, rows = self._first
        if self._rounded > max(FEW, settings.max_doubtful_share * self._filled):
            chunk.refuse("phone", rows, values.ROUNDED, quote=False)
        else:
            tally.warnings.append(f"Phone numbers that a spreadsheet has rounded are read as blank: {self._rounded:,}.")
