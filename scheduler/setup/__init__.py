"""`faircall setup`, which drafts the settings from the exports.

Every guess about what an export means is in this package. A weekly run never imports it.

command.py    the steps, in order
samples.py    which file is which table, and its first rows as text
mappings.py   which column is which
proposals.py  units, income labels and other settings that follow from the values
evidence.py   the columns that have no role, and the evidence that they say who must not be phoned
questions.py  what only a person can decide, as comments or in a terminal
draft.py      the settings file, with its comments kept
"""
