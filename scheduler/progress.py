"""How far a long step has come: a bar with the time left in a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

logger = logging.getLogger(__name__)

Step = TypeVar("Step")
QUIET_SECONDS = 2  # a step that is over sooner shows nothing
LINE_SECONDS = 15  # between lines in a log


def _logged(work: Sequence[Step], title: str) -> Iterator[Step]:
    start = said = time.monotonic()
    for done, step in enumerate(work):
        now = time.monotonic()
        if now - said >= LINE_SECONDS:
            left = (now - start) * (len(work) - done) / done
            logger.info("%s: %d of %d, about %.0f s left", title, done, len(work), left)
            said = now
        yield step


def steps(work: Sequence[Step], title: str) -> Iterator[Step]:
    """Yields each step. A program that has not asked for Faircall's INFO lines sees nothing."""
    if not (logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        return _logged(work, title)
    from tqdm import tqdm

    bar = "{desc}: {bar:20} {n} of {total}, {remaining} left"
    return iter(tqdm(work, title, leave=False, delay=QUIET_SECONDS, bar_format=bar))
