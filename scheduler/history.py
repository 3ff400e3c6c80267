"""The record of each week's draw, and what the earlier ones mean for a later week."""

import io
import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from scheduler import bits, storage
from scheduler.bits import Array
from scheduler.config import Settings
from scheduler.records import Draws, Past
from scheduler.sources.roster import find
from scheduler.storage import LIVE, Week

OTHERS = 10  # unlisted mothers kept in draw.parquet, for each one listed


def to_parquet(frame: pd.DataFrame) -> bytes:
    table, buffer = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(), io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, use_dictionary=[c for c in ("reason",) if c in frame])
    return buffer.getvalue()


def table(week: Week, name: str, version: int | None = None) -> pd.DataFrame:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(week.read(name, version))).read().to_pandas()


def draw_record(scores: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The listed and a weighted sample of the others, so that later weeks need not read every score."""
    chance, listed = scores["probability"].to_numpy(), scores["selected"].to_numpy()
    rate = np.where(listed, 1, OTHERS / 2 * (chance + listed.sum() / scores["eligible"].sum())).clip(0, 1)
    kept = scores["eligible"].to_numpy() & (rng.random(len(rate)) < rate)
    return pd.DataFrame(
        {"user_id": scores["user_id"][kept], "listed": listed[kept], "chance": chance[kept], "mass": 1 / rate[kept]}
    )


def with_extras(draw: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Adds mothers who were on some version of the list without this draw. They rest, but no estimate counts them."""
    others = ids[~ids.isin(draw["user_id"][draw["listed"]])]
    return pd.concat([draw, pd.DataFrame({"user_id": others, "listed": True, "chance": 0.0, "mass": 0.0})])


def ever_listed(week: Week, version: int) -> pd.Series:
    return table(week, "draw.parquet", version).query("listed")["user_id"] if version else pd.Series(dtype="str")


def published(settings: Settings) -> dict[date, int]:
    """The version of every week that has a list, oldest first."""
    versions = {day: Week.at(settings, LIVE, day).version() for day in storage.weeks(settings, LIVE)}
    return {day: version for day, version in versions.items() if version}


def before(versions: dict[date, int], week: date) -> dict[str, int]:
    return {str(day): version for day, version in versions.items() if day < week}


class History:
    """The published lists, lined up with the roster once however many weeks are replayed."""

    def __init__(self, settings: Settings, ids: pd.Series, first: date, last: date) -> None:
        self.settings, self.ids, self.versions = settings, ids, published(settings)
        self.days = [day for day in self.versions if day < last and (first - day).days <= 7 * bits.WEEKS]
        frames = [table(self._week(day), "draw.parquet", self.versions[day]) for day in self.days]
        self.draws = self._align(frames, last)
        self.last = last

    def _week(self, day: date) -> Week:
        return Week.at(self.settings, LIVE, day)

    def _align(self, frames: list[pd.DataFrame], week: date) -> Draws:
        if not frames:
            return Draws(*(np.empty(0, kind) for kind in (np.int64, np.int64, bool, float, float)))
        rows = pd.concat(frames)
        ago = np.repeat([(week - day).days // 7 - 1 for day in self.days], [len(frame) for frame in frames])
        mothers = find(self.ids, rows["user_id"])
        return Draws(mothers, ago, *(rows[name].to_numpy() for name in ("listed", "chance", "mass"))).take(mothers >= 0)

    def past(self, week: date) -> Past:
        ago = self.draws.ago - (self.last - week).days // 7
        draws = Draws(self.draws.mothers, ago, self.draws.listed, self.draws.chance, self.draws.mass)
        draws = draws.take((ago >= 0) & (ago < bits.WEEKS))
        listed = bits.mark(len(self.ids), draws.mothers[draws.listed], draws.ago[draws.listed])
        newest = max((day for day in self.versions if day < week), default=None)
        profile = json.loads(self._week(newest).read("summary.json"))["roster"] if newest else None
        return Past(listed, draws, profile, before(self.versions, week))

    def every_draw(self, among: Array) -> Draws:
        """Every eligible mother's stored chance in every week, for these mothers."""
        frames, wanted = [], self.ids[among]
        for day in self.days:
            scores = table(self._week(day), "scores.parquet").query("eligible")
            scores = scores[scores["user_id"].isin(wanted)]
            frames.append(scores.rename(columns={"drawn": "listed", "probability": "chance"}).assign(mass=1.0))
        return self._align(frames, self.last)
