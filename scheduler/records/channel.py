"""The two ways in which staff contact a mother."""

from enum import StrEnum


class Channel(StrEnum):
    """A way to contact a mother.

    The code speaks of calls and callers. The same code makes the list of visits, with visits in the place of calls.
    """

    CALL = "call"
    VISIT = "visit"
