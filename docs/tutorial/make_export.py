"""Writes a made-up CRM export of 2,000 mothers into ./exports, for docs/tutorial.md.

Usage: python make_export.py last-week|this-week

It writes the export as it was on the Monday of that week, and prints the date of that Monday.
"""

import argparse
import csv
import random
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

FOLDER = Path("exports")
MOTHERS = 2000
INCOMES = ["Below poverty line", "Low", "Middle", "High", "Not told"]
REMARKS = ["Husband keeps the phone", "First pregnancy", "Speak slowly"]


def day_first(day: date) -> str:
    return day.strftime("%d/%m/%Y")


def write(name: str, rows: list[dict[str, object]]) -> None:
    with (FOLDER / name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, fieldnames=list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def mother(number: int, first_monday: date) -> dict[str, object]:
    """Return one row of the roster."""
    chance = random.Random(f"mother {number}")
    return {
        "Beneficiary ID": f"M{number:04}",
        "Mother Name": f"Mother {number}",
        "Mobile No": f"+999 55500{number:05}",  # no country has the code +999
        "Enrolled On": day_first(first_monday - timedelta(days=chance.randint(1, 120))),
        "EDD": day_first(first_monday + timedelta(days=chance.randint(30, 150))),
        "Age": chance.randint(18, 38),
        "Language": chance.choice(["Hindi", "Marathi"]),
        "Village": f"Village {chance.randint(1, 4)}",
        "Family Income": chance.choices(INCOMES, [25, 35, 25, 12, 3])[0],
        "Opted Out": "Yes" if number % 50 == 0 else "No",
        "Remarks": chance.choice(REMARKS) if chance.random() < 0.1 else "",
    }


def messages(number: int, first_monday: date, monday: date) -> list[dict[str, object]]:
    """Return one mother's rows of the call log: one message a week, which she may or may not listen to."""
    chance = random.Random(f"messages {number}")
    interest, listened = chance.uniform(0.05, 0.65), True
    weekday, hour = chance.randrange(6), chance.choice([9, 11, 15, 18])
    rows: list[dict[str, object]] = []
    for days in range(weekday, (monday - first_monday).days, 7):
        listened = chance.random() < interest + 0.3 * listened
        answered = listened or chance.random() < 0.3
        rows.append(
            {
                "Beneficiary ID": f"M{number:04}",
                "Call Time": f"{day_first(first_monday + timedelta(days=days))} {hour:02}:{chance.randrange(60):02}",
                "Call Status": "Answered" if answered else "No Answer",
                "Seconds": chance.randint(35, 120) if listened else chance.randint(2, 20) * answered,
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a made-up CRM export into ./exports.")
    parser.add_argument("week", choices=["last-week", "this-week"])
    today = datetime.now(ZoneInfo("Asia/Kolkata")).date()  # Faircall's default time zone
    this_monday = today - timedelta(days=today.weekday())
    monday = this_monday - timedelta(weeks=1) if parser.parse_args().week == "last-week" else this_monday
    first_monday = this_monday - timedelta(weeks=16)

    numbers = range(1, MOTHERS + 1)
    FOLDER.mkdir(exist_ok=True)
    write("mothers.csv", [mother(number, first_monday) for number in numbers])
    # Mothers who opted out get no messages.
    write("ivr_log.csv", [row for number in numbers if number % 50 for row in messages(number, first_monday, monday)])
    print(monday)


if __name__ == "__main__":
    main()
