"""Shows the progress of a long step: as a bar with the time left in a terminal, and as plain lines in a log."""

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
    start = last_logged = time.monotonic()
    for done, step in work:
        now = time.monotonic()
        if now - last_logged >= LINE_SECONDS and done:
            logger.info("%s: %.0f%%, about %.0f s left", title, 100 * done, (now - start) * (1 - done) / done)
            last_logged = now
        yield step


def _in_a_bar(work: Iterable[tuple[float, Step]], title: str) -> Iterator[Step]:
    from tqdm import tqdm

    layout = "{desc}: {bar:20} {percentage:.0f}%, {remaining} left"
    with tqdm(desc=title, total=1, leave=False, delay=QUIET_SECONDS, bar_format=layout, smoothing=0) as bar:
        for done, step in work:
            bar.update(max(0, done - bar.n))
            yield step


def with_progress(work: Iterable[tuple[float, Step]], title: str) -> Iterator[Step]:
    """Yield each step of `work` while showing progress. Each item of `work` is (share already done, step).

    Nothing is shown unless Faircall logs at the level INFO.
    """
    is_watched = logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    return _in_a_bar(work, title) if is_watched else _in_lines(work, title)


def steps(work: Sequence[Step], title: str) -> Iterator[Step]:
    """Yield each step of `work` while showing progress, for steps that take about equally long."""
    return with_progress(((number / len(work), step) for number, step in enumerate(work)), title)


class Lines(logging.StreamHandler):  # type: ignore[type-arg]
    """A log handler that writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if not self.stream.isatty():
            return super().emit(record)
        from tqdm import tqdm

        tqdm.write(self.format(record), self.stream)
