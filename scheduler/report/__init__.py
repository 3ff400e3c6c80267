"""The pages that people read. Each is one file, with no script and nothing about any one person."""
