"""The faircall command. It imports nothing heavy until a command needs it."""

import gc
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.cli import parser
from scheduler.errors import FaircallError
from scheduler.progress import Lines


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    logger = logging.getLogger("scheduler")
    handler = Lines()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def main(argv: list[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    options = parser.build().parse_args(argv)
    try:
        with _progress_on_stderr():
            print(options.command(options))
    except FaircallError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(error, file=sys.stderr)
        return FaircallError.exit_code
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to finish.", file=sys.stderr)
        return FaircallError.exit_code
    return 0


def console() -> None:
    """Run the command in `sys.argv`, and exit the process with its code. This is the `faircall` entry point."""
    # Imports create a million objects that are never freed. Scanning them costs a second, half of it at exit.
    gc.set_threshold(200_000, 50, 50)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label or a name may be in a script that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    code = main()
    gc.freeze()
    sys.exit(code)
