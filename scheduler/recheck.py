"""Withdraws from a published list anyone who has since left or opted out."""

import json
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from scheduler import drift, eligibility, history, outputs, sheet
from scheduler.audit import reaudit
from scheduler.bits import Array
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.labels import key
from scheduler.records import Roster
from scheduler.report import index
from scheduler.sources import inputs
from scheduler.sources.roster import find
from scheduler.storage import LIVE, Week

_REASONS = np.array([*eligibility.REASONS, "no longer on the roster"])


class _Groups:
    """Each scored mother's group in the published audit, or -1, for every attribute."""

    def __init__(self, roster: Roster, rows: Array, audit: dict[str, Any]) -> None:
        results, found = [audit, *audit["other_attributes"]], []
        for result in results:
            labels = roster.attributes[result["attribute"]]
            position = {key(name): g for g, group in enumerate(result["groups"]) for name in group["members"]}
            of_label = np.array([position.get(key(name), -1) for name in labels.names])
            found.append(np.where(rows >= 0, of_label[labels.codes[rows]], -1))
        self.of = np.array(found)
        self.published = [np.array([group["calls"] for group in result["groups"]]) for result in results]

    def count(self, mothers: Array) -> list[Array]:
        pairs = zip(self.of[:, mothers], self.published, strict=True)
        return [np.bincount(groups[groups >= 0], minlength=len(calls)) for groups, calls in pairs]

    def owed(self, mother: int, listed: Array) -> Array:
        """Her groups or, if she has left the roster, those that are now short."""
        short = [np.argmax(before - now) for before, now in zip(self.published, self.count(listed), strict=True)]
        return np.where(self.of[:, mother] >= 0, self.of[:, mother], short)


def _refill(rank: Array, vacated: dict[int, int], groups: _Groups, merit: Array, phones: Array) -> list[int]:
    """Gives each vacated rank to the best mother of the same groups, else of the same income, else of any.

    `merit` is minus infinity for those who may not be called. Returns the mothers added to `rank`.
    """
    added = []
    for old, place in vacated.items():
        same = groups.of == groups.owed(old, np.flatnonzero(rank))[:, None]
        for pool in (same.all(0), same[0], True):
            if (offers := np.where(pool, merit, -np.inf)).max() > -np.inf:
                added.append(new := int(offers.argmax()))
                rank[new], merit[new] = place, -np.inf
                merit[(phones == phones[new]) & (phones >= 0)] = -np.inf
                break
    return added


def recheck(settings: Settings, monday: date) -> str:
    week = Week.at(settings, LIVE, monday)
    if not (version := week.version()):
        raise InputError(f"{week.folder}: the week is not published, so there is no list to recheck")
    manifest, facts = week.manifest(version), json.loads(week.read("summary.json", version))
    scores, draw = (history.table(week, f"{name}.parquet", version) for name in ("scores", "draw"))
    # The list is judged by the attributes that it was drawn under.
    settings = Settings.model_validate(dict(settings) | {"second_attribute": manifest["settings"]["second_attribute"]})
    roster = inputs.read_roster(settings)
    rows = find(roster.ids, scores["user_id"])
    faults, _ = drift.compare(roster, int((rows >= 0).sum()), facts["roster"], settings)
    if not faults and (rows >= 0).mean() < drift.SHRINK:
        faults.append(f"{(rows < 0).sum():,} of the week's {len(rows):,} ids are no longer on it")
    # A roster that looks broken still withdraws those whom it marks, but is trusted for nothing else.
    advice = [f"roster: {fault}. Mend it, or go on with --accept-roster-change" for fault in faults]
    broken = bool(faults) and not settings.accept_roster_change
    reason = np.where(rows >= 0, eligibility.gone(roster, monday)[rows], 0 if broken else len(_REASONS) - 1)
    leaving = np.flatnonzero(scores["selected"] & (reason > 0))
    if not len(leaving):
        week.install()
        if broken:
            raise InputError(*advice)
        return f"Nobody on the list for {monday} has left or opted out. Nothing changed."

    rank, groups = scores["rank"].to_numpy().copy(), _Groups(roster, rows, facts["audit"])
    vacated = dict(zip(leaving.tolist(), rank[leaving].tolist(), strict=True))
    rank[leaving] = 0
    if broken:
        added, frame = [], sheet.from_csv(week.read("call_list.csv", version))
        frame = frame[frame["rank"].isin(rank[rank > 0])]
        calls = [(n - gone).clip(0) for n, gone in zip(groups.published, groups.count(leaving), strict=True)]
    else:
        ever = scores["user_id"].isin(draw["user_id"][draw["listed"]]).to_numpy()
        phones = eligibility.numbers(roster, rows)
        free = scores["eligible"] & (reason == 0) & ~ever & ~np.isin(phones, phones[ever & (phones >= 0)])
        added = _refill(rank, vacated, groups, np.where(free, scores["index"], -np.inf), phones)
        order = np.flatnonzero(rank)[np.argsort(rank[rank > 0])]
        frame = sheet.call_list(roster, rows[order]).assign(rank=rank[order], user_id=scores["user_id"].array[order])
        calls = groups.count(order)

    withdrawn = scores.iloc[leaving][["rank", "user_id"]].assign(reason=_REASONS[reason[leaving]])
    if "withdrawn.csv" in manifest["files"]:
        withdrawn = pd.concat([sheet.from_csv(week.read("withdrawn.csv", version)), withdrawn])
    facts |= {"audit": reaudit(facts["audit"], calls), "withdrawn": len(withdrawn)}
    files = {
        **outputs.verdict_files(facts),
        **outputs.list_files(frame, monday, live=True),
        "withdrawn.csv": sheet.to_csv(withdrawn),
        "scores.parquet": history.to_parquet(scores.assign(rank=rank, selected=rank > 0)),
        "draw.parquet": history.to_parquet(history.with_extras(draw, scores["user_id"].iloc[added])),
        "model.safetensors": week.read("model.safetensors", version),
    }
    details = {name: manifest[name] for name in ("week", "backfill", "settings", "inputs", "learner")}
    if not week.publish(files, details, version + 1):
        return recheck(settings, monday)
    index.refresh(settings)
    done = f"{len(leaving)} withdrawn and {len(added)} added in {week.folder}/call_list.csv. Give callers the new list."
    if broken:
        raise InputError(done, *advice)
    return done if facts["audit"]["passed"] else f"{done} It no longer passes the audit; see the report."
