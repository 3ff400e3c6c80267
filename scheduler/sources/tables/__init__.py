"""Builds the roster, the call log and the optional tables from chunks."""
