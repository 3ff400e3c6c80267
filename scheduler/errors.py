"""The failures that a user can act on. Each carries its exit code."""


class FaircallError(Exception):
    """A fault outside the inputs, such as a server that is down. Trying again may help."""

    exit_code = 1


class InputError(FaircallError):
    """Bad input or settings. Holds every problem found, one a line."""

    exit_code = 2

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))


class Held(FaircallError):
    """No list of this size can pass the audit."""

    exit_code = 3


class NotOurs(InputError):
    """The output folder is another programme's, so nothing at all may be written to it."""


class Overtaken(FaircallError):
    """Another command changed the week first. A person should look at its list before this one is tried again."""
