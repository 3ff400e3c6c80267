"""Which header a missing column is likeliest to have. A guess is only ever shown, never used."""

import difflib
import re
from collections.abc import Sequence

from scheduler.records.labels import header_key
from scheduler.sources.chunk import is_quotable
from scheduler.sources.formats.trimmings import WRITTEN_DATE

_MOST_SHOWN = 30  # headers
# Patterns for a header as `same` spells it, the likeliest first.
_SYNONYMS = {
    "user_id": (
        r"(mother|beneficiary|ben|subscriber|patient|client|participant|member|woman|user|case|record|rch|mcts)s?"
        r"(id|no|number|code)$",
        r"^(u|uu)?id$",
    ),
    "registration_date": (r"regist|enrol+(ment|ed)?(date|on|at)|dateofenrol|^regd|^join|signup", r"^created"),
    "income_bracket": (r"income|salary|earning|wealth",),
    "startdatetime": (r"start|call(ed)?(date|time|at|on)|dial(l?ed)?(time|at)", r"timestamp|date|^time$|^created"),
    "duration": (r"duration|billsec|talktime", r"secs?\b|seconds|length|listen|^dur|minutes|mins"),
    "intervention_date": (r"date|called(on|at)", r"timestamp|^day$|^when$"),
}
_ANY_SYNONYM = re.compile("|".join(pattern for patterns in _SYNONYMS.values() for pattern in patterns))


def is_familiar(cell: str) -> bool:
    return bool(_ANY_SYNONYM.search(header_key(cell)))


def likeliest(name: str, wanted: str, unmatched: Sequence[str]) -> str | None:
    spelled = {header_key(title): title for title in unmatched}
    synonyms = [plain for pattern in _SYNONYMS.get(name, ()) for plain in spelled if re.search(pattern, plain)]
    misspelt = difflib.get_close_matches(header_key(wanted), spelled, n=1, cutoff=0.8)
    similar = difflib.get_close_matches(header_key(wanted), spelled, n=1)
    return next((spelled[plain] for plain in (*misspelt, *synonyms, *similar)), None)


def is_header(row: Sequence[str], has_known_column: bool) -> bool:
    """A file may have no header, and a message must not quote a mother's row."""
    has_values = any(re.search(WRITTEN_DATE, cell) or re.fullmatch(r"[-+\d., ]*\d", cell.strip()) for cell in row)
    return not has_values and (has_known_column or any(map(is_familiar, row)))


def listed(header: Sequence[str]) -> str:
    titles = [title.strip() for title in header if title.strip()]
    shown = [title if is_quotable(title) else "…" for title in titles[:_MOST_SHOWN]]
    return ", ".join(shown) + (" and more" if len(titles) > _MOST_SHOWN else "")
