"""Extract, predict, allocate, audit, publish: what the command line and the DAG both call."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from scheduler.cohort import eligibility, extraction
from scheduler.cohort.eligibility import Reason
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import FaircallError, Held, InputError
from scheduler.fairness.audit import audit as audit_list
from scheduler.fairness.standard import standards
from scheduler.records.days import monday
from scheduler.records.ids import find
from scheduler.records.week import Cohort
from scheduler.report import index, summary
from scheduler.sources import inputs
from scheduler.stages import handover, outputs, upkeep
from scheduler.store import history, sheet
from scheduler.store.folder import Folder
from scheduler.store.versions import BACKFILL, LIVE, Week

logger = logging.getLogger(__name__)


@dataclass
class Run:
    """One attempt at one week. With a `name`, each stage's result is stored, for the next process to find."""

    settings: Settings
    week: date
    backfill: bool = False
    replace: bool = False
    name: str | None = None
    results: dict[str, Any] = field(default_factory=dict)
    news: str = ""  # what publish did

    def __post_init__(self) -> None:
        self.week = monday(self.week.date() if isinstance(self.week, datetime) else self.week)

    @property
    def target(self) -> Week:
        return Week.at(self.settings, BACKFILL if self.backfill else LIVE, self.week)

    @property
    def work(self) -> Folder:
        return Folder.at(self.settings.out, self.settings) / upkeep.WORK

    def put(self, stage: str, result: Any) -> None:
        self.results[stage] = result
        if self.name:
            if isinstance(result, Cohort):  # phone numbers are read again at publishing
                result = replace(result, roster=replace(result.roster, numbers=result.roster.numbers[:0]), follow_up=[])
            handover.save(self.work / f"{self.week}-{self.name}", stage, result)

    def get(self, stage: str) -> Any:
        if stage not in self.results:
            self.results[stage] = handover.load(self.work / f"{self.week}-{self.name}", stage)
        return self.results[stage]

    def pending(self) -> bool:
        """False if extract found nothing to do."""
        start = self.get("start")
        if changed := [
            name for name, value in self.settings.deciding().items() if start["settings"].get(name) != value
        ]:
            raise InputError(f"setting {changed[0]} has changed since this run began; run the week again from extract")
        return start["version"] > 0


def _refuse_stale(run: Run, versions: dict[date, int]) -> None:
    if not run.backfill and (newest := max(versions, default=run.week)) > run.week:
        raise InputError(
            f"the week of {newest} is already published, so a list for {run.week} would never be dialled. "
            f"To replay it, use: faircall backfill --from {run.week} --to {run.week}"
        )


Loaded = tuple[inputs.Inputs, People]


def read(settings: Settings, first: date, last: date, warm: bool = False) -> Loaded:
    """With `warm`, torch is imported while the call log is read, since each takes seconds."""
    logger.info("Reading the inputs")
    data = inputs.read(settings, first, last, lambda: warm and import_module("scheduler.forecast.prediction"))
    return data, People.of(data.tables, settings, first, last)


def _look_over_published(run: Run) -> None:
    """Refuses another programme's list, and says if this one's needs a recheck. It stands even with no inputs."""
    try:
        tables, _ = inputs.read_what_can_be(run.settings)
    except FaircallError:
        if run.target.manifest()["settings"]["data"] == run.settings.public()["data"]:
            return
        raise
    people = People.of(tables, run.settings, run.week, run.week)
    rows = find(people.roster.ids, sheet.from_csv(run.target.read("call_list.csv"))["user_id"])
    if barred := int(((rows < 0) | (people.standing(run.week).reason[rows] != Reason.NONE)).sum()):
        logger.warning(
            "%d on the published list must no longer be phoned. Run faircall recheck before anyone dials.", barred
        )


def extract(run: Run, loaded: Loaded | None = None) -> None:
    upkeep.refuse_future(run.week, run.settings)
    if not loaded:
        upkeep.tidy(run.settings)
    version = run.target.version()
    done = version > 0 and not run.replace
    if done and not run.backfill:
        _look_over_published(run)
    else:
        _refuse_stale(run, history.published(run.settings))
        data, people = loaded or read(run.settings, run.week, run.week, warm=not run.name)
        if not run.backfill:
            people = people.record_holds()
        cohort = extraction.cohort(data, people, run.week, live=not run.backfill)
        if run.backfill:
            cohort = extraction.with_calls_made(cohort, people)
            # A replay was never dialled, so one that is out of date can safely be made again.
            stored = run.target.manifest(version) if done else {}
            same = stored.get("inputs") == cohort.facts["fingerprints"]
            done = same and run.settings.deciding().items() <= stored["settings"].items()
        if not done:
            run.put("extract", cohort)
    run.put("start", {"settings": run.settings.deciding(), "version": 0 if done else version + 1})


def predict(run: Run) -> None:
    if run.pending():
        logger.info("Fitting the model for the week of %s", run.week)
        from scheduler.forecast import prediction

        run.put("predict", prediction.predict(run.settings, run.get("extract")))


def allocate(run: Run) -> None:
    if run.pending():
        logger.info("Drawing the list")
        from scheduler.fairness import allocation

        with threadpool_limits(1, "blas"):  # its matrices are so small that threads only wait for each other
            run.put("allocate", allocation.allocate(run.settings, run.get("extract"), run.get("predict")))


def audit(run: Run) -> None:
    """Raises Held, once the report is written, if the list fails."""
    if not run.pending():
        return
    cohort, forecast, allocation = map(run.get, ("extract", "predict", "allocate"))
    fair = standards(run.settings, cohort, forecast.index)
    verdict = audit_list(fair, cohort.eligible[cohort.enrolled], allocation.order)
    facts = summary.build(run.settings, cohort, forecast, allocation, fair[0], verdict, run.backfill)
    if not verdict["passed"]:
        files = outputs.verdict_files(facts)
        follow_up = _people_now(run).standing(run.week).follow_up if run.name else cohort.follow_up
        if follow_up:
            files["follow_up.csv"] = outputs.follow_up_file(follow_up)
        folder = run.target.hold(files)
        index.refresh(run.settings)
        _clean_up(run)
        raise Held(f"The week of {run.week} is held. {allocation.facts['remedy']} See {folder}/report.html")
    run.put("audit", facts)


def _people_now(run: Run) -> People:
    people = People.of(inputs.read_tables(run.settings), run.settings, run.week, run.week)
    return people if run.backfill else people.record_holds()


def _current(run: Run, cohort: Cohort) -> Cohort | None:
    """The cohort with today's contact details, or None if what the list rests on has changed since extract."""
    versions = history.published(run.settings)
    _refuse_stale(run, versions)
    if not run.backfill and history.before(versions, run.week) != cohort.facts["earlier_lists"]:
        return None
    if not run.name:
        return cohort
    people, old = _people_now(run), cohort.roster
    standing = people.standing(run.week)
    listed = cohort.enrolled.nonzero()[0][run.get("allocate").order]
    rows = find(people.roster.ids, old.ids.iloc[listed])
    barred = (rows < 0) | (standing.reason[rows] != Reason.NONE) | eligibility.repeated(people.roster.numbers[rows])
    if barred.any() or len(standing.follow_up) != run.get("audit")["follow_up"]:
        return None
    contacts = people.roster.contacts.iloc[rows].set_axis(listed).reindex(old.ids.index)
    return replace(cohort, roster=replace(old, contacts=contacts), follow_up=standing.follow_up)


def abandon(run: Run) -> None:
    """Removes what this run's stages stored, which holds ids."""
    if run.name:
        run.work.remove(f"{run.week}-{run.name}")
        run.work.remove_if_empty()


def _clean_up(run: Run) -> None:
    """This run's stored stages, and those that failed runs left in earlier weeks."""
    for name in run.work.list():
        if not run.backfill and name.startswith("20") and "-live-" in name and name[:10] < str(run.week):
            run.work.remove(name)
    abandon(run)


def publish(run: Run) -> Folder:
    won = False
    # On a retry after the claim, the stored stages may be gone.
    retried = run.name and run.target.version() and f"{run.week}-{run.name}" not in run.work.list()
    if not retried and run.pending() and run.target.version() < run.get("start")["version"]:
        facts, cohort = run.get("audit"), _current(run, run.get("extract"))
        if cohort is None:
            logger.info("The roster or an earlier list changed during the run, so it starts again")
            again = Run(run.settings, run.week, run.backfill, run.replace)
            folder = complete(again)
            run.news = again.news
            _clean_up(run)
            return folder
        version, live = run.get("start")["version"], not run.backfill
        replaced = history.ever_listed(run.target, version - 1 if live else 0)
        files = outputs.week_files(run.settings, cohort, run.get("predict"), run.get("allocate"), live, replaced)
        details = {
            "week": str(run.week),
            "backfill": run.backfill,
            "settings": run.settings.public(),
            "inputs": cohort.facts["fingerprints"],
            "learner": facts["model"]["learner"],
        }
        won = run.target.publish(outputs.verdict_files(facts) | files, details, version)
    if won:
        run.news = f"Published version {run.target.version()} of the week of {run.week}."
    elif run.target.install():
        run.news = f"An earlier command was interrupted. Version {run.target.version()} of the list is now in place."
    else:
        run.news = f"The week of {run.week} was already published, and stands."
    logger.info(run.news)
    index.refresh(run.settings)
    _clean_up(run)
    return run.target.folder


def _leaving_nothing(stage: Callable[[Run], object]) -> Callable[[Run], object]:
    """Bad input ends a replay for good, so nothing waits for its stored stages."""

    def guarded(run: Run) -> object:
        try:
            return stage(run)
        except InputError:
            if run.backfill:
                abandon(run)
            raise

    return guarded


STAGES = {stage.__name__: _leaving_nothing(stage) for stage in (extract, predict, allocate, audit, publish)}


def complete(run: Run, loaded: Loaded | None = None) -> Folder:
    """Every stage, in this process. Returns the week's folder."""
    extract(run, loaded)
    for stage in (predict, allocate, audit):
        stage(run)
    return publish(run)


def backfill(settings: Settings, first: date, last: date, again: bool = False) -> Folder:
    """Replays each week from one reading of the inputs. A week that fails does not stop the others."""
    if first > last:
        raise InputError(f"--from {first} is after --to {last}")
    first, last = monday(first), monday(last)
    upkeep.refuse_future(last, settings)
    upkeep.tidy(settings)
    loaded, failures = read(settings, first, last, warm=True), list[FaircallError]()
    for days in range(0, (last - first).days + 1, 7):
        week = first + timedelta(days)
        try:
            complete(Run(settings, week, backfill=True, replace=again), loaded)
        except (InputError, Held) as error:
            failures.append(type(error)(f"{week}: {error}"))
    if failures:
        kind = Held if all(isinstance(failure, Held) for failure in failures) else InputError
        raise kind("\n".join(map(str, failures)))
    return Folder.at(settings.out, settings) / BACKFILL
