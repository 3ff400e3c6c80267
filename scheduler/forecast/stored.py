"""model.safetensors: the fitted weights, and all else that is needed to score mothers with them again."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from pydantic import BaseModel

from scheduler.core.model.effect import Effect
from scheduler.core.model.effect_weights import Weights
from scheduler.core.model.encoding import Encoded, Encoding
from scheduler.core.model.features import Features
from scheduler.core.model.habits import Habits
from scheduler.core.model.history import HISTORY
from scheduler.core.model.listening import ListeningModel
from scheduler.errors import InputError
from scheduler.forecast.scoring import Scored, one_thread, score
from scheduler.records.arrays import Floats
from scheduler.records.week import Cohort

_DESCRIPTION = "description"  # a tensor of JSON bytes, since safetensors reads metadata only from a local file


class _Column(BaseModel):
    labels: list[str]
    widths: list[int]


class _Description(BaseModel):
    history: list[str]  # the features' names, in the order in which the network reads them after the roster's
    roster: dict[str, _Column]
    belief: float
    error: float


def to_bytes(listening: ListeningModel, effect: Effect) -> bytes:
    """Return the contents of model.safetensors for this model."""
    encoding = listening.features.encoding
    description = _Description(
        history=[feature.name for feature in HISTORY],
        roster={name: _Column(labels=column.labels, widths=column.widths) for name, column in encoding.items()},
        belief=effect.belief,
        error=effect.error,
    )
    parts = {"habits": listening.habits.state_dict(), "effect": effect.weights._asdict()}
    tensors = {f"{part}.{name}": w.numpy().copy() for part, weights in parts.items() for name, w in weights.items()}
    tensors |= {f"table.{name}": column.table for name, column in encoding.items()}
    tensors |= {f"values.{name}": column.values for name, column in encoding.items()}
    tensors[_DESCRIPTION] = np.frombuffer(description.model_dump_json().encode(), np.uint8)
    if listening.fallback is not None:
        tensors["fallback"] = listening.fallback
    return safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})


@dataclass(frozen=True)
class Model:
    """A fitted model, as loaded from model.safetensors."""

    encoding: Encoding
    habits: Habits
    fallback: Floats | None
    effect: Effect

    def listening(self, cohort: Cohort) -> ListeningModel:
        """Return the model of listening for this cohort. Raise InputError if its roster lacks a column."""
        if missing := [name for name in self.encoding if name not in cohort.roster.features]:
            raise InputError(f"the model reads the roster's column {missing[0]}, which is not among the features")
        return ListeningModel(Features(cohort, self.encoding), self.habits, self.fallback)

    def score(self, cohort: Cohort) -> Scored:
        """Score the cohort's enrolled mothers. For the week of the fit, this gives the published scores."""
        with one_thread():
            return score(self.listening(cohort), self.effect, cohort)


def load(source: bytes | str | Path) -> Model:
    """Load a model from the path of a model.safetensors file, or from its bytes."""
    tensors = safetensors.numpy.load(source if isinstance(source, bytes) else Path(source).read_bytes())
    stored = _Description.model_validate_json(tensors[_DESCRIPTION].tobytes()) if _DESCRIPTION in tensors else None
    if not stored or stored.history != [feature.name for feature in HISTORY]:
        raise InputError("this model was fitted by another release of Faircall; a backfill of its week fits it again")

    def part(prefix: str) -> dict[str, torch.Tensor]:
        matching = {name: tensor for name, tensor in tensors.items() if name.startswith(prefix)}
        return {name.removeprefix(prefix): torch.tensor(tensor) for name, tensor in matching.items()}

    habits = Habits(width=len(tensors["habits.first"]), rng=np.random.default_rng(0))
    habits.load_state_dict(part("habits."))
    weights = Weights(**part("effect."))
    precision = torch.eye(len(weights.response_weights))  # only tuning needs the real one
    return Model(
        encoding={
            name: Encoded(column.labels, tensors[f"values.{name}"], tensors[f"table.{name}"], column.widths)
            for name, column in stored.roster.items()
        },
        habits=habits,
        fallback=tensors.get("fallback"),
        effect=Effect(habits.logits, weights, precision, belief=stored.belief, error=stored.error),
    )
