"""Holds: what keeps one mother off every list until a person decides.

causes.py      why a mother is on hold, and the record of one hold
ledger.py      OUT/holds/, where holds and the decisions on them are stored
cells.py       the holds that cells of the inputs call for
decisions.py   what a reviewer's decisions do to them
exclusions.py  the roster's opt-outs and exits, remembered in case they vanish from it
coverage.py    the other ids that a hold covers
in_force.py    which holds apply now, and to whom
"""
