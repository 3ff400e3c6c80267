"""What the model reads about a mother at the start of a week: her roster columns and her own past."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.model.encoding import Encoding, encoding_of
from scheduler.core.model.history import HISTORY, FeatureRole, MotherHistory
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, Positions, RosterRows
from scheduler.records.week import Cohort, Log

BY_STATE = 0.25  # scales the columns that let the roster act differently in her two states
PATTERN_WEEKS = 4
PATTERNS = 2 * (PATTERN_WEEKS + 1)  # her state, by how many of those weeks were engaged


@dataclass(frozen=True)
class MotherWeeks:
    """The model's inputs. Each row is one mother at the start of one week."""

    inputs: Floats  # [row, column]: the roster, then her history
    counts: Floats  # [row, period · transition]: her recent transitions, the earlier ones, and those just after calls
    state: Flags
    weeks_left: Integers  # in the programme, this one included
    pattern: Integers  # her state and how many of her last PATTERN_WEEKS were engaged, as one number
    cues: Floats  # [row, feature]: the features with FeatureRole.CUE


@dataclass(frozen=True)
class EffectColumns:
    """The columns that the model of a call's effect reads: the roster, the EFFECT features, and the roster by state."""

    roster_width: int
    own: Positions  # where the EFFECT features are in MotherWeeks.inputs
    blocks: Integers  # [column]: those in one block share a prior variance
    answering_prior: Floats  # [column]
    responding_prior: Floats  # [column]
    shows_pick_ups: bool  # whether the log records calls that were too brief to count

    def values(self, rows: MotherWeeks) -> Floats:
        """Return [row, column]: the values of these columns."""
        roster = rows.inputs[:, : self.roster_width]
        side = np.where(rows.state, BY_STATE, -BY_STATE).astype(np.float32)
        return np.hstack([roster, rows.inputs.take(self.own, axis=1), roster * side[:, None]])


def _positions(role: FeatureRole) -> Positions:
    """Return the positions in HISTORY of the features with this role."""
    return np.flatnonzero([feature.role is role for feature in HISTORY])


def _effect_columns(roster_widths: list[int], log: Log) -> EffectColumns:
    features = _positions(FeatureRole.EFFECT)
    widths = roster_widths + [1] * len(features)
    # The columns by state seldom matter. They form two large blocks, trends and indicators, so that the fit can shrink
    # them all to zero.
    is_trend = np.repeat(np.array(roster_widths, int) == 1, roster_widths)
    blocks = np.append(np.repeat(np.arange(len(widths)), widths), len(widths) + is_trend)
    no_prior = np.zeros(sum(roster_widths))
    return EffectColumns(
        roster_width=sum(roster_widths),
        own=sum(roster_widths) + features,
        blocks=np.unique(blocks, return_inverse=True)[1],
        answering_prior=np.concatenate([no_prior, [HISTORY[place].answering_prior for place in features], no_prior]),
        responding_prior=np.concatenate([no_prior, [HISTORY[place].responding_prior for place in features], no_prior]),
        shows_pick_ups=bool(log.brief.any()),
    )


def pattern(log: Log) -> Integers:
    """Return her state and how many of her last PATTERN_WEEKS were engaged, as one number."""
    return bits.count(log.engaged & bits.recent(PATTERN_WEEKS)) + (PATTERN_WEEKS + 1) * log.state


class Features:
    """The source of the model's inputs for a cohort's mothers, in this week or a past one."""

    def __init__(self, cohort: Cohort, encoding: Encoding | None = None) -> None:
        """Prepare the roster's columns with a stored `encoding` or, if there is none, with a new one."""
        self.log = cohort.log
        self.tenure = cohort.tenure
        self.weeks_left = cohort.weeks_left
        roster = cohort.roster.features
        self.encoding = encoding_of(roster, cohort.enrolled | (self.log.active != 0)) if encoding is None else encoding
        # For each roster column: codes[mother], and the table[label, column] that the codes index.
        self.tables = [(roster[name].codes, column.table_for(roster[name])) for name, column in self.encoding.items()]
        widths = [width for column in self.encoding.values() for width in column.widths]
        self.effect_columns = _effect_columns(widths, self.log)

    def at(self, mothers: RosterRows, weeks_back: Integers | int) -> MotherWeeks:
        """Return the inputs for these mothers as they were `weeks_back` weeks ago, where 0 is now."""
        log = self.log.rewind(mothers, weeks_back)
        history = MotherHistory(
            log, tenure=self.tenure[mothers] - weeks_back, weeks_left=self.weeks_left[mothers] + weeks_back
        )
        past = np.array([feature.value(history) for feature in HISTORY], np.float32)
        roster = [table.take(codes[mothers], axis=0) for codes, table in self.tables]
        return MotherWeeks(
            inputs=np.hstack([*roster, past.T]),
            counts=np.array([*history.recent_steps, *history.earlier_steps, *history.steps_after_calls]).T,
            state=log.state,
            weeks_left=history.weeks_left,
            pattern=pattern(log),
            cues=past[_positions(FeatureRole.CUE)].T,
        )
