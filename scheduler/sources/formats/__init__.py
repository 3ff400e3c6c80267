"""Files become chunks of raw cells, under Faircall's names for their columns."""
