"""Three exports of a voice-message programme: public column names and codes, made-up rows.

rch: motech-implementations/nms. Columns: testing/src/test/resources/csv/rch_mother.txt (tabs, not pipes) and
  kilkari/**/KilkariConstants.java. Marks: kilkari/**/MctsBeneficiaryValueProcessorImpl.java (death is 9 or
  "Death", by version). Calls: imi/**/CdrHelper.java; status codes and request ids: props/**/domain/.
  Not verified: Entry_Type 1, values of Caste and PhoneNo_Of_Whom, the language, circle, week and content codes,
  and times in seconds since 1970. Real call files are daily; this is one. Added: Economic_Status.
cht: medic/cht-pipeline, models/contacts/contact.sql; medic/cht-core, config/default/contact-summary-extras.js
  and contact-summary.templated.js; danger signs from a form found by text search. The join into one row per
  mother is ours. From memory: muted, patient_id's form, delivery places, the Twilio log. Added: wealth_quintile.
dhis2: fixed headers from DHIS2's org.hisp.dhis.analytics.common.ColumnHeader; the rest from an Ethiopian antenatal
  tracker, JohanGHole/enable-anc-ig: input/fsh/models/, input/fsh/codesystems/, CodeSystem-dhis2-data-elements-cs.md.
  It has no code for a mother's death or refusal. The log has Africa's Talking callback fields, seen only in other
  people's clients. From memory: Program status values, 1/0 for yes/no, the log's status, hangupCause and time
  format. Added: Household income.
No file name is verified. All rates are invented. Every log names a mother by her phone only. Writing .xlsx needs
openpyxl. Markers are given as text; for a date column they are the dates that were written.
"""

import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

TODAY = pd.Timestamp("2026-06-01")
WEEKS = 12
RCH_SEPARATOR = "\t"


class Export(NamedTuple):
    marked: set[str]
    markers: dict[str, list[str]]
    id_column: str


def days(count):
    return pd.to_timedelta(count, unit="D")


class Cohort:
    """Made-up mothers. `kinds` maps each kind of mark to the range of pregnancy days on which it can happen."""

    def __init__(self, folder, n, seed, kinds):
        self.folder, self.n = Path(folder), n
        self.folder.mkdir(parents=True, exist_ok=True)
        self.rng = rng = np.random.default_rng(seed)
        self.kind = np.full(n, "", dtype=object)
        ago, since_lmp = rng.integers(7, 63, n), rng.integers(150, 400, n)
        for turn, i in enumerate(rng.choice(n, round(0.06 * n), replace=False)):
            self.kind[i] = list(kinds)[turn % len(kinds)]
            since_lmp[i] = ago[i] + rng.integers(*kinds[self.kind[i]])
        self.marked, self.event, self.lmp = self.kind != "", TODAY - days(ago), TODAY - days(since_lmp)
        self.stops = self.marked & (rng.random(n) < 0.5)
        self.joined = TODAY - days(np.maximum(since_lmp - rng.integers(42, 110, n), 85))
        self.birth = (self.lmp + days(rng.integers(259, 290, n))).where(~self.marked, self.event)
        self.delivered = (self.birth < TODAY) & ~self.marked
        self.updated = self.birth.where(self.birth < TODAY, self.event)
        self.age = rng.integers(18, 41, n)
        self.born = self.joined - days(self.age * 365 + rng.integers(11, 360, n))
        self.para, self.losses, self.stillbirths = (rng.poisson(mean, n) for mean in (1.2, 0.18, 0.04))
        self.wealth, self.place = rng.random(n), rng.integers(0, 24, n)

    def has(self, *kinds):
        return np.isin(self.kind, kinds)

    def pick(self, *values, p=None):
        return self.rng.choice(values, self.n, p=p)

    def flag(self, chance, yes="yes", no="no"):
        return np.where(self.rng.random(self.n) < chance, yes, no)

    def numbers(self, prefix, digits):
        return [f"{prefix}{x:0{digits}d}" for x in self.rng.choice(10**digits, self.n, replace=False)]

    def uuids(self, count=None):
        return [str(uuid.UUID(bytes=self.rng.bytes(16), version=4)) for _ in range(count or self.n)]

    def names(self, word):
        return [f"{word} {i + 1}" for i in range(self.n)]

    def area(self, word, size=1):
        return [f"{word} {x // size + 1}" for x in self.place]

    def band(self, *labels):
        return np.array(labels)[(self.wealth * len(labels)).astype(int)]

    def calls(self, tries):
        """Yield (mother, week of pregnancy, attempt, start, seconds heard); 0 seconds means no answer."""
        rng = self.rng
        for i in range(self.n):
            reach, interest, weekday = rng.beta(1.4 + self.wealth[i], 2), rng.beta(1.5, 1.2), rng.integers(5)
            keen = rng.random() < interest
            for week in range(WEEKS):
                day = TODAY - days(7 * (WEEKS - week) - weekday)
                if self.stops[i] and day > self.event[i]:
                    break
                keen = keen if rng.random() < 0.65 else rng.random() < interest
                for attempt in range(tries):
                    start = day + pd.Timedelta(
                        seconds=int(attempt // 2 * 86400 + (9 + attempt % 2 * 4) * 3600 + rng.integers(10800))
                    )
                    answered = rng.random() < reach * (1 if keen else 0.4)
                    heard = int(rng.integers(45, 121) if keen else rng.integers(2, 35)) if answered else 0
                    yield i, (day - self.lmp[i]).days // 7, attempt + 1, start, heard
                    if answered:
                        break

    def export(self, table, id_column, markers):
        """List the marking values that were written. None stands for any value at all."""
        found = {}
        for column, values in markers.items():
            seen = set(table[column].astype(str)) - {""}
            found[column] = sorted(seen if values is None else seen & set(values))
        return Export(set(table[id_column][self.marked]), found, id_column)


def only(where, values):
    return np.where(where, values, "")


def rch(folder, mothers=600, seed=0):
    c = Cohort(
        folder,
        mothers,
        seed,
        {
            "Spontaneous": (91, 140),
            "still": (220, 285),
            "death": (150, 280),
            "Induced": (91, 140),
            "MTP>12 Weeks": (91, 140),
            "MTP<12 Weeks": (77, 84),
        },
    )
    form, phones, ended = "%d-%m-%Y", c.numbers("9", 9), ["Spontaneous", "Induced", "MTP>12 Weeks", "MTP<12 Weeks"]
    table = {"StateID": 21}
    for level, size in dict(District=12, Taluka=6, HealthBlock=6, PHC=3, SubCentre=2, Village=1).items():
        table |= {f"{level}_ID": c.place // size + 1, f"{level}_Name": c.area(level, size)}
    table = pd.DataFrame(
        table
        | {
            "Address": c.area("Ward"),
            "MCTS_ID_No": only(c.rng.random(mothers) < 0.3, c.numbers("21", 16)),
            "Name": c.names("Mother"),
            "Husband_Name": c.names("Husband"),
            "Mobile_no": phones,
            "Birthdate": c.born.strftime(form),
            "LMP_Date": c.lmp.strftime(form),
            "Abortion_Type": np.where(c.has(*ended), c.kind, c.pick("", "None")),
            "Delivery_Outcomes": np.where(c.has("still"), "0", only(c.delivered, c.flag(0.02, "2", "1"))),
            "Child1_Name": only(c.delivered, c.names("Baby")),
            "Age": c.age,
            "MTHR_REG_DATE": c.joined.strftime(form),
            "Exec_date": c.updated.strftime(form),
            "Registration_no": c.numbers("121", 9),
            "Case_no": 1 + c.rng.binomial(c.para, 0.5),
            "Entry_Type": np.where(c.has("death"), "9", "1"),
            "PhoneNo_Of_Whom": c.pick("Self", "Husband", "Relative", "Others", p=[0.45, 0.4, 0.1, 0.05]),
            "Caste": c.pick("SC", "ST", "Others"),
            "ANM_ID": 4100 + c.place // 2,
            "ANM_Name": c.area("ANM", 2),
            "ASHA_ID": 52000 + c.place,
            "ASHA_Name": c.area("ASHA"),
            "ASHA_Phone": 8000000000 + c.place,
            "Child1_Wt": only(c.delivered, c.rng.normal(2.8, 0.4, mothers).round(1).astype(str)),
            "Economic_Status": c.band("AAY", "BPL", "APL"),
        }
    )
    table.to_csv(c.folder / "rch_mother.txt", sep=RCH_SEPARATOR, index=False)
    subscriptions, operators, rows = c.uuids(), c.pick("A", "B", "I", "V"), []
    for i, week, attempt, start, heard in c.calls(6):
        at, content = int(start.tz_localize("Asia/Kolkata").timestamp()), f"w{max(week - 11, 1)}_1"
        failure = c.rng.choice([2000, 2001, 2002, 2003, 2004, 2005], p=[0.02, 0.13, 0.55, 0.25, 0.01, 0.04])
        rows.append(
            {
                "RequestId": f"{start:%Y%m%d}000000:{subscriptions[i]}",
                "Msisdn": phones[i],
                "CallId": f"{at}{len(rows):015d}",
                "AttemptNo": attempt,
                "CallStartTime": at,
                "CallAnswerTime": at + 12 if heard else "",
                "CallEndTime": at + (13 + heard if heard else 30),
                "CallDurationInPulse": -(-heard // 60),
                "CallStatus": 1001 if heard else failure,
                "LanguageLocationId": "22",
                "ContentFile": f"{content}.wav",
                "MsgPlayStartTime": at + 13 if heard else "",
                "MsgPlayEndTime": at + 13 + heard if heard else "",
                "CircleId": "OR",
                "OperatorId": operators[i],
                "Priority": 0,
                "CallDisconnectReason": 1,
                "WeekId": content,
            }
        )
    log = pd.DataFrame(rows).sort_values("CallStartTime")
    log.to_csv(c.folder / "cdrDetail_OBD_NMS_20260601000000.csv", index=False)
    return c.export(table, "Registration_no", {"Entry_Type": ["9"], "Abortion_Type": ended, "Delivery_Outcomes": ["0"]})


def cht(folder, mothers=600, seed=0):
    c = Cohort(
        folder,
        mothers,
        seed,
        {
            "miscarriage": (91, 140),
            "still": (220, 285),
            "refused": (110, 250),
            "muted": (110, 250),
            "death": (150, 280),
            "migrated": (110, 250),
            "abortion": (91, 140),
            "baby": (250, 285),
        },
    )
    form, phones, left = "%Y-%m-%d", c.numbers("+2547", 8), ["miscarriage", "abortion", "refused", "migrated"]
    event, lost, homes = c.event.strftime(form), c.has("still", "baby"), c.uuids()
    birth = c.delivered | lost
    signs = "vaginal_bleeding fits severe_headache very_pale fever reduced_or_no_fetal_movements breaking_water"
    table = pd.DataFrame(
        {
            "uuid": c.uuids(),
            "patient_id": c.numbers("1", 6),
            "name": c.names("Mother"),
            "contact_type": "person",
            "sex": "female",
            "date_of_birth": c.born.strftime(form),
            "phone": phones,
            "phone2": only(c.rng.random(mothers) < 0.2, c.numbers("+2541", 8)),
            "parent_uuid": homes,
            "area": c.area("Community Unit", 3),
            "reported": c.joined.strftime("%Y-%m-%d 09:30:00+00"),
            "notes": "",
            "muted": only(c.has("muted") | c.has("refused") & c.stops, c.event.strftime("%Y-%m-%dT10:15:00.000Z")),
            "date_of_death": only(c.has("death"), event),
            "lmp_date_8601": c.lmp.strftime(form),
            "lmp_approx": c.flag(0.3),
            "first_pregnancy": np.where(c.para + c.losses == 0, "yes", "no"),
            "previous_miscarriage": np.where(c.losses > 0, "yes", "no"),
            "hiv_status_known": c.flag(0.8),
            "tt_received": c.flag(0.7),
            "deworming_med_received": c.flag(0.6),
            "visited_hf_count": c.rng.integers(0, 6, mothers),
            **{sign: c.flag(0.03) for sign in signs.split()},
            "visit_option": np.where(c.has(*left), c.kind, c.flag(0.85, "yes", "")),
            "miscarriage_date": only(c.has("miscarriage"), event),
            "abortion_date": only(c.has("abortion"), event),
            "clear_option": only(c.has("refused", "migrated") & c.stops, "clear_all"),
            "delivery_date": only(birth, c.birth.strftime(form)),
            "delivery_place": only(birth, c.flag(0.8, "health_facility", "home")),
            "babies_delivered_num": only(birth, "1"),
            "babies_deceased_num": only(birth, np.where(lost, "1", "0")),
            "baby_death_date": only(lost, event),
            "stillbirth": only(lost, np.where(c.has("still"), "yes", "no")),
            "wealth_quintile": c.band("lowest", "second", "middle", "fourth", "highest"),
        }
    )
    table.to_csv(c.folder / "contact_pregnancy_202606010800.csv", index=False)
    rows, clock = [], "%a, %d %b %Y %H:%M:%S +0000"
    for i, _, _, start, heard in sorted(c.calls(3), key=lambda call: call[3], reverse=True):
        start -= pd.Timedelta(hours=3)
        rows.append(
            {
                "Sid": "CA" + c.rng.bytes(16).hex(),
                "DateCreated": start.strftime(clock),
                "From": "+254200000000",
                "To": phones[i],
                "Direction": "outbound-api",
                "Status": "completed" if heard else c.rng.choice(["no-answer", "busy", "failed"], p=[0.7, 0.15, 0.15]),
                "StartTime": start.strftime(clock),
                "EndTime": (start + pd.Timedelta(seconds=heard)).strftime(clock),
                "Duration": heard,
                "Price": round(heard // -60 * 0.25, 2) if heard else "",
                "PriceUnit": "USD",
            }
        )
    pd.DataFrame(rows).to_csv(c.folder / "call-log-2026-06-01.csv", index=False)
    any_value = ["muted", "date_of_death", "miscarriage_date", "abortion_date", "clear_option", "baby_death_date"]
    return c.export(
        table,
        "patient_id",
        dict.fromkeys(any_value) | {"visit_option": left, "babies_deceased_num": ["1"], "stillbirth": ["yes"]},
    )


def dhis2(folder, mothers=600, seed=0):
    other = ["Abortion/miscarriage", "Moved away", "False pregnancy"]
    deaths, gone = ["Fetal Death - Antepartum", "Fetal Death - Intrapartum"], "Loss to follow-up"
    c = Cohort(
        folder,
        mothers,
        seed,
        dict.fromkeys(other, (91, 160))
        | dict.fromkeys(deaths, (220, 285))
        | dict.fromkeys([gone, "CANCELLED"], (120, 260)),
    )
    phones, birth, history = c.numbers("09", 8), c.delivered | c.has(*deaths), "ANC - ANC.B6. "
    outcome, reason = "ANC - ANC.End1. Pregnancy outcome", "ANC - AND.BD-Other Reason for Pregnancy Outcome"
    vital, still = "ANC - ANC.BD Child vital status", "ANC - ANC.BD Still Birth"
    closed = (birth | c.marked) & (c.rng.random(mothers) < 0.5)
    table = pd.DataFrame(
        {
            "Program instance": c.numbers("Pq", 9),
            "Tracked entity instance": c.numbers("Tk", 9),
            "Enrollment date": c.joined,
            "Incident date": c.joined,
            "Last updated on": c.updated,
            "Organisation unit name": c.area("Health Centre", 3),
            "Organisation unit code": c.place // 3 + 1001,
            "Program status": np.select([c.has("CANCELLED"), closed], ["CANCELLED", "COMPLETED"], "ACTIVE"),
            "ANC UID": c.numbers("ANC-", 7),
            "ANC ET MRN": c.numbers("", 6),
            "First Name": c.names("Mother"),
            "Age (years)": c.age,
            "Mobile phone number": phones,
            "Address District": c.area("Woreda", 12),
            "Marital Status": c.pick(
                "Married", "Single", "Divorced", "Widowed", "Separated", p=[0.86, 0.06, 0.03, 0.02, 0.03]
            ),
            "Household income": c.band("Low", "Lower middle", "Upper middle", "High"),
            history + "Last normal menstrual period (LNMP) date": c.lmp,
            history + "Expected date of delivery (EDD)": c.lmp + days(280),
            history + "Number of pregnancies (gravida)": c.para + c.losses + c.stillbirths + 1,
            history + "Para": c.para + c.stillbirths,
            history + "Number of abortions": c.losses,
            history + "Number of stillbirths (FSD and/or MSD)": c.stillbirths,
            history + "History of Early Neonatal Death (between 0 and 7 days of birth)": c.flag(
                0.05 * (c.para > 0), 1, 0
            ),
            history + "Number of caesarean sections": c.rng.binomial(c.para, 0.1),
            history + "Hypertension": c.flag(0.05, 1, 0),
            history + "Tobacco use": c.flag(0.02, 1, 0),
            history + "Kidney disease (Chronic Renal Failure)": c.flag(0.01, 1, 0),
            "ANC - ANC.B8. Fetal heart rate": c.rng.integers(120, 160, mothers),
            "ANC - ANC.B10. Counselling conducted on seeking care when danger signs occur": c.flag(0.8, 1, 0),
            outcome: np.select([birth, c.has(*other), c.has(gone)], ["Birth and child outcome", "Other", gone], ""),
            reason: only(c.has(*other), c.kind),
            "ANC - ANC.BD-Date and time of birth (Child)": c.birth.where(birth),
            vital: np.where(c.has(*deaths), c.kind, only(c.delivered, "Live Birth")),
            still: only(c.has(*deaths), np.where(c.has(deaths[0]), "Macerated", "Fresh")),
            "ANC - ANC.BD Feeding option": only(
                c.delivered, c.flag(0.93, "Exclusive breast feeding", "Exclusive replacement feeding")
            ),
        }
    )
    table.to_excel(c.folder / "ANC line list.xlsx", index=False)
    rows = [
        {
            "sessionId": "ATVId_" + c.rng.bytes(16).hex(),
            "direction": "Outbound",
            "callerNumber": "+251110000000",
            "destinationNumber": "+251" + phones[i][1:],
            "callStartTime": start,
            "callSessionState": "Completed",
            "isActive": 0,
            "status": "Success" if heard else "Failed",
            "durationInSeconds": heard,
            "hangupCause": "NORMAL_CLEARING" if heard else c.rng.choice(["NO_ANSWER", "USER_BUSY", "CALL_REJECTED"]),
            "currencyCode": "ETB",
            "amount": round(heard * 0.02, 2),
        }
        for i, _, _, start, heard in c.calls(4)
    ]
    pd.DataFrame(rows).sort_values("callStartTime").to_csv(c.folder / "voice_sessions_2026-06-01.csv", index=False)
    return c.export(
        table,
        "ANC UID",
        {"Program status": ["CANCELLED"], outcome: ["Other", gone], reason: other, vital: deaths, still: None},
    )
