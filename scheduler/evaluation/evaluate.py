"""`faircall evaluate`, from the inputs to its report."""

import logging
from datetime import date
from functools import partial

import numpy as np

from scheduler import progress
from scheduler.cohort import Reading
from scheduler.config import Settings
from scheduler.core.offpolicy import estimators
from scheduler.evaluation.choices import Choice, choice, variations, with_settled_budgets
from scheduler.evaluation.dry_run import DryRun
from scheduler.evaluation.policies import SHIPPED, TITLES, WEIGHTS
from scheduler.evaluation.replay import LogReplay, fit_fold
from scheduler.evaluation.rows import PolicyRow, TradeoffRow, to_csv
from scheduler.evaluation.trial_plans import POWER, TrialPlan, trial_plans
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.allocation import allocate
from scheduler.forecast.prediction import predict
from scheduler.forecast.scoring import one_thread, threads
from scheduler.report import index
from scheduler.report.evidence import AGAINST
from scheduler.report.pages import page
from scheduler.store.folder import Folder
from scheduler.store.formats import REPORT
from scheduler.store.versions import Kind, Week

logger = logging.getLogger(__name__)


def evaluate(settings: Settings, week: date) -> str:
    """Evaluate the programme as of `week`, write the report and its tables, and return a summary to print."""
    cohort = Reading(settings, week, week, with_times=False).cohort(week, live=False)
    logger.info("Fitting the model, on all the mothers and on each half")
    with one_thread(), threads() as pool:
        forecasting = pool.submit(predict, settings, cohort)
        halves = pool.map(partial(fit_fold, settings, cohort), (True, False))
        forecast = forecasting.result()
        pending_choices = [
            pool.submit(choice, settings, cohort, forecast, variation) for variation in variations(settings)
        ]
        weekly = WeeklyPolicy.from_run(settings, cohort, forecast, allocate(settings, cohort, forecast))
        choices = [row.result() for row in progress.steps(pending_choices, "Trying other settings")]
        logger.info("Replaying the log under other policies, and planning a trial")
        replay = LogReplay(cohort, halves, weekly)
        dry_run = DryRun(settings, cohort, forecast, weekly, replay.check_forecast())
        plans = trial_plans(dry_run, enrolled=int(cohort.enrolled.sum()))
        folder = _write(settings, week, replay, with_settled_budgets(choices, dry_run), plans)
    index.refresh(settings)
    lines = [str(plan) for plan in plans if plan.current]
    if settings.trial and any(plan.current and plan.weeks > settings.trial.weeks for plan in plans):
        lines.append(f"The trial in your settings lasts only {settings.trial.weeks}, so move its end.")
    return "\n".join([*lines, f"Report: {folder}/{REPORT}"])


def _write(settings: Settings, week: date, replay: LogReplay, options: list[Choice], plans: list[TrialPlan]) -> Folder:
    """Write the evaluation's tables and report, and return their folder."""
    kinds = np.unique(np.where(replay.data.stored[replay.data.acted], "stored", "estimated"))
    chances = " and ".join(kinds) or "none"
    policies = [
        PolicyRow(policy=policy, estimator=estimator, chances=chances, **vars(replay.figures(policy, estimator)))
        for policy in TITLES
        for estimator in estimators.ESTIMATORS
    ]
    tradeoff = [
        TradeoffRow(fairness=weight, predictive_loss=replay.predictive_loss(weight), **vars(replay.figures(weight)))
        for weight in WEIGHTS
    ]
    report = page(
        "evaluation.html",
        week=week,
        has_visits=bool(settings.visit_budget),
        weeks=len(np.unique(replay.data.ago)),
        horizon=replay.horizon,
        chances=chances,
        choices=options,
        plans=plans,
        power=POWER,
        comparisons=AGAINST,
        titles=TITLES,
        shipped=SHIPPED,
        policies=policies,
        tradeoff=tradeoff,
        estimator=estimators.DEFAULT,
        ticks=[(k, f"{weight:g}") for k, weight in enumerate(WEIGHTS)][::2],
    )
    folder = Week.at(settings, Kind.EVALUATION, week).folder
    folder.write("choices.csv", to_csv(options, Choice.COLUMNS))
    folder.write("trial_plans.csv", to_csv(plans, TrialPlan.COLUMNS))
    folder.write("policies.csv", to_csv(policies, PolicyRow.COLUMNS))
    folder.write("tradeoff.csv", to_csv(tradeoff, TradeoffRow.COLUMNS))
    folder.write(REPORT, report)
    return folder
