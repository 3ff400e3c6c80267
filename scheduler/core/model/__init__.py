"""The model of how a mother listens with no call, and of what a call adds.

Its inputs       history (the table of features), roster_columns, encoding, transitions; features joins them
With no call     habits (the network), habit_training, listening
With a call      effect, effect_weights, past_calls, effect_fitting
Its outputs      gains, interval
Fitting it all   fitting
"""
