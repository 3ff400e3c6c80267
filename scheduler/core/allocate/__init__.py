"""From indices to a list: the fair soft top-k, whole counts, and the draw."""
