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
}
OPTIONAL = {
    "beneficiaries": ("end_date", "exit_date", "do_not_call", *CONTACTS),
    "calls": ("callStatus", "answerdatetime", "enddatetime"),
    "interventions": ("outcome", "list_week"),
}
Table = Literal["beneficiaries", "calls", "interventions"]
