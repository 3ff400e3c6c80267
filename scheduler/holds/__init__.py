"""Holds: what keeps one mother off every list until a person decides.

causes.py      why a mother is on hold, and the record of one hold
ledger.py      OUT/holds/, where holds and the decisions on them are stored
cells.py       the holds that come from cells of the inputs
decisions.py   how a reviewer's decisions change the holds
exclusions.py  the roster's opt-outs and exits, remembered in case they vanish from it
coverage.py    the other ids that a hold covers
in_force.py    which holds apply now, and to whom
"""
