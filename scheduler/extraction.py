"""Builds a week's cohort from the inputs and the earlier lists, using only what was known on its Monday."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler import drift, eligibility, feed
from scheduler.bits import Array
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records import Cohort, Log, Past, Roster
from scheduler.sources import values
from scheduler.sources.calls import DAYS
from scheduler.sources.inputs import FEW, Inputs


def digest(arrays: Iterable[Array | bytes]) -> str:
    found = hashlib.sha256()
    for array in arrays:
        found.update(array if isinstance(array, bytes) else np.ascontiguousarray(array).data)
    return found.hexdigest()


def _roster_digest(roster: Roster) -> str:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(roster.ids)], values.arrow(roster.ids)), "\n")[0]
    columns = (roster.features | roster.attributes).values()
    dates = (days.astype(np.int32) for days in (roster.registered, roster.ends, roster.exits))
    return digest([joined.as_buffer().to_pybytes(), *dates, roster.do_not_call, *(c.codes for c in columns)])


def _at_least(days: list[Array]) -> list[Array]:
    """Masks of the weeks with rows on at least 1, 2, 3 and 4 days."""
    found = [np.zeros_like(days[0]) for _ in range(4)]
    for day in days:
        for k in (3, 2, 1):
            found[k] |= found[k - 1] & day
        found[0] |= day
    return found


def cohort(inputs: Inputs, past: Past, week: date, settings: Settings) -> Cohort:
    roster, (of_roster, of_calls, _) = inputs.roster, inputs.tallies
    size, scheduled = len(roster.ids), settings.silent_week == "unknown"
    days = [inputs.feed.mask(name, week) for name in DAYS]
    seen, two_days, _, four_days = _at_least(days)
    brief, engaged, long = (inputs.feed.mask(name, week)[:size] for name in ("brief", "engaged", "lengthy"))
    active = eligibility.active_weeks(roster, week) * ~roster.do_not_call
    health = feed.inspect(active, [day[:size] for day in days], engaged, scheduled)

    called, reached, missed = inputs.attempts.masks(size, week)
    pending = inputs.attempts.pending(past.listed, called, week)
    reason = eligibility.reasons(roster, week, called, pending, settings)
    enrolled = (reason == 0) | (reason > eligibility.OPTED_OUT)

    problems, warnings = [], []
    strangers, heard = int((seen[size:] & 1).sum()), int((seen & 1).sum())
    if strangers > max(FEW, settings.max_doubtful_share * heard):
        problems.append(
            f"{of_calls.origin}, column user_id: {strangers:,} of last week's {heard:,} ids are not on the roster. "
            f"That is more than max_doubtful_share = {settings.max_doubtful_share:g} allows"
        )
    if 0 in health.faults:
        gap = f"the week of {week - timedelta(7)} {health.faults[0]}"
        if settings.accept_feed_gap:
            warnings.append(f"In the call log, {gap}. The run went on, from each mother's last observed week.")
        else:
            problems.append(f"{of_calls.origin}: {gap}. Mend the feed, or go on with --accept-feed-gap")
    changes, notes = drift.compare(roster, int(enrolled.sum()), past.roster, settings)
    if settings.accept_roster_change:
        warnings += [f"Roster: {change}. The run went on." for change in changes]
    else:
        problems += [
            f"{of_roster.origin}: {change}. Mend it, or go on with --accept-roster-change" for change in changes
        ]
    counts = np.bincount(reason, minlength=len(eligibility.REASONS)).tolist()
    if not counts[0]:
        why = ", ".join(f"{n:,} {name}" for name, n in zip(eligibility.REASONS, counts, strict=True) if n)
        problems.append(f"{of_roster.origin}: nobody is eligible in the week of {week}: {why}")
    if problems:
        raise InputError(*problems)

    if outages := [str(week - timedelta(7 * ago + 7)) for ago in health.faults if ago]:
        weeks = ", ".join(outages[:6]) + " and earlier" * (len(outages) > 6)
        warnings.append(f"The call log has gaps in the weeks of {weeks}. They count as unobserved, not as disengaged.")
    for tally in inputs.tallies:
        warnings += dict.fromkeys(tally.warnings)
        warnings += [f"In {tally.table}, {n:,} {kind} were left out." for kind, n in (+tally.doubtful).items()]

    observed = (seen[:size] if scheduled else seen[:size] | active) & ~health.unusable
    log = Log(
        active=active,
        observed=observed,
        engaged=engaged & observed,
        brief=brief & observed,
        long=long & observed,
        two_days=two_days[:size] & observed,
        four_days=four_days[:size] & observed,
        weekend=(days[5] | days[6])[:size] & observed,
        called=called,
        reached=reached,
        missed=missed,
        listed=past.listed,
        pending=pending,
        eligible=eligibility.eligible_weeks(roster, week, active, called | pending, settings),
    )
    facts = {
        "reasons": dict(zip(eligibility.REASONS, counts, strict=True)),
        "warnings": warnings + notes,
        "roster": drift.profile(roster, int(enrolled.sum())),
        "earlier_lists": past.versions,
        "fingerprints": {
            "beneficiaries": _roster_digest(roster),
            "calls": digest([observed, log.engaged, log.brief, log.long, log.two_days, log.four_days, log.weekend]),
            "interventions": digest([called, reached, missed, pending]),
            "earlier_lists": digest([past.listed]),
        },
    }
    return Cohort(week, roster, log, past.draws, log.state, enrolled, reason == 0, reason, facts)


def with_calls_made(cohort: Cohort, inputs: Inputs) -> Cohort:
    """For a backfill's report alone: the service calls that were really made in the week."""
    made = np.array(inputs.attempts.masks(len(cohort.state), cohort.week + timedelta(7))[:2]) & 1 == 1
    fingerprints = cohort.facts["fingerprints"] | {"calls_made": digest([made])}
    return replace(cohort, calls_made=made, facts=cohort.facts | {"fingerprints": fingerprints})
