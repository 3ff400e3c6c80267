"""Converts raw cells to ids, numbers, dates and categories. No type is left for a library to guess."""
