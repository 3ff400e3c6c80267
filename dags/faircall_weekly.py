"""### Faircall: this week's call list

Runs on Mondays at 05:30 in the programme's time zone, and writes `OUT/weeks/<Monday>/`.
Settings come from `FAIRCALL_*` variables, or from the file that `FAIRCALL_CONFIG` names.

| connection, all optional | gives |
| --- | --- |
| `faircall_data` (Postgres or MySQL) | the database, in place of the setting `data` |
| `faircall_storage` (AWS) | keys for S3, with `endpoint_url` in its extra |
| `faircall_alerts` (HTTP) | a webhook, which is sent `{"text": ...}` when a task fails for good |

#### When a run fails

The last error in the failed task's log names the cause. Nothing is published until every stage passes.

| task | cause | do |
| --- | --- | --- |
| extract | a file, row or column is wrong | Mend it, and clear the task. |
| extract | last week's log has a gap | Load it and clear the task, or trigger with *Accept a feed gap*. |
| extract | the roster changed suddenly | Check the export. If it is right, trigger with *Accept a roster change*. |
| extract | past service calls or lists have vanished | Put them back, and clear the task. |
| audit | the week is held | Read its report. Trigger with the budget that it gives, or raise `kl_threshold`. |
| any | the database or storage is down | It retries three times. Then clear the task or, in a replay, extract. |
| any | a setting changed midway | Clear extract and everything downstream. |

Running a published week again changes nothing, unless you tick *Replace*, or *Top up* with a larger budget.

#### Past weeks

Trigger with a week and *Backfill* ticked, or use `airflow backfill create` while the DAG is unpaused. Outside
India, give its dates your UTC offset. Replays go to `OUT/backfill/`, and nobody dials them. A scheduled run that
starts after its week has ended is a replay too. Unpausing the DAG runs the current week at once.
"""

import hashlib
import json
import logging
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from airflow.sdk import Asset, Connection, CronTriggerTimetable, Param, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from scheduler import config
from scheduler.errors import Held, InputError

if TYPE_CHECKING:
    from scheduler.stages import Run

logger = logging.getLogger(__name__)
CALL_LIST = Asset("faircall_call_list")


class Plan(TypedDict):
    """What extract settles for the later tasks. It is an XCom, so it holds nothing secret or personal."""

    week: str
    backfill: bool
    replace: bool
    top_up: NotRequired[bool]
    name: str
    options: dict[str, Any]
    folder: NotRequired[str]


def _connection(name: str) -> Connection | None:
    with suppress(AirflowNotFoundException):
        return Connection.get(name)
    return None


def _settings(options: dict[str, Any]) -> config.Settings:
    secrets: dict[str, Any] = {}
    if db := _connection("faircall_data"):
        user = ":".join(quote(part, safe="") for part in (db.login or "", db.password or ""))
        port = f":{db.port}" if db.port else ""
        secrets["data"] = f"{db.conn_type}://{user}@{db.host}{port}/{db.schema}?{urlencode(db.extra_dejson)}"
    if s3 := _connection("faircall_storage"):
        extra = s3.extra_dejson
        keys = {"key": s3.login, "secret": s3.password, "token": extra.get("aws_session_token")}
        secrets["storage_options"] = {
            k: v for k, v in (keys | {"endpoint_url": extra.get("endpoint_url")}).items() if v
        }
    return config.load(**options, **secrets)


@contextmanager
def _no_retry() -> Iterator[None]:
    """Trying again cannot mend bad input or pass a held audit."""
    try:
        yield
    except (InputError, Held) as error:
        raise AirflowFailException(str(error)) from None


def _run(plan: Plan) -> "Run":
    from scheduler.stages import Run

    week = date.fromisoformat(plan["week"])
    return Run(
        _settings(plan["options"]), week, plan["backfill"], plan["replace"], plan["name"], plan.get("top_up", False)
    )


def _abandon_replay(context: Any) -> None:
    """A live run keeps its stages, so that clearing the failed task resumes it. A replay leaves nothing."""
    plan = context["ti"].xcom_pull(task_ids="extract")
    if plan and plan["backfill"]:
        _run(plan).abandon()


def _stage(name: str, plan: Plan) -> Plan:
    from scheduler import stages

    with _no_retry():
        run = _run(plan)
        stages.perform_stage(name, run)
    plan["folder"] = str(run.target.folder)
    return plan


def _alert(context: Any) -> None:
    text = f"Faircall's {context['ti'].task_id} failed in {context['run_id']}: {context.get('exception')}"
    logger.error("%s\nThe DAG's docs say what to do.", text)
    if hook := _connection("faircall_alerts"):
        base = hook.host if "://" in str(hook.host) else f"{hook.schema or 'https'}://{hook.host}"
        url = f"{base}{f':{hook.port}' if hook.port else ''}{hook.password or ''}"
        request = urllib.request.Request(url, json.dumps({"text": text}).encode(), {"Content-Type": "application/json"})
        urllib.request.urlopen(request, timeout=20).close()


def _timezone() -> str:
    try:
        return config.load(fallback={"data": "unset", "budget": 1}).timezone
    except InputError:  # the run must still start, so that it fails where somebody is told
        return config.Settings.model_fields["timezone"].default


@dag(
    dag_id="faircall_weekly",
    # In India this is midnight UTC, so a backfill's bare dates include both of their Mondays.
    schedule=CronTriggerTimetable("30 5 * * 1", timezone=_timezone(), run_immediately=True),
    catchup=False,
    doc_md=__doc__,
    tags=["faircall"],
    default_args={"retries": 3, "retry_delay": timedelta(minutes=1), "on_failure_callback": [_alert, _abandon_replay]},
    params={
        "week": Param(
            None, "Any day of it. Blank means the run's own.", type=["null", "string"], format="date", title="Week"
        ),
        "budget": Param(
            None, "Service calls. Blank means the setting.", type=["null", "integer"], minimum=1, title="Budget"
        ),
        "backfill": Param(False, "Replay the week. Nobody dials a replay.", type="boolean", title="Backfill"),
        "replace": Param(False, "Publish the week again, keeping the old version.", type="boolean", title="Replace"),
        "top_up": Param(False, "Add to the published list, up to the budget.", type="boolean", title="Top up"),
        "accept_feed_gap": Param(False, type="boolean", title="Accept a feed gap"),
        "accept_roster_change": Param(False, type="boolean", title="Accept a roster change"),
    },
)
def faircall_weekly() -> None:
    @task(multiple_outputs=False)
    def extract() -> Plan:
        """Settles the week once, so that every later task and retry agrees."""
        from scheduler.records.days import monday

        context: Any = get_current_context()
        params, run = context["params"], context["dag_run"]
        options = {name: params[name] or None for name in ("budget", "accept_feed_gap", "accept_roster_change")}
        with _no_retry():
            settings = _settings(options)
        moment = (run.logical_date or run.run_after).astimezone(ZoneInfo(settings.timezone))
        week = monday(date.fromisoformat(params["week"]) if params["week"] else moment.date())
        late = run.run_type == "scheduled" and week < monday(settings.today())
        backfill = params["backfill"] or run.run_type == "backfill" or late
        name = f"{'replay' if backfill else 'live'}-{hashlib.sha256(run.run_id.encode()).hexdigest()[:12]}"
        plan = Plan(week=str(week), backfill=backfill, replace=params["replace"], name=name, options=options)
        plan["top_up"] = params["top_up"]
        return _stage("extract", plan)

    @task(outlets=[CALL_LIST])
    def announce(plan: Plan) -> None:
        if plan["backfill"]:
            raise AirflowSkipException("A replay is not a list to dial.")
        get_current_context()["outlet_events"][CALL_LIST].extra = {"week": plan["week"], "folder": plan["folder"]}

    plan: Any = extract()
    for stage in ("predict", "allocate", "audit", "publish"):
        plan = task(task_id=stage, multiple_outputs=False)(_stage)(stage, plan)
    announce(plan)


faircall_weekly()
