"""Finds a table's files, and reads them as chunks of raw cells."""
