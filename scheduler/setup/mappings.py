"""Proposes which of an export's columns is which of Faircall's, from its header and its values."""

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
from scheduler.sources.tables.exclusions import meaning

_MOST = 0.9  # of a column's different values
_VALUES_TRIED = 500
_MATCHING = 0.2  # of another table's ids, at least, are in the roster's sample
_LONG_ID = 4  # characters; shorter values match by chance
_MOTHERS_A_NUMBER = 3  # on average, at most. More share a health worker's


def words(header: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header))


def _some(cells: pd.Series) -> pd.Series:
    distinct = cells.drop_duplicates()
    return distinct[distinct != ""].head(_VALUES_TRIED)


def _has_dates(cells: pd.Series, settings: Settings) -> bool:
    days = dates.readings(arrow(_some(cells)), settings).max(axis=0)
    days = days[days != NEVER]
    return not len(days) or bool((days != dates.BAD).mean() >= _MOST)


def _has_phones(cells: pd.Series, _: Settings) -> bool:
    some = _some(cells)
    is_shared = (cells != "").sum() > _MOTHERS_A_NUMBER * cells.nunique()
    return len(some) > 0 and not is_shared and bool((phone_numbers(some) != NO_NUMBER).mean() >= _MOST)


def _has_digits(cells: pd.Series, _: Settings) -> bool:
    return bool(_some(cells).str.contains(r"\d").mean() >= _MOST)


def _has_yes_or_dates(cells: pd.Series, settings: Settings) -> bool:
    some = _some(cells)
    return _has_dates(some[~some.map(meaning).isin(["yes", "no"])], settings)


@dataclass(frozen=True)
class _Guess:
    patterns: tuple[str, ...]  # for the header's words, the likeliest first
    fits: Callable[[pd.Series, Settings], bool] = lambda *_: True


_HERS = r"^((mother|beneficiary|client|patient|woman|primary|registered)( ?s)? )?"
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
        "phone": _Guess((_HERS + _PHONE, _PHONE), _has_phones),
        "second_phone": _Guess(
            (rf"^(alt(ernate|ernative)?|second(ary)?|other) ?{_PHONE}", r"^(phone|mobile) ?2$"), _has_phones
        ),
        "name": _Guess((_HERS + r"((full|first) ?)?name( of( the)? \w+)?$", "^(माता का |लाभार्थी का )?(नाम|नाव)$")),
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
    """Proposes the mappings of one table."""

    def __init__(self, table: Table, frame: pd.DataFrame, draft: SettingsDraft) -> None:
        self.table = table
        self.frame = frame
        self.draft = draft

    def _roles(self) -> Roles:
        return Roles(self.draft.settings, ReadReport(self.table))

    def header_of(self, name: str) -> str | None:
        position = self._roles().named(list(self.frame.columns)).get(name)
        return None if position is None else str(self.frame.columns[position])

    def is_mapped(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.draft.settings.columns.get(self.table, {}))

    def free(self) -> list[str]:
        """Return the columns of which nothing has been decided."""
        roles = self._roles()
        settings = self.draft.settings
        taken = set(roles.named(list(self.frame.columns)).values())
        decided = set(map(header_key, [*settings.callable_when, *settings.note_columns, *settings.status_columns]))
        return [
            header
            for position, header in enumerate(self.frame.columns)
            if position not in taken and header_key(header) not in decided and not roles.is_ignored(header)
        ]

    def likeliest(self, guess: _Guess, among: list[str]) -> str | None:
        options = (header for pattern in guess.patterns for header in among if re.search(pattern, words(header)))
        return next((header for header in options if guess.fits(self.frame[header], self.draft.settings)), None)

    def map(self, name: str, header: str | None) -> None:
        is_a_title = header and re.search(r"[^\W\d]", header)  # or the file has no header, and this is a value
        if is_a_title and not self.is_mapped(name) and header != self.header_of(name):
            self.draft.set(("columns", self.table, name), header)

    def map_by_header(self) -> None:
        for name, guess in _GUESSES[self.table].items():
            own = self.header_of(name)
            if name == "duration" and own and not self.is_mapped(name):  # it may count the ringing too
                self.map(name, self.likeliest(_Guess(guess.patterns[:1], guess.fits), self.free()))
                self.draft.extend("ignore_columns", [f"calls.{own}"] if self.header_of(name) != own else [])
            elif not own and not (name in ("answerdatetime", "enddatetime") and self.header_of("duration")):
                self.map(name, self.likeliest(guess, self.free()))

    def id_options(self) -> list[str]:
        return [own] if (own := self.header_of("user_id")) else self.free()


def _matches(ids: pd.Series, cells: pd.Series) -> float:
    """Return the share of a column's different values that are among the ids."""
    some = _some(cells)
    return float((find(ids, some) >= 0).mean()) if len(some) and some.str.len().median() >= _LONG_ID else 0.0


def _roster_id(roster: Mapper, log: Mapper) -> str | None:
    """Return the roster's column whose values the log has too or, failing that, the one that is headed as an id."""
    frame = roster.frame
    options = [header for header in roster.id_options() if frame[header].nunique() >= _MOST * len(frame)]
    shares = {
        header: max((_matches(frame[header], log.frame[own]) for own in log.id_options()), default=0)
        for header in options
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= _MATCHING else roster.likeliest(_ID, options) or roster.header_of("phone")


def _map_id(other: Mapper, roster: Mapper) -> None:
    """Map another table's column of mothers. Only a log that has no ids is joined by phone number."""
    own_id, own_phone = roster.header_of("user_id"), roster.header_of("phone")
    options = other.id_options()
    shares = {header: _matches(roster.frame[own_id], other.frame[header]) for header in options} if own_id else {}
    if max(shares.values(), default=0) >= _MATCHING:
        other.map("user_id", max(shares, key=shares.__getitem__))
        return
    by_header = other.likeliest(_Guess(_ID.patterns[:1]), options)
    if other.table == "calls" and own_phone and not other.draft.has("match_calls_by"):
        phones = Phones.read(roster.frame[own_phone])
        for header in options:
            numbers = phone_numbers(_some(other.frame[header]))
            if len(np.unique(phones.owners(numbers)[0])) > _MATCHING * len(numbers):
                other.map("user_id", header)
                other.draft.set(("match_calls_by",), "phone")
                return
    other.map("user_id", by_header or other.likeliest(_ID, options))


def propose(frames: dict[Table, pd.DataFrame], draft: SettingsDraft) -> dict[Table, Mapper]:
    """Add the mappings that the settings lack."""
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
