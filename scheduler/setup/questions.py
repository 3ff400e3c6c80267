"""Asks the user what only a person can decide. With no terminal, each question becomes a comment in the draft."""

import re
from collections.abc import Callable

from scheduler.setup.draft import SettingsDraft
from scheduler.setup.evidence import Profile
from scheduler.sources.report import as_toml
from scheduler.sources.undeclared import ignore_entry

Ask = Callable[[str], str]


_FOR_A_STATUS = "List the values with which she may be phoned. Do not ignore a status, since it may gain a value."
_FOR_OTHERS = (
    "If it is her history or a danger sign, ignore it: such mothers need calls. If not, list the callable values."
)


def _title(column: Profile) -> str:
    return f"{column.table}, column {as_toml(column.header)}:"


def _describe(column: Profile) -> list[str]:
    return [f"{_title(column)} {column.reason}.", *(f"  {value}" for value in column.values)]


class Questions:
    """The questions to the user, whose answers go into the draft.

    `ask` is None if there is no terminal. `unanswered` collects the text of the questions that block a run.
    """

    def __init__(self, draft: SettingsDraft, ask: Ask | None) -> None:
        self.draft = draft
        self.ask = ask
        self.unanswered: list[str] = []

    def _prompt(self, *lines: str) -> str:
        return self.ask("\n" + "\n".join(lines) + " ").strip().lower() if self.ask else ""

    def _ignore_entries(self, columns: list[Profile]) -> list[str]:
        return [ignore_entry(column.table, column.header) for column in columns]

    def _suggest(self, setting: str, why: str, entries: list[str]) -> None:
        if new := [entry for entry in entries if not self.draft.has_mentioned(f"{as_toml(entry)},")]:
            self.draft.suggest_values(setting, why, new)

    def ask_about_roster_column(self, column: Profile) -> None:
        """Ask which values of a suspect roster column allow a mother to be phoned."""
        title, *lines = _describe(column)
        advice = _FOR_A_STATUS if column.is_status else _FOR_OTHERS
        options = {str(k): value.text for k, value in enumerate(column.values, start=1) if value.text is not None}
        answer = self._prompt(
            title,
            *(f"{k if str(k) in options else '':>3}{line}" for k, line in enumerate(lines, start=1)),
            advice,
            "Type the numbers of the values with which she may be phoned, such as 1,2. Or type n if it is free text,",
            "i if it says nothing about who may be phoned, or nothing to decide later:",
        )
        chosen = re.findall(r"\w+", answer)
        if chosen and set(chosen) <= set(options):
            self.draft.set(("callable_when", column.header), [options[number] for number in chosen])
        elif answer in ("n", "i"):
            self.draft.extend("note_columns" if answer == "n" else "ignore_columns", [column.header])
        else:
            self.unanswered += [title, *lines, f"  {advice}"]
            if not self.draft.has_mentioned(_title(column)):
                proposal = f"{as_toml(column.header)} = {as_toml(column.likely_callable)}"
                self.draft.suggest_entry("callable_when", [title, *lines, advice, proposal])
                if not column.is_status:
                    self.draft.suggest_values(
                        "ignore_columns", "Its values are shown under [callable_when].", [column.header]
                    )

    def ask_about_other_column(self, column: Profile) -> None:
        """Ask whether to ignore a suspect column of another table or, in the call log, to read it as a status."""
        is_log = column.table == "calls"
        choices = "s if it says whether she answered, i" if is_log else "i"
        answer = self._prompt(*_describe(column), f"Type {choices} to ignore it, or nothing to decide later:")
        if answer == "i":
            self.draft.extend("ignore_columns", self._ignore_entries([column]))
        elif answer == "s" and is_log:
            self.draft.extend("status_columns", [column.header])
        else:
            self.unanswered += _describe(column)
            values = "; ".join(map(str, column.values))
            if is_log:
                self._suggest("status_columns", f"If it says whether she answered ({values}):", [column.header])
            self._suggest("ignore_columns", f"Only if it does not matter ({values}):", self._ignore_entries([column]))

    def ask_about_harmless_columns(self, columns: list[Profile]) -> None:
        """Ask once whether to ignore all the columns that show no sign of excluding mothers."""
        if not columns:
            return
        these = "this column says" if len(columns) == 1 else f"these {len(columns)} columns say"
        title = f"Nothing suggests that {these} who must not be phoned. Read the names all the same."
        lines = [
            f"  {entry}: {'; '.join(map(str, c.values))}"
            for entry, c in zip(self._ignore_entries(columns), columns, strict=True)
        ]
        if self._prompt(title, *lines, "Ignore them all? Type y, or nothing to decide later:") in ("y", "yes"):
            self.draft.extend("ignore_columns", self._ignore_entries(columns))
        else:
            self.unanswered += [title, *lines]
            why = "These do not seem to say who must not be phoned. Read their names, and remove the # to ignore them."
            self._suggest("ignore_columns", why, self._ignore_entries(columns))

    def ask_about_status(self, header: str, status: str, evidence: str, seems_answered: bool) -> None:
        """Ask whether a status in the call log means that the mother answered.

        `evidence` is shown with the question. `seems_answered` chooses the answer that a comment suggests.
        """
        line = f"calls, column {as_toml(header)}, status {as_toml(status)}:"
        answer = self._prompt(
            f"{line} {evidence}.", "Did she answer such a call? Type y, n, or nothing to decide later:"
        )
        if answer in ("y", "n"):
            self.draft.set(("outcomes", status), "reached" if answer == "y" else "not reached")
            return
        self.unanswered.append(f"{line} {evidence}. Did she answer?")
        if not self.draft.has_mentioned(line):
            proposal = f'{as_toml(status)} = "{"reached" if seems_answered else "not reached"}"'
            self.draft.suggest_entry(
                "outcomes", [f'{line} {evidence}. Choose "reached", "not reached" or "opted out".', proposal]
            )

    def ask_about_unread_file(self, name: str) -> None:
        """Ask whether to ignore a file or a tab that no table reads."""
        line = f"No table reads {as_toml(name)}. If it lists opt-outs, set tables.opt_outs = {as_toml(name)}."
        line += " If it holds losses or newer rows, add them to their table."
        if self._prompt(line, "Type i to ignore it, or nothing to decide later:") == "i":
            self.draft.extend("ignore_files", [name])
        else:
            self.unanswered.append(line)
            self._suggest("ignore_files", "Only if it says nothing about who may be phoned:", [name])

    def ask_about_last_day(self, setting: str, usual_weeks: int) -> None:
        """Ask for how many weeks the messages go on, and store the answer in `setting`."""
        why = "The roster has no end_date, so a mother who has finished stays eligible."
        start = setting.removeprefix("weeks_after_").replace("_", " ")
        if (answer := self._prompt(why, f"For how many weeks after her {start} do the messages go on?")).isdigit():
            self.draft.set((setting,), int(answer))
        else:
            self.draft.note(f"{why} Say when her messages end:", f"{setting} = {usual_weeks}")
            self.draft.suggested.append(f"  {setting}: {why}")
