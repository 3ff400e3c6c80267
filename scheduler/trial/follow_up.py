"""Follows a trial from week to week: checks that its plan is unchanged, updates its totals, estimates its effect.

Each week stores everyone who has entered, with her totals so far. So no result is lost when the roster drops a mother
who has finished, or an export covers only recent weeks.
"""

from dataclasses import dataclass, fields
from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.config import Settings, Trial
from scheduler.errors import InputError
from scheduler.records import bits
from scheduler.records.arrays import Integers, RosterRows, WeekMasks
from scheduler.records.days import monday
from scheduler.records.findings import TrialEffect, TrialFindings
from scheduler.records.ids import Numbering, find
from scheduler.records.labels import key, rank
from scheduler.store.formats import ENTRANTS
from scheduler.store.versions import Version

PER_CALLS = 100
_WEEK = timedelta(weeks=1)


def stated_in(version: Version) -> Trial | None:
    """Return the trial in the settings under which a version was drawn."""
    stated = version.manifest.settings.get("trial")
    return Trial.model_validate(stated) if stated else None


def _refuse_changes(versions: dict[date, Version], week: date, settings: Settings, top_up: bool) -> None:
    """Raise InputError if a running trial or its seed was changed, or if a trial covers a list made without it."""
    current = settings.trial
    if versions:
        day, newest = max(versions.items())
        stated = stated_in(newest)
        if stated and stated.covers(day) and stated.covers(week):
            same = current and current.end <= stated.end and current.model_copy(update={"end": stated.end}) == stated
            if not same or newest.manifest.settings["seed"] != settings.seed:
                raise InputError(
                    f"setting trial: {stated.name} has begun, so neither it nor seed may change. Put both back as "
                    f"{newest.folder}/manifest.json has them. To stop it early, change only trial.end"
                )
    for day, version in versions.items():
        if current and current.covers(day) and (day < week or top_up) and not version.has(ENTRANTS.name):
            raise InputError(f"setting trial: the list of {day} was made without it, so trial.start must be later")


@dataclass(frozen=True)
class RunningTrial:
    """A trial that has begun."""

    plan: Trial  # as it began. Only its end may have come forward since
    current: Trial  # as today's settings have it
    last: Version | None  # its newest list before this week

    def _weeks_from(self, first: date, week: date) -> int:
        """Return how many of the trial's weeks, from `first` on, are over by `week`."""
        return max(0, (min(week, monday(self.current.end) + _WEEK) - first).days // 7)

    def entrants(self) -> pd.DataFrame:
        """Return the entrants as they were stored with the last list, or an empty table if there is none."""
        return self.last.get(ENTRANTS) if self.last else ENTRANTS.empty()

    def followed(
        self, week: date, numbering: Numbering, on_list: WeekMasks, ids: pd.Series, engaged: WeekMasks
    ) -> pd.DataFrame:
        """Return the entrants, with the weeks since the last list added to their totals.

        `on_list` has a mask for each mother in `numbering`, and `engaged` one for each of `ids`.
        """
        table = self.entrants()
        if not self.last:
            return table
        since = self.last.manifest.week
        new_weeks = self._weeks_from(since, week)
        weeks = table["weeks"].to_numpy() + new_weeks
        after_the_end = max(0, (week - monday(self.current.end) - _WEEK).days // 7)
        new = bits.window((week - since).days // 7 - 1, new_weeks)
        whole = bits.without(bits.recent(after_the_end + weeks), bits.recent(after_the_end))

        def count(mask: WeekMasks, rows: RosterRows, window: WeekMasks) -> Integers:
            return np.where(rows >= 0, bits.count(mask[rows] & window), 0)

        mothers = numbering.find(table["user_id"])
        calls = table["calls"] + count(on_list, mothers, new)
        return table.assign(
            weeks=weeks,
            calls=np.maximum(calls, count(on_list, mothers, whole)),  # a late sheet may show a further call
            engaged=table["engaged"] + count(engaged, find(ids, table["user_id"]), new),
        )

    def findings(self, followed: pd.DataFrame, week: date) -> TrialFindings:
        """Return the trial's estimated effect by `week`, overall and by income, from the `followed` entrants."""
        from scheduler.trial.effect import Followed, estimate  # it needs scipy, which is slow to import

        weeks_over = self._weeks_from(monday(self.plan.start), week)

        def effect(mothers: pd.DataFrame) -> TrialEffect:
            columns = {field.name: mothers[field.name].to_numpy() for field in fields(Followed)}
            interval = estimate(Followed(**columns), weeks_over / self.plan.weeks)
            figures = {name: PER_CALLS * figure for name, figure in vars(interval).items()} if interval else {}
            controls = int(mothers["held_out"].sum())
            return TrialEffect(listed=len(mothers) - controls, held_out=controls, **figures)

        groups = followed.groupby(followed["income"].map(key))
        by_income = {mothers_of_group["income"].iloc[-1]: effect(mothers_of_group) for _, mothers_of_group in groups}
        return TrialFindings(
            **dict(effect(followed)),
            name=self.plan.name,
            compare=self.plan.compare,
            weeks=weeks_over,
            planned_weeks=self.plan.weeks,
            ended=not self.current.covers(week),
            by_income={
                name: by_income[name] for name in sorted(by_income, key=rank) if by_income[name].value is not None
            },
        )


def running(
    published: dict[date, Version], week: date, settings: Settings, top_up: bool = False
) -> RunningTrial | None:
    """Return the trial, or None before its start. Raise InputError if one that has begun was changed."""
    versions = {day: version for day, version in published.items() if day <= week}
    _refuse_changes(versions, week, settings, top_up)
    current = settings.trial
    if not current or week < monday(current.start):
        return None
    in_trial = [
        version for day, version in versions.items() if day >= monday(current.start) and version.has(ENTRANTS.name)
    ]
    earlier = [version for version in in_trial if version.manifest.week < week]
    plan = stated_in(in_trial[0]) if in_trial else None
    return RunningTrial(plan=plan or current, current=current, last=earlier[-1] if earlier else None)
