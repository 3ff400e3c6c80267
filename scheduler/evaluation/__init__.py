"""Replays the log under other policies."""
