"""Turns a draw into a draft of a first list, a replacement or a top-up, allowing for the calls already made."""

from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort import fingerprints
from scheduler.cohort.people import People
from scheduler.config.tables import FROM_THE_LOG
from scheduler.errors import InputError
from scheduler.records.arrays import EnrolledRows, Flags, Positions
from scheduler.records.days import NEVER, day_number
from scheduler.records.ids import find
from scheduler.records.summary import Change, Summary
from scheduler.records.team import NOBODY, Kept
from scheduler.records.times import Texts
from scheduler.records.trial import Comparison
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.review import for_callers
from scheduler.stages import recheck_draft
from scheduler.stages.draft import Draft, with_undrawn
from scheduler.stages.run import Run
from scheduler.store import formats
from scheduler.store.formats import Provenance
from scheduler.store.history import version_numbers
from scheduler.store.versions import Version
from scheduler.trial import entrants, follow_up

UNLISTED_KEPT = 10  # about this many unlisted mothers go into draw.parquet for each listed one


def list_to_top_up(run: Run, people: People, newest: Version | None) -> Draft | None:
    """Return the list that a top-up adds to: the `newest` version after a recheck. None if the run is no top-up.

    Raise InputError if the inputs look broken.
    """
    if not (run.top_up and newest):
        return None
    old = Draft.stored(newest).with_budget(run.settings.budget)
    if faults := recheck_draft.faults(old, people):
        raise InputError(*faults)
    return recheck_draft.revise(old, people, trusted=True).draft


def kept(run: Run, people: People, added_to: Draft | None) -> Kept:
    """Return what the week already has: the calls made and, in a top-up, the list that is `added_to`."""
    roster = people.roster
    made = people.calls_made(run.week)
    has_registered_again = (roster.registered >= day_number(run.week)) & (roster.registered != NEVER)
    dialled = made.flags(len(roster.ids), from_list=True) & ~has_registered_again
    dialled[people.erased_rows] = False
    staying = np.empty(0, np.int64)
    callers = made.callers
    passed_over = people.phoned(run.week)
    if added_to:
        listed = added_to.listed(people)
        staying = listed.mothers
        dialled[staying] = False
        callers = np.append(callers, listed.callers[~np.isin(staying, made.mothers)])
        passed_over |= people.listed_or_phoned(run.week) & ~people.eligibility(run.week).must_call
        passed_over |= roster.phones.sharing_with(staying)
    return Kept(mothers=np.append(staying, np.flatnonzero(dialled)), callers=callers, passed_over=passed_over)


def _is_outdated(run: Run, cohort: Cohort, people: People, added_to: Draft | None) -> bool:
    """Return whether the erasures, requests, earlier lists or calls that the draw used have changed since extract."""
    findings = cohort.findings
    requests = fingerprints.fingerprint_optional_tables(people, run.week).get("must_call")
    if findings.erasure_files != people.erasures.journal.names or findings.fingerprints.get("must_call") != requests:
        return True
    if run.backfill:
        return False
    if findings.earlier_lists != version_numbers(people.history.versions, before=run.week):
        return True
    kept_today = kept(run, people, added_to)
    same_mothers = (
        cohort.roster.ids.iloc[cohort.kept.mothers].tolist() == people.roster.ids.iloc[kept_today.mothers].tolist()
    )
    return not same_mothers or len(kept_today.callers) != len(cohort.kept.callers)


def _as_categorical(texts: Texts, mothers: Flags) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(texts.codes[mothers], pd.Index(texts.names))


def _scores(cohort: Cohort, forecast: Forecast, allocation: Allocation, new: EnrolledRows) -> pd.DataFrame:
    """Return the table of scores, with only the `new` mothers listed, in that order."""
    rank = np.zeros(len(forecast.index), np.int32)
    rank[new] = np.arange(1, len(new) + 1)
    income = cohort.roster.income
    blank = Texts(np.zeros(len(cohort.enrolled), np.int8), [""])
    return pd.DataFrame(
        {
            "user_id": cohort.enrolled_ids,
            "eligible": cohort.eligible[cohort.enrolled],
            "state": cohort.state[cohort.enrolled].astype(np.int8),
            "p_engage_no_call": forecast.no_call,
            "p_engage_call": forecast.call,
            "index": forecast.index,
            "probability": allocation.chances,
            "selected": rank > 0,
            "drawn": rank > 0,  # stays as it is when a recheck changes `selected`
            "rank": rank,
            "reason": pd.Categorical.from_codes(cohort.reason[cohort.enrolled], recheck_draft.REASON_TEXTS),
            "must_call": cohort.must_call[cohort.enrolled],
            "dialled": False,
            "income": pd.Categorical.from_codes(income.codes[cohort.enrolled], pd.Index(income.names)),
            "habit": cohort.log.habit[cohort.enrolled].astype(np.float32),
            "call_back": cohort.call_back[cohort.enrolled],
            **{name: _as_categorical(cohort.hints.get(name, blank), cohort.enrolled) for name in FROM_THE_LOG},
        },
        copy=False,
    )


def _with_kept(scores: pd.DataFrame, rows: EnrolledRows, earlier: Draft | None, tops_up: bool) -> pd.DataFrame:
    """Return the scores with the `earlier` version's values for the mothers who are kept, who are at these `rows`."""
    is_kept = np.isin(np.arange(len(scores)), rows)
    scores = scores.assign(probability=np.where(is_kept, 0.0, scores["probability"]))
    if not earlier:
        return scores
    earlier_scores = earlier.scores.set_index("user_id").reindex(scores["user_id"])
    scores["must_call"] |= is_kept & earlier_scores["must_call"].eq(True).to_numpy()
    if not tops_up:
        return scores
    # Mothers who stay keep their ranks. The chances stay those of the first draw, which the added ones were not in.
    rank = earlier_scores["rank"].fillna(0).to_numpy(np.int32)
    rank = np.where(scores["selected"], scores["rank"] + rank.max(), rank)
    return scores.assign(
        probability=earlier_scores["probability"].fillna(0).to_numpy(),
        drawn=earlier_scores["drawn"].eq(True).to_numpy(),
        rank=rank,
        selected=rank > 0,
    )


def _draw(scores: pd.DataFrame, cohort: Cohort, rng: np.random.Generator) -> pd.DataFrame:
    """Return the listed mothers and a weighted sample of the others, so that later weeks need not read every score."""
    chance = scores["probability"].to_numpy()
    listed = scores["selected"].to_numpy()
    # Half of the sample is in proportion to the chances, and half is uniform.
    even_chance = listed.sum() / scores["eligible"].sum()
    rate = np.where(listed, 1, UNLISTED_KEPT / 2 * (chance + even_chance)).clip(0, 1)
    sampled = (cohort.eligible & ~cohort.placed_before_draw)[cohort.enrolled] & (rng.random(len(rate)) < rate)
    return pd.DataFrame(
        {
            "user_id": scores["user_id"][sampled],
            "listed": listed[sampled],
            "chance": chance[sampled],
            "mass": 1 / rate[sampled],
            "registered": cohort.roster.registered[cohort.enrolled][sampled],
            "income": scores["income"][sampled].astype("str").where(listed[sampled], ""),
        }
    )


def _entrants(
    run: Run, cohort: Cohort, people: People, scores: pd.DataFrame, earlier: Draft | None
) -> pd.DataFrame | None:
    """Return the trial's entrants, including those of this draw, or None if no trial is running."""
    trial = cohort.findings.trial
    running = follow_up.running(people.history.versions, run.week, run.settings) if trial else None
    if not (trial and running):
        return None
    on_list = people.eligibility(run.week).contact.on_list
    tables = [running.followed(run.week, people.history.numbering, on_list, cohort.roster.ids, cohort.log.engaged)]
    if earlier and earlier.entrants is not None and earlier.summary.trial and earlier.summary.trial.name == trial.name:
        tables.append(earlier.entrants)
    if cohort.arms:
        tables.append(entrants.of_draw(scores, run.settings, cohort, run.get(Forecast), run.get(Allocation)))
    return entrants.joined(*tables)


def _for_staff(cohort: Cohort) -> pd.DataFrame | None:
    """Return the mothers from whom staff choose, if a trial compares Faircall with staff."""
    if cohort.arms and cohort.findings.trial and cohort.findings.trial.compare is Comparison.STAFF:
        return cohort.roster.ids[cohort.arms.candidates].to_frame("user_id")
    return None


def _call_list(
    new: pd.DataFrame, callers: Positions, people: People, week: date, added_to: Draft | None
) -> pd.DataFrame:
    """Return the call list: the rows of `added_to`, if any, and then the mothers whose scores are `new`."""
    names = None
    if people.callers:  # a caller who has left since extract gets no name, and the draft is then refused
        names = [people.callers.names[k] if NOBODY < k < len(people.callers.names) else "" for k in callers]
    call_list = for_callers.call_list(people, week, find(people.roster.ids, new["user_id"]), new, names)
    call_list = call_list.assign(rank=new["rank"].to_numpy(), user_id=new["user_id"].array)
    return pd.concat([added_to.call_list, call_list], ignore_index=True).fillna("") if added_to else call_list


def _change(before: pd.DataFrame, after: pd.DataFrame, tops_up: bool) -> Change:
    """Return how the call list `after` differs from the one `before`."""
    staying = int(after["user_id"].isin(before["user_id"]).sum())
    return Change(
        by="top-up" if tops_up else "replacement",
        dropped=len(before) - staying,
        added=len(after) - staying,
        corrected=recheck_draft.corrected(before, after),
    )


def _provenance(run: Run, summary: Summary) -> Provenance:
    return Provenance(
        week=run.week,
        backfill=run.backfill,
        settings=run.settings.as_used(summary.model.past_calls).public(),
        inputs=summary.fingerprints,
        learner=summary.model.learner,
    )


def draft(run: Run, people: People, newest: Version | None, cohort: Cohort) -> Draft | None:
    """Return the run's draw as a draft, or None if it must be drawn again. `newest` is the week's last version."""
    newest = None if run.backfill else newest
    added_to = list_to_top_up(run, people, newest)
    if _is_outdated(run, cohort, people, added_to):
        return None
    forecast = run.get(Forecast)
    allocation = run.get(Allocation)
    earlier = added_to or (Draft.stored(newest) if newest else None)
    kept_rows, new = np.split(allocation.order, [len(cohort.kept.mothers)])

    scores = _scores(cohort, forecast, allocation, new)
    draw = added_to.draw if added_to else _draw(scores, cohort, cohort.rng(run.settings.seed, "record"))
    if len(kept_rows) or added_to:
        scores = _with_kept(scores, kept_rows, earlier, tops_up=added_to is not None)
        scores = recheck_draft.with_week_so_far(scores, people, run.week, trusted=True)
    if earlier:
        draw = with_undrawn(draw, earlier.draw[earlier.draw["listed"]])
    call_list = _call_list(scores.iloc[new], allocation.callers, people, run.week, added_to)

    withdrawn = added_to.withdrawn if added_to else formats.WITHDRAWN.empty()
    withdrawn = withdrawn[~withdrawn["user_id"].isin(call_list["user_id"])]
    summary = run.get(Summary)
    calls = len(cohort.kept.callers) + len(new)
    # A top-up of the other list leaves this one as it is, and staff keep their sheets.
    unchanged = added_to if added_to and added_to.same_list_as and not len(new) else None
    change = _change(newest.get(formats.CALL_LIST), call_list, added_to is not None) if newest else None
    updates = {
        "change": unchanged.summary.change if unchanged else change,
        "topped_up": added_to is not None,
        "withdrawn": len(withdrawn),
        "as_drawn": summary.audit if len(withdrawn) else None,
        "dialled_earlier": len(allocation.order) - len(call_list),
        "over_budget": max(0, calls - run.settings.budget),
    }
    drafted = Draft(
        provenance=_provenance(run, summary),
        summary=summary.model_copy(update=updates),
        call_list=unchanged.call_list if unchanged else call_list,
        scores=scores,
        draw=with_undrawn(draw, scores.iloc[allocation.order]),
        withdrawn=withdrawn,
        follow_up=formats.FOLLOW_UP.empty(),
        entrants=_entrants(run, cohort, people, scores, earlier),
        for_staff=_for_staff(cohort),
        model={formats.MODEL: forecast.model},
        same_list_as=unchanged.same_list_as if unchanged else None,
    )
    return drafted.with_side_lists(people, trusted=True)
