"""Who is enrolled, eligible or on hold in a week, and whether the inputs can be trusted."""

from scheduler.cohort.reading import Reading

__all__ = ["Reading"]
