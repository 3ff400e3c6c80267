"""How each roster column became numbers. It is stored with the weights, so that they can score another roster."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.model.roster_columns import encode
from scheduler.records.arrays import Flags, Floats
from scheduler.records.labels import key
from scheduler.records.tables import Labels


@dataclass(frozen=True)
class Encoded:
    """The numbers that stand for each label of one roster column."""

    labels: list[str]
    values: Floats  # [label]: the number that it spells, or NaN
    table: Floats  # [label, column]
    widths: list[int]  # of the table's parts: a trend, indicators, or both

    def table_for(self, labels: Labels) -> Floats:
        """Return the table [label, column] for another roster's labels.

        A new label that is a number takes the row of the nearest known number. Any other new label counts as average.
        """
        if labels.names == self.labels:
            return self.table
        known = {key(name): row for name, row in zip(self.labels, self.table, strict=True)}
        rows = np.zeros((len(labels.names), self.table.shape[1]), np.float32)
        for code, (name, value) in enumerate(zip(labels.names, labels.values, strict=True)):
            if key(name) in known:
                rows[code] = known[key(name)]
            elif np.isfinite(value) and np.isfinite(self.values).any():
                rows[code] = self.table[np.nanargmin(np.abs(self.values - value))]
        return rows


Encoding = dict[str, Encoded]  # by column


def encoding_of(features: dict[str, Labels], among: Flags) -> Encoding:
    """Return an encoding of each roster column, learnt from the mothers flagged in `among`.

    A column that is the same for everyone is left out.
    """
    encoding = {}
    for name, labels in features.items():
        share = np.bincount(labels.codes[among], minlength=len(labels.names)) / among.sum()
        if parts := encode(labels, share):
            table = np.hstack(parts).astype(np.float32)
            encoding[name] = Encoded(labels.names, labels.values, table, widths=[part.shape[1] for part in parts])
    return encoding
