"""The faircall command. It imports nothing heavy until a command needs it."""

from scheduler.cli.parser import console, main

__all__ = ["console", "main"]
