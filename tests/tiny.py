"""A programme of ten mothers, written by hand, for tests of one rule."""

from datetime import timedelta

import pandas as pd

from tests.helpers import WEEK, Site, weeks_on

NAMES = ["Asha", "Bina", "Chitra", "Devi", "Esha", "Farah", "Gita", "Hema", "Indu", "Jaya"]
IDS = [f"M{name}" for name in NAMES]
BUDGET = 4


class Tiny(Site):
    """One income group, so that no list can fail the audit. The log reaches into the weeks after WEEK."""

    def __init__(self, root):
        roster = pd.DataFrame(
            {
                "user_id": IDS,
                "name": [f"{name} Rao" for name in NAMES],
                "phone": [f"98200310{k}7" for k in range(len(IDS))],
                "registration_date": "2026-01-05",
                "income_bracket": "0-5k",
                "do_not_call": "",
                "exit_date": "",
            }
        )
        rows = [
            (her, weeks_on(week) + timedelta(2), 60 * ((k + week) % 3 > 0))
            for k, her in enumerate(IDS)
            for week in range(-4, 8)
        ]
        calls = pd.DataFrame(rows, columns=["user_id", "startdatetime", "duration"])
        super().__init__(root, {"beneficiaries": roster, "calls": calls})

    def configure(self, text="", budget=BUDGET):
        return super().configure(f"max_doubtful_share = 0.5\n{text}", budget)  # one mother is a tenth

    def dial(self, outcomes, name="sheet.csv", week=WEEK):
        """Return the week's sheet with these outcomes, by id."""
        sheet = self.sheet(week)
        return self.hand_in(sheet.assign(outcome=sheet["user_id"].map(outcomes)), name)

    def unlisted(self):
        return [her for her in IDS if her not in self.listed()]

    def phone(self, her):
        return self.roster.set_index("user_id")["phone"][her]

    def drop(self, her):
        self.roster = self.roster[self.roster["user_id"] != her].copy()
        return self.save(beneficiaries=self.roster)

    def recheck(self):
        result = self.do("recheck")
        assert result.code == 0, result.err
        return self.listed()

    def version(self):
        return self.json("manifest")["version"]

    def counts(self, week=WEEK):
        """Return the week's row of tables/weeks.csv."""
        return pd.read_csv(self.out / "tables/weeks.csv").set_index("week").loc[str(week)].to_dict()
