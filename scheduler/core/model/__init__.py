"""How a mother listens with no call, and what a call adds."""
