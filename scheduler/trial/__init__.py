"""A randomised trial of Faircall's lists.

arms.py          who is in the control arm, and whom the comparison calls there
control_draw.py  whom Faircall would have listed in the control arm
entrants.py      who enters the trial in a week
follow_up.py     the plan, and the entrants' totals from week to week
effect.py        the estimate and its interval
power.py         the chance that a planned trial shows a gain
"""
