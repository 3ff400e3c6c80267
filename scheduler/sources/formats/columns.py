"""Matches a header to the columns that Faircall reads, and refuses a roster whose exclusions could be missed."""

from collections.abc import Sequence

from scheduler.config import CONTACTS, FEATURES, OPTIONAL, REQUIRED, Settings, Table
from scheduler.errors import InputError
from scheduler.records.labels import header_key
from scheduler.sources.chunk import MATCHED, MAX_COLUMNS, OTHER, RULE, SHOWN, PastLimit, Tally
from scheduler.sources.formats import guesses
from scheduler.sources.formats.call_columns import with_stand_ins
from scheduler.sources.formats.headers import Hint, contact_in, hint, is_date

_STANDARD = (*REQUIRED["beneficiaries"], *OPTIONAL["beneficiaries"], *FEATURES)
_LOOKS_LIKE = {
    Hint.OPT_OUT: "opt-outs",
    Hint.LOSS: "losses",
    Hint.CONSENT: "consent",
    Hint.STATUS: "a status",
    Hint.WELL: "a status",
    Hint.WRONG_NUMBER: "wrong numbers",
    Hint.RIGHT_NUMBER: "wrong numbers",
}
_REPEATABLE = ("outcome", "intervention_date")  # a second column of that name is a second attempt


class HeaderFault(InputError):
    """Faults in a header. Many files may share them, so each has a kind, under which it is reported once."""

    def __init__(self, origin: str, problems: dict[str, str]) -> None:
        self.by_kind = {kind: f"{origin}: {problem}" for kind, problem in problems.items()}
        super().__init__(*self.by_kind.values())


def spellings(settings: Settings, table: Table) -> dict[str, list[str]]:
    """The headers that each column may have, the preferred first."""
    wanted = settings.wanted(table)
    if table == "interventions":  # filled-in call sheets keep Faircall's own headers beside an export that has others
        return {name: [header_key(header), header_key(name)] for name, header in wanted.items()}
    return {name: [header_key(header)] for name, header in wanted.items()}


def match(origin: str, header: Sequence[str], settings: Settings, tally: Tally) -> dict[str, int]:
    """The position of each column that Faircall reads."""
    if len(header) > MAX_COLUMNS:
        raise PastLimit(f"{origin}: past the limit of {MAX_COLUMNS:,} columns")
    plain = [header_key(cell) for cell in header]
    found = _named_columns(plain, settings, tally.table)
    if tally.table == "calls":
        found = with_stand_ins(plain, found, settings)
    further: dict[str, int] = {}
    problems = [
        f"two columns are called {header[position].strip()}"
        for name, position in found.items()
        if plain.count(plain[position]) > 1 and name not in _REPEATABLE
    ]
    if tally.table == "beneficiaries" and found:
        for column in settings.callable_when:
            if plain.count(header_key(column)) == 1:
                found[RULE + column] = plain.index(header_key(column))
            else:
                problems.append(f"callable_when needs exactly one column {column}")
        problems += _unsafe_columns(header, found, settings)
        further, lacking = _further_columns(plain, found, settings, tally)
        problems += lacking
        found |= _unmapped_contacts(header, found, settings)
    unmatched = [
        cell.strip() for position, cell in enumerate(header) if position not in found.values() and cell.strip()
    ]
    faults = {problem: problem for problem in problems}
    faults |= _missing_columns(header, found, unmatched, settings, tally.table)
    if faults:
        raise HeaderFault(origin, faults)

    tally.ignored.update(set(unmatched) - {header[position].strip() for position in further.values()})
    if tally.table == "calls":
        return found
    if tally.table == "callers":  # ignore_columns speaks of the roster, and a caller's language must still match
        settings = settings.model_copy(update={"ignore_columns": ()})
    return found | _other_columns(plain, found, settings) | further


def _unmapped_contacts(header: Sequence[str], found: dict[str, int], settings: Settings) -> dict[str, int]:
    """Her phone and name under a header such as `Mobile`. Holds need them, to find her under another id."""
    adopted: dict[str, int] = {}
    for position, title in enumerate(header):
        name = contact_in(title)
        if name and name not in found and position not in found.values() and not is_ruled_or_ignored(title, settings):
            adopted.setdefault(name, position)
    return adopted


def _further_columns(
    plain: list[str], found: dict[str, int], settings: Settings, tally: Tally
) -> tuple[dict[str, int], list[str]]:
    """The roster's columns for call sheets and for callers to match, and the problems with them."""
    positions = {title: position for position, title in enumerate(plain)}
    positions |= {header_key(name): position for name, position in found.items()}
    audited = [found.get(attribute.column) for attribute in settings.attributes]
    further = {}
    problems = []
    for column in settings.sheet_columns:
        position = positions.get(header_key(column))
        if position is None:
            problems.append(f"no column {column}, which the setting sheet_columns names")
        elif position in audited or "income" in header_key(column):
            problems.append(f"column {column} is income or is audited, so callers must not see it: mend sheet_columns")
        elif position not in map(found.get, CONTACTS):
            further[SHOWN + column] = position
    for column in tally.matched:
        if header_key(column) in positions:
            further[MATCHED + column] = positions[header_key(column)]
        else:
            problems.append(
                f"no column {column}, which the callers table has. Give both the same header or, "
                "if mothers need not match it, remove it from callers"
            )
    return further, problems


def _named_columns(plain: list[str], settings: Settings, table: Table) -> dict[str, int]:
    found = {}
    for name, options in spellings(settings, table).items():
        spelling = next((option for option in options if option in plain), None)
        if spelling is not None:
            found[name] = plain.index(spelling)
    return found


def _missing_columns(
    header: Sequence[str], found: dict[str, int], unmatched: list[str], settings: Settings, table: Table
) -> dict[str, str]:
    problems = {}
    for name in settings.required(table):
        if name in found or (name == "duration" and "enddatetime" in found):
            continue
        wanted = settings.wanted(table)[name]
        guess = ""
        seen = "No row looks like a header"
        if guesses.is_header(header, has_known_column=bool(found)):
            likeliest = guesses.likeliest(name, wanted, unmatched)
            guess = f" (is it {likeliest}?)" if likeliest else ""
            seen = f"The headers are {guesses.listed(header)}"
        problems[name] = f"no column {wanted}{guess}; if it has another name, set columns.{table}.{name}. {seen}"
    return problems


def _other_columns(plain: list[str], found: dict[str, int], settings: Settings) -> dict[str, int]:
    """Those that no setting names. They are searched for signs that she must not be phoned."""
    ignored = {header_key(column) for column in settings.ignore_columns}
    return {
        f"{OTHER}{position}": position
        for position, title in enumerate(plain)
        if position not in found.values() and title not in ignored
    }


def remarks_only(header: Sequence[str], settings: Settings) -> dict[str, int]:
    """The columns of a tab that staff added to a call sheet: ids, and whatever they wrote. Empty if it has no ids."""
    plain = [header_key(cell) for cell in header]
    id_titles = spellings(settings, "interventions")["user_id"]
    for position, title in enumerate(plain):
        if title in id_titles:
            found = {"user_id": position}
            return found | _other_columns(plain, found, settings)
    return {}


def how_to_read(column: str) -> str:
    """Advice that is safe whichever way round the column is."""
    return (
        f'under [callable_when], list the values with which she may be phoned, as in "{column}" = ["…"], '
        'with "" among them if a blank is one. If it says nothing about who may be phoned, name it in ignore_columns'
    )


def _how_to_map(column: str, found: dict[str, int]) -> str:
    """The start of the advice, where the column may be one of Faircall's own."""
    kind = hint(column)
    if kind is Hint.OPT_OUT and "do_not_call" not in found:
        name, meaning = "do_not_call", "a yes or a date in it means that she opted out"
    elif kind is Hint.STATUS and is_date(column) and "exit_date" not in found:
        name, meaning = "exit_date", "it is the day on which she left, and blank for the others"
    else:
        return ""
    return f'if {meaning}, set columns.beneficiaries.{name} = "{column}". Otherwise, '


def is_ruled_or_ignored(column: str, settings: Settings) -> bool:
    return header_key(column) in map(header_key, [*settings.callable_when, *settings.ignore_columns])


def is_accounted_for(column: str, settings: Settings) -> bool:
    """Whether a roster column is one of Faircall's own, or a setting says what it means for calling her."""
    own = [header for name, header in settings.wanted("beneficiaries").items() if name in _STANDARD]
    return header_key(column) in map(header_key, [*own, *FEATURES]) or is_ruled_or_ignored(column, settings)


def _unsafe_columns(header: Sequence[str], found: dict[str, int], settings: Settings) -> list[str]:
    """The ways in which this roster could let a mother be phoned who must not be."""
    problems = []
    exclusions = [name for name in ("exit_date", "do_not_call") if name in found]
    for name in exclusions:
        column = header[found[name]].strip()
        if hint(column) in (Hint.CONSENT, Hint.WELL, Hint.RIGHT_NUMBER):
            problems.append(
                f"column {column} seems to mark those who may be phoned, but {name} marks those who may not. "
                f"Remove columns.beneficiaries.{name} and, {how_to_read(column)}"
            )
    for column in map(str.strip, header):
        kind = hint(column)
        if kind in _LOOKS_LIKE and not is_accounted_for(column, settings):
            advice = _how_to_map(column, found) + how_to_read(column)
            problems.append(f"column {column} looks like {_LOOKS_LIKE[kind]}, and nothing reads it; {advice}")
    if not (problems or exclusions or settings.callable_when or settings.keeps_no_exclusions):
        problems.append(
            "no column exit_date or do_not_call, so mothers who left or opted out would be called; map one under "
            "columns.beneficiaries, set callable_when, or set keeps_no_exclusions if the programme records neither"
        )
    return problems
