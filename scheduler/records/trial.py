"""A randomised trial of Faircall's lists."""

from dataclasses import dataclass
from enum import StrEnum

from scheduler.records.arrays import Flags, RosterRows


class Comparison(StrEnum):
    """How the mothers in the control arm are chosen for calls, if at all."""

    NO_CALLS = "no_calls"
    RANDOM = "random"
    ROUND_ROBIN = "round_robin"
    STAFF = "staff"


@dataclass(frozen=True)
class Arms:
    """The arms of a trial in one week. Each array has one item for each mother."""

    household: RosterRows  # the first row among those who share her phone
    is_control: Flags
    candidates: Flags  # in the control arm, and otherwise eligible
    compared: Flags  # the candidates who are listed, by the comparison's rule or for a promised call back
    enters: Flags  # the mothers of either arm whom the comparison's rule picks
