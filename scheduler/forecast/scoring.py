"""Scores every enrolled mother with a fitted model."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from scheduler import progress
from scheduler.core.model.effect import Effect
from scheduler.core.model.gains import Gains, Prospects, still_sent, this_week
from scheduler.core.model.listening import ListeningModel
from scheduler.records.arrays import Floats, RosterRows
from scheduler.records.week import Cohort

CHUNK = 8_192  # mothers scored at once
MOST_THREADS = 8


class Scored(NamedTuple):
    """The model's scores, with one item for each enrolled mother."""

    no_call: Floats  # her chance of engaging this week
    call: Floats
    whittle: Floats  # her index
    reach: Floats  # the chance that a call reaches her


@cache
def _libraries() -> ThreadpoolController:
    """Return the controller of the numerical libraries' threads.

    It is cached, because searching for the libraries while another thread loads one can deadlock.
    """
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit torch and BLAS to one thread each, and treat denormal numbers as zero.

    Sums then round in the same way on any number of cores. Small tensors are also faster on one thread.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def threads() -> ThreadPoolExecutor:
    """Return a thread pool for use within `one_thread`.

    Treating denormal numbers as zero is a setting of each thread, so every worker sets it again.
    """
    count = min(MOST_THREADS, os.cpu_count() or 1)
    return ThreadPoolExecutor(count, initializer=torch.set_flush_denormal, initargs=(True,))


def score(listening: ListeningModel, effect: Effect, cohort: Cohort) -> Scored:
    """Return the scores of every enrolled mother, computed in chunks on several threads."""
    index = Gains(effect)
    first_week = Gains(effect, horizon=1)
    shock = listening.shock

    def chunk(rows: RosterRows) -> Floats:
        view = listening.view(rows, 0)
        prospects = Prospects(effect, view)
        engaging = this_week(view, first_week.estimate(prospects), shock)
        return np.array([engaging.no_call, engaging.call, index.estimate(prospects), prospects.reached.sum(1).numpy()])

    mothers = np.flatnonzero(cohort.enrolled)
    with threads() as pool:
        starts = range(0, len(mothers), CHUNK)
        chunks = pool.map(chunk, (mothers[start : start + CHUNK] for start in starts))
        table = np.empty((len(Scored._fields), len(mothers)))
        for start, part in zip(progress.steps(starts, "Scoring the mothers"), chunks, strict=True):
            table[:, start : start + CHUNK] = part
    scored = Scored(*table)
    return scored._replace(whittle=scored.whittle * still_sent(cohort.log)[cohort.enrolled])
