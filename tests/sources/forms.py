"""Rewrites clean tables as people save them."""

import csv
import gzip
import io
import json
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import pandas as pd

_AMOUNTS = {
    "0-5k": 900,
    "5k-10k": 5001,
    "10k-15k": 12000,
    "15k-20k": 19000,
    "20k-25k": 21000,
    "25k-30k": 26500,
    ">30k": 125000,
}


def _zoned(pattern, zone):
    return lambda stamps: stamps.dt.tz_localize("Asia/Kolkata").dt.tz_convert(zone).dt.strftime(pattern)


DATES = {
    "iso": "%Y-%m-%d %H:%M:%S",
    "slashed iso": "%Y/%m/%d %H:%M",
    "day first": "%d/%m/%Y %H:%M",
    "dotted": "%d.%m.%y",
    "month first": "%-m/%-d/%Y %-I:%M:%S %p",
    "month name": "%d-%b-%y",
    "spelled out": "%A, %B %-d, %Y %H:%M",
    "compact": "%Y%m%d",
    "excel": lambda stamps: ((stamps - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).map("{:.6f}".format),
    "unix": lambda stamps: ((stamps - pd.Timestamp("1970-01-01 05:30")) / pd.Timedelta(seconds=1)).map("{:.0f}".format),
    "utc": _zoned("%Y-%m-%dT%H:%M:%S.000Z", "UTC"),
    "offset": _zoned("%Y-%m-%d %H:%M:%S%z", "America/Los_Angeles"),
    "javascript": "%a %b %d %Y %H:%M:%S GMT+0530 (India Standard Time)",
    "day first with offset": _zoned("%d/%m/%Y %I:%M %p %z", "Pacific/Honolulu"),
}
CHOICES = {
    "dates": list(DATES),
    "container": ["csv", "gzip", "xlsx", "parquet", "zip", "jsonl", "ods"],
    "encoding": ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"],
    "separator": [",", ";", "\t", "|"],
    "newline": ["\n", "\r\n", "\r"],
    "decimals": ["{:.0f}", "{:.1f}", "{:.3f}", "comma", "clock", "words", "ringing", "devanagari"],
    "ids": ["{}", "{}.0", " {} ", "00{}", "'{}"],
    "headers": [str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "],
    "income": ["plain", "case and spaces", "amounts", "grouped amounts"],
    "blank": ["", "NA", "-", "NULL", "---", "[NULL]"],
    "yes": [("True", "False"), ("yes", ""), ("Y", "n"), ("TRUE", "FALSE"), ("1", "0"), ("1.0", "NA")],
    "title": [[], [["Programme export, été"], []], [["Report", "", "", ""]]],
    "total": [False, True],
    "empty rows": [False, True],
    "repeats": [False, True],
    "shuffled": [False, True],
    "folder": [False, True],
    "labels": [False, True],
    "footer": [[], [["Confidential"]], [["Exported on 1 June 2026"]]],
    "ragged": [False, True],
}
PLAIN = {name: options[0] for name, options in CHOICES.items()}


def _cells(frame, form, rng):
    text = frame.astype(str)
    for name in frame.select_dtypes("datetime"):
        style = DATES[form["dates"]]
        text[name] = (style(frame[name]) if callable(style) else frame[name].dt.strftime(style)).where(
            frame[name].notna()
        )
    text["user_id"] = frame["user_id"].map(form["ids"].format)
    if "duration" in frame:
        style = {
            "comma": lambda x: f"{x:.2f}".replace(".", ","),
            "words": lambda x: f"{x // 60:.0f}m {x % 60:.0f}s",
            "ringing": lambda x: f"{x or 45:.0f}",
            "devanagari": lambda x: f"{x:.0f}".translate(str.maketrans("0123456789", "०१२३४५६७८९")),
            "clock": lambda x: f"00:{x // 60:02.0f}:{x % 60:02.0f}",
        }
        text["duration"] = frame["duration"].map(style.get(form["decimals"], form["decimals"].format))
        if form["decimals"] == "ringing":
            text["callStatus"] = np.where(frame["duration"] > 0, "ANSWERED", "NO ANSWER")
    if "do_not_call" in frame:
        text["do_not_call"] = np.where(frame["do_not_call"], *form["yes"])
        text["name"] = "Zoé D’Souza"
        income = frame["income_bracket"]
        if form["income"] == "case and spaces":
            text["income_bracket"] = income.mask(
                rng.random(len(frame)) < 0.3, income.str.upper().str.replace("-", " - ")
            )
        elif form["income"] != "plain":
            amounts = income.map(_AMOUNTS) + rng.integers(0, 900, len(frame))
            style = "Rs. {:,.0f}" if "grouped" in form["income"] else "{:.0f}"
            text["income_bracket"] = amounts.map(style.format, na_action="ignore")
    return text.astype(object).fillna(form["blank"]).rename(columns=form["headers"])


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _open_document(rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = ("".join(cell.format(escape(str(value))) for value in row) for row in rows)
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    sheet = f'<office:spreadsheet><table:table table:name="One">{table}</table:table></office:spreadsheet>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content><office:body>{sheet}</office:body></office:document-content>",
        }
    )


def _without_last_blanks(row):
    while row and row[-1] == "":
        row = row[:-1]
    return row


def _file(text, form):
    if form["container"] == "parquet":
        return ".parquet", text.to_parquet(index=False)
    if form["container"] == "jsonl":
        return ".jsonl", "\n".join(map(json.dumps, text.to_dict("records"))).encode()
    rows, width = text.to_numpy().tolist(), len(text.columns)
    if form["empty rows"]:
        rows[3:3] = [[], [""] * width]
    if form["labels"]:
        rows.insert(0, ["Libellé de la question"] * width)
    rows = [*form["title"], list(text.columns), *rows, *[["Total", len(text), *[""] * (width - 2)]] * form["total"]]
    rows += form["footer"]
    if form["ragged"]:
        rows = list(map(_without_last_blanks, rows))
    if form["container"] == "ods":
        return ".ods", _open_document(rows)
    if form["container"] == "xlsx":
        book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(buffer)
        return ".xlsx", buffer.getvalue()
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=form["separator"], lineterminator=form["newline"]).writerows(rows)
    data = buffer.getvalue().encode("utf-8" if form["decimals"] == "devanagari" else form["encoding"])
    if form["container"] == "zip":
        return ".zip", zipped({"export.csv": data, "__MACOSX/._export.csv": b"\0"})
    return (".csv.gz", gzip.compress(data)) if form["container"] == "gzip" else (".csv", data)


def rewrite(site, table, **changes):
    form, rng = PLAIN | changes, np.random.default_rng(0)
    text = _cells(site.tables[table], form, rng)
    if form["repeats"]:
        text = pd.concat([text, text.iloc[::7]])
    if form["shuffled"]:
        text = text.sample(frac=1, random_state=0)
    half = len(text) // 2
    parts = {"/a": text[: half + 20], "/b": text[half:]} if form["folder"] else {"": text}
    for name, part in parts.items():
        suffix, data = _file(part, form)
        site.write(f"{table}{name}{suffix}", data)


def ambiguous(site, table, dates):
    """Whether some column reads as two different sets of dates."""
    zone = "Pacific/Honolulu" if "offset" in dates else "Asia/Kolkata"
    frame = site.tables[table].select_dtypes("datetime")
    columns = [frame[name].dropna().dt.tz_localize("Asia/Kolkata").dt.tz_convert(zone).dt for name in frame]
    numeric = "first" in dates or dates == "dotted"
    return numeric and any((c.day <= 12).all() and (c.day != c.month).any() for c in columns)
