"""Compares settings, plans a trial, and estimates what other policies would have gained. Start with evaluate.py."""
