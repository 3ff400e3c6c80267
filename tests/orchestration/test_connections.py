"""How Airflow's connections enter the settings."""

import json

import pytest

from scheduler.config import load
from scheduler.errors import InputError
from scheduler.orchestration import connections, mysql
from scheduler.orchestration.wording import form_wording
from scheduler.remedies import in_words
from scheduler.store import versions
from tests.helpers import WEEK


def test_the_storage_connection_goes_only_to_s3():
    settings = load(data="sftp://host/in", out="s3://bucket/out", budget=1, storage_options={"data": {"password": "p"}})
    settings = connections.with_s3(settings, {"key": "k"})
    assert (settings.storage_options_of("data"), settings.storage_options_of("out")) == (
        {"password": "p"},
        {"key": "k"},
    )


def test_files_are_not_read_in_silence_in_place_of_last_weeks_database(tiny, monkeypatch):
    tiny.run()
    manifest = tiny.json("manifest")
    manifest["settings"]["data"] = "postgresql://host/programme"
    monkeypatch.setattr(versions.Version, "manifest_bytes", json.dumps(manifest).encode())
    with pytest.raises(InputError, match="setting connections"):
        connections.check_database_not_lost(load(tiny.config))
    connections.check_database_not_lost(load(tiny.config, connections=[]))


def test_no_advice_for_the_form_is_a_shell_command(tiny):
    tiny.edit([], colour="").edit(["MAsha"], colour="red").write("other.csv", "a,b\n1,2\n").write("calls.csv", "a\n1\n")
    with pytest.raises(InputError) as caught:
        tiny.reading(WEEK)
    assert "faircall setup" in str(caught.value) and "faircall " not in in_words(caught.value.lines, form_wording)


def test_a_flag_never_weakens_the_mode_that_a_mysql_connection_asks_for():
    assert mysql.query({"ssl_mode": "VERIFY_IDENTITY", "ssl_verify_cert": True}) == {"ssl_mode": "VERIFY_IDENTITY"}
    assert mysql.query({"ssl_mode": "REQUIRED", "ssl_verify_cert": True}) == {"ssl_mode": "VERIFY_CA"}
