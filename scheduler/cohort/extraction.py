"""Builds a week's cohort from the inputs and the earlier lists, using only what was known on its Monday."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.cohort import continuity, drift, eligibility, feed, resting
from scheduler.cohort.eligibility import NOT_ENROLLED, Reason
from scheduler.cohort.people import People
from scheduler.errors import InputError
from scheduler.records.arrow import arrow
from scheduler.records.bits import Array
from scheduler.records.tables import Roster
from scheduler.records.week import Cohort, Log
from scheduler.sources.calls import DAYS
from scheduler.sources.chunk import FEW
from scheduler.sources.inputs import Inputs


def digest(arrays: Iterable[Array | bytes]) -> str:
    found = hashlib.sha256()
    for array in arrays:
        found.update(array if isinstance(array, bytes) else np.ascontiguousarray(array).data)
    return found.hexdigest()


def _roster_digest(roster: Roster) -> str:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(roster.ids)], arrow(roster.ids)), "\n")[0]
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


def cohort(inputs: Inputs, people: People, week: date, live: bool = True) -> Cohort:
    roster, (of_roster, of_calls, _) = people.roster, inputs.tallies
    settings, past = people.settings, people.history.past(week)
    size, scheduled = len(roster.ids), settings.silent_week == "unknown"
    days = [inputs.feed.mask(name, week) for name in DAYS]
    seen, two_days, _, four_days = _at_least(days)
    brief, engaged, long = (inputs.feed.mask(name, week)[:size] for name in ("brief", "engaged", "lengthy"))
    active = eligibility.active_weeks(roster, week)
    health = feed.inspect(active, [day[:size] for day in days], engaged, scheduled)

    contact = resting.contact(people.calls.attempts, past, week)
    standing = people.standing(week, contact)
    reason = eligibility.reasons(roster, standing, week, settings)
    enrolled = ~np.isin(reason, NOT_ENROLLED)

    problems, warnings = [], []
    changes, notes = drift.compare(roster, int(enrolled.sum()), past.roster, settings)
    # Mothers who were purged from the roster take their service calls with them.
    purged = settings.accept_roster_change and past.roster and len(roster.ids) < drift.SHRINK * past.roster["rows"]
    for loss in continuity.losses(people.history, people.calls, week, settings) if live else []:
        if settings.accept_feed_gap or purged:
            warnings.append(f"In {loss}. The run went on.")
        else:
            problems.append(f"{loss}. If that cannot be done, go on with --accept-feed-gap")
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
    if settings.accept_roster_change:
        warnings += [f"Roster: {change}. The run went on." for change in changes]
    else:
        problems += [
            f"{of_roster.origin}: {change}. Mend it, or go on with --accept-roster-change" for change in changes
        ]
    counts = np.bincount(reason, minlength=len(Reason)).tolist()
    if not counts[0]:
        why = ", ".join(f"{n:,} {kind.text}" for kind, n in zip(Reason, counts, strict=True) if n)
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
        called=contact.called,
        reached=contact.reached,
        missed=contact.missed,
        listed=past.listed,
        awaited=contact.awaited,
        eligible=eligibility.eligible_weeks(roster, week, active, contact, settings),
    )
    facts = {
        "reasons": {kind.text: count for kind, count in zip(Reason, counts, strict=True)},
        "warnings": warnings + notes,
        "roster": drift.profile(roster, int(enrolled.sum())),
        "earlier_lists": past.versions,
        "missing_lists": list(map(str, continuity.missing_lists(people.history, people.calls, week, settings))),
        "hold_files": list(people.ledger.entries),
        "fingerprints": {
            "beneficiaries": _roster_digest(roster),
            "calls": digest([observed, log.engaged, log.brief, log.long, log.two_days, log.four_days, log.weekend]),
            "interventions": digest([contact.called, contact.reached, contact.missed, contact.awaited]),
            "eligibility": digest([reason]),
            "earlier_lists": digest([past.listed]),
        },
    }
    return Cohort(
        week,
        roster,
        log,
        past.draws,
        log.state,
        enrolled,
        reason == Reason.NONE,
        reason,
        standing.follow_up,
        contact.rests_after_call,
        facts,
    )


def with_calls_made(cohort: Cohort, people: People) -> Cohort:
    """For a backfill's report alone: the service calls that were really made in the week."""
    attempts, next_week = people.calls.attempts, cohort.week + timedelta(7)
    kinds = (attempts.dialled, attempts.reached)
    made = (
        np.array([resting.weeks_of(attempts, rows, attempts.days, len(cohort.state), next_week) for rows in kinds]) & 1
        == 1
    )
    fingerprints = cohort.facts["fingerprints"] | {"calls_made": digest([made])}
    return replace(cohort, calls_made=made, facts=cohort.facts | {"fingerprints": fingerprints})
