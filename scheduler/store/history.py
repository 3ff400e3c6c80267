"""The record of each week's draw, and what the earlier ones mean for a later week."""

import io
import json
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import NEVER
from scheduler.records.ids import find
from scheduler.records.labels import NO_NUMBER, phone_numbers
from scheduler.records.week import Draws, Past
from scheduler.store import sheet
from scheduler.store.folder import Folder
from scheduler.store.versions import LIVE, Week, sha256, stored_weeks

TYPED_IN_WEEKS = 8  # the newest lists, which are searched for what callers typed straight into them
OTHERS = 10  # unlisted mothers kept in draw.parquet, for each one listed


def to_parquet(frame: pd.DataFrame) -> bytes:
    table, buffer = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(), io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, use_dictionary=[c for c in ("reason",) if c in frame])
    return buffer.getvalue()


def table(week: Week, name: str, version: int | None = None) -> pd.DataFrame:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(week.read(name, version))).read().to_pandas()


def draw_record(scores: pd.DataFrame, registered: Array, rng: np.random.Generator) -> pd.DataFrame:
    """The listed and a weighted sample of the others, so that later weeks need not read every score."""
    chance, listed = scores["probability"].to_numpy(), scores["selected"].to_numpy()
    rate = np.where(listed, 1, OTHERS / 2 * (chance + listed.sum() / scores["eligible"].sum())).clip(0, 1)
    kept = scores["eligible"].to_numpy() & (rng.random(len(rate)) < rate)
    return pd.DataFrame(
        {"user_id": scores["user_id"][kept], "listed": listed[kept], "chance": chance[kept], "mass": 1 / rate[kept]}
    ).assign(registered=registered[kept].astype(np.int32))


def with_extras(draw: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Adds mothers who were on some version of the list without this draw. They rest, but no estimate counts them."""
    others = ids[~ids.isin(draw["user_id"][draw["listed"]])]
    extras = pd.DataFrame({"user_id": others, "listed": True, "chance": 0.0, "mass": 0.0, "registered": NEVER})
    return pd.concat([draw, extras[draw.columns].astype(draw.dtypes)])


def called_record(ids: pd.Series, called: Array, week: date, rest_weeks: int) -> pd.DataFrame:
    """The service calls after which mothers are still resting, in case their rows vanish from the inputs."""
    rows = np.flatnonzero(called & bits.recent(rest_weeks))
    mothers, ago = np.nonzero(bits.unpack(called[rows], rest_weeks))
    weeks = [week - timedelta(weeks=back + 1) for back in ago.tolist()]
    return pd.DataFrame(
        {
            "user_id": ids.iloc[rows[mothers]].array,
            "week": pa.array(weeks, pa.date32()).to_pandas(types_mapper=pd.ArrowDtype),
        }
    )


def ever_listed(week: Week, version: int) -> pd.Series:
    return table(week, "draw.parquet", version).query("listed")["user_id"] if version else pd.Series(dtype="str")


def published(settings: Settings) -> dict[date, int]:
    """The version of every week that has begun and has a list, oldest first."""
    begun = [day for day in stored_weeks(settings, LIVE) if day <= settings.today()]
    versions = {day: Week.at(settings, LIVE, day).version() for day in begun}
    return {day: version for day, version in versions.items() if version}


def before(versions: dict[date, int], week: date) -> dict[str, int]:
    return {str(day): version for day, version in versions.items() if day < week}


def _numbers(call_list: pd.DataFrame) -> pd.Series:
    """By user_id."""
    numbers = phone_numbers(call_list["phone"]) if "phone" in call_list else NO_NUMBER
    return pd.Series(numbers, call_list["user_id"], np.int64)


@dataclass(frozen=True)
class LastRun:
    """What the run behind a published list knew."""

    folder: Folder
    data: str  # where its inputs were
    mothers: pd.DataFrame  # a sample: user_id, number and registered
    calls_by_week: dict[date, int]
    earlier_lists: list[date]
    missing_lists: list[date]
    hold_files: list[str]


def last_run(settings: Settings, versions: dict[date, int], up_to: date) -> LastRun | None:
    day = max((day for day in versions if day <= up_to), default=None)
    if day is None:
        return None
    week, version = Week.at(settings, LIVE, day), versions[day]
    summary = json.loads(week.read("summary.json", version))
    draw = table(week, "draw.parquet", version)
    numbers = _numbers(sheet.from_csv(week.read("call_list.csv", version)))
    mothers = draw.assign(
        number=numbers.reindex(draw["user_id"], fill_value=NO_NUMBER).to_numpy(),
        registered=draw.get("registered", NEVER),
    )
    calls = np.sum(summary["weeks"]["attempted"], axis=0).tolist()
    return LastRun(
        folder=week.folder,
        data=week.manifest(version)["settings"]["data"],
        mothers=mothers,
        calls_by_week={day - timedelta(weeks=ago + 1): count for ago, count in enumerate(calls) if count},
        earlier_lists=list(map(date.fromisoformat, summary.get("earlier_lists", []))),
        missing_lists=list(map(date.fromisoformat, summary.get("missing_lists", []))),
        hold_files=summary.get("hold_files", []),
    )


class History:
    """The published lists, lined up with the roster once however many weeks are replayed."""

    def __init__(self, settings: Settings, ids: pd.Series, first: date, last: date) -> None:
        self.settings, self.ids, self.versions = settings, ids, published(settings)
        self.days = [day for day in self.versions if day < last and (first - day).days <= 7 * bits.WEEKS]
        frames = [table(self._week(day), "draw.parquet", self.versions[day]) for day in self.days]
        self.draws = self._align(frames, last)
        self.last = last
        self.last_run = cache(partial(last_run, settings, self.versions))
        self._numbers_in = cache(self._read_numbers)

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
        return Past(listed, self._called(week), draws, profile, before(self.versions, week))

    def _called(self, week: date) -> Array:
        newest = max((day for day in self.versions if day <= week), default=None)
        if newest is None or "called.parquet" not in self._week(newest).manifest()["files"]:
            return np.zeros(len(self.ids), np.int64)
        calls = table(self._week(newest), "called.parquet")
        mothers = find(self.ids, calls["user_id"])
        ago = np.array([(week - day).days // 7 - 1 for day in calls["week"]], np.int64)
        known = (mothers >= 0) & (ago < bits.WEEKS)
        return bits.mark(len(self.ids), mothers[known], ago[known])

    def typed_in(self) -> list[str]:
        """The paths, under OUT, of recent call lists that someone has typed into where they were published."""
        paths = []
        for day, version in list(self.versions.items())[-TYPED_IN_WEEKS:]:
            week = self._week(day)
            names = [name for name in week.folder.list() if name.startswith("edited-") and name.endswith(".xlsx")]
            found = week.folder.read("call_list.xlsx")
            if found and sha256(found) != week.manifest(version)["files"]["call_list.xlsx"]:
                names.append("call_list.xlsx")
            paths += [f"{LIVE}/{day}/{name}" for name in names]
        return paths

    def listed_since(self, week: date) -> Array:
        """The roster's rows that are on any version of this week's list, or of a later week's."""
        ids = [ever_listed(self._week(day), version) for day, version in self.versions.items() if day >= week]
        rows = find(self.ids, pd.concat(ids))
        return rows[rows >= 0]

    def _read_numbers(self, week: date) -> list[pd.Series]:
        lists = (self._week(week).archived("call_list.csv", k + 1) for k in range(self.versions.get(week, 0)))
        return [_numbers(sheet.from_csv(data)) for data in lists if data]

    def numbers_listed(self, user_id: str, week: date) -> set[int]:
        """The phone numbers that the versions of a week's list gave for her."""
        return {int(numbers[user_id]) for numbers in self._numbers_in(week) if user_id in numbers}

    def every_draw(self, among: Array) -> Draws:
        """Every eligible mother's stored chance in every week, for these mothers."""
        frames, wanted = [], self.ids[among]
        for day in self.days:
            scores = table(self._week(day), "scores.parquet").query("eligible")
            scores = scores[scores["user_id"].isin(wanted)]
            frames.append(scores.rename(columns={"drawn": "listed", "probability": "chance"}).assign(mass=1.0))
        return self._align(frames, self.last)
