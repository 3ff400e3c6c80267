"""Simulated programmes with their truth lined up with Faircall's rows, and repeats on every core."""

import logging
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import date
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.evaluation.replay import LogReplay, fit_fold
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.allocation import allocate
from scheduler.forecast.prediction import predict
from scheduler.forecast.scoring import one_thread
from scheduler.simulation import export
from scheduler.simulation.programme import Programme

WEEK = date(2026, 6, 1)
logging.getLogger("scheduler").setLevel(logging.ERROR)


@contextmanager
def lived(world, seed, horizon=None):
    """Settings, cohort, and true gains [mother]: now, and with a horizon in each past week, newest first."""
    with tempfile.TemporaryDirectory() as folder, one_thread():
        programme, past = Programme(world, seed, WEEK), []
        while programme.week_number < 0:
            past.insert(0, programme.gains(horizon) if horizon else None)
            export.simulate_week(programme, programme.staff_choice(), Path(folder), roster=programme.week_number == -1)
        settings = load(data=folder, out=f"{folder}/out", budget=round(world.call_share * world.mothers))
        reading = Reading(settings, WEEK, WEEK)
        cohort = reading.cohort(WEEK)
        rows = pd.Index(programme.ids).get_indexer(cohort.roster.ids.astype(int))
        yield settings, cohort, programme.gains()[rows], np.array(past)[:, rows] if horizon else None


def replay_of(settings, cohort, weekly):
    return LogReplay(cohort, [fit_fold(settings, cohort, is_first) for is_first in (True, False)], weekly)


def replayed(settings, cohort):
    """What `faircall evaluate` replays."""
    forecast = predict(settings, cohort)
    return replay_of(
        settings, cohort, WeeklyPolicy.from_run(settings, cohort, forecast, allocate(settings, cohort, forecast))
    )


def repeat(function, cases):
    """`function` returns a list of rows."""
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        return pd.DataFrame([row for rows in pool.map(function, *zip(*cases, strict=True)) for row in rows])


def with_error(values, digits=3):
    """Return the mean of independent values and its standard error, as text."""
    return f"{np.mean(values):.{digits}f} ± {stats.sem(values):.{digits}f}"


def pooled(rows, by, digits=3):
    """Return a table, as text, of each figure's mean and standard error within each group of rows."""
    figures = rows.drop(columns="seed", errors="ignore")
    return figures.groupby(by, sort=False).agg(lambda values: with_error(values, digits)).to_string()
