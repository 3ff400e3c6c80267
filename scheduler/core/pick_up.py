"""Estimates each mother's chance of picking up at each time, by empirical Bayes. docs/reaching.md has the method.

Her chances are the mean for mothers like her, plus a deviation of her own that is normal with covariance Σ:

    chances = mean + (Σ⁻¹ + diag(tries / σ²))⁻¹ · (tries / σ²) · (share answered - mean)

Σ is learnt from all mothers. So an answer at one time also raises her chances at the times that correlate with it.
"""

from dataclasses import dataclass

import numpy as np

from scheduler.records.arrays import Array, Flags, Floats, Integers
from scheduler.records.times import PickUps

SAMPLE = 20_000  # mothers from whom the means and Σ are learnt
TRIES_FOR_HALF_WEIGHT = 4  # at this many tries a mother has half the full weight in those fits
RIDGE = 40  # the ridge penalty, as a number of mothers who show that a roster column changes nothing
PRIOR_VARIANCE = 0.02  # of her general level, and of her own liking for each time
PRIOR_MOTHERS = 5  # the weight of that prior, as a number of mothers
LEAST_VARIANCE = 1e-4
LEAST_NOISE = 0.05
# If a smaller share of a group's calls at one time were missed, the mothers made those calls themselves.
LEAST_MISSED = 0.05
UNTRIED_LOSS = 0.15  # subtracted from her chance at a time when the programme tries nobody like her
CHUNK = 1 << 16  # mothers who are solved for at once

Column = tuple[Integers, Floats]  # each mother's label, and a table [label, number] that encodes the labels


def with_silence_as_missed(counts: PickUps, weeks_answered: Integers) -> PickUps:
    """Return the counts with estimated misses, for a log that does not record unanswered attempts.

    `weeks_answered[mother]` counts the weeks in which she picked up at any time. A time counts as missed in each of
    those weeks in which she did not pick up at that time.
    """
    return PickUps(answered=counts.answered, missed=weeks_answered[:, None] - counts.answered)


def is_tried(counts: PickUps, groups: Integers) -> Flags:
    """Return [group, time]: whether the programme makes attempts to that group of mothers at that time."""
    missed, answered = (by_group(part, groups) for part in (counts.missed, counts.answered))
    return missed > LEAST_MISSED * (missed + answered)


def by_group(counts: Array, groups: Integers) -> Floats:
    """Return the sums of counts[mother, time] as [group, time]."""
    return np.column_stack([np.bincount(groups, column, groups.max() + 1) for column in counts.T])


@dataclass(frozen=True)
class _SharedModel:
    """What is learnt from all mothers together."""

    level: float  # the mean chance
    by_time: Floats  # [time]: what each time adds to the mean chance
    by_label: list[Floats]  # for each roster column, [label, time]: what the label adds
    covariance: Floats  # Σ
    noise: float  # σ²


def _fit_shared_model(counts: PickUps, tried: Flags, columns: list[Column]) -> _SharedModel:
    """Fit the means by weighted ridge regression, and Σ by the method of moments."""
    answered = counts.answered * tried.astype(float)
    tries = answered + counts.missed * tried
    share = answered / np.maximum(tries, 1)
    weight = tries / (tries + TRIES_FOR_HALF_WEIGHT)
    level = float(((weight * share).sum() + 0.5) / (weight.sum() + 1))

    x = np.hstack([np.ones((len(share), 1), np.float32), *(table[labels] for labels, table in columns)])
    penalty = RIDGE * np.eye(x.shape[1])
    weights = np.zeros((x.shape[1], share.shape[1]))
    for time, (time_weight, y) in enumerate(zip(weight.T, share.T, strict=True)):
        rows = time_weight > 0
        weighted = x[rows].T * time_weight[rows].astype(np.float32)
        weights[:, time] = np.linalg.solve(weighted @ x[rows] + penalty, weighted @ (y[rows] - level))

    noise = max(LEAST_NOISE, float((answered * (1 - share)).sum() + 0.25) / float((tries - 1).clip(0).sum() + 1))
    residual = weight * (share - level - x @ weights)
    by_chance = np.diag((weight**2 * noise / np.maximum(tries, 1)).sum(0))
    prior = PRIOR_VARIANCE * (1 + np.eye(share.shape[1]))
    moments = (residual.T @ residual - by_chance + PRIOR_MOTHERS * prior) / (weight.T @ weight + PRIOR_MOTHERS)
    values, vectors = np.linalg.eigh(moments)
    by_time, *parts = np.split(weights, np.cumsum([1, *(table.shape[1] for _, table in columns)])[:-1])
    return _SharedModel(
        level=level,
        by_time=by_time[0],
        by_label=[(table @ part).astype(np.float32) for (_, table), part in zip(columns, parts, strict=True)],
        covariance=(vectors * values.clip(LEAST_VARIANCE)) @ vectors.T,
        noise=noise,
    )


@dataclass(frozen=True)
class Chances:
    """Chances of picking up, as [mother, time]: from her own calls as well, and from her roster columns alone."""

    individual: Floats
    of_similar_mothers: Floats


def chances(counts: PickUps, tried: Flags, columns: list[Column], rng: np.random.Generator) -> Chances:
    """Return each mother's chance of picking up at each time.

    `tried[mother, time]` is False where the programme makes no attempts, so that any calls in the log are ones that she
    made. `columns` are the roster columns that say which mothers are similar.
    """
    size, times = tried.shape
    sample = rng.choice(size, SAMPLE, replace=False) if size > SAMPLE else np.arange(size)
    shared = _fit_shared_model(
        counts.take(sample), tried[sample], [(labels[sample], table) for labels, table in columns]
    )
    mean = np.where(tried, np.float32(0), np.float32(-UNTRIED_LOSS))
    mean += shared.level + shared.by_time
    for (labels, _), table in zip(columns, shared.by_label, strict=True):
        mean += table.take(labels, axis=0)

    individual = mean.copy()
    precision = (shared.noise * np.linalg.inv(shared.covariance)).astype(np.float32)
    for rows in (slice(start, start + CHUNK) for start in range(0, size, CHUNK)):
        answered = counts.answered[rows].astype(np.float32)
        tries = answered + counts.missed[rows]
        matrices = precision + tries[:, :, None] * np.eye(times, dtype=np.float32)
        individual[rows] += np.linalg.solve(matrices, (answered - tries * mean[rows])[:, :, None])[:, :, 0]
    return Chances(individual=individual, of_similar_mothers=mean)
