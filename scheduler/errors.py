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
    """Bad input or settings. Holds every problem found, one a line."""

    exit_code = 2


class UsageError(InputError):
    """The command asks for something that cannot be done. Nothing is wrong with the week."""


class BlockedByAudit(FaircallError):
    """No list of this size can pass the audit."""

    exit_code = 3


class ForeignFolder(UsageError):
    """The output folder is another programme's, so nothing at all may be written to it."""


class ConcurrentChange(FaircallError):
    """Another command changed the week first. A person should look at its list before this one is tried again."""
