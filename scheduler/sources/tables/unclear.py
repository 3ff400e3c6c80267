"""Refuses a week in which too many outcomes are not understood."""

import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.outcomes import Outcome
from scheduler.sources.chunk import FEW, Chunk, Tally, is_quotable
from scheduler.sources.tables.notes import OutcomeColumn

MOST_UNCLEAR = 0.2  # of a week's outcomes
_SHOWN_WORDS = 5


def _examples(texts: pd.Series) -> str:
    """What is typed only once or twice may be about one mother, and is not shown."""
    common = [str(text) for text, rows in texts.value_counts().items() if rows >= FEW]
    shown = [repr(text) for text in common if is_quotable(text)][:_SHOWN_WORDS]
    return f", such as {', '.join(shown)}" if shown else ""


class WrittenOutcomes:
    """Every outcome that was filled in, with its week and its place."""

    def __init__(self) -> None:
        self.parts: list[pd.DataFrame] = []

    def add(self, chunk: Chunk, column: OutcomeColumn, weeks: Array) -> None:
        written = {
            "week": weeks,
            "unclear": column.unclear,
            "text": column.texts.array.take(column.codes),
            "source": chunk.origin,
            "row": chunk.rows,
            "column": column.header,
        }
        self.parts.append(pd.DataFrame(written)[column.filled])

    def refuse_unclear_weeks(self, tally: Tally) -> None:
        """So many unknown words are the programme's own vocabulary, or another column, and not doubt about a few."""
        written = pd.concat(self.parts)
        weeks = written.groupby("week")["unclear"].agg(unclear="sum", total="size")
        weeks = weeks[(weeks["unclear"] > 1) & (weeks["unclear"] > MOST_UNCLEAR * weeks["total"])]
        if weeks.empty:
            return
        unclear = written[written["unclear"] & written["week"].isin(weeks.index)]
        first = unclear.iloc[0]
        week = weeks.loc[first["week"]]
        tally.refuse(
            f"{first['source']}, row {first['row']}, column {first['column']}: "
            f"{week['unclear']:,} of that week's {week['total']:,} outcomes are not understood"
            f"{_examples(unclear['text'])}. Under [outcomes], say which of these each word stands for: "
            f"{', '.join(Outcome)}"
        )
