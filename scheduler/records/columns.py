"""A base class for tables that are stored as one numpy array for each column."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from scheduler.records.arrays import Array


@dataclass(frozen=True)
class Columns:
    """A table whose fields are its columns: arrays of the same length."""

    def take(self, rows: Array | slice) -> Self:
        """Return the table of the rows that these positions, flags or slice select."""
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Return one table with the rows of all the parts, in order."""
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))
