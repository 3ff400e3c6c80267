"""A trial from week to week: its plan must stand, its mothers are followed, and its effect is estimated.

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
from scheduler.records.arrays import Array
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
    now = settings.trial
    if versions:
        day, newest = max(versions.items())
        then = stated_in(newest)
        if then and then.covers(day) and then.covers(week):
            same = now and now.end <= then.end and now.model_copy(update={"end": then.end}) == then
            if not same or newest.manifest.settings["seed"] != settings.seed:
                raise InputError(
                    f"setting trial: {then.name} has begun, so neither it nor seed may change. Put both back as "
                    f"{newest.folder}/manifest.json has them. To stop it early, change only trial.end"
                )
    for day, version in versions.items():
        if now and now.covers(day) and (day < week or top_up) and not version.has(ENTRANTS.name):
            raise InputError(f"setting trial: the list of {day} was made without it, so trial.start must be later")


@dataclass(frozen=True)
class Running:
    """A trial that has begun."""

    plan: Trial  # as it began. Only its end may have come forward since
    now: Trial
    last: Version | None  # its newest list before this week

    def _weeks_from(self, first: date, week: date) -> int:
        """The trial's weeks from `first` that are over by `week`."""
        return max(0, (min(week, monday(self.now.end) + _WEEK) - first).days // 7)

    def entrants(self) -> pd.DataFrame:
        return self.last.get(ENTRANTS) if self.last else ENTRANTS.empty()

    def followed(
        self, week: date, numbering: Numbering, on_list: Array, ids: pd.Series, engaged: Array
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
        after_the_end = max(0, (week - monday(self.now.end) - _WEEK).days // 7)
        new = bits.window((week - since).days // 7 - 1, new_weeks)
        whole = bits.without(bits.recent(after_the_end + weeks), bits.recent(after_the_end))

        def count(mask: Array, rows: Array, window: Array) -> Array:
            return np.where(rows >= 0, bits.count(mask[rows] & window), 0)

        mothers = numbering.find(table["user_id"])
        calls = table["calls"] + count(on_list, mothers, new)
        return table.assign(
            weeks=weeks,
            calls=np.maximum(calls, count(on_list, mothers, whole)),  # a late sheet may show a further call
            engaged=table["engaged"] + count(engaged, find(ids, table["user_id"]), new),
        )

    def findings(self, followed: pd.DataFrame, week: date) -> TrialFindings:
        from scheduler.trial.effect import Followed, estimate  # it needs scipy, which is slow to import

        over = self._weeks_from(monday(self.plan.start), week)

        def effect(mothers: pd.DataFrame) -> TrialEffect:
            columns = {field.name: mothers[field.name].to_numpy() for field in fields(Followed)}
            found = estimate(Followed(**columns), over / self.plan.weeks)
            figures = {name: PER_CALLS * figure for name, figure in vars(found).items()} if found else {}
            held = int(mothers["held_out"].sum())
            return TrialEffect(listed=len(mothers) - held, held_out=held, **figures)

        groups = followed.groupby(followed["income"].map(key))
        by_income = {hers["income"].iloc[-1]: effect(hers) for _, hers in groups}
        return TrialFindings(
            **dict(effect(followed)),
            name=self.plan.name,
            compare=self.plan.compare,
            weeks=over,
            planned_weeks=self.plan.weeks,
            ended=not self.now.covers(week),
            by_income={
                name: by_income[name] for name in sorted(by_income, key=rank) if by_income[name].value is not None
            },
        )


def running(published: dict[date, Version], week: date, settings: Settings, top_up: bool = False) -> Running | None:
    """Return the trial, or None before its start. Raise InputError if one that has begun was changed."""
    versions = {day: version for day, version in published.items() if day <= week}
    _refuse_changes(versions, week, settings, top_up)
    now = settings.trial
    if not now or week < monday(now.start):
        return None
    own = [version for day, version in versions.items() if day >= monday(now.start) and version.has(ENTRANTS.name)]
    earlier = [version for version in own if version.manifest.week < week]
    plan = stated_in(own[0]) if own else None
    return Running(plan=plan or now, now=now, last=earlier[-1] if earlier else None)
