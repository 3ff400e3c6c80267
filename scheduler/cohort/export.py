"""Writes OUT/exports/outcomes.csv, which has every call attempt and review decision, for the programme's CRM."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler import __version__
from scheduler.cohort.service_calls import KnownCalls
from scheduler.config import Settings
from scheduler.config.tables import NEW_PHONE
from scheduler.erasure.inputs import is_pseudonym
from scheduler.holds.causes import Cause
from scheduler.holds.decisions import LIFTING
from scheduler.holds.ledger import Ledger
from scheduler.records.arrays import Days, Integers
from scheduler.records.days import NEVER
from scheduler.records.ids import Numbering
from scheduler.records.tables import OUTCOMES, Attempts
from scheduler.store.folder import Folder
from scheduler.store.formats import OUTCOMES_EXPORT, sha256
from scheduler.store.versions import EXPORTS, STATE

_COLUMNS = [*OUTCOMES_EXPORT.columns, "attempt", "caller", "list_week", "text", "stands"]
_STATE_FILE = "export"


def _texts(codes: Integers, texts: list[str]) -> pd.Series:
    return pd.Series(pd.array(texts, "str").take(codes))


def _dates(days: Days) -> pd.Series:
    codes, distinct = pd.factorize(days)
    return _texts(codes, ["" if day == NEVER else str(np.datetime64(day, "D")) for day in distinct.tolist()])


def _attempts(made: Attempts, ids: pd.Series, callers: list[str]) -> pd.DataFrame:
    """Return the export's rows for these attempts, without duplicates. `ids` has the user_id of each attempt."""
    made = replace(made, mothers=pd.factorize(ids, sort=True)[0])
    ids = ids.drop_duplicates().sort_values()
    # A sheet may come back twice, and a log may repeat it.
    same = pd.DataFrame({name: getattr(made, name) for name in ("mothers", "days", "is_visit", "outcome", "number")})
    made = made.take(~same.duplicated().to_numpy())
    made = made.take(np.lexsort((made.number, made.mothers, made.days)))
    rows = {
        "user_id": pd.Series(ids.array.take(made.mothers)),
        "date": _dates(made.days),
        "kind": _texts(made.is_visit.astype(int), ["call", "visit"]),
        "outcome": _texts(made.outcome, list(OUTCOMES)),
        "attempt": pd.Series(made.number).astype("int8[pyarrow]").astype("str"),
        "caller": _texts(made.caller, callers),
        "list_week": _dates(made.sheets),
    }
    return pd.DataFrame(rows).assign(text="", stands="")


def _decisions(ledger: Ledger) -> pd.DataFrame:
    """Return the export's rows for the review decisions. Within a day, the decisions still in force come last."""
    on_hold = ledger.items_kept_on_hold()
    pairs = [(decided, (decided.decision in LIFTING) != (decided.item in on_hold)) for decided in ledger.decided]
    rows = [
        (
            decided.user_id,
            str(decided.day),
            "decision",
            str(decided.decision),
            "",
            "",
            "",
            decided.text,
            "yes" if stands else "no",
        )
        for decided, stands in sorted(pairs, key=lambda pair: (pair[0].day, pair[1], pair[0].item))
    ]
    return pd.DataFrame(rows, columns=_COLUMNS, dtype="str")


def write(calls: KnownCalls, numbering: Numbering, ledger: Ledger, settings: Settings) -> None:
    """Write outcomes.csv, unless the stored file was made from the same rows and has not changed since."""
    made = Attempts.join(list(calls.by_channel.values()))
    made = made.take(made.dialled)
    ids = numbering.ids(made.mothers)
    out = Folder.out(settings)
    arrays = (getattr(made, name).tobytes() for name in ("days", "sheets", "caller", "number", "outcome", "is_visit"))
    callers = calls.callers[: made.caller.max(initial=0) + 1]
    texts = [
        __version__,
        *ids.tolist(),
        *callers,
        *(f"{decided.item} {decided.decision}" for decided in ledger.decided),
    ]
    new_phones = {(hold.user_id, str(hold.day)): hold.text for hold in ledger.placed if hold.cause is Cause.NEW_PHONE}
    texts += new_phones.values()
    made_from = sha256(b"".join(arrays) + "\n".join(texts).encode())

    def state() -> bytes:
        return f"{made_from} {(out / EXPORTS).stamps().get(OUTCOMES_EXPORT.name)}".encode()

    if (out / STATE).read(_STATE_FILE) != state():
        rows = pd.concat([_attempts(made, ids, calls.callers), _decisions(ledger)], ignore_index=True)
        rows = rows[~is_pseudonym(rows["user_id"]) & (rows["user_id"] != "")]
        if new_phones:
            attempts = zip(rows["user_id"], rows["date"].mask(rows["kind"] == "decision", ""), strict=True)
            rows[NEW_PHONE] = pd.array([new_phones.get(attempt, "") for attempt in attempts], "str")
        (out / EXPORTS).write(OUTCOMES_EXPORT.name, OUTCOMES_EXPORT.encode(rows))
        (out / STATE).write(_STATE_FILE, state())
