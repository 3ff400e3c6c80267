"""The input tables, and the columns that Faircall reads from each."""

from typing import Literal

CONTACTS = ("name", "phone", "language", "call_slots")
FEATURES = (
    *("enroll_gest_age", "enroll_delivery_status", "age", "education", "language", "phone_owner", "call_slots"),
    *("ChannelType", "ngo_hosp_id", "income_bracket", "g", "p", "s", "l"),
)
REQUIRED = {
    "beneficiaries": ("user_id", "registration_date", "income_bracket"),
    "calls": ("user_id", "startdatetime", "duration"),
    "interventions": ("user_id", "intervention_date"),
    "callers": ("caller", "capacity"),
    "must_call": ("user_id",),
    "opt_outs": (),  # it needs one of its two columns
}
OPTIONAL = {
    "beneficiaries": ("end_date", "exit_date", "do_not_call", "due_date", *CONTACTS),
    "calls": ("callStatus", "answerdatetime", "enddatetime"),
    "interventions": ("outcome", "notes", "list_week", "kind", "caller", "name", "phone"),
    "callers": ("name", "phone", "email", "notes"),  # the caller's own
    "must_call": ("until", "reason"),
    "opt_outs": ("user_id", "phone"),
}
MAY_BE_ABSENT = ("interventions", "callers", "must_call", "opt_outs")
SHEET_OWN = ("rank", "user_id", "caller", "intervention_date", "outcome", "notes", "list_week")
BEFORE_YOU_DIAL = "before_you_dial"  # on a call sheet, as is the next, in the weeks that need them
ALREADY_DIALLED = "already_dialled"
FROM_A_REVIEW = ("user_id", "decision", "item", "text", "phone", "date")  # the columns that are read
Table = Literal["beneficiaries", "calls", "interventions", "callers", "must_call", "opt_outs"]
