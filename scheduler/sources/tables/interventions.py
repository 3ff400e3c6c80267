"""The service calls that were attempted, and those left undialled, from a log or from filled-in call sheets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.records.arrow import series
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, date_of, day_number, monday_number
from scheduler.records.holds import Hold
from scheduler.records.ids import find
from scheduler.records.labels import NO_NUMBER, phone_numbers
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.tables import Attempts, ServiceCalls
from scheduler.sources.cells import values
from scheduler.sources.cells.dates import dated
from scheduler.sources.cells.sheet_dates import sheet_days, sheet_weeks
from scheduler.sources.chunk import FEW, Chunk, Tally, is_quotable
from scheduler.sources.formats import headers
from scheduler.sources.tables import notes
from scheduler.sources.tables.notes import OutcomeColumn

MOST_UNCLEAR = 0.2  # of a week's outcomes
_SHOWN_WORDS = 5
_LOG_DATE = "log date"  # intervention_date, on the rows that are on no sheet
_SHEET_WEEK = "sheet week"
_CONVERSATIONS = (Outcome.REACHED, Outcome.OPTED_OUT, Outcome.LOSS)
_FAILURES = (Outcome.NOT_REACHED, Outcome.CALL_BACK, Outcome.WRONG_NUMBER)


def _with_weeks(chunks: Iterable[Chunk], settings: Settings) -> Iterator[Chunk]:
    """Sets a sheet's dates apart, because they need neither a year nor a settled order."""
    for chunk in chunks:
        weeks = sheet_weeks(chunk, settings)
        cells = chunk.get("intervention_date")
        logged = pc.if_else(weeks == NEVER, cells, pa.nulls(len(weeks), cells.type))
        yield replace(
            chunk,
            columns=chunk.columns | {_LOG_DATE: logged, _SHEET_WEEK: pa.array(weeks)},
            headers=chunk.headers | {_LOG_DATE: chunk.headers.get("intervention_date", "")},
        )


def _is_count(chunk: Chunk, name: str) -> bool:
    """Whether a column such as `attempt 1` holds a length or a count, and so no outcome."""
    texts = values.distinct(chunk.columns[name])[1]
    numbers = values.numbers(texts[~values.is_blank(texts)], ".")
    return bool(np.isfinite(numbers).all() and (numbers > 1).any())


class _Reader:
    def __init__(self, settings: Settings, tally: Tally) -> None:
        self.settings = settings
        self.tally = tally
        self.vocabulary = Vocabulary(settings.outcomes)
        self.sources: list[str] = []
        self.ids: list[pa.Array] = []
        self.parts: list[Attempts] = []
        self.written: list[pd.DataFrame] = []

    def add(self, chunk: Chunk, log_days: Array) -> None:
        weeks = chunk.columns[_SHEET_WEEK].to_numpy()
        chunk = replace(chunk, columns={k: v for k, v in chunk.columns.items() if k not in (_LOG_DATE, _SHEET_WEEK)})
        on_sheet = weeks != NEVER
        ids = values.ids(chunk)
        further = [name for name in chunk.others if headers.is_attempt(chunk.headers[name])]
        dates = [name for name in further if headers.is_date(chunk.headers[name])]
        named = ["outcome", *(name for name in further if name not in dates and not _is_count(chunk, name))]
        if "intervention_date" not in chunk.columns:  # a tab of remarks
            dates, named = [], []
        elif "outcome" not in chunk.columns and on_sheet.any():
            named[:1] = [name for name in chunk.others if headers.is_outcome(chunk.headers[name])][:1]
        outcomes = {name: OutcomeColumn(chunk, name, self.vocabulary) for name in named}

        first_days = log_days.astype(np.int64)
        cells = chunk.get("intervention_date")
        first_days[on_sheet] = sheet_days(cells.filter(on_sheet), weeks[on_sheet], self.settings)
        row_days = np.where(first_days == NEVER, weeks, first_days)
        held = self._hold(chunk, ids, outcomes, row_days)

        self.sources.append(chunk.origin)
        days = [first_days, *(self._later_days(chunk, name, row_days) for name in dates)]
        for own_days, column in zip_longest(days, outcomes.values()):
            own_days = np.full(len(weeks), NEVER) if own_days is None else own_days
            column = column or OutcomeColumn(chunk, "absent", self.vocabulary)
            attempts = self._attempts(column, own_days, row_days, weeks)
            if not self.tally.problems:
                undated = attempts.dialled & (attempts.days == NEVER) & ~held
                chunk.refuse("intervention_date", undated, "is blank, though there is an outcome", quote=False)
            telling = (attempts.days != NEVER) & (on_sheet | attempts.dialled | attempts.undialled)
            self.ids.append(ids.filter(telling))
            self.parts.append(attempts.take(telling))
            self._note_written(chunk, column, np.where(on_sheet, weeks, monday_number(attempts.days)))
        filled = np.any([first_days != NEVER, *(column.filled for column in outcomes.values())], axis=0)
        self.tally.skipped["blank rows, which say nothing"] += int((~filled).sum())

    def _later_days(self, chunk: Chunk, name: str, row_days: Array) -> Array:
        """A further attempt's date is settled by the week of the first."""
        known = row_days != NEVER
        days = np.full(len(known), NEVER)
        days[known] = sheet_days(chunk.columns[name].filter(known), monday_number(row_days[known]), self.settings)
        return days

    def _attempts(self, column: OutcomeColumn, own_days: Array, row_days: Array, weeks: Array) -> Attempts:
        undialled = column.says(Outcome.NOT_DIALLED)
        return Attempts(
            mothers=np.zeros(len(weeks), np.int64),  # found later, for all chunks at once
            days=np.where(own_days == NEVER, row_days, own_days),
            sheets=weeks,
            dialled=(column.filled | (own_days != NEVER)) & ~undialled,
            undialled=undialled,
            reached=column.says(*_CONVERSATIONS),
            missed=column.says(*_FAILURES),
            call_back=column.says(Outcome.CALL_BACK),
            source=np.full(len(weeks), len(self.sources) - 1),
        )

    def _hold(self, chunk: Chunk, ids: pa.Array, outcomes: dict[str, OutcomeColumn], days: Array) -> Array:
        """Adds the chunk's holds to the tally, and returns their rows."""
        contact = {headers.same(chunk.headers[name]): name for name in chunk.others}
        held = np.zeros(len(days), bool)
        for finding in notes.findings(chunk, outcomes, self.vocabulary):
            held |= finding.rows
            rows = np.flatnonzero(finding.rows)
            if not len(rows):
                continue
            phones, names = (values.text(chunk.get(contact.get(name, name)).take(rows)) for name in ("phone", "name"))
            numbers = phone_numbers(series(values.unwrap(phones))).tolist()
            for row, number, name in zip(rows.tolist(), numbers, names.to_pylist(), strict=True):
                hold = Hold(
                    user_id=ids[row].as_py(),
                    cause=finding.cause,
                    day=None if days[row] == NEVER else date_of(days[row]),
                    text=finding.column.text(row),
                    source=chunk.origin,
                    row=int(chunk.rows[row]),
                    column=finding.column.header,
                    seen=self.settings.today(),
                    number_on_row=None if number == NO_NUMBER else number,
                    name=name,
                )
                self.tally.holds.append(hold)
        return held

    def _note_written(self, chunk: Chunk, column: OutcomeColumn, weeks: Array) -> None:
        written = {
            "week": weeks,
            "unclear": column.unclear,
            "text": column.texts.iloc[column.codes].to_numpy(),
            "source": chunk.origin,
            "row": chunk.rows,
            "column": column.header,
        }
        self.written.append(pd.DataFrame(written)[column.filled])

    def refuse_unclear_weeks(self) -> None:
        """So many unknown words are the programme's own vocabulary, or another column, and not doubt about a few."""
        written = pd.concat(self.written)
        weeks = written.groupby("week")["unclear"].agg(["sum", "size"])
        weeks = weeks[(weeks["sum"] > 1) & (weeks["sum"] > MOST_UNCLEAR * weeks["size"])]
        if weeks.empty:
            return
        unclear = written[written["unclear"] & written["week"].isin(weeks.index)]
        first = unclear.iloc[0]
        count, total = weeks.loc[first["week"]]
        # What is typed only once or twice may be about one mother.
        common = [text for text, rows in unclear["text"].value_counts().items() if rows >= FEW]
        shown = ", ".join([repr(text) for text in common if is_quotable(str(text))][:_SHOWN_WORDS])
        examples = f", such as {shown}" if shown else ""
        self.tally.refuse(
            f"{first['source']}, row {first['row']}, column {first['column']}: {count:,} of that week's {total:,} "
            f"outcomes are not understood{examples}. Under [outcomes], say which of these each word stands for: "
            f"{', '.join(Outcome)}"
        )


def _rows_by_week(ids: pa.Array, attempts: Attempts) -> dict[int, int]:
    """How many mothers each week's rows say something about, whether or not they are on the roster."""
    telling = attempts.dialled | attempts.undialled
    codes = pc.dictionary_encode(ids).indices.to_numpy()[telling]
    weeks = np.append(monday_number(attempts.days[telling]), attempts.sheets[telling])
    pairs = pd.DataFrame({"mother": np.tile(codes, 2), "week": weeks}).drop_duplicates()
    return pairs["week"].value_counts().to_dict()  # type: ignore[return-value]


def read(chunks: Iterable[Chunk], roster_ids: pd.Series | None, settings: Settings, tally: Tally) -> ServiceCalls:
    reader = _Reader(settings, tally)
    for chunk, dates in dated(_with_weeks(chunks, settings), [_LOG_DATE], settings):
        reader.add(chunk, dates[_LOG_DATE])
    if reader.parts:
        reader.refuse_unclear_weeks()
    if roster_ids is None or not reader.parts:
        return ServiceCalls(Attempts.none(), [], {})

    ids = pa.concat_arrays(reader.ids)
    attempts = replace(Attempts.join(reader.parts), mothers=find(roster_ids, ids))
    known = attempts.mothers >= 0
    future = attempts.days > day_number(settings.today())
    tally.skipped["rows not dialled"] += int(attempts.undialled.sum())
    tally.doubtful["rows whose user_id is not on the roster"] += int((attempts.dialled & ~known).sum())
    tally.doubtful["rows dated after today"] += int((attempts.dialled & known & future).sum())
    return ServiceCalls(attempts.take(known & ~future), reader.sources, _rows_by_week(ids, attempts))
