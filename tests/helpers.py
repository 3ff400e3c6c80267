"""A small programme, and ways to save it and run the command on it."""

import io
import json
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path

import pandas as pd

from scheduler import cli
from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.eligibility.reasons import Reason
from scheduler.simulation.programme import Programme
from scheduler.simulation.worlds import WORLDS

WEEK = date(2026, 6, 1)
BUDGET = 60


def weeks_on(n):
    return WEEK + timedelta(weeks=n)


@cache
def _simulated(world, seed, week, changes):
    programme = Programme(replace(WORLDS[world], **dict(changes)), seed, week)
    weeks = [programme.step(programme.staff_choice()) for _ in range(programme.world.weeks)]
    found = {name: pd.concat([w[name] for w in weeks if name in w], ignore_index=True) for name in weeks[-1]}
    roster = programme.roster().reset_index(drop=True)
    return found | {"beneficiaries": roster.astype(dict.fromkeys(roster.select_dtypes("category"), "str"))}, programme


def simulated(world="plain", seed=0, week=WEEK, **changes):
    """Fresh copies of the three tables, and the programme that made them."""
    changes = {"mothers": 900, "weeks": 12, "call_share": 0.05} | changes
    found, programme = _simulated(world, seed, week, tuple(changes.items()))
    return {name: frame.copy() for name, frame in found.items()}, programme


def without_features(tables):
    """Each column costs every command some time, and only the model reads these."""
    roster = tables["beneficiaries"].drop(columns=["enroll_gest_age", "age", "phone_owner", "p"])
    return tables | {"beneficiaries": roster}


@dataclass
class Result:
    code: int
    out: str
    err: str


def faircall(*words):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = cli.main([str(word) for word in words])
    return Result(code, out.getvalue(), err.getvalue())


class Site:
    """One programme's folders and settings file."""

    def __init__(self, root, tables=None):
        self.root, self.data, self.out, self.config = (
            Path(root, name) for name in ("", "data", "out", "faircall.toml")
        )
        self.data.mkdir(parents=True, exist_ok=True)
        self.tables = tables or simulated()[0]
        self.roster, self.calls = self.tables["beneficiaries"], self.tables["calls"]
        self.configure()
        self.save(**self.tables)

    def configure(self, text="", budget=BUDGET):
        self.config.write_text(f'data = "data"\nout = "out"\nbudget = {budget}\n{text}\n')
        return self

    def remove(self, name):
        for path in self.data.glob(f"{name}.*"):
            path.unlink()

    def write(self, file, content):
        self.remove(file.split(".")[0].split("/")[0])
        (self.data / file).parent.mkdir(exist_ok=True)
        (self.data / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def save(self, **tables):
        for name, frame in tables.items():
            self.write(f"{name}.csv", frame.to_csv(index=False))
        return self

    def do(self, command, *words, week=WEEK):
        return faircall(command, "--config", self.config, *(["--week", week] if command != "backfill" else []), *words)

    def set_up(self):
        result = faircall("setup", "--config", self.config)
        assert result.code == 0, result.err
        return result.out

    def run(self, *words, week=WEEK):
        result = self.do("run", *words, week=week)
        assert result.code == 0, result.err
        return self.listed(week)

    def refusal(self, *words, week=WEEK):
        result = self.do("run", *words, week=week)
        assert result.code == 2, result
        assert not (self.folder(week) / "manifest.json").exists()
        assert not (self.folder(week) / "call_list.csv").exists()
        return result.err

    def folder(self, week=WEEK, kind="weeks"):
        return self.out / kind / str(week)

    def listed(self, week=WEEK, kind="weeks"):
        return pd.read_csv(self.folder(week, kind) / "call_list.csv", dtype=str)["user_id"].tolist()

    def scores(self, week=WEEK, kind="weeks"):
        return pd.read_parquet(self.folder(week, kind) / "scores.parquet").set_index("user_id")

    def json(self, name, week=WEEK, kind="weeks"):
        return json.loads((self.folder(week, kind) / f"{name}.json").read_bytes())

    def follow_up(self, week=WEEK):
        return pd.read_csv(self.folder(week) / "follow_up.csv", dtype=str).set_index("user_id")["reason"].to_dict()

    def reasons(self, week=WEEK, **options):
        """Why each mother would not be eligible, without the cost of a run."""
        cohort = self.cohort(week, **options)
        return dict(zip(cohort.roster.ids, map(Reason, cohort.reason), strict=True))

    def edit(self, ids, **cells):
        """Changes these mothers' rows of the roster, adding any column that it lacks."""
        hers = self.roster["user_id"].astype(str).isin([ids] if isinstance(ids, str) else ids)
        for name, value in cells.items():
            self.roster[name] = self.roster.get(name, pd.Series("", self.roster.index)).astype(object).mask(hers, value)
        return self.save(beneficiaries=self.roster)

    def sheet(self, week):
        """The published call sheet, still blank, by user_id."""
        blank = pd.read_excel(self.folder(week) / "call_list.xlsx", dtype=object, engine="openpyxl").fillna("")
        return blank.set_index("user_id", drop=False)

    def hand_in(self, sheet, name="sheet.csv"):
        (self.data / "interventions").mkdir(exist_ok=True)
        (sheet.to_csv if name.endswith(".csv") else sheet.to_excel)(self.data / "interventions" / name, index=False)
        return self

    def review(self, week=WEEK, tab=0):
        return pd.read_excel(
            self.folder(week) / "review.xlsx", tab, dtype=str, keep_default_na=False, engine="calamine"
        )

    def outcomes(self):
        return pd.read_csv(self.out / "exports/outcomes.csv", dtype=str, keep_default_na=False)

    def report(self, week=WEEK, kind="weeks"):
        return (self.folder(week, kind) / "report.html").read_text("utf-8")

    def reading(self, week=WEEK, **options):
        return Reading(load(self.config, **options), week, week)

    def cohort(self, week=WEEK, **options):
        return self.reading(week, **options).cohort(week)

    def parsed(self, **options):
        """The roster, as Faircall reads it."""
        return self.reading(**options).people.roster

    def to_follow_up(self):
        return self.reading().people.eligibility(WEEK).follow_up()

    def prints(self, **options):
        """Hashes of everything that the list is made from."""
        return self.cohort(**options).findings.fingerprints


def barred(site, free):
    """Return those of these mothers who may no longer be phoned."""
    reasons = site.reasons()
    return {user_id for user_id in free if reasons[user_id] not in (Reason.NONE, Reason.SHARES_PHONE)}


def snapshot(folder):
    return {
        str(p.relative_to(folder)): (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()
    }


def _contents(name, data):
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for member in archive.namelist():
            yield from _contents(f"{name}/{member}", archive.read(member))
    elif data.startswith(b"PAR1"):
        yield name, pd.read_parquet(io.BytesIO(data)).select_dtypes(exclude="floating").to_csv().encode()
    else:
        yield name, name.encode() + data


def unpacked(folder):
    """Every file's name and content, with archives, workbooks and Parquet opened."""
    return [found for name, (data, _) in snapshot(folder).items() for found in _contents(name, data)]


def assert_whole(folder):
    files = json.loads((folder / "manifest.json").read_bytes())["files"]
    assert {"call_list.csv", "report.html", "audit.json", "scores.parquet"} <= set(files)
    assert {name: sha256((folder / name).read_bytes()).hexdigest() for name in files} == files
