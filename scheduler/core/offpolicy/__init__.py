"""Off-policy evaluation: estimates the value of a policy from the calls in the log."""
