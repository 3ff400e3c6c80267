"""Proposes the settings that follow from a column's values: units, income labels, notes and a mother's last day."""

import re

import numpy as np

from scheduler.records.labels import header_key, key, poorest_first, rank
from scheduler.records.outcomes import Vocabulary
from scheduler.setup.draft import SettingsDraft
from scheduler.setup.evidence import NOTES
from scheduler.setup.mappings import Mapper, words
from scheduler.sources.cells import values
from scheduler.sources.cells.categories import MAX_GROUPS, without_unknown_codes
from scheduler.sources.report import as_toml, is_quotable

_NOT_KNOWN = re.compile(
    r"^(unk|dk|nk|nil|none|blank)$|unknown|prefer not|refus|declin|no (answer|response|data)|पता नहीं|माहित नाही"
    r"|(not|don t|doesn t) (know|state|answer|disclose|report|ask|avail|record|spec|appl|sure|say|told|tell|given)"
)
_SCALES = ("poorest poorer poor middle rich richer richest", "lowest second middle fourth highest", "aay bpl phh apl")
_UNITS = {"milliseconds": r"\b(ms|msecs?|millis\w*)\b", "minutes": r"\b(mins?|minutes?)\b"}
_LONGEST_IN_SECONDS = 1800  # a larger median duration must be in milliseconds
_LONGEST_IN_MINUTES = 15  # if every duration is smaller, they may be in minutes


def propose_duration_unit(log: Mapper, draft: SettingsDraft) -> None:
    """Set `duration_unit` in the draft if the call log's header or values show milliseconds or minutes."""
    header = log.header_of("duration")
    if not header or draft.settings.duration_unit:
        return
    numbers = values.numbers(log.frame[header].drop_duplicates(), ".")
    numbers = numbers[numbers > 0]
    unit = next((unit for unit, pattern in _UNITS.items() if re.search(pattern, words(header))), None)
    if not unit and len(numbers) and np.median(numbers) > _LONGEST_IN_SECONDS:
        unit = "milliseconds"
    elif not unit and len(numbers) and numbers.max() < min(_LONGEST_IN_MINUTES, draft.settings.engaged_seconds):
        unit = "minutes"
    if unit:
        draft.set(("duration_unit",), unit)


def propose_income_labels(roster: Mapper, draft: SettingsDraft) -> None:
    """Propose which labels mean "not known", and the order of the others where their spelling does not give it."""
    header = roster.header_of("income_bracket")
    if not header:
        return
    settings = draft.settings
    labels = roster.frame[header].drop_duplicates().reset_index(drop=True)
    labels = labels[~values.is_blank(labels) & ~labels.map(key).duplicated() & (labels.map(key) != "unknown")]
    decided = set(map(key, [*settings.unknown_incomes, *settings.income_order]))
    is_unknown = labels.map(lambda label: bool(_NOT_KNOWN.search(words(label)))) | (
        without_unknown_codes(labels) == "unknown"
    )
    draft.extend("unknown_incomes", [label for label in labels[is_unknown] if key(label) not in decided])
    known = labels[~labels.map(key).isin(list(map(key, draft.settings.unknown_incomes)))].tolist()
    is_labels = 1 < len(known) <= MAX_GROUPS and all(map(is_quotable, known))
    if not is_labels or draft.has("income_order") or settings.income_brackets or poorest_first(known):
        return
    for scale in map(str.split, _SCALES):
        if set(map(key, known)) <= set(scale):
            draft.extend("income_order", sorted(known, key=lambda label: scale.index(key(label))))
            return
    why = "Put these in order, the poorest first, and remove the #. Until then the report cannot say who is poorest."
    draft.suggest_values("income_order", why, sorted(known, key=rank))
    draft.suggested.append(f"  income_order: {why}")


def last_day_setting(roster: Mapper, draft: SettingsDraft) -> tuple[str, int] | None:
    """Return the name and a usual value of the setting that would give mothers a last day, or None if they have one."""
    settings = draft.settings
    if roster.header_of("end_date") or settings.weeks_after_registration or settings.weeks_after_due_date is not None:
        return None
    return ("weeks_after_due_date", 52) if roster.header_of("due_date") else ("weeks_after_registration", 72)


def propose_note_columns(roster: Mapper, draft: SettingsDraft) -> None:
    """Propose as `note_columns` the columns that already have a role, but may also report a death or a loss."""
    settings = draft.settings
    searched = set(map(header_key, [*settings.note_columns, *settings.callable_when]))
    with_a_role = [roster.header_of(name) for name in ("name", *settings.feature_names)]
    shown = [header for header in roster.frame.columns if header_key(header) in map(header_key, settings.sheet_columns)]
    for header in dict.fromkeys(
        header for header in (*with_a_role, *shown) if header and header_key(header) not in searched
    ):
        alarms = values.alarms_in(roster.frame[header].drop_duplicates(), Vocabulary.with_own_words(settings.outcomes))
        has_a_death = any(alarm.death for alarm in alarms.values())
        if NOTES.search(words(header)) or (has_a_death and header == roster.header_of("name")):
            draft.extend("note_columns", [header])
        elif has_a_death and not draft.has_mentioned(f"{as_toml(header)},"):
            why = f"A value of {header} has a word for a death or a loss. If it can be news about her, remove the #."
            draft.suggest_values("note_columns", why, [header])
            draft.suggested.append(f"  note_columns: {why}")
