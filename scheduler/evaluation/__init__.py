"""What to set, how long a trial would take, and what other policies would have gained. Start with evaluate.py."""
