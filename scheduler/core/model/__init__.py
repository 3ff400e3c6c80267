"""How a mother listens with no call, and what a call adds.

What it reads    history (the table of features), roster_columns, encoding, transitions; features joins them
With no call     habits (the network), habit_training, listening
With a call      effect, effect_weights, past_calls, effect_fitting
What it says     gains, interval
All together     fitting
"""
