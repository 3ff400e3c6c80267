"""A randomised trial of Faircall's lists.

arms.py          who is held out, and whom the comparison calls
control_draw.py  whom Faircall would have listed among the held-out
entrants.py      who enters the trial in a week
follow_up.py     the plan, and the entrants' totals from week to week
effect.py        the estimate and its interval
power.py         the chance that a planned trial shows a gain
"""
