"""A small programme's files, and what its staff do to them. Nothing here comes from Faircall."""

import io
import json
import zipfile
from dataclasses import dataclass
from datetime import date, timedelta

import openpyxl
import pandas as pd

FIRST_WEEK = date(2026, 3, 2)
WEEKS = 26  # that the call log reaches past FIRST_WEEK
BUDGET = 10
VISIT_BUDGET = 4
VISITORS = ("Deepa", "Elina")
MOTHERS = 180
CALLERS = ("Asha", "Bina", "Chitra")


@dataclass(frozen=True)
class Call:
    week: date
    mother: str
    phone: str
    caller: str
    outcome: str
    from_list: bool
    note: str = ""
    is_visit: bool = False


@dataclass(frozen=True)
class Decision:
    mother: str
    note: str
    decision: str


def read_table(path):
    if path.suffix == ".xlsx":
        return pd.read_excel(path, dtype=str, engine="openpyxl", keep_default_na=False)
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def contents(name, data):
    """Yield a file's name and bytes, with archives, workbooks and Parquet opened. Damaged ones cannot be erased."""
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for member in archive.namelist():
            yield from contents(f"{name}/{member}", archive.read(member))
    elif data.startswith(b"PAR1"):
        yield name, pd.read_parquet(io.BytesIO(data)).select_dtypes(exclude="number").to_csv().encode()
    else:
        yield name, data


class World:
    def __init__(self, root, rng, has_team, compare, has_visits):
        self.rng = rng
        self.data, self.out, self.config = root / "data", root / "out", root / "faircall.toml"
        self.has_trial = bool(compare)
        self.capacity = dict.fromkeys(CALLERS, 5) if has_team else {}
        self.has_visits = has_visits
        self.visit_capacity = dict.fromkeys(VISITORS, 3) if has_team and has_visits else {}
        self.must_call = set()
        self.decisions = set()  # on the reviews that have come back
        self.files = {}  # the calls that each file tells of, by its path
        (self.data / "interventions").mkdir(parents=True)
        trial = f'[trial]\nname = "t"\nstart = {FIRST_WEEK}\nend = 2027-01-01\nholdout = 0.25\ncompare = "{compare}"'
        settings = f'data = "data"\nout = "out"\nbudget = {BUDGET}\nkl_threshold = 0.5\nmax_doubtful_share = 0.5\n'
        self.config.write_text(settings + f"visit_budget = {VISIT_BUDGET}\n" * has_visits + trial * self.has_trial)
        self.roster = self._roster()
        self.log = self._call_log()
        self.begin_week(FIRST_WEEK)
        self.save()

    def begin_week(self, week):
        self.week = week
        self.log[self.log["startdatetime"] < pd.Timestamp(week)].to_parquet(self.data / "calls.parquet")

    def _roster(self):
        """Of every four mothers, two share a phone. In half of those pairs they are one mother with two ids."""
        rows = {}
        for k in range(MOTHERS):
            owner = k - 1 if k % 4 == 1 else k
            person = owner if k % 8 == 1 else k
            rows[f"MX{k:03}Q"] = {
                "name": f"Nm{'bdgklmnprstv'[person % 12]}o{'bdgklmnprstv'[person // 12 % 12]}u{'km'[person // 144]}e",
                "phone": f"98{owner:03}71{owner % 997:03}",
                "registration_date": "2025-06-02",
                "income_bracket": ("0-5k", "5k-10k")[k // 2 % 2],
                "do_not_call": "yes" if k % 30 == 2 else "",
                "exit_date": "2026-01-05" if k % 30 == 3 else "",
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("user_id")

    def _call_log(self):
        keenness = {her: self.rng.random() for her in self.roster.index}
        rows = [
            (her, pd.Timestamp(FIRST_WEEK + timedelta(weeks=week, days=2)), 60 * (self.rng.random() < keenness[her]))
            for week in range(-8, WEEKS)
            for her in keenness
        ]
        return pd.DataFrame(rows, columns=["user_id", "startdatetime", "duration"])

    def save(self):
        self.roster.to_csv(self.data / "beneficiaries.csv")
        (self.data / "must_call.csv").write_text("\n".join(["user_id", *sorted(self.must_call), ""]))
        if self.capacity:
            rows = [f"{caller},{capacity}" for caller, capacity in self.capacity.items()]
            (self.data / "callers.csv").write_text("\n".join(["caller,capacity", *rows, ""]))
        if self.visit_capacity:
            rows = [f"{visitor},{capacity}" for visitor, capacity in self.visit_capacity.items()]
            (self.data / "visitors.csv").write_text("\n".join(["visitor,capacity", *rows, ""]))

    def listeners(self, week):
        in_week = self.log["startdatetime"] == pd.Timestamp(week + timedelta(days=2))
        return set(self.log["user_id"][in_week & (self.log["duration"] > 0)])

    def folder(self, week=None):
        return self.out / "weeks" / str(week or self.week)

    def json(self, name, week=None):
        return json.loads((self.folder(week) / name).read_bytes())

    @property
    def has_list(self):
        return (self.folder() / "call_list.csv").exists()

    def call_list(self):
        return read_table(self.folder() / "call_list.csv").set_index("user_id", drop=False)

    def visit_list(self):
        """Return it with no rows if the week has none."""
        path = self.folder() / "visit_list.csv"
        rows = read_table(path) if path.exists() else pd.DataFrame({"user_id": [], "phone": []}, dtype="str")
        return rows.set_index("user_id", drop=False)

    def visit_workbooks(self):
        return sorted(self.folder().glob("visit_sheets/*.xlsx" if self.visit_capacity else "visit_list.xlsx"))

    def workbooks(self):
        """Return the paths of the workbooks from which callers dial."""
        return sorted(self.folder().glob("sheets/*.xlsx")) if self.capacity else [self.folder() / "call_list.xlsx"]

    def hand_in(self, sheet, calls):
        """Return a sheet with these calls on it, in one of the ways that programmes do."""
        way = self.rng.choice(["csv", "xlsx", "log"] if all(call.week == self.week for call in calls) else ["csv"])
        path = self.data / "interventions" / f"{self.rng.getrandbits(40):x}.{way.replace('log', 'csv')}"
        if way == "log":
            rows = [(call.mother, call.week, call.outcome, call.caller, call.note) for call in calls]
            sheet = pd.DataFrame(rows, columns=["user_id", "intervention_date", "outcome", "caller", "notes"])
            sheet["kind"] = ["visit" if call.is_visit else "" for call in calls]
        else:
            sheet = sheet.assign(outcome=sheet["user_id"].map({call.mother: call.outcome for call in calls}))
            column = self.rng.choice(["notes", "Remarks"])
            sheet[column] = sheet["user_id"].map({call.mother: call.note for call in calls})
        (sheet.to_excel if way == "xlsx" else sheet.to_csv)(path, index=False)
        self.files[path] = calls

    def type_into(self, path, calls):
        book = openpyxl.load_workbook(path)
        header = [cell.value for cell in book.active[1]]
        by_mother = {call.mother: call for call in calls}
        for row in book.active.iter_rows(min_row=2):
            if call := by_mother.get(row[header.index("user_id")].value):
                row[header.index("outcome")].value = call.outcome
                row[header.index("notes")].value = call.note or None
        book.save(path)
        self.files.setdefault(path, []).extend(calls)

    def return_review(self, sheet, decisions):
        """Return a review sheet, in another order, with decisions on these notes."""
        by_note = {one.note: one.decision for one in decisions}
        sheet = sheet.assign(decision=sheet["text"].map(by_note)).sample(frac=1, random_state=self.rng.getrandbits(30))
        path = self.data / "interventions" / f"{self.rng.getrandbits(40):x}.{self.rng.choice(['csv', 'xlsx'])}"
        (sheet.to_excel if path.suffix == ".xlsx" else sheet.to_csv)(path, index=False)
        self.decisions |= set(decisions)
