"""Simulated programmes, whose truth is known. Their behaviour is assumed, not fitted to any real programme."""
