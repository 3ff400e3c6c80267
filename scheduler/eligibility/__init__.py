"""Who may be phoned.

reasons.py     every reason why a mother may not be phoned, with its properties
resting.py     which past weeks start a rest
assessment.py  each mother's reasons in one week, and who enters the draw
withdrawal.py  who must leave a list
callers.py     which caller phones each mother who stays
past_weeks.py  in which earlier weeks she was enrolled or eligible
"""
