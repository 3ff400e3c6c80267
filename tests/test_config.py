import re
import tomllib
from pathlib import Path

import pytest

import scheduler
from scheduler.config import Settings, load
from scheduler.errors import InputError


def test_an_option_beats_a_variable_which_beats_the_file(site, monkeypatch):
    site.configure('seed = 1\nrest_weeks = 2\n[columns.calls]\nduration = "secs"', budget=5)
    for name, value in {"BUDGET": "6", "SEED": "2", "COLUMNS__CALLS__USER_ID": "id"}.items():
        monkeypatch.setenv(f"FAIRCALL_{name}", value)
    found = load(site.config, budget=7)
    assert (found.budget, found.seed, found.rest_weeks, found.data) == (7, 2, 2, str(site.data))
    assert found.columns == {"calls": {"duration": "secs", "user_id": "id"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kl_treshold = 0.1", "did you mean kl_threshold"),
        ("kl_threshold = nan", "kl_threshold"),
        ('timezone = "Asia/Kolkota"', "Asia/Kolkata"),
        ('target = "stated"', "target_shares"),
        ('[columns.calls]\nlength = "x"', "columns.calls.length"),
        ("seed = ", "not TOML"),
    ],
)
def test_bad_settings_are_named(site, text, message):
    assert message in site.configure(text).refusal()


def test_missing_settings_are_reported_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"(?s)data: missing.*budget: missing"):
        load()


def test_secrets_are_not_shown():
    settings = load(
        data="postgresql://me:hunter2@db/x?password=hunter2", budget=1, storage_options={"secret": "hunter2"}
    )
    assert "hunter2" not in f"{settings!r} {settings.public()}"


def test_the_template_shows_true_defaults_and_the_manual_has_every_setting():
    package = Path(scheduler.__file__).parent
    defaults = (package / "faircall.toml").read_text("utf-8").split("# Examples")[0]
    shown = tomllib.loads("\n".join(re.findall(r"^# (\w+ = .*)", defaults, re.M)))
    assert load(data="x", **shown).public() == load(data="x", budget=1000).public()
    manual = (package.parent / "docs/settings.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}" not in manual] == []
