"""Reads and validates the inputs, and gives counts to reconcile with the programme's own."""

from datetime import date

import numpy as np

from scheduler import stages
from scheduler.cohort import extraction
from scheduler.config import Settings
from scheduler.records import bits


def check(settings: Settings, week: date) -> str:
    data, people = stages.read(settings, week, week)
    cohort = extraction.cohort(data, people, week)
    lines = [f"The inputs are sound for the week of {week}."]
    for tally in data.tallies:
        lines += [
            "",
            f"{tally.table}: {tally.rows:,} rows in {tally.origin}" if tally.origin else f"{tally.table}: absent",
        ]
        lines += [f"  {count:,} {kind}" for kind, count in (+tally.skipped).items()]
        lines += [f"  {count:,} {kind} (doubtful)" for kind, count in (+tally.doubtful).items()]
        lines += [f"  columns ignored: {', '.join(sorted(tally.ignored))}"] * bool(tally.ignored)
    lines += ["", f"{len(cohort.state):,} mothers on the roster, {cohort.enrolled.sum():,} enrolled"]
    lines += [f"  {count:,} {reason}" for reason, count in cohort.facts["reasons"].items() if count]
    for name, labels in cohort.roster.attributes.items():
        sizes = np.bincount(labels.codes[cohort.enrolled], minlength=len(labels.names))
        lines += [
            "",
            f"Enrolled by {name}",
            *(f"  {n:,} {label}" for label, n in zip(labels.names, sizes, strict=True) if n),
        ]
    log = cohort.log
    observed, engaged, called = (
        bits.per_week(mask & log.active)[0] for mask in (log.observed, log.engaged, log.called)
    )
    lines += ["", f"Last week: {observed:,} observed, {engaged:,} engaged, {called:,} given a service call"]
    lines += [f"To follow up: {len(cohort.follow_up):,}"]
    lines += [f"Features: {', '.join(cohort.roster.features) or 'none'}"]
    return "\n".join(lines + [f"Warning: {warning}" for warning in cohort.facts["warnings"]])
