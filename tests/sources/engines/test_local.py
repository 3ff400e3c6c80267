"""The shards of the local engine: they split nobody, and a failure on either side of them ends the reading."""

import pytest

from scheduler.errors import FaircallError, InputError
from scheduler.sources.engines import local
from scheduler.sources.tables import calls
from tests.helpers import Site


@pytest.fixture
def site(tmp_path):
    """With more batches than can wait for a shard."""
    site = Site(tmp_path)
    for number in range(12):
        part = site.calls[number::12]
        site.write(f"calls/{number}.jsonl", part.to_json(orient="records", lines=True, date_format="iso"))
    return site


def test_the_number_of_shards_changes_nothing(site, monkeypatch):
    found = []
    for shards in (1, 3):
        monkeypatch.setattr(local, "_SHARDS", shards)
        found.append(site.prints())
    assert found[0] == found[1]


def test_an_engine_that_runs_out_of_memory_is_reported(site, monkeypatch):
    monkeypatch.setitem(local._CONFIG, "memory_limit", "1MB")
    with pytest.raises(FaircallError, match="too many mothers for this memory"):
        site.prints()


def test_a_reader_that_fails_midway_gives_no_partial_log(site, monkeypatch):
    def broken(*arguments, clean=calls.clean):
        yield next(clean(*arguments))
        raise InputError("the storage went away")

    monkeypatch.setattr(calls, "clean", broken)
    with pytest.raises(InputError, match="went away"):
        site.prints()
