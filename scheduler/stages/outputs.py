"""Fills a week's files from what the stages found. store/formats.py describes each."""

from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.cohort.eligibility import Standing
from scheduler.cohort.people import People
from scheduler.cohort.published import names_of
from scheduler.records import bits
from scheduler.records.days import NEVER
from scheduler.records.holds import FollowUp
from scheduler.records.ids import find
from scheduler.records.reasons import Reason
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.report import weekly
from scheduler.report.comparison import WEEKS
from scheduler.stages.revision import corrected
from scheduler.stages.run import Run
from scheduler.stages.topping_up import Contents, topped_up
from scheduler.stages.trial_files import trial_files
from scheduler.store import formats, sheet
from scheduler.store.formats import Change, Files, Provenance, Summary, encoded
from scheduler.store.history import ever_listed
from scheduler.store.versions import Kind, Version, Week

UNLISTED_KEPT = 10  # in draw.parquet, for each mother listed


def earlier_summaries(run: Run) -> list[Summary]:
    """Of the lists that the report's first screen covers, in the versions that the run read."""
    if run.backfill:
        return []
    since = run.week - timedelta(weeks=WEEKS)
    return [
        Version(Week.at(run.settings, Kind.LIVE, day).folder, number).get(formats.SUMMARY)
        for day, number in sorted(run.get(Cohort).findings.earlier_lists.items())
        if day > since
    ]


def _change(before: pd.DataFrame, after: pd.DataFrame, top_up: bool) -> Change:
    kept = int(after["user_id"].isin(before["user_id"]).sum())
    return Change(
        by="top-up" if top_up else "replacement",
        dropped=len(before) - kept,
        added=len(after) - kept,
        corrected=corrected(before, after),
    )


def verdict_files(summary: Summary) -> Files:
    report = {formats.REPORT: weekly.render(summary)}
    return report | encoded(formats.AUDIT, summary.audit) | encoded(formats.SUMMARY, summary)


def follow_up_file(follow_up: list[FollowUp]) -> Files:
    rows = [(entry.user_id, entry.reason) for entry in follow_up]
    return encoded(formats.FOLLOW_UP, pd.DataFrame(rows, columns=formats.FOLLOW_UP.columns, dtype="str"))


def held_files(summary: Summary, standing: Standing) -> Files:
    """Of a week that the audit holds."""
    return verdict_files(summary) | (follow_up_file(standing.follow_up) if standing.follow_up else {})


def list_files(call_list: pd.DataFrame, week: date, dialled: Iterable[str]) -> Files:
    """`dialled` are the ids that callers have got to already, from an earlier version."""
    marked = sheet.with_dialled_marked(call_list, dialled)
    books = {f"{formats.SHEETS}/{name}": hers for name, hers in sheet.by_caller(marked).items()}
    books[formats.WORKBOOK] = marked
    return encoded(formats.CALL_LIST, call_list) | {name: sheet.to_xlsx(rows, week) for name, rows in books.items()}


def _scores(cohort: Cohort, forecast: Forecast, allocation: Allocation) -> pd.DataFrame:
    rank = np.zeros(len(forecast.index), np.int32)
    rank[allocation.order] = np.arange(1, len(allocation.order) + 1)
    reasons = pd.Index([reason.text for reason in Reason])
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
            "reason": pd.Categorical.from_codes(cohort.reason[cohort.enrolled], reasons),
            "must_call": cohort.must_call[cohort.enrolled],
        },
        copy=False,
    )


def _draw(scores: pd.DataFrame, cohort: Cohort, rng: np.random.Generator) -> pd.DataFrame:
    """The listed and a weighted sample of the others, so that later weeks need not read every score."""
    chance = scores["probability"].to_numpy()
    listed = scores["selected"].to_numpy()
    # Half of the sample follows the chances, and half is even.
    even_chance = listed.sum() / scores["eligible"].sum()
    rate = np.where(listed, 1, UNLISTED_KEPT / 2 * (chance + even_chance)).clip(0, 1)
    kept = (cohort.eligible & ~cohort.undrawn)[cohort.enrolled] & (rng.random(len(rate)) < rate)
    return pd.DataFrame(
        {
            "user_id": scores["user_id"][kept],
            "listed": listed[kept],
            "chance": chance[kept],
            "mass": 1 / rate[kept],
            "registered": cohort.roster.registered[cohort.enrolled][kept],
        }
    )


def with_undrawn(draw: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Adds mothers who were on some version of the list without this draw. They rest, but no estimate counts them."""
    others = ids[~ids.isin(draw["user_id"][draw["listed"]])]
    undrawn = pd.DataFrame({"user_id": others, "listed": True, "chance": 0.0, "mass": 0.0, "registered": NEVER})
    return pd.concat([draw[~draw["user_id"].isin(others)], undrawn])


def _called(people: People, week: date) -> pd.DataFrame:
    """The service calls after which mothers are still resting, in case their rows vanish from the inputs."""
    called = people.standing(week).contact.rests_after_call
    rest_weeks = people.settings.rest_weeks
    resting = np.flatnonzero(bits.in_last(called, rest_weeks))
    mothers, ago = np.nonzero(bits.unpack(called[resting], rest_weeks))
    weeks = pd.Series([week - timedelta(weeks=back + 1) for back in ago.tolist()], dtype=object)
    return pd.DataFrame({"user_id": people.roster.ids.iloc[resting[mothers]].array, "week": weeks})


def _contents(run: Run, people: People) -> Contents:
    cohort = run.get(Cohort)
    forecast = run.get(Forecast)
    allocation = run.get(Allocation)
    scores = _scores(cohort, forecast, allocation)
    return Contents(
        scores=scores,
        draw=_draw(scores, cohort, cohort.rng(run.settings.seed, "record")),
        summary=run.get(Summary),
        others={
            **encoded(formats.CALLED, _called(people, run.week)),
            **follow_up_file(people.standing(run.week).follow_up),
            formats.MODEL: forecast.model,
            **trial_files(people, cohort, forecast, allocation),
        },
    )


def _call_list(run: Run, people: People, scores: pd.DataFrame, before: pd.DataFrame | None) -> pd.DataFrame:
    allocation = run.get(Allocation)
    listed = scores.iloc[allocation.order]
    callers = names_of(allocation.callers, listed["user_id"], people.tables.callers, before)
    call_list = sheet.call_list(people.roster, find(people.roster.ids, listed["user_id"]), callers)
    return call_list.assign(rank=listed["rank"].to_numpy())


def week_files(run: Run, people: People, replaced: Version | None) -> Files:
    contents = _contents(run, people)
    if replaced and run.top_up:
        contents = topped_up(contents, replaced)
    before = replaced.get(formats.CALL_LIST) if replaced else None
    call_list = _call_list(run, people, contents.scores, before)
    draw = with_undrawn(contents.draw, call_list["user_id"])
    summary = contents.summary
    if replaced and before is not None:
        draw = with_undrawn(draw, ever_listed(replaced))
        summary = summary.model_copy(update={"change": _change(before, call_list, run.top_up)})
    if run.backfill:  # nobody dials it
        lists = encoded(formats.CALL_LIST, call_list.filter([*formats.CALL_LIST.columns, "caller"]))
    else:
        dialled = people.roster.ids[people.dialled_since(run.week)] if replaced else ()
        lists = list_files(call_list, run.week, dialled)
    tables = encoded(formats.SCORES, contents.scores) | encoded(formats.DRAW, draw)
    return verdict_files(summary) | tables | contents.others | lists


def provenance(run: Run, summary: Summary) -> Provenance:
    return Provenance(
        week=run.week,
        backfill=run.backfill,
        settings=run.settings.as_used(summary.model.past_calls).public(),
        inputs=summary.fingerprints,
        learner=summary.model.learner,
    )
