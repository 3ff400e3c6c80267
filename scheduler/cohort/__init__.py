"""Who is enrolled, eligible or held in a week, and whether the inputs can be believed."""
