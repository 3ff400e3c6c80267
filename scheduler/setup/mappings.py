"""Proposes which column of an export has each role in Faircall, from the column's header and its values."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.config import Settings, Table
from scheduler.config.tables import TEAMS
from scheduler.records.arrow import arrow
from scheduler.records.days import NEVER
from scheduler.records.ids import find
from scheduler.records.labels import header_key
from scheduler.records.outcomes import plain
from scheduler.records.phones import NO_NUMBER, Phones, phone_numbers
from scheduler.setup.draft import SettingsDraft
from scheduler.sources.cells import dates
from scheduler.sources.report import ReadReport
from scheduler.sources.roles import Roles
from scheduler.sources.tables.exclusions import normal_form

_MOST = 0.9  # a column passes a test if this share of its distinct values do
_VALUES_TRIED = 500
_MATCHING = 0.2  # a column holds mothers' ids if at least this share of its values are in the roster's sample
_LONG_ID = 4  # characters; shorter values match by chance
_MOTHERS_A_NUMBER = 3  # if more mothers share a number on average, the numbers are health workers'


def words(header: str) -> str:
    """Return a header as plain lower-case words, splitting camelCase too."""
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header))


def _distinct_values(cells: pd.Series) -> pd.Series:
    distinct = cells.drop_duplicates()
    return distinct[distinct != ""].head(_VALUES_TRIED)


def _has_dates(cells: pd.Series, settings: Settings) -> bool:
    days = dates.readings(arrow(_distinct_values(cells)), settings).max(axis=0)
    days = days[days != NEVER]
    return not len(days) or bool((days != dates.BAD).mean() >= _MOST)


def _has_phones(cells: pd.Series, _: Settings) -> bool:
    distinct = _distinct_values(cells)
    is_shared = (cells != "").sum() > _MOTHERS_A_NUMBER * cells.nunique()
    return len(distinct) > 0 and not is_shared and bool((phone_numbers(distinct) != NO_NUMBER).mean() >= _MOST)


def _has_digits(cells: pd.Series, _: Settings) -> bool:
    return bool(_distinct_values(cells).str.contains(r"\d").mean() >= _MOST)


def _has_yes_or_dates(cells: pd.Series, settings: Settings) -> bool:
    distinct = _distinct_values(cells)
    return _has_dates(distinct[~distinct.map(normal_form).isin(["yes", "no"])], settings)


@dataclass(frozen=True)
class _Guess:
    """How to recognise a column: patterns for its header, and a test of its values."""

    patterns: tuple[str, ...]  # for the header's words, the likeliest first
    fits: Callable[[pd.Series, Settings], bool] = lambda *_: True


_MOTHERS = r"^((mother|beneficiary|client|patient|woman|primary|registered)( ?s)? )?"
_PHONE = r"((tele|cell ?|mobile ?)?phone|mobile|mob|cell|tel|msisdn|contact|मोबाइल|फोन)( ?(number|num|no|नंबर|1))?$"
_ID = _Guess(
    (
        r"(mother|beneficiary|ben|subscriber|patient|client|member|woman|user|case|rch|mcts) ?(id|no|number|code)$",
        r"\b(u|uu)?id$",
        r"\b(no|number|code)$",
    )
)
_GUESSES: dict[Table, dict[str, _Guess]] = {
    "beneficiaries": {
        "phone": _Guess((_MOTHERS + _PHONE, _PHONE), _has_phones),
        "second_phone": _Guess(
            (rf"^(alt(ernate|ernative)?|second(ary)?|other) ?{_PHONE}", r"^(phone|mobile) ?2$"), _has_phones
        ),
        "name": _Guess((_MOTHERS + r"((full|first) ?)?name( of( the)? \w+)?$", "^(माता का |लाभार्थी का )?(नाम|नाव)$")),
        "registration_date": _Guess(
            (r"regist|enrol|\breg\b|\bregd|join|sign ?up", r"creat|reported|opened|start"), _has_dates
        ),
        "income_bracket": _Guess(
            (r"income|wealth|salary|earning", r"econom|poverty|\bses\b|\bbpl\b|ration card|depriv")
        ),
        "exit_date": _Guess((r"\bexit|\bleft\b|drop(ped)? ?out|withdrew|deactivat",), _has_dates),
        "end_date": _Guess((r"\bends?\b|last day",), _has_dates),
        "due_date": _Guess((r"\bedd\b|due date|expected (date of )?delivery",), _has_dates),
        "do_not_call": _Guess(
            (r"^(has |is )?(opt(ed)? ?out|dn[cd]|do ?not ?(call|contact)|unsubscribed)\b",), _has_yes_or_dates
        ),
        "language": _Guess((r"^(preferred )?(language|lang|भाषा)$",)),
    },
    "calls": {
        "startdatetime": _Guess(
            (r"^(call )?start", r"start|call(ed)? (date|time|at|on)|dial", r"time|date|creat|\b(at|on)$"), _has_dates
        ),
        "duration": _Guess(
            (
                r"bill(able)? ?sec|talk|(conversation|answered|listen(ed|ing)?) (duration|time|sec)",
                r"^(?!.*(pulse|ring)).*(duration|\bdur\b|\bsecs?\b|seconds|length|minutes)",
            ),
            _has_digits,
        ),
        "answerdatetime": _Guess((r"play start", r"answer|pick ?up"), _has_dates),
        "enddatetime": _Guess((r"play end", r"\bend|hang ?up"), _has_dates),
        "callStatus": _Guess(
            (r"^(call|dial|delivery) (disposition|status|result|outcome)$", r"^(result|outcome|answered)$")
        ),
    },
    "interventions": {
        "intervention_date": _Guess((r"date|called (on|at)", r"time|^day$|^when$"), _has_dates),
        "outcome": _Guess((r"outcome|result|status|response|disposition",)),
        "notes": _Guess((r"\bnotes?\b|remark|comment",)),
        "caller": _Guess((r"caller|counsel+or|agent|called by",)),
    },
    "must_call": {"until": _Guess((r"until|till|up ?to|expir|valid|\bend|deadline",), _has_dates)},
    "opt_outs": {"phone": _Guess((_PHONE, r"number"), _has_phones)},
    "visitors": {
        "visitor": _Guess((r"visitor|worker|asha|name|staff",)),
        "capacity": _Guess((r"capacity|visits|quota|max",), _has_digits),
    },
    "callers": {
        "caller": _Guess((r"caller|name|staff",)),
        "capacity": _Guess((r"capacity|calls|quota|max",), _has_digits),
    },
}


class Mapper:
    """The proposer of one table's column mappings. `frame` is a sample of the table, as text."""

    def __init__(self, table: Table, frame: pd.DataFrame, draft: SettingsDraft) -> None:
        self.table = table
        self.frame = frame
        self.draft = draft

    def _roles(self) -> Roles:
        return Roles(self.draft.settings, ReadReport(self.table))

    def header_of(self, name: str) -> str | None:
        """Return the header of the column that Faircall now reads as `name`, or None."""
        position = self._roles().own_column_positions(list(self.frame.columns)).get(name)
        return None if position is None else str(self.frame.columns[position])

    def is_mapped(self, name: str) -> bool:
        """Return whether the setting `columns` already maps the column `name`."""
        return name.lower() in map(str.lower, self.draft.settings.columns.get(self.table, {}))

    def undecided_headers(self) -> list[str]:
        """Return the headers of the columns that have no role and are not ignored."""
        roles = self._roles()
        settings = self.draft.settings
        taken = set(roles.own_column_positions(list(self.frame.columns)).values())
        decided = set(map(header_key, [*settings.callable_when, *settings.note_columns, *settings.status_columns]))
        return [
            header
            for position, header in enumerate(self.frame.columns)
            if position not in taken and header_key(header) not in decided and not roles.is_ignored(header)
        ]

    def likeliest(self, guess: _Guess, among: list[str]) -> str | None:
        """Return the header, `among` these, that best matches the guess and whose values fit it, or None."""
        options = (header for pattern in guess.patterns for header in among if re.search(pattern, words(header)))
        return next((header for header in options if guess.fits(self.frame[header], self.draft.settings)), None)

    def map(self, name: str, header: str | None) -> None:
        """Map Faircall's column `name` to `header` in the draft, unless it is mapped or read from there already."""
        # A header with no letters is really a value, in a file that has no header row.
        is_a_title = header and re.search(r"[^\W\d]", header)
        if is_a_title and not self.is_mapped(name) and header != self.header_of(name):
            self.draft.set(("columns", self.table, name), header)

    def map_by_header(self) -> None:
        """Map each of Faircall's columns that the table lacks to the likeliest undecided header."""
        for name, guess in _GUESSES[self.table].items():
            current = self.header_of(name)
            if name == "duration" and current and not self.is_mapped(name):  # it may include the ringing
                self.map(name, self.likeliest(_Guess(guess.patterns[:1], guess.fits), self.undecided_headers()))
                self.draft.extend("ignore_columns", [f"calls.{current}"] if self.header_of(name) != current else [])
            elif not current and not (name in ("answerdatetime", "enddatetime") and self.header_of("duration")):
                self.map(name, self.likeliest(guess, self.undecided_headers()))

    def id_options(self) -> list[str]:
        """Return the headers that may hold mothers' ids: the one read as `user_id`, or else all the undecided ones."""
        return [own] if (own := self.header_of("user_id")) else self.undecided_headers()


def _share_among_ids(ids: pd.Series, cells: pd.Series) -> float:
    """Return the share of a column's different values that are among the ids."""
    distinct = _distinct_values(cells)
    return (
        float((find(ids, distinct) >= 0).mean()) if len(distinct) and distinct.str.len().median() >= _LONG_ID else 0.0
    )


def _roster_id(roster: Mapper, log: Mapper) -> str | None:
    """Return the header of the roster's ids.

    That is the column whose values the call log has too, or else one with a header like an id's, or else the phone.
    """
    frame = roster.frame
    options = [header for header in roster.id_options() if frame[header].nunique() >= _MOST * len(frame)]
    shares = {
        header: max(
            (_share_among_ids(frame[header], log.frame[log_header]) for log_header in log.id_options()), default=0
        )
        for header in options
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= _MATCHING else roster.likeliest(_ID, options) or roster.header_of("phone")


def _map_id(other: Mapper, roster: Mapper) -> None:
    """Map `user_id` in a table other than the roster. A call log that has no ids is joined by phone number."""
    roster_id, roster_phone = roster.header_of("user_id"), roster.header_of("phone")
    options = other.id_options()
    shares = (
        {header: _share_among_ids(roster.frame[roster_id], other.frame[header]) for header in options}
        if roster_id
        else {}
    )
    if max(shares.values(), default=0) >= _MATCHING:
        other.map("user_id", max(shares, key=shares.__getitem__))
        return
    by_header = other.likeliest(_Guess(_ID.patterns[:1]), options)
    if other.table == "calls" and roster_phone and not other.draft.has("match_calls_by"):
        phones = Phones.read(roster.frame[roster_phone])
        for header in options:
            numbers = phone_numbers(_distinct_values(other.frame[header]))
            if len(np.unique(phones.owners(numbers)[0])) > _MATCHING * len(numbers):
                other.map("user_id", header)
                other.draft.set(("match_calls_by",), "phone")
                return
    other.map("user_id", by_header or other.likeliest(_ID, options))


def propose(frames: dict[Table, pd.DataFrame], draft: SettingsDraft) -> dict[Table, Mapper]:
    """Add to the draft the column mappings that it lacks. Return a mapper for each table that has columns."""
    mappers = {table: Mapper(table, frame, draft) for table, frame in frames.items() if len(frame.columns)}
    for mapper in mappers.values():
        mapper.map_by_header()
    roster = mappers["beneficiaries"]
    if not roster.header_of("user_id"):
        roster.map("user_id", _roster_id(roster, mappers["calls"]))
    for table, mapper in mappers.items():
        if table not in ("beneficiaries", *TEAMS):
            _map_id(mapper, roster)
    return mappers
