"""A randomised trial of Faircall's lists."""

from dataclasses import dataclass
from enum import StrEnum

from scheduler.records.arrays import Array


class Comparison(StrEnum):
    """What the held-out mothers get."""

    NO_CALLS = "no_calls"
    RANDOM = "random"
    ROUND_ROBIN = "round_robin"
    STAFF = "staff"


@dataclass(frozen=True)
class Arms:
    """One week of a trial. Arrays are by mother."""

    household: Array  # the first row among those who share her phone
    is_control: Array
    candidates: Array  # held out, and eligible but for that
    compared: Array  # those of them whom the comparison lists
    enters: Array  # those of either arm whom the comparison's rule picks
