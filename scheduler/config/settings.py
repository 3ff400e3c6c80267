"""Every setting, with its default and its limits. docs/settings.md says what each means."""

import difflib
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
    Secret,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from scheduler.config.locations import checked_location, redact
from scheduler.config.tables import ADDRESS, FEATURES, OPTIONAL, REQUIRED, SHEET_OWN, Table
from scheduler.records.days import monday
from scheduler.records.outcomes import Outcome, plain
from scheduler.records.trial import Comparison

USUAL_EXPLORATION = 0.05
COLD_EXPLORATION = 0.1  # until the log has COLD_CALLS service calls to learn from
COLD_CALLS = 500
MOST_WEEKS = 520  # the longest that a mother can stay in a programme
PREFIX = "FAIRCALL_"
# These settings cannot change a list.
_OPERATIONAL = ("data", "out", "engine", "spark_master", "keep_contacts_weeks", "connections")

Target = Literal["population", "need", "stated", "reached", "benefit"]
DateOrder = Literal["day_first", "month_first", "year_first"]
Share = Annotated[float, Field(ge=0, le=1)]


def _as_texts(value: object) -> list[str]:
    """Return a setting as a list of texts. A single value becomes a list of one, and TOML's true or 1 becomes text."""
    return [str(cell) for cell in (value if isinstance(value, list | tuple) else [value])]


def _normalised_outcome(value: object) -> object:
    return plain(value).replace("dialed", "dialled") if isinstance(value, str) else value


Location = Annotated[str, BeforeValidator(checked_location), Field(min_length=1)]
Cells = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class Attribute(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A roster column on which the list must be fair."""

    column: str
    kl_threshold: float = Field(0.01, ge=0)
    target: Target = "population"
    target_shares: dict[str, Annotated[float, Field(ge=0)]] = {}
    may_exceed: tuple[str, ...] = ()


class Trial(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A randomised trial, in which a share `holdout` of the mothers form the control arm."""

    name: str = Field(min_length=1)
    start: date
    end: date
    holdout: float = Field(gt=0, le=0.5)
    compare: Comparison = Comparison.NO_CALLS

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        if self.end < self.start:
            raise ValueError("trial.end is before trial.start")
        return self

    @property
    def weeks(self) -> int:
        """Return the number of calendar weeks that the trial covers."""
        return (self.end - monday(self.start)).days // 7 + 1

    def left_to_staff(self, budget: int) -> int:
        """Return how many of the budget's calls staff choose for themselves."""
        return min(round(self.holdout * budget), budget - 1) if self.compare is Comparison.STAFF else 0

    def covers(self, week: date) -> bool:
        """Return whether the trial runs in the week of this Monday. It covers its first and last weeks in full."""
        return monday(self.start) <= week <= self.end


class Settings(BaseSettings):
    """All of a programme's settings, validated and immutable."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", frozen=True, extra="forbid", allow_inf_nan=False
    )

    data: Location = Field(repr=False)
    out: Location = Field("out", repr=False)
    budget: int = Field(gt=0)
    visit_budget: int | None = Field(None, ge=0)
    seed: int = Field(0, ge=0)
    timezone: str = "Asia/Kolkata"

    kl_threshold: float = Field(0.01, ge=0)
    min_share: Share = 0.8
    target: Target = "population"
    target_shares: dict[str, Annotated[float, Field(ge=0)]] = {}
    may_exceed: tuple[str, ...] = ()
    second_attribute: Attribute | None = None

    exploration: Share | None = None
    learner: Literal["two_stage", "decision_focused", "fair_decision_focused"] = "fair_decision_focused"
    features: tuple[str, ...] | None = None
    engaged_seconds: float = Field(30, gt=0)
    duration_unit: Literal["seconds", "milliseconds", "minutes"] | None = None
    silent_week: Literal["unknown", "not_engaged"] | None = None
    warm_up_weeks: int = Field(6, ge=0)
    rest_weeks: int = Field(4, ge=0, le=52)
    retry_weeks: int = Field(1, ge=0, le=52)
    max_calls: int | None = Field(None, ge=1)
    sheet_columns: Cells = ()
    trial: Trial | None = None
    keep_contacts_weeks: int | None = Field(None, ge=1)

    columns: dict[Table, dict[str, Annotated[str, Field(min_length=1)]]] = {}
    tables: dict[Table, str] = {}
    date_order: DateOrder | dict[Table, DateOrder] | None = None
    date_format: str | None = None
    income_brackets: tuple[float, ...] | None = Field(None, min_length=1)
    income_order: Cells = ()
    unknown_incomes: Cells = ()
    weeks_after_registration: int | None = Field(None, ge=1, le=MOST_WEEKS)
    weeks_after_due_date: int | None = Field(None, ge=0, le=MOST_WEEKS)
    match_calls_by: Literal["id", "phone"] = "id"
    status_columns: Cells = ()
    outcomes: dict[str, Annotated[Outcome, BeforeValidator(_normalised_outcome)]] = {}
    callable_when: dict[str, Annotated[Cells, Field(min_length=1)]] = {}
    refusal_columns: Cells = ()
    note_columns: Cells = ()
    ignore_columns: Cells = ()
    ignore_files: Cells = ()
    keeps_no_exclusions: bool = False
    max_doubtful_share: Share = 0.05
    accept_feed_gap: bool = False
    accept_roster_change: bool = False

    engine: Literal["duckdb", "spark"] = "duckdb"
    spark_master: str = "local[*]"
    connections: tuple[Literal["faircall_data", "faircall_storage", "faircall_alerts"], ...] = ()  # in Airflow
    storage_options: dict[str, Secret[JsonValue]] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Return the sources of settings, in order of priority.

        `load` passes the file as the argument `lower_sources`, since its path differs from call to call.
        """
        assert isinstance(init_settings, InitSettingsSource)
        return init_settings, env_settings, *init_settings.init_kwargs.pop("lower_sources", ())

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            close = difflib.get_close_matches(name, available_timezones(), 1) or ["Asia/Kolkata"]
            raise ValueError(f"not a time zone; use a name such as {close[0]}") from None
        return name

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, pattern: str | None) -> str | None:
        example = datetime(2026, 6, 21, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if pattern is None or datetime.strptime(example.strftime(pattern), pattern).date() == example.date():  # noqa: DTZ007
                return pattern
        raise ValueError('not a strptime format with a year, a month and a day, such as "%d%m%Y"')

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for attribute in self.attributes:
            if (attribute.target == "stated") != (sum(attribute.target_shares.values()) > 0):
                raise ValueError('target = "stated" and target_shares go together')
        if self.second_attribute and self.second_attribute.column == "income_bracket":
            raise ValueError("second_attribute.column must differ from income_bracket")
        if self.income_brackets and sorted(set(self.income_brackets)) != list(self.income_brackets):
            raise ValueError("income_brackets must rise")
        if not all(map(plain, self.outcomes)):
            raise ValueError("outcomes: a blank says nothing, and cannot be given a meaning")
        for column in self.refusal_columns:
            if plain(column) not in map(plain, self.callable_when):
                raise ValueError(f"refusal_columns: {column} is not a column of callable_when")
        for column in self.sheet_columns:
            if plain(column) in map(plain, SHEET_OWN):
                raise ValueError(f"sheet_columns: a call sheet has its own column {column}")
        for table, mapping in self.columns.items():
            known = {name.lower() for name in self.columns_to_read(table)}
            if table == "beneficiaries":
                known |= {name.lower() for name in FEATURES}
            if unknown := [name for name in mapping if name.lower() not in known]:
                raise ValueError(f"columns.{table}.{unknown[0]} is not a column that Faircall reads")
        return self

    @property
    def attributes(self) -> list[Attribute]:
        """Return the audited attributes: income, and then the second attribute if there is one."""
        shared = {name: getattr(self, name) for name in Attribute.model_fields if name != "column"}
        income = Attribute(column="income_bracket", **shared)
        return [income, self.second_attribute] if self.second_attribute else [income]

    @property
    def feature_names(self) -> tuple[str, ...]:
        """Return the roster columns that the model reads: the setting `features`, or else the default ones."""
        return FEATURES if self.features is None else self.features

    def columns_to_read(self, table: Table) -> dict[str, str]:
        """Return every column that is read from a table, as a map from Faircall's name to the export's header."""
        names = REQUIRED[table] + OPTIONAL[table]
        if table == "beneficiaries":
            names += self.feature_names + tuple(a.column for a in self.attributes)
            names += (ADDRESS,) if self.visit_budget or ADDRESS in self.columns.get(table, {}) else ()
        mapping = {name.lower(): header for name, header in self.columns.get(table, {}).items()}
        return {name: mapping.get(name.lower(), name) for name in names}

    def required(self, table: Table) -> list[str]:
        """Return the columns that a table must have: Faircall's required ones, and those that the settings name."""
        named = {name.lower() for name in self.columns.get(table, {})}
        if table == "beneficiaries":
            named |= {name.lower() for name in (*(self.features or ()), *(a.column for a in self.attributes))}
            named |= set() if self.weeks_after_due_date is None else {"due_date"}
        return [name for name in self.columns_to_read(table) if name in REQUIRED[table] or name.lower() in named]

    def storage_options_of(self, side: str) -> dict[str, JsonValue]:
        """Return the storage options for `side`, which is "data" or "out": its own if it has any, else the shared."""
        given = {name: secret.get_secret_value() for name, secret in self.storage_options.items()}
        shared = {name: value for name, value in given.items() if name not in ("data", "out")}
        own = given.get(side, shared)
        return dict(own) if isinstance(own, dict) else shared

    def date_order_of(self, table: Table) -> DateOrder | None:
        """Return the order of day, month and year that is set for this table, or None."""
        return self.date_order.get(table) if isinstance(self.date_order, dict) else self.date_order

    def exploration_after(self, past_calls: int) -> float:
        """Return the share of calls to spread evenly: the setting, or a default that depends on the past calls."""
        if self.exploration is not None:
            return self.exploration
        return COLD_EXPLORATION if past_calls < COLD_CALLS else USUAL_EXPLORATION

    def as_used(self, past_calls: int) -> Self:
        """Return the settings with `exploration` filled in, so that the stored settings reproduce the list."""
        return self.model_copy(update={"exploration": self.exploration_after(past_calls)})

    def for_visits(self) -> Self:
        """Return the settings under which the list of visits is made. A trial is about calls alone."""
        return self.model_copy(update={"budget": self.visit_budget or 0, "trial": None})

    def today(self) -> date:
        """Return today's date in the programme's time zone."""
        return datetime.now(ZoneInfo(self.timezone)).date()

    def public(self) -> dict[str, JsonValue]:
        """Return the settings as JSON values, without secrets."""
        shown = self.model_dump(mode="json", exclude={"storage_options"})
        return shown | {"data": redact(self.data), "out": redact(self.out)}

    def affecting_the_list(self) -> dict[str, JsonValue]:
        """Return the settings that can change a list, as JSON values."""
        return {name: value for name, value in self.public().items() if name not in _OPERATIONAL}
