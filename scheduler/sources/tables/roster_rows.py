"""The roster's rows as they were read, before those that share an id are merged."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import CONTACTS, FEATURES, Settings
from scheduler.records.arrow import arrow, true
from scheduler.records.bits import Array
from scheduler.records.labels import header_key
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import dated
from scheduler.sources.cells.phones import PhoneReader
from scheduler.sources.chunk import MATCHED, SHOWN, Chunk, Tally
from scheduler.sources.tables.exclusions import ExclusionReader

_DATES = ["registration_date", "end_date", "exit_date"]
_FAMILY = 3  # mothers a number, on average, above which the numbers are not their own


def _as_shown(chunk: Chunk, name: str) -> pa.Array:
    if name not in FEATURES:
        return values.unwrap(values.text_of(chunk, name))
    codes, texts = values.distinct_of(chunk, name)  # a few labels, so each is tidied and kept once
    return values.unwrap(arrow(texts)).dictionary_encode().take(codes)


def _unmapped(headers: dict[str, str], settings: Settings) -> list[str]:
    """The contacts that were found by their header alone. They may have been kept from the callers on purpose."""
    mapped = settings.wanted("beneficiaries")
    return [name for name in CONTACTS if name in headers and header_key(headers[name]) != header_key(mapped[name])]


def _are_widely_shared(phones: pa.Array) -> bool:
    filled = phones.filter(pc.not_equal(phones, ""))
    return len(filled) > _FAMILY * pc.count_distinct(filled).as_py()


class RosterRows:
    def __init__(self, chunks: Iterable[Chunk], settings: Settings, tally: Tally) -> None:
        self.audited = [attribute.column for attribute in settings.attributes]
        self.places: list[tuple[str, Array]] = []  # each chunk's origin and row numbers
        self.headers: dict[str, str] = {}
        self.exclusions = ExclusionReader(settings, tally)
        self.coded: dict[str, list[tuple[Array, pd.Series]]] = defaultdict(list)  # each chunk's codes and texts
        texts: dict[str, list[pa.Array]] = defaultdict(list)
        days: dict[str, list[Array]] = defaultdict(list)
        phones = PhoneReader()
        for whole, dates in dated(map(self.exclusions.with_remarks_apart, chunks), _DATES, settings):
            ids = values.ids(whole)
            has_id = true(pc.not_equal(ids, ""))
            tally.doubtful["rows with no user_id"] += int((~has_id).sum())
            chunk = whole.keep(has_id)
            texts["user_id"].append(ids.filter(has_id))
            for name in CONTACTS:
                texts[name].append(phones.cells(chunk) if name == "phone" else _as_shown(chunk, name))
            for name in (SHOWN + column for column in settings.sheet_columns):
                texts[name].append(_as_shown(chunk, name))
            for name in (MATCHED + column for column in tally.matched):
                self.coded[name].append(values.distinct_of(chunk, name))
            for name in _DATES:
                days[name].append(dates[name][has_id])
            self._add(chunk, settings)
        phones.finish(settings, tally)
        self.count = sum(len(rows) for _, rows in self.places)
        self.texts = {name: pa.concat_arrays(texts.pop(name)) for name in list(texts)}
        self.days = {name: np.concatenate(parts) for name, parts in days.items()}
        self.unmapped = _unmapped(self.headers, settings)
        for name in self.unmapped:
            self._vet(name, tally)

    def _vet(self, name: str, tally: Tally) -> None:
        header = self.headers[name].strip()
        advice = f'set columns.beneficiaries.{name} = "{header}"'
        if name == "phone" and _are_widely_shared(self.texts[name]):  # such as her health worker's
            del self.headers[name]
            self.texts[name] = pa.repeat("", self.count)
            tally.warnings.append(
                f"Many mothers share each number in {header}, so it is not read. To read it, {advice}."
            )
        else:
            tally.warnings.append(f"Column {header} is read as her {name}. To show it on the call list, {advice}.")

    def _add(self, chunk: Chunk, settings: Settings) -> None:
        self.places.append((chunk.origin, chunk.rows))
        self.headers |= chunk.headers
        coded = {name: values.distinct_of(chunk, name) for name in sorted({*self.audited, *settings.feature_names})}
        for name, part in coded.items():
            self.coded[name].append(part)
        self.exclusions.add(chunk, coded)

    def take_coded(self, name: str) -> tuple[Array, pd.Series]:
        """One column of codes and texts, from each chunk's own. Those are dropped, to spare memory."""
        parts = self.coded.pop(name)
        position, distinct = pd.factorize(pd.concat([texts for _, texts in parts]))
        position = position.astype(np.int32)
        joined = []
        start = 0
        for codes, texts in parts:
            joined.append(position[start + codes])
            start += len(texts)
        return np.concatenate(joined), pd.Series(distinct)
