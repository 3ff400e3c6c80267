"""What the model reads about a mother at the start of a week: her roster columns and her own past."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.model.history import HISTORY, History, Role
from scheduler.core.model.roster_columns import encode
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.week import Cohort

PATTERN_WEEKS = 4
PATTERNS = 2 * (PATTERN_WEEKS + 1)  # her state, by how many of those weeks were engaged


@dataclass(frozen=True)
class Rows:
    """Mothers at the start of some week."""

    inputs: Array  # [row, column]: the roster, then her history
    counts: Array  # [row, period · transition]: her recent transitions, then the earlier ones
    state: Array
    weeks_left: Array  # in the programme, this one included
    pattern: Array  # her state and how many of her last PATTERN_WEEKS were engaged, as one number
    cues: Array  # [row, feature with Role.CUE]


@dataclass(frozen=True)
class EffectColumns:
    """The inputs that the model of a call's effect reads: the roster's, and the features with Role.EFFECT."""

    places: Array  # [column]: where it is in Rows.inputs
    blocks: Array  # [column]: those in one block share a prior variance
    answering_prior: Array  # [column]


def _places(role: Role) -> Array:
    return np.flatnonzero([feature.role is role for feature in HISTORY])


def _effect_columns(roster_widths: list[int]) -> EffectColumns:
    roster_width = sum(roster_widths)
    own = _places(Role.EFFECT)
    widths = roster_widths + [1] * len(own)
    return EffectColumns(
        places=np.append(np.arange(roster_width), roster_width + own),
        blocks=np.repeat(np.arange(len(widths)), widths),
        answering_prior=np.append(np.zeros(roster_width), [HISTORY[place].answering_prior for place in own]),
    )


class Features:
    """Makes the rows of a cohort's mothers, for this week or a past one."""

    def __init__(self, cohort: Cohort) -> None:
        self.log = cohort.log
        self.tenure = cohort.tenure
        self.weeks_left = cohort.weeks_left
        self.tables: list[tuple[Array, Array]] = []  # codes[mother] into table[label, column]
        known = cohort.enrolled | (cohort.log.active != 0)
        widths = []
        for labels in cohort.roster.features.values():
            share = np.bincount(labels.codes[known], minlength=len(labels.names)) / known.sum()
            if tables := encode(labels, share):
                self.tables.append((labels.codes, np.hstack(tables).astype(np.float32)))
                widths += [table.shape[1] for table in tables]
        self.effect_columns = _effect_columns(widths)

    def at(self, mothers: Array, weeks_back: Array | int) -> Rows:
        log = self.log.rewind(mothers, weeks_back)
        history = History(
            log, tenure=self.tenure[mothers] - weeks_back, weeks_left=self.weeks_left[mothers] + weeks_back
        )
        own = np.array([feature.value(history) for feature in HISTORY], np.float32)
        roster = [table.take(codes[mothers], axis=0) for codes, table in self.tables]
        return Rows(
            inputs=np.hstack([*roster, own.T]),
            counts=np.array([*history.recent_steps, *history.earlier_steps]).T,
            state=log.state,
            weeks_left=history.weeks_left,
            pattern=bits.count(log.engaged & bits.recent(PATTERN_WEEKS)) + (PATTERN_WEEKS + 1) * log.state,
            cues=own[_places(Role.CUE)].T,
        )
