"""Fits the model, and scores the cohort."""
