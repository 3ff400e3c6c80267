"""The vocabulary that every layer shares: typed records, days, week masks, labels and words."""
