"""What Faircall shows to people about notes and holds. holds/decisions.py takes in what they decide.

queue.py           the rows of the review sheet, most urgent first
workbook.py        review.xlsx
for_callers.py     what a caller reads before she dials
for_supervisor.py  how far each caller got with last week's list
"""
