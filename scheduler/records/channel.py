"""The two ways in which staff contact a mother."""

from enum import StrEnum


class Channel(StrEnum):
    """The code speaks of calls and callers. The list of visits is made by the same code, with visits in their place."""

    CALL = "call"
    VISIT = "visit"
