"""How far a long step has come: a bar with the time left in a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

logger = logging.getLogger(__name__)

Step = TypeVar("Step")
QUIET_SECONDS = 2  # a step that is over sooner shows no bar
LINE_SECONDS = 15  # between lines in a log


def _in_lines(work: Iterable[tuple[float, Step]], title: str) -> Iterator[Step]:
    start = said = time.monotonic()
    for done, step in work:
        now = time.monotonic()
        if now - said >= LINE_SECONDS and done:
            logger.info("%s: %.0f%%, about %.0f s left", title, 100 * done, (now - start) * (1 - done) / done)
            said = now
        yield step


def _in_a_bar(work: Iterable[tuple[float, Step]], title: str) -> Iterator[Step]:
    from tqdm import tqdm

    layout = "{desc}: {bar:20} {percentage:.0f}%, {remaining} left"
    with tqdm(desc=title, total=1, leave=False, delay=QUIET_SECONDS, bar_format=layout, smoothing=0) as bar:
        for done, step in work:
            bar.update(max(0, done - bar.n))
            yield step


def shown(work: Iterable[tuple[float, Step]], title: str) -> Iterator[Step]:
    """Each step comes with the share of the work that is done. Nothing shows unless Faircall's INFO lines do."""
    is_watched = logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    return _in_a_bar(work, title) if is_watched else _in_lines(work, title)


def steps(work: Sequence[Step], title: str) -> Iterator[Step]:
    """For steps that take about as long as each other."""
    return shown(((number / len(work), step) for number, step in enumerate(work)), title)


class Lines(logging.StreamHandler):  # type: ignore[type-arg]
    """Writes log lines to standard error, above any bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if not self.stream.isatty():
            return super().emit(record)
        from tqdm import tqdm

        tqdm.write(self.format(record), self.stream)
