"""Files and databases in, clean tables out."""
