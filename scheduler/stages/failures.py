"""Shows on the index that a live week's run or recheck failed, so that last week's "Ready" does not stand on top."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date

from scheduler.config import Settings
from scheduler.errors import FaircallError, Held, NotOurs, Overtaken
from scheduler.report import index
from scheduler.store.folder import Folder
from scheduler.store.versions import published, write_failure


def _note(settings: Settings, week: date) -> None:
    """Only where there is an index to mislead, and for a week that could still get a list."""
    begun = week <= settings.today()
    if begun and Folder.out(settings).read(index.PAGE) and week >= max(published(settings), default=week):
        write_failure(settings, week)
        index.refresh(settings)


@contextmanager
def shown_on_index(settings: Settings, week: date, live: bool = True) -> Iterator[None]:
    try:
        yield
    except (Held, NotOurs, Overtaken):
        raise
    except Exception:
        with suppress(FaircallError, OSError):  # the storage may be what failed
            if live:
                _note(settings, week)
        raise
