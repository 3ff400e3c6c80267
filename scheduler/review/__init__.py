"""What Faircall shows to people about notes and holds. holds/decisions.py takes in what they decide.

queue.py        the open questions, gravest first
workbook.py     review.xlsx
for_callers.py  what a caller reads before she dials
"""
