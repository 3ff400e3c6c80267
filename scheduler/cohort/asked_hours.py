"""Finds the hours of the day that each value of the roster's column call_slots means."""

import math
import re

import numpy as np

from scheduler.records.arrays import Flags, Floats
from scheduler.records.times import FIRST_HOUR, HOURS, SLOT_HOURS

PARTS_OF_THE_DAY = {"morning": (7, 12), "afternoon": (12, 17), "evening": (17, 21)}
_TIME = r"(\d\d?)(?:[:.](\d\d))?(?::\d\d)?\s*(?:([ap])\.?m\.?)?"
_RANGE = re.compile(rf"{_TIME}\s*(?:-|–|to)\s*{_TIME}")
_NOON = 12
_MORE_OFTEN = 1.5  # a slot belongs to a code if its mothers are tried then this many times as often as expected
_DEVIATIONS = 3  # standard deviations that are added to that threshold, to allow for chance


def _hour(hours: str, minutes: str, half: str) -> float:
    """Return a time of day in hours since midnight. `half` is "a" for am, "p" for pm, or blank."""
    return (int(hours) % _NOON + _NOON * (half == "p") if half else int(hours)) + int(minutes or 0) / 60


def _in_the_daytime(start: float, end: float) -> tuple[float, float]:
    """Return a range with no am or pm on the 24-hour clock. Nobody is phoned at night, so 2:00-4:00 is after noon."""
    if end <= start:
        return start, end + _NOON
    return (start + _NOON, end + _NOON) if end <= FIRST_HOUR else (start, end)


def hours_in_text(label: str) -> Flags:
    """Return for each hour whether a text such as `Morning`, `17:00-19:00` or `3-5 pm` covers the whole hour."""
    text = label.lower()
    spans: list[tuple[float, float]] = [PARTS_OF_THE_DAY[word] for word in PARTS_OF_THE_DAY if word in text]
    ranges = []
    for hours, minutes, half, last_hours, last_minutes, last_half in _RANGE.findall(text):
        end = _hour(last_hours, last_minutes, last_half)
        start = _hour(hours, minutes, half or last_half)
        if last_half:
            ranges.append((start if start < end else start - _NOON, end))  # as in 11-1 pm
        elif minutes:  # a bare 1-2 may be two codes
            ranges.append(_in_the_daytime(start, end))
    covered = np.zeros(HOURS, bool)
    for start, end in ranges or spans:
        covered[max(0, math.ceil(start)) : math.floor(end)] = True
    return covered


def hours_of_labels(labels: list[str], attempts: Floats) -> Flags:
    """Return flags[label, hour] for the hours that each label means.

    A label that states no time is a code. It means the slots in which its mothers have unusually many `attempts[label,
    slot]`. The last label is for the mothers who asked for no time.
    """
    expected = attempts.sum(1, keepdims=True) * attempts.sum(0) / max(1, attempts.sum())
    is_frequent = np.repeat(attempts > _MORE_OFTEN * expected + _DEVIATIONS * np.sqrt(expected), SLOT_HOURS, axis=1)
    in_log = np.zeros((len(labels), HOURS), bool)
    in_log[:-1, FIRST_HOUR : FIRST_HOUR + is_frequent.shape[1]] = is_frequent[:-1]
    stated = np.array([hours_in_text(label) for label in labels])
    return np.where(stated.any(axis=1, keepdims=True), stated, in_log)
