"""The HTML pages that people read. Each is one self-contained file, with nothing about any one person."""
