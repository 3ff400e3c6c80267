"""How many calls each label got on the latest lists, and how many its targets called for."""

import numpy as np

from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, WeekMasks
from scheduler.records.findings import AttributeAudit
from scheduler.records.labels import key
from scheduler.records.tables import Labels
from scheduler.records.week import Past, RecentCalls


def _shares(audit: AttributeAudit, labels: Labels, sizes: Integers) -> Floats:
    """Return each label's target share in this audit. A pooled group's target is split by its labels' `sizes`."""
    position = {key(name): code for code, name in enumerate(labels.names)}
    shares = np.zeros(len(labels.names))
    for group in audit.groups:
        members = [position[key(name)] for name in group.members if key(name) in position]
        shares[members] = group.target * sizes[members] / max(1, sizes[members].sum())
    return shares


def recent_calls(attribute: str, labels: Labels, enrolled: Flags, on_list: WeekMasks, past: Past) -> RecentCalls:
    """Return the calls that each label of this attribute got and was owed, summed over the `past` audits."""
    sizes = np.bincount(labels.codes[enrolled], minlength=len(labels.names))
    listed = np.flatnonzero(on_list)
    calls = np.zeros(len(sizes))
    owed = np.zeros(len(sizes))
    shares: Floats = np.zeros(len(sizes))
    for ago, audit in sorted(past.audits.items(), reverse=True):
        for result in audit.attributes:
            if result.attribute == attribute:
                shares = _shares(result, labels, sizes)
                got = np.bincount(labels.codes[listed[bits.at(on_list[listed], ago)]], minlength=len(sizes))
                audited = shares > 0  # a label that was renamed since has no past
                calls += np.where(audited, got, 0)
                owed += shares * got[audited].sum() / (shares.sum() or 1)
    return RecentCalls(calls=calls, owed=owed, last_shares=shares)
