"""Who is enrolled, eligible or held in a week, and whether the inputs can be believed."""

from scheduler.cohort.reading import Reading

__all__ = ["Reading"]
