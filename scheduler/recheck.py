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

_MISSING = "no longer on the roster"


def _groups(roster: Roster, rows: Array, audit: dict[str, Any]) -> Array:
    """[attribute, mother]: her group in the published audit, or -1."""
    found = []
    for result in (audit, *audit["other_attributes"]):
        labels = roster.attributes[result["attribute"]]
        position = {key(name): g for g, group in enumerate(result["groups"]) for name in group["members"]}
        of_label = np.array([position.get(key(name), -1) for name in labels.names])
        found.append(np.where(rows >= 0, of_label[labels.codes[rows]], -1))
    return np.array(found)


def _replacement(wanted: Array, groups: Array, free: Array, merit: Array) -> int | None:
    """The best free mother in all of the wanted groups, else in the income group, else in any."""
    same = groups == wanted[:, None]
    for pool in (free & same.all(0), free & same[0], free):
        if pool.any():
            return int(np.where(pool, merit, -np.inf).argmax())
    return None


def recheck(settings: Settings, monday: date) -> str:
    week = Week.at(settings, LIVE, monday)
    if not (version := week.version()):
        raise InputError(f"{week.folder}: the week is not published, so there is no list to recheck")
    manifest, facts = week.manifest(version), json.loads(week.read("summary.json", version))
    # The list is judged by the attributes that it was drawn under.
    settings = Settings.model_validate(dict(settings) | {"second_attribute": manifest["settings"]["second_attribute"]})
    roster, scores = inputs.read_roster(settings), history.table(week, "scores.parquet", version)
    rows = find(roster.ids, scores["user_id"])
    faults, _ = drift.compare(roster, int((rows >= 0).sum()), facts["roster"], settings)
    reason = np.where(rows >= 0, eligibility.gone(roster, monday)[rows], len(eligibility.REASONS))
    rank, groups = scores["rank"].to_numpy().copy(), _groups(roster, rows, facts["audit"])
    broken = bool(faults) and not settings.accept_roster_change
    # A roster that looks broken still withdraws those whom it marks, but is trusted for nothing else.
    leaving = np.flatnonzero((rank > 0) & (reason > 0) & ~(broken & (rows < 0)))
    advice = [f"roster: {fault}. Mend it, or go on with --accept-roster-change" for fault in faults]
    if not len(leaving):
        week.install()
        if broken:
            raise InputError(*advice)
        return f"Nobody on the list for {monday} has left or opted out. Nothing changed."

    draw, phones = history.table(week, "draw.parquet", version), eligibility.numbers(roster, rows)
    ever = scores["user_id"].isin(draw["user_id"][draw["listed"]]).to_numpy()
    free = scores["eligible"].to_numpy() & (reason == 0) & ~ever & ~np.isin(phones, phones[ever & (phones >= 0)])
    counts = [
        np.array([g["calls"] for g in a["groups"]]) for a in (facts["audit"], *facts["audit"]["other_attributes"])
    ]
    staying = (rank > 0) & ~np.isin(np.arange(len(rank)), leaving)
    added = []
    for old in leaving:
        wanted = groups[:, old]
        for k in np.flatnonzero(
            wanted < 0
        ).tolist():  # she has left the roster, and her group is the one that is now short
            kept = np.bincount(groups[k, staying & (groups[k] >= 0)], minlength=len(counts[k]))
            wanted[k] = np.argmax(counts[k] - kept)
        new = None if broken else _replacement(wanted, groups, free, scores["index"].to_numpy())
        if new is not None:
            rank[new], staying[new] = rank[old], True
            free &= (phones != phones[new]) | (phones < 0)
            free[new] = False
            added.append(new)
        rank[old] = 0
    for k, count in enumerate(counts):
        if broken:  # its labels cannot be trusted either
            np.subtract.at(count, groups[k, leaving], count[groups[k, leaving]] > 0)
        else:
            count[:] = np.bincount(groups[k, staying & (groups[k] >= 0)], minlength=len(count))

    order = np.flatnonzero(rank)[np.argsort(rank[rank > 0])]
    frame = sheet.call_list(roster, rows[order]).assign(rank=rank[order], user_id=scores["user_id"].array[order])
    if broken:
        frame = sheet.from_csv(week.read("call_list.csv", version))
        frame = frame[frame["rank"].isin(rank[order])]
    why = np.array([*eligibility.REASONS, _MISSING])[reason[leaving]]
    withdrawn = scores.iloc[leaving][["rank", "user_id"]].assign(reason=why)
    if "withdrawn.csv" in manifest["files"]:
        withdrawn = pd.concat([sheet.from_csv(week.read("withdrawn.csv", version)), withdrawn])
    facts |= {"audit": reaudit(facts["audit"], counts), "withdrawn": len(withdrawn)}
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
