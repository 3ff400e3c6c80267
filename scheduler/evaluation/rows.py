"""The rows of an evaluation's replayed tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Figures:
    """What the replay says of one policy. Values are engaged weeks per 100 calls."""

    value: float | None
    low: float | None
    high: float | None
    ess: float  # the effective number of calls behind the value
    model_value: float  # the model's own forecast
    kl: float | None  # of all the replayed weeks together
    note: str


@dataclass(frozen=True)
class PolicyRow(Figures):
    """One row of policies.csv: a policy's figures by one estimator."""

    COLUMNS = ("policy", "estimator", "value", "low", "high", "ess", "model_value", "kl", "note", "chances")

    policy: str
    estimator: str
    chances: str  # whether the chances of past calls were stored or estimated


@dataclass(frozen=True)
class TradeoffRow(Figures):
    """One row of tradeoff.csv: the figures at one fairness weight."""

    COLUMNS = ("fairness", "value", "predictive_loss", "kl", "low", "high", "ess", "model_value", "note")

    fairness: float
    predictive_loss: float


def to_csv(rows: Sequence[object], columns: Sequence[str]) -> bytes:
    """Return a CSV file with these attributes of each row as its columns."""
    return pd.DataFrame([vars(row) for row in rows], columns=list(columns)).to_csv(index=False).encode()
