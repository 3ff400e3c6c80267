"""The failures that a user can act on. Each carries its exit code."""

from scheduler.remedies import Line, in_words


class FaircallError(Exception):
    """A fault outside the inputs, such as a server that is down. Trying again may help."""

    exit_code = 1

    def __init__(self, *lines: Line) -> None:
        super().__init__(*lines)
        self.lines = list(lines)

    def __str__(self) -> str:
        return in_words(self.lines)


class InputError(FaircallError):
    """Bad input or settings. It has every problem that was found, one on each line."""

    exit_code = 2


class UsageError(InputError):
    """A command that asks for something impossible. Nothing is wrong with the week."""


class BlockedByAudit(FaircallError):
    """A week in which no list of this size can pass the audit."""

    exit_code = 3


class ForeignFolder(UsageError):
    """An output folder that belongs to another programme, so that nothing may be written to it."""


class ConcurrentChange(FaircallError):
    """A week that another command changed first. A person should look at that list before trying again."""
