"""### Faircall: this week's call list

`faircall_weekly` runs on Mondays at 05:30 in the programme's time zone, and writes `OUT/weeks/<Monday>/`.
`faircall_recheck` runs every day at 07:00, and withdraws anyone who must no longer be phoned. Unpause both.
Settings come from `FAIRCALL_*` variables, or from the file that `FAIRCALL_CONFIG` names.

Each version of the current week's list updates the asset `faircall_call_list` once, with its `week`, `version` and
`folder`. A weekly run, a recheck and an erasure end with *announce*, even after a failure. It announces each version
that is new, whichever command made it, and is skipped if there is none.

Name the connections that you use in the setting `connections`. Those must exist, and no other is asked for.

| connection | gives |
| --- | --- |
| `faircall_data` (Postgres or MySQL) | the database, in place of the setting `data` |
| `faircall_storage` (AWS) | the identity, region and endpoint for S3 |
| `faircall_alerts` (HTTP) | a webhook, sent `{"text": ...}` if a task fails for good or a clinician is needed |

#### When a run fails

The failed task's log ends with the cause and the remedy. Nothing is published until every stage passes.

| task | cause | do |
| --- | --- | --- |
| extract | a file, row or column is wrong | Mend it, and clear the task. |
| extract | last week's log has a gap | Load it and clear the task, or trigger with *Accept a feed gap*. |
| extract | the roster changed suddenly | Check the export. If it is right, trigger with *Accept a roster change*. |
| extract | past service calls or lists have vanished | Put them back, and clear the task. |
| audit | the audit blocks the week | Trigger with the *Budget* or *KL threshold* that its log gives. |
| publish | another command changed the week first | Look at that list. If you still want yours, clear the task. |
| recheck | the inputs look broken | Mothers whom they exclude are still withdrawn. Mend them, and clear the task. |
| any | the database or storage is down | It retries three times. Then clear the task. |
| any | a setting changed midway | Clear extract and everything downstream. |

Running a published week again only rechecks it, unless you tick *Replace*, or *Top up* with a larger budget.
Leave *Logical Date* as it is. A run with a future one waits, and fails after a day. It blocks no other run.

#### Erasing mothers

Under *Admin*, *Variables*, add the variable `faircall_forget_secret`, with their ids separated by commas. Then trigger
`faircall_forget`. It deletes the variable when it has ended well. Airflow hides the value of a variable with such a
name, so no id stays in its logs or its database, unless in your backups of that.

#### The evaluation

Trigger `faircall_evaluate`. Its log ends with the place of the report.

#### Past weeks

Trigger with a *Week* and *Replay* ticked, or use Airflow's *Backfill* while the DAG is unpaused. Outside India, give
its dates your UTC offset. Replays go to `OUT/backfill/`, and nobody dials them. A scheduled run that starts after its
week has ended is a replay too. A backfill that reaches the current week makes that week's live list, from the settings
alone. Unpausing the DAG runs the current week at once.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import (
    Asset,
    AssetAlias,
    Connection,
    CronTriggerTimetable,
    Param,
    Variable,
    dag,
    get_current_context,
    task,
)
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from scheduler import config
from scheduler.errors import BlockedByAudit, ConcurrentChange, FaircallError, InputError
from scheduler.orchestration import connections, mysql, plans
from scheduler.orchestration.plans import Plan, Trigger
from scheduler.orchestration.wording import cause_for_an_alert, form_wording
from scheduler.remedies import in_words

if TYPE_CHECKING:
    from scheduler.stages import Result, Run

logger = logging.getLogger(__name__)
CALL_LIST = Asset("faircall_call_list")
# A task updates an asset only once, unless it does so through an alias.
FURTHER_VERSIONS = AssetAlias("faircall_further_versions")
ALERT_SECONDS = 20
TO_FORGET = "faircall_forget_secret"  # an Airflow variable. Its name ends in "secret", so its value is hidden


def _connection(name: str) -> Connection:
    try:
        return Connection.get(name)
    except AirflowNotFoundException:  # Airflow says so for a secrets backend that is down, too
        raise FaircallError(f"connection {name}: it does not exist, or the secrets backend failed") from None


def _database_url(connection: Connection) -> str:
    """Return the URL of a Postgres or MySQL connection, with its password."""
    from sqlalchemy import URL

    if connection.conn_type in ("mysql", "mariadb"):
        login = (connection.login, connection.password, connection.host, connection.port, connection.schema)
        url = URL.create("mysql", *login, query=mysql.query(connection.extra_dejson))
    elif connection.conn_type in ("postgres", "postgresql"):
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        hook = PostgresHook(connection.conn_id, connection=connection)
        extra = connection.extra_dejson.items()
        url = hook.sqlalchemy_url.update_query_dict(
            {k: str(v) for k, v in extra if k not in hook.ignored_extra_options}
        )
    else:
        raise InputError(f"connection {connection.conn_id}: its type must be Postgres or MySQL")
    return url.render_as_string(hide_password=False)


def _s3_options(connection: Connection) -> dict[str, Any]:
    """Return the storage options for S3 that an AWS connection gives."""
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    hook = S3Hook(connection.conn_id)
    keys = hook.get_credentials(hook.region_name)
    client = {"region_name": hook.region_name, "verify": hook.verify}
    options = {
        "key": keys.access_key,
        "secret": keys.secret_key,
        "token": keys.token,
        "endpoint_url": hook.conn_config.get_service_endpoint_url("s3"),
        "client_kwargs": {name: value for name, value in client.items() if value is not None},
        "config_kwargs": connection.extra_dejson.get("config_kwargs"),
    }
    return {name: value for name, value in options.items() if value}


def _settings(options: dict[str, Any], **fallback: Any) -> config.Settings:
    """Load the settings with the form's `options` and the connections. `fallback` has values for missing settings."""
    stated = config.load(None, {"data": "unset"} | fallback, **options)
    data = _database_url(_connection("faircall_data")) if connections.is_in_use("faircall_data", stated) else None
    settings = config.load(None, fallback, **options, data=data)
    if connections.is_in_use("faircall_storage", settings):
        settings = connections.with_s3(settings, _s3_options(_connection("faircall_storage")))
    connections.check_database_not_lost(settings)
    return settings


@contextmanager
def _as_airflow_errors() -> Iterator[None]:
    """Reword Faircall's errors for Airflow's screens, and prevent retries that cannot help.

    A retry cannot fix bad input, a week that the audit blocks, or a change that another command made first.
    """
    try:
        yield
    except (InputError, BlockedByAudit, ConcurrentChange) as error:
        raise AirflowFailException(in_words(error.lines, form_wording)) from None
    except FaircallError as error:
        raise FaircallError(in_words(error.lines, form_wording)) from None


def _skip(reason: str) -> NoReturn:
    logger.info("%s", reason)  # Airflow's own line says only that the task was skipped
    raise AirflowSkipException(reason)


def _trigger(context: Any) -> Trigger:
    run = context["dag_run"]
    return Trigger(run_id=run.run_id, kind=run.run_type, moment=run.logical_date or run.run_after)


def _run(plan: Plan) -> "Run":
    from scheduler.stages import Run

    week = date.fromisoformat(plan["week"])
    return Run(_settings(plan["options"]), week, plan["backfill"], plan["replace"], plan["name"], plan["top_up"])


def _stage(name: str, plan: Plan) -> Plan | str:
    """Run one stage. Return the plan for the next stage or, after the last stage, a description of the week."""
    from scheduler import stages

    with _as_airflow_errors():
        result = stages.perform_stage(name, _run(plan))
        if not result:
            return plan
        account = f"{result}\n{result.describe(form_wording)}"
        _ask_for_a_clinician(result)
    logger.info("%s", account)
    return account


def _abandon_replay(context: Any) -> None:
    """Remove the stored records of a failed replay. A live run keeps them, so that clearing the task resumes it."""
    plan = context["ti"].xcom_pull(task_ids="extract")
    if plan and plan["backfill"]:
        _run(plan).abandon()


def _failure_message(context: Any) -> str:
    """Return which task failed, and why."""
    cause = cause_for_an_alert(context.get("exception"), AirflowFailException)
    return f"Faircall's {context['ti'].task_id} failed in {context['run_id']}: {cause}"


def _webhook() -> Connection | None:
    """Return the connection for alerts. If the settings do not list the connections, use it if it can be found.

    This connection is looked up anyway, because a lost alert is worse than a failed lookup, and no list depends on it.
    """
    if connections.is_in_use("faircall_alerts", SETTINGS):
        return _connection("faircall_alerts")
    if not connections.are_listed(SETTINGS):
        with suppress(Exception):  # each secrets backend has its own error for a name that it does not have
            return Connection.get("faircall_alerts")
    return None


def _send(text: str) -> None:
    if connection := _webhook():
        from airflow.providers.http.hooks.http import HttpHook

        secret_path = None if connection.login else connection.password
        hook = HttpHook("POST", connection.conn_id)
        hook.run(secret_path, json={"text": text}, extra_options={"timeout": ALERT_SECONDS})


def _alert(context: Any) -> None:
    _send(_failure_message(context))


def _ask_for_a_clinician(result: "Result") -> None:
    """Tell the webhook how many mothers need a clinician. The list is already published, so a failure only warns."""
    for line in result.clinician_alert_lines():
        try:
            _send(f"Faircall: {line}")
        except Exception as error:  # its message may hold the webhook's secret
            logger.warning("The webhook was not told (%s): %s", type(error).__name__, line)


def _log_failure(context: Any) -> None:
    logger.info("::endgroup::")  # otherwise Airflow's screen folds the next lines into "Post Execute"
    logger.error("%s", _failure_message(context).replace(": ", ":\n", 1).replace(". ", ".\n"))


def _parsing_settings() -> config.Settings:
    """Return the settings that are used while Airflow parses this file, or defaults if they are invalid."""
    unset = {"data": "unset", "budget": 1}
    try:
        return config.load(fallback=unset)
    except InputError:  # the DAG must still load, so that the run fails and sends an alert
        return config.Settings.model_construct(None, **unset, connections=("faircall_alerts",))


def _field(title: str, description: str, kind: str, **limits: Any) -> Param:
    """Return a field of the trigger form. `kind` is its JSON schema type."""
    if kind == "boolean":
        return Param(False, description, type=kind, title=title)
    return Param(None, description, type=["null", kind], title=title, **limits)


SETTINGS = _parsing_settings()
FORM = {
    "week": _field("Week", "Any day of it. Blank means the run's own.", "string", format="date"),
    "budget": _field("Budget", "Service calls. Blank means the setting.", "integer", minimum=1),
    "visit_budget": _field("Visit budget", "Home visits. Blank means the setting.", "integer", minimum=1),
    "kl_threshold": _field("KL threshold", "The audit's limit. Blank means the setting.", "number", minimum=0),
    "second_kl_threshold": _field("Second KL threshold", "The same, for the second attribute.", "number", minimum=0),
    "backfill": _field("Replay", "Replay the week. Nobody dials a replay.", "boolean"),
    "replace": _field("Replace", "Publish the week again, keeping the old version.", "boolean"),
    "top_up": _field("Top up", "Add to the published list, up to the budget.", "boolean"),
    "accept_feed_gap": _field("Accept a feed gap", "Go on though last week's call log looks broken.", "boolean"),
    "accept_roster_change": _field("Accept a roster change", "Go on though the roster changed suddenly.", "boolean"),
}
if not SETTINGS.second_attribute:
    del FORM["second_kl_threshold"]
if not SETTINGS.visit_budget:
    del FORM["visit_budget"]
COMMON: dict[str, Any] = {
    "catchup": False,
    "doc_md": __doc__,
    "tags": ["faircall"],
    # A run with a future logical date counts as active while it waits. It must not keep a recheck from running.
    "max_active_runs": 1000,
    "dagrun_timeout": timedelta(days=1),
    "default_args": {
        "retries": 3,
        "retry_delay": timedelta(minutes=1),
        "execution_timeout": timedelta(hours=2),
        "max_active_tis_per_dag": 1,  # so runs take turns, in a backfill too
        "show_return_value_in_logs": False,
        "multiple_outputs": False,
        "on_failure_callback": [_alert, _abandon_replay, _log_failure],
    },
}


@task(inlets=[CALL_LIST], outlets=[CALL_LIST, FURTHER_VERSIONS], trigger_rule="all_done")
def announce(after: str) -> None:
    """Announce each new version of this week's list. `after` is the id of the task before this one.

    It runs after a failure too, since a task that failed may have made a version to withdraw a mother.
    """
    from scheduler.orchestration import announcing

    context = get_current_context()
    if account := context["ti"].xcom_pull(task_ids=after):
        logger.info("%s", account)
    earlier = (event.extra or {} for event in context["inlet_events"][CALL_LIST])
    try:
        news = announcing.claim_new_events(
            _settings({}, budget=1), earlier, f"{context['ti'].dag_id} {context['run_id']}"
        )
    except InputError:
        _skip("Nothing is announced, since the settings cannot be used. An earlier task has said why.")
    if not news:
        _skip("Nothing is announced. This week has no new version.")
    first, *further = news
    context["outlet_events"][CALL_LIST].extra = first
    for event in further:
        context["outlet_events"][FURTHER_VERSIONS].add(CALL_LIST, extra=event)
    for event in news:
        logger.info("Announced version %s of the week of %s.", event["version"], event["week"])


def _end_with(last: Any) -> None:
    """Add the final tasks after the task `last`: announce, and one that fails the run if `last` has failed."""
    last >> announce(last.operator.task_id)
    last >> EmptyOperator(task_id="sound")  # a run is red only if one of its last tasks is


# In India this is midnight UTC, so a backfill's bare dates include both of their Mondays.
@dag(
    schedule=CronTriggerTimetable("30 5 * * 1", timezone=SETTINGS.timezone, run_immediately=True), params=FORM, **COMMON
)
def faircall_weekly() -> None:
    """Define the weekly DAG, with a task for each of the five stages."""

    @task
    def extract() -> Plan | str:
        """Decide the week once, so that every later task and retry agrees, and run the first stage."""
        context = get_current_context()
        with _as_airflow_errors():
            settings = _settings(plans.options(context["params"]))
        return _stage("extract", plans.plan(_trigger(context), context["params"], settings))

    previous: Any = extract()
    for stage in ("predict", "allocate", "audit", "publish"):
        previous = task(task_id=stage)(_stage)(stage, previous)
    _end_with(previous)


@dag(
    schedule=CronTriggerTimetable("0 7 * * *", timezone=SETTINGS.timezone),
    params={"accept_roster_change": FORM["accept_roster_change"]},
    **COMMON,
)
def faircall_recheck() -> None:
    """Define the daily DAG that rechecks the current week's list."""

    @task
    def recheck() -> str:
        from scheduler import stages

        context = get_current_context()
        with _as_airflow_errors():
            settings = _settings(plans.options(context["params"]), budget=1)
            run = stages.Run(settings, _trigger(context).week(settings), recheck_only=True)
            if not run.target.newest():
                _skip(f"The week of {run.week} has no list to recheck.")
            result = stages.perform(run)
            account = in_words(result.recheck_lines(), form_wording)
            _ask_for_a_clinician(result)
        logger.info("%s", account)
        return account

    _end_with(recheck())


@dag(schedule=None, is_paused_upon_creation=False, **COMMON)
def faircall_forget() -> None:
    """Define the DAG that erases the mothers whose ids are in the variable TO_FORGET."""

    @task
    def forget() -> str:
        from scheduler.stages.forget import forget

        with _as_airflow_errors():
            typed = Variable.get(TO_FORGET, "")
            user_ids = re.findall(r"[^,\s][^,\n]*", typed)
            if not user_ids:
                raise InputError(f"Put the ids in the variable {TO_FORGET}, under Admin, and trigger this DAG again.")
            account = forget(_settings({}, budget=1), user_ids).describe(form_wording)
        if Variable.get(TO_FORGET, "") == typed:  # otherwise someone has added an id meanwhile
            Variable.delete(TO_FORGET)
        logger.info("%s", account)
        return account

    _end_with(forget())


@dag(schedule=None, is_paused_upon_creation=False, params={name: FORM[name] for name in ("week", "budget")}, **COMMON)
def faircall_evaluate() -> None:
    """Define the DAG that writes the evaluation report."""

    @task
    def evaluate() -> None:
        from scheduler.evaluation.evaluate import evaluate

        context = get_current_context()
        with _as_airflow_errors():
            settings = _settings(plans.options(context["params"]))
            week = plans.plan(_trigger(context), context["params"], settings)["week"]
            logger.info("%s", evaluate(settings, date.fromisoformat(week)))

    evaluate()


faircall_weekly()
faircall_recheck()
faircall_forget()
faircall_evaluate()
