"""A table as a record of arrays."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from scheduler.records.arrays import Array


@dataclass(frozen=True)
class Columns:
    """Arrays of one length."""

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))
