"""Settings: an option beats FAIRCALL_<NAME>, which beats faircall.toml."""

import difflib
import os
import re
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from scheduler.errors import InputError
from scheduler.records.outcomes import Outcome, plain

CONTACTS = ("name", "phone", "language", "call_slots")
FEATURES = (
    *("enroll_gest_age", "enroll_delivery_status", "age", "education", "language", "phone_owner", "call_slots"),
    *("ChannelType", "ngo_hosp_id", "income_bracket", "g", "p", "s", "l"),
)
REQUIRED = {
    "beneficiaries": ("user_id", "registration_date", "income_bracket"),
    "calls": ("user_id", "startdatetime", "duration"),
    "interventions": ("user_id", "intervention_date"),
}
OPTIONAL = {
    "beneficiaries": ("end_date", "exit_date", "do_not_call", *CONTACTS),
    "calls": ("callStatus",),
    "interventions": ("outcome", "list_week"),
}
Table = Literal["beneficiaries", "calls", "interventions"]
Share = Annotated[float, Field(ge=0, le=1)]
_CREDENTIALS = re.compile(r"(?i)\b(password|passwd|pwd|secret|token)\s*[=:]|[^:]{2}:.*@")


def _location(value: object) -> object:
    if not isinstance(value, str | Path):
        return value
    place = str(value)
    if "://" not in place and _CREDENTIALS.search(place) and not os.path.exists(place):
        raise ValueError("looks like a database login; write it as postgresql://user:password@host/name or mysql://…")
    return place


def _cells(value: object) -> list[str]:
    """One value stands for a list of one, and TOML's true or 1 for the text."""
    return [str(cell) for cell in (value if isinstance(value, list | tuple) else [value])]


def _outcome(value: object) -> object:
    return plain(value).replace("dialed", "dialled") if isinstance(value, str) else value


Location = Annotated[str, BeforeValidator(_location), Field(min_length=1)]
Cells = Annotated[tuple[str, ...], BeforeValidator(_cells)]


class Attribute(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A roster column on which the list must be fair."""

    column: str
    kl_threshold: float = Field(0.01, ge=0)
    target: Literal["population", "need", "stated"] = "population"
    target_shares: dict[str, Annotated[float, Field(ge=0)]] = {}
    may_exceed: tuple[str, ...] = ()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FAIRCALL_", env_nested_delimiter="__", frozen=True, extra="forbid", allow_inf_nan=False
    )

    data: Location = Field(repr=False)
    out: Location = Field("out", repr=False)
    budget: int = Field(gt=0)
    seed: int = Field(0, ge=0)
    timezone: str = "Asia/Kolkata"

    kl_threshold: float = Field(0.01, ge=0)
    min_share: Share = 0.8
    target: Literal["population", "need", "stated"] = "population"
    target_shares: dict[str, Annotated[float, Field(ge=0)]] = {}
    may_exceed: tuple[str, ...] = ()
    second_attribute: Attribute | None = None

    exploration: Share = 0.05
    learner: Literal["two_stage", "decision_focused", "fair_decision_focused"] = "fair_decision_focused"
    features: tuple[str, ...] | None = None
    engaged_seconds: float = Field(30, gt=0)
    silent_week: Literal["unknown", "not_engaged"] = "unknown"
    warm_up_weeks: int = Field(6, ge=0)
    rest_weeks: int = Field(4, ge=0, le=52)

    columns: dict[Table, dict[str, Annotated[str, Field(min_length=1)]]] = {}
    tables: dict[Table, str] = {}
    date_order: Literal["day_first", "month_first"] | None = None
    income_brackets: tuple[float, ...] | None = Field(None, min_length=1)
    outcomes: dict[str, Annotated[Outcome, BeforeValidator(_outcome)]] = {}
    callable_when: dict[str, Annotated[Cells, Field(min_length=1)]] = {}
    ignore_columns: Cells = ()
    keeps_no_exclusions: bool = False
    max_doubtful_share: Share = 0.05
    accept_feed_gap: bool = False
    accept_roster_change: bool = False

    engine: Literal["duckdb", "spark"] = "duckdb"
    spark_master: str = "local[*]"
    storage_options: dict[str, SecretStr] = {}

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            close = difflib.get_close_matches(name, available_timezones(), 1) or ["Asia/Kolkata"]
            raise ValueError(f"not a time zone; use a name such as {close[0]}") from None
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for attribute in self.attributes:
            if (attribute.target == "stated") != (sum(attribute.target_shares.values()) > 0):
                raise ValueError('target = "stated" and target_shares go together')
        if self.second_attribute and self.second_attribute.column == "income_bracket":
            raise ValueError("second_attribute.column must differ from income_bracket")
        if self.income_brackets and sorted(set(self.income_brackets)) != list(self.income_brackets):
            raise ValueError("income_brackets must rise")
        if not all(map(plain, self.outcomes)):
            raise ValueError("outcomes: a blank says nothing, and cannot be given a meaning")
        for table, mapping in self.columns.items():
            known = {name.lower() for name in (*self.wanted(table), *(FEATURES if table == "beneficiaries" else ()))}
            if unknown := [name for name in mapping if name.lower() not in known]:
                raise ValueError(f"columns.{table}.{unknown[0]} is not a column that Faircall reads")
        return self

    @property
    def attributes(self) -> list[Attribute]:
        shared = {name: getattr(self, name) for name in Attribute.model_fields if name != "column"}
        return [Attribute(column="income_bracket", **shared), *filter(None, [self.second_attribute])]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return FEATURES if self.features is None else self.features

    def wanted(self, table: Table) -> dict[str, str]:
        """Every column that is read from a table, with its name in the export."""
        names = REQUIRED[table] + OPTIONAL[table]
        if table == "beneficiaries":
            names += self.feature_names + tuple(a.column for a in self.attributes)
        mapping = {name.lower(): header for name, header in self.columns.get(table, {}).items()}
        return {name: mapping.get(name.lower(), name) for name in names}

    def required(self, table: Table) -> list[str]:
        """A column that the user mapped or named must be there, too."""
        named = {name.lower() for name in self.columns.get(table, {})}
        if table == "beneficiaries":
            named |= {name.lower() for name in (*(self.features or ()), *(a.column for a in self.attributes))}
        return [name for name in self.wanted(table) if name in REQUIRED[table] or name.lower() in named]

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.timezone)).date()

    def public(self) -> dict[str, Any]:
        """The settings as JSON, without secrets."""
        shown = self.model_dump(mode="json", exclude={"storage_options"})
        return shown | {"data": redact(self.data), "out": redact(self.out)}

    def deciding(self) -> dict[str, Any]:
        """The settings that can change a list."""
        return {k: v for k, v in self.public().items() if k not in ("data", "out", "engine", "spark_master")}


def redact(location: str) -> str:
    """A URL without its user, password and options."""
    if "://" not in location:
        return location
    place = re.sub(r"://.*@", "://", location, flags=re.S)
    return re.split(r"[?;]|[\s&,]\w+=", place)[0]


def _merge(low: dict[str, Any], high: dict[str, Any]) -> dict[str, Any]:
    both = {k: _merge(low[k], v) for k, v in high.items() if isinstance(v, dict) and isinstance(low.get(k), dict)}
    return low | high | both


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not TOML in UTF-8: {error}") from None
    for name in ("data", "out"):  # cron starts elsewhere, so a relative path starts at the file
        if isinstance(place := values.get(name), str) and place and "://" not in place:
            values[name] = str(path.parent / Path(place).expanduser())
    return values


def _hint(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), Settings.model_fields, 1, cutoff=0.8)
    return f"; did you mean {close[0]}?" if close else ""


def load(config: Path | None = None, fallback: dict[str, Any] | None = None, **options: Any) -> Settings:
    """Settings from options, the environment and the file: `config`, FAIRCALL_CONFIG or ./faircall.toml."""
    named = config or os.environ.get("FAIRCALL_CONFIG")
    path = Path(named or "faircall.toml")
    values = (fallback or {}) | (_from_file(path) if named or path.exists() else {})
    # Platforms set FAIRCALL_* variables of their own, so only near misses count as mistakes.
    keys = {name: name[9:].split("__")[0].lower() for name in os.environ if name.startswith("FAIRCALL_")}
    problems = [
        f"{n} is not a setting{_hint(k)}" for n, k in keys.items() if k not in Settings.model_fields and _hint(k)
    ]
    try:
        values = _merge(values, EnvSettingsSource(Settings)())
        settings = Settings(**_merge(values, {name: value for name, value in options.items() if value is not None}))
    except SettingsError as error:
        raise InputError(f"{error}: give a list or table as JSON") from None
    except ValidationError as error:
        for fault in error.errors():  # never the value, which may hold a password
            name = ".".join(map(str, fault["loc"]))
            cause = {
                "missing": f"missing; give it in faircall.toml or as FAIRCALL_{name.upper().replace('.', '__')}",
                "extra_forbidden": f"unknown{_hint(name)}",
            }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            problems.append(f"setting {name}: {cause}" if name else f"settings: {cause}")
    if problems:
        raise InputError(*problems)
    return settings
