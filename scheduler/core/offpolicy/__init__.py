"""What the logged calls say about the value of a policy."""
