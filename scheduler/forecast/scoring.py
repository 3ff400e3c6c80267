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
from scheduler.records.arrays import Array
from scheduler.records.week import Cohort

CHUNK = 8_192  # mothers scored at once
MOST_THREADS = 8


class Scored(NamedTuple):
    """[enrolled mother]."""

    no_call: Array  # her chance of engaging this week
    call: Array
    whittle: Array  # her index
    reach: Array  # the chance that a call reaches her


@cache
def _libraries() -> ThreadpoolController:
    """Found once, since a search while another thread loads a library can deadlock."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums then round alike whatever the number of cores, and these small tensors are faster so."""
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
    """For use within `one_thread`. Each of them has its own way of rounding tiny numbers, which must be set again."""
    count = min(MOST_THREADS, os.cpu_count() or 1)
    return ThreadPoolExecutor(count, initializer=torch.set_flush_denormal, initargs=(True,))


def score(listening: ListeningModel, effect: Effect, cohort: Cohort) -> Scored:
    index = Gains(effect)
    first_week = Gains(effect, horizon=1)
    shock = listening.shock

    def chunk(rows: Array) -> Array:
        view = listening.view(rows, 0)
        prospects = Prospects(effect, view)
        engaging = this_week(view, first_week.estimate(prospects), shock)
        return np.array([engaging.no_call, engaging.call, index.estimate(prospects), prospects.reached.sum(1).numpy()])

    mothers = np.flatnonzero(cohort.enrolled)
    with threads() as pool:
        starts = range(0, len(mothers), CHUNK)
        chunks = pool.map(chunk, (mothers[start : start + CHUNK] for start in starts))
        found = np.empty((len(Scored._fields), len(mothers)))
        for start, part in zip(progress.steps(starts, "Scoring the mothers"), chunks, strict=True):
            found[:, start : start + CHUNK] = part
    scored = Scored(*found)
    return scored._replace(whittle=scored.whittle * still_sent(cohort.log)[cohort.enrolled])
