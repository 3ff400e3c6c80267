"""Raw cells become ids, numbers, dates and categories. Nothing is left to a library's type guessing."""
