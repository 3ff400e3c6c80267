"""The input tables, and the columns that Faircall reads from each."""

from typing import Literal

CONTACTS = ("name", "phone", "language", "call_slots")
ADDRESS = "address"  # a column of the roster, which is read only for visits
NEW_PHONE = "new_phone"  # a column of a visit sheet, for a number that the visitor learns
TEAMS = ("callers", "visitors")
FEATURES = (
    *("enroll_gest_age", "enroll_delivery_status", "age", "education", "language", "phone_owner", "call_slots"),
    *("ChannelType", "ngo_hosp_id", "income_bracket", "g", "p", "s", "l"),
)
REQUIRED = {
    "beneficiaries": ("user_id", "registration_date", "income_bracket"),
    "calls": ("user_id", "startdatetime", "duration"),
    "interventions": ("user_id", "intervention_date"),
    "callers": ("caller", "capacity"),
    "visitors": ("visitor", "capacity"),
    "must_call": ("user_id",),
    "opt_outs": (),  # it needs either of its two optional columns
}
OPTIONAL = {
    "beneficiaries": ("end_date", "exit_date", "do_not_call", "due_date", *CONTACTS, "second_phone"),
    "calls": ("callStatus", "answerdatetime", "enddatetime"),
    "interventions": ("outcome", "notes", "list_week", "kind", "caller", "name", "phone", NEW_PHONE),
    "callers": ("name", "phone", "email", "notes"),  # the caller's own
    "visitors": ("name", "phone", "email", "notes"),
    "must_call": ("until", "reason"),
    "opt_outs": ("user_id", "phone"),
}
MAY_BE_ABSENT = ("interventions", "callers", "visitors", "must_call", "opt_outs")
# The columns that belong to the call sheet itself, which the setting `sheet_columns` may not name.
SHEET_OWN = ("rank", "user_id", "caller", "intervention_date", "outcome", "notes", "list_week")
# The columns that Faircall adds to a call sheet, in the weeks that have something to put in them.
MUST_CALL = "must_call"
CALL_BACK = "call_back"
BEST_TIME = "best_time"
SECOND_TIME = "second_time"
BEST_DAY = "best_day"
LAST_LISTENED = "last_listened"
LAST_CALL = "last_call"
BEFORE_YOU_DIAL = "before_you_dial"
ALREADY_DIALLED = "already_dialled"
FROM_THE_LOG = (BEST_TIME, SECOND_TIME, BEST_DAY, LAST_LISTENED)  # scores.parquet has these too
HINTS = (MUST_CALL, CALL_BACK, *FROM_THE_LOG, LAST_CALL)  # a change in these is no reason to hand out a new sheet
# The columns that have another name on a visit sheet.
ON_A_VISIT_SHEET = {
    "caller": "visitor",
    CALL_BACK: "come_back",
    LAST_CALL: "last_visit",
    BEFORE_YOU_DIAL: "before_you_visit",
    ALREADY_DIALLED: "already_visited",
}
PROGRESS_COLUMNS = ("week", "caller", "rows", "dialled", "reached", "not dialled", "left blank")  # a supervisor's tab
FROM_A_REVIEW = ("user_id", "decision", "item", "text", "phone", "date")  # read from a review sheet
Table = Literal["beneficiaries", "calls", "interventions", "callers", "visitors", "must_call", "opt_outs"]
