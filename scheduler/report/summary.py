"""The counts behind a week's report, as stored in summary.json."""

from typing import Any

import numpy as np

from scheduler import __version__
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Allocation, Cohort, Forecast, Standard

SMALL = 10  # no figure is shown for this many mothers or fewer


def build(
    settings: Settings,
    cohort: Cohort,
    forecast: Forecast,
    allocation: Allocation,
    income: Standard,
    audit: dict[str, Any],
    backfill: bool,
) -> dict[str, Any]:
    """Lists by group follow the audit's groups. Lists by week start with the week just ended."""
    log, size = cohort.log, len(income.labels)
    groups = income.of_label[cohort.roster.attributes["income_bracket"].codes]
    members = [np.flatnonzero(groups == g) for g in range(size)]

    def by_week(mask: Array) -> list[list[int]]:
        return [bits.per_week(own[own != 0]).tolist() for own in (mask[rows] for rows in members)]

    masks = {
        "enrolled": log.active,
        "observed": log.observed & log.active,
        "engaged": log.engaged & log.active,
        "listed": log.listed,
        "attempted": log.called,
        "reached": log.reached,
    }
    unnamed = []
    for labels in cohort.roster.attributes.values():
        sizes = np.bincount(labels.codes[cohort.enrolled], minlength=len(labels.names))
        unnamed.append(
            [name for name, n in zip(labels.names, sizes, strict=True) if 0 < n <= SMALL and name != UNKNOWN]
        )
    calibration = {k: np.bincount(income.of_label, x, size).tolist() for k, x in forecast.findings.calibration}
    made = cohort.calls_made
    return {
        "week": str(cohort.week),
        "backfill": backfill,
        "product_version": __version__,
        "settings": settings.deciding(),
        **{name: cohort.facts[name] for name in ("reasons", "warnings", "roster", "fingerprints")},
        **{name: cohort.facts[name] for name in ("earlier_lists", "missing_lists", "hold_files")},
        "follow_up": len(cohort.follow_up),
        "corrected": 0,
        "audit": audit,
        "unnamed": unnamed,
        "allocation": allocation.facts,
        "model": forecast.findings.model_dump() | {"calibration": calibration},
        "weeks": {name: by_week(mask) for name, mask in masks.items()},
        "outcomes_noted": bool((log.reached | log.missed).any()),
        "calls_made": None if made is None else [np.bincount(groups[rows], minlength=size).tolist() for rows in made],
        "withdrawn": 0,
    }
