"""Chunks become the roster, the call log and the service calls."""
