"""What all pages share: the template environment, number formats and chart geometry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

import jinja2

from scheduler.report import figures

_STEPS = 4
_LEAST_SPAN = 0.02  # of the highest value, so that a flat line looks flat
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Axis:
    """A chart's axis. Calling it converts a value to a pixel position between `start` and `end`."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def axis(values: Sequence[float], start: float, end: float) -> Axis:
    """Return an axis from pixel `start` to pixel `end` that covers the values.

    It has about _STEPS steps between ticks. A step is 1, 2 or 5 times a power of ten.
    """
    low = min(values, default=0)
    high = max(values, default=1)
    span = max(high - low, abs(high) * _LEAST_SPAN) or 1
    unit = 10 ** math.floor(math.log10(span / _STEPS))
    step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= _STEPS + 0.5)
    first = math.floor(low / step + _ROUNDING)
    last = max(first + 1, math.ceil(high / step - _ROUNDING))
    return Axis([round(tick * step, 12) for tick in range(first, last + 1)], start, end)


def _day(text: str | date) -> str:
    day = date.fromisoformat(str(text))
    return f"{day.day} {day:%b %Y}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scheduler.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["axis"] = axis
    environment.filters |= {
        "n": figures.whole,
        "signed": figures.signed,
        "tenths": figures.tenths,
        "percent": figures.percent,
        "plural": figures.plural,
        "exact": figures.exact,
        "short": lambda x: f"{x:,.6g}",
        "kl": figures.gap,
        "day": _day,
    }
    return environment


def page(template: str, **content: object) -> bytes:
    """Render the named template with `content` as its variables, and return the page in UTF-8."""
    return _environment().get_template(template).render(content).encode()
