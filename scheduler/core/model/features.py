"""What the model reads about a mother at the start of a week: her roster columns and her own past."""

from dataclasses import dataclass

import numpy as np

from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.tables import Labels
from scheduler.records.week import Cohort, Log

CATEGORIES = 24  # the most common of a column; the rest share a zero
AFTERGLOW = 4  # weeks from a service call in which her listening is not taken for her habit
RECENT = 12
SHARED, CUES = 9, 18  # how many of the history's first columns the effect reads, and the model of staff's choices
PATTERNS = 10
# The prior on those columns for answering a service call: she did before, and she still picks up messages.
ANSWERS = (0, 0, 0, 0, 0.2, -0.2, 0, -0.2, 0.2)


def _standardised(columns: Array, share: Array) -> Array:
    centred = columns - share @ columns
    return centred / np.sqrt(share @ centred**2 + 1e-12)


def _encode(labels: Labels, share: Array) -> list[Array]:
    """Tables [label, width]: a trend, if the labels have an order, and indicators."""
    values, tables = labels.values, []
    if share[np.isfinite(values)].sum() < 0.5 and all(any(map(str.isdigit, name)) for name in labels.names[:-1]):
        values = np.append(np.arange(len(values) - 1.0), np.nan)  # brackets
    known = np.isfinite(values) & (share > 0)
    classes = np.arange(len(share))
    if known.sum() > 2 and share[known].sum() >= 0.5:
        # Ranks, so that a mistyped 999 counts as high and no more.
        order = np.flatnonzero(known)[np.argsort(values[known])]
        ranks = np.full(len(share), 0.5)
        ranks[order] = (np.cumsum(share[order]) - share[order] / 2) / share[known].sum()
        low, high = np.interp([0.005, 0.995], ranks[order], values[order])
        trend = np.where(known, values.clip(low, high), np.interp(0.5, ranks[order], values[order]))
        tables.append(_standardised(trend[:, None], share))
        if known.sum() > CATEGORIES:
            classes = np.where(known, (ranks * 5).astype(int), 5)
    sizes = np.bincount(classes, share)
    common = [k for k in np.argsort(-sizes, kind="stable")[:CATEGORIES] if 0.01 <= sizes[k] <= 0.99]
    return [*tables, (classes[:, None] == common) - sizes[common]] if common else tables


def transitions(log: Log) -> list[Array]:
    """Masks of the weeks that took her from state s to y, in the order 00, 01, 10, 11, away from service calls."""
    steps = log.observed & log.observed >> 1 & ~bits.lasting(log.called | log.awaited, AFTERGLOW)
    return [
        steps & before & after
        for before in (~log.engaged >> 1, log.engaged >> 1)
        for after in (~log.engaged, log.engaged)
    ]


def _history(log: Log, tenure: Array, left: Array, counts: Array) -> list[Array]:
    def count(mask: Array) -> Array:
        return bits.count(mask).astype(np.float32)

    def run(mask: Array) -> Array:
        """The observed weeks since her last in `mask`."""
        return log.observed & (mask - 1) & ~mask

    brief, silence = log.brief & ~log.engaged, run(log.engaged)
    state, quiet, seen = log.state - 0.5, np.log1p(count(silence)), count(log.observed)
    chances = seen - count(log.engaged) / 2  # to pick up briefly: a message that she hears through is not one
    columns = [
        2 * state, quiet - 0.6, 4 * (count(log.engaged) + 1) / (seen + 2) - 2, np.minimum(tenure, 104) / 26 - 1.3,
        count(log.reached).clip(0, 3), count(log.missed).clip(0, 3), 2 * ((log.reached & 255) > 0),
        np.log1p(count(run(log.engaged | log.brief))) - 0.5, 8 * (count(log.brief) + 1) / (chances + 5) - 1.6,
    ]  # fmt: skip
    columns += [np.log1p(count(run(log.observed & ~log.engaged))) - 0.8, np.log1p(seen) - 2.5, log.observed & 1 == 0]
    columns += [
        np.log1p(count(silence & brief)),
        np.log1p(count(silence & ~brief)) - 0.5,
        (count(silence) / 8).clip(0, 3),
    ]
    columns += [count(log.engaged & 1 << k) - 0.5 * count(log.observed & 1 << k) for k in (1, 2, 3)]
    for weeks in (1, 3, 8, 20):
        window = bits.recent(weeks)
        scale = 2 / (count(log.observed & window) + 0.5)
        masks = [log.long, log.two_days, log.four_days, log.weekend, log.brief, *[log.engaged] * (weeks > 1)]
        columns += [count(mask & window) * scale for mask in masks]
    columns += [4 * (count(brief) + 0.5) / (seen - count(log.engaged) + 2) - 1]
    columns += [4 * (count(log.brief & log.engaged) + 0.5) / (count(log.engaged) + 2) - 1]
    for part in (counts[:4], counts[:4] + counts[4:]):
        logs = np.log(part + 0.5)
        columns += [logs[1] - logs[0], logs[3] - logs[2], logs[0] / 2, logs[3] / 2]
    columns += [count(log.reached & 1 << k) for k in range(3)] + [count((log.called | log.awaited) & 7)]
    return [*columns, np.exp(-np.clip(tenure, 0, 60) / 3), np.exp(-np.clip(left, 0, 60) / 3)]


@dataclass(frozen=True)
class Rows:
    """Mothers at the start of some week."""

    inputs: Array  # [row, column]: the roster, then her history
    counts: Array  # [row, 8]: her transitions in the RECENT weeks, then before them
    state: Array
    left: Array  # weeks in the programme, this one included
    pattern: Array  # her state and how many of her last four weeks were engaged, as one number
    cues: Array  # more of her history: what staff might have chosen by


class Features:
    def __init__(self, cohort: Cohort) -> None:
        self.log, self.tenure, self.left = cohort.log, cohort.tenure, cohort.weeks_left
        known = cohort.enrolled | (cohort.log.active != 0)
        self.tables: list[tuple[Array, Array]] = []
        widths = []
        for labels in cohort.roster.features.values():
            share = np.bincount(labels.codes[known], minlength=len(labels.names)) / known.sum()
            if tables := _encode(labels, share):
                self.tables.append((labels.codes, np.hstack(tables).astype(np.float32)))
                widths += [table.shape[1] for table in tables]
        # Columns in one block share a prior in the model of a call's effect.
        self.blocks = np.repeat(np.arange(len(widths) + SHARED), widths + [1] * SHARED)

    def at(self, mothers: Array, weeks_back: Array | int) -> Rows:
        log, left = self.log.rewind(mothers, weeks_back), self.left[mothers] + weeks_back
        masks, recent = transitions(log), bits.recent(RECENT)
        counts = np.array([bits.count(mask & window) for window in (recent, ~recent) for mask in masks], np.float32)
        history = np.array(_history(log, self.tenure[mothers] - weeks_back, left, counts), np.float32)
        inputs = np.hstack([*(table.take(codes[mothers], axis=0) for codes, table in self.tables), history.T])
        pattern = bits.count(log.engaged & 15) + 5 * log.state
        return Rows(inputs, counts.T, log.state, left, pattern, history[SHARED:CUES].T)
