"""Estimates each mother's chance of picking up at each time, by empirical Bayes. docs/reaching.md has the method.

Her chances are the mean for mothers like her, plus a deviation of her own that is normal with covariance Σ:

    chances = mean + (Σ⁻¹ + diag(tries / σ²))⁻¹ · (tries / σ²) · (share answered - mean)

Σ is learnt from all mothers. So an answer at one time also speaks of the times that go with it.
"""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Array
from scheduler.records.times import PickUps

SAMPLE = 20_000  # mothers from whom the means and Σ are learnt
TRIES_FOR_HALF_WEIGHT = 4  # in those fits, since mothers differ even if each is tried often
RIDGE = 40  # mothers' worth of evidence that a roster column changes nothing
PRIOR_VARIANCE = 0.02  # of her general level, and of her own liking for each time
PRIOR_MOTHERS = 5  # the evidence that this is worth
LEAST_VARIANCE = 1e-4
LEAST_NOISE = 0.05
LEAST_MISSED = 0.05  # of a group's rows at one time. With fewer, those are calls that the mothers themselves made
UNTRIED_LOSS = 0.15  # the chance by which a time at which nobody like her is tried is taken to be worse
CHUNK = 1 << 16  # mothers who are solved for at once

Column = tuple[Array, Array]  # each mother's label, and a table [label, number] that encodes the labels


def with_silence_as_missed(counts: PickUps, weeks_answered: Array) -> PickUps:
    """Return the counts for a log that has no unanswered attempts: a time counts as missed in her other weeks."""
    return PickUps(answered=counts.answered, missed=weeks_answered[:, None] - counts.answered)


def is_tried(counts: PickUps, groups: Array) -> Array:
    """Return [group, time]: whether the programme makes attempts to that group of mothers at that time."""
    missed, answered = (by_group(part, groups) for part in (counts.missed, counts.answered))
    return missed > LEAST_MISSED * (missed + answered)


def by_group(counts: Array, groups: Array) -> Array:
    """Return the sums of counts[mother, time] as [group, time]."""
    return np.column_stack([np.bincount(groups, column, groups.max() + 1) for column in counts.T])


@dataclass(frozen=True)
class _Population:
    level: float  # the mean chance
    by_time: Array  # [time]: what each adds to that
    by_label: list[Array]  # for each column, [label, time]: what it adds
    covariance: Array  # Σ
    noise: float  # σ²


def _population(counts: PickUps, tried: Array, columns: list[Column]) -> _Population:
    """Fit the means by weighted ridge regression, and Σ by the method of moments."""
    answered = counts.answered * tried.astype(float)
    tries = answered + counts.missed * tried
    share = answered / np.maximum(tries, 1)
    weight = tries / (tries + TRIES_FOR_HALF_WEIGHT)
    level = float(((weight * share).sum() + 0.5) / (weight.sum() + 1))

    x = np.hstack([np.ones((len(share), 1), np.float32), *(table[labels] for labels, table in columns)])
    penalty = RIDGE * np.eye(x.shape[1])
    weights = np.zeros((x.shape[1], share.shape[1]))
    for time, (own, y) in enumerate(zip(weight.T, share.T, strict=True)):
        weighted = x[own > 0].T * own[own > 0].astype(np.float32)
        weights[:, time] = np.linalg.solve(weighted @ x[own > 0] + penalty, weighted @ (y[own > 0] - level))

    noise = max(LEAST_NOISE, float((answered * (1 - share)).sum() + 0.25) / float((tries - 1).clip(0).sum() + 1))
    residual = weight * (share - level - x @ weights)
    by_chance = np.diag((weight**2 * noise / np.maximum(tries, 1)).sum(0))
    prior = PRIOR_VARIANCE * (1 + np.eye(share.shape[1]))
    moments = (residual.T @ residual - by_chance + PRIOR_MOTHERS * prior) / (weight.T @ weight + PRIOR_MOTHERS)
    values, vectors = np.linalg.eigh(moments)
    by_time, *parts = np.split(weights, np.cumsum([1, *(table.shape[1] for _, table in columns)])[:-1])
    return _Population(
        level=level,
        by_time=by_time[0],
        by_label=[(table @ part).astype(np.float32) for (_, table), part in zip(columns, parts, strict=True)],
        covariance=(vectors * values.clip(LEAST_VARIANCE)) @ vectors.T,
        noise=noise,
    )


@dataclass(frozen=True)
class Chances:
    """[mother, time]."""

    hers: Array
    of_similar_mothers: Array


def chances(counts: PickUps, tried: Array, columns: list[Column], rng: np.random.Generator) -> Chances:
    """Return each mother's chance of picking up. `tried[mother, time]` is False where her rows are her own calls."""
    size, times = tried.shape
    sample = rng.choice(size, SAMPLE, replace=False) if size > SAMPLE else np.arange(size)
    found = _population(counts.take(sample), tried[sample], [(labels[sample], table) for labels, table in columns])
    mean = np.where(tried, np.float32(0), np.float32(-UNTRIED_LOSS))
    mean += found.level + found.by_time
    for (labels, _), table in zip(columns, found.by_label, strict=True):
        mean += table.take(labels, axis=0)

    hers = mean.copy()
    precision = (found.noise * np.linalg.inv(found.covariance)).astype(np.float32)
    for rows in (slice(start, start + CHUNK) for start in range(0, size, CHUNK)):
        answered = counts.answered[rows].astype(np.float32)
        tries = answered + counts.missed[rows]
        matrices = precision + tries[:, :, None] * np.eye(times, dtype=np.float32)
        hers[rows] += np.linalg.solve(matrices, (answered - tries * mean[rows])[:, :, None])[:, :, 0]
    return Chances(hers=hers, of_similar_mothers=mean)
