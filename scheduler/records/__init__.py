"""The types and small helpers that every layer shares: records, days, week masks, labels and callers' words."""
