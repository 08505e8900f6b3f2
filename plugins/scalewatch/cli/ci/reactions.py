"""What each event of a CI service sets going. The steps are those of `run` and `bisect`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import typer

from scalewatch.cli.ci.events import CiJob, NothingToDo, OnBranch, OnPullRequest
from scalewatch.cli.ci.forge_access import (
    lend_token_to_git,
    repositories_of,
    request_pages_build,
    target_branch,
    with_jobs_forge,
)
from scalewatch.cli.running import complete
from scalewatch.cli.sync import fetching_and_pushing
from scalewatch.history.checkouts import Checkout
from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError, NothingDueError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.notify.markup import Markdown
from scalewatch.notify.message import run_markdown
from scalewatch.store.store import Store
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.judge.kind import HISTORY, PULL_REQUEST
from scalewatch.workflow.measure.kind import MeasureRequest
from scalewatch.workflow.pruning import remove_abandoned_homes
from scalewatch.workflow.pull_request_homes import new_home
from scalewatch.workflow.resuming import open_or_resume
from scalewatch.workflow.runs.run import Run, mirror_of
from scalewatch.workflow.sharing import SharedStudy


def react(study_file: StudyFile, job: CiJob) -> int:
    """Does what the job's event calls for, writes its summary, and returns the exit code."""
    lend_token_to_git(job, addresses=repositories_of(study_file.study))
    study_file = replace(study_file, study=with_jobs_forge(study_file.study, job))
    event, study = job.event, study_file.study
    followed = (study.source and study.source.branch) or job.default_branch
    followed = followed and followed.removeprefix("refs/heads/")
    try:
        if isinstance(event, NothingToDo):
            raise NothingDueError(event.reason)
        if isinstance(event, OnBranch) and followed and event.branch != followed:
            event = _as_merge_request(job, event, followed)
        if followed and event.branch not in (None, followed):
            raise NothingDueError(f"the study follows branch {followed}, not {event.branch}")
        if isinstance(event, OnPullRequest):
            return _compare(study_file, job, event)
        try:
            return _measure(study_file, job, event, followed)
        except typer.Exit:
            request_pages_build(study, job)
            raise
    except NothingDueError as reason:
        typer.echo(f"Nothing was measured: {reason}.")
        _summarize(job, f"scalewatch measured nothing: {Markdown().literal(str(reason))}.\n")
        return 0
    except ScalewatchError as error:
        _summarize(job, f"scalewatch stopped:\n\n{Markdown().quote(str(error).splitlines())}\n")
        raise


def _as_merge_request(job: CiJob, event: OnBranch, followed: str) -> OnBranch | OnPullRequest:
    """Takes a branch's pipeline for its open merge request, if it has one."""
    if not (event.merge_request and event.commit):
        return event
    number = event.merge_request
    branch = target_branch(job, number) or followed
    return OnPullRequest(number, branch, event.commit, f"refs/merge-requests/{number}/head", None)


def _measure(study_file: StudyFile, job: CiJob, event: OnBranch, branch: str | None) -> int:
    home, study = Home.find(), study_file.study
    if job.forge:
        _refuse_pushing_to_checkout(study)
    if job.forge and study.source and branch:
        study = _following(home, study, branch)
        study_file = replace(study_file, study=study)
    shared = SharedStudy.of(home, study)
    with fetching_and_pushing([shared] if shared else []):
        commit = event.commit if study.source else None
        request = MeasureRequest(commit=commit, occasion=event.occasion)
        run, _ = open_or_resume(home, study_file, HISTORY, request)
        raise typer.Exit(_complete(study_file, run, job, report=True))


def _compare(study_file: StudyFile, job: CiJob, event: OnPullRequest) -> int:
    study = study_file.study.model_copy(update={"store": None, "publish": None})
    study_file = replace(study_file, study=study)
    with _passing_home() as home:
        mirror = mirror_of(home, study)
        head, base = _head_of(mirror, event), _base_of(mirror, event)
        request = MeasureRequest(
            commit=head, base=base, occasion="merge", pull_request=event.number
        )
        run, _ = PULL_REQUEST.open(home, study_file, f"pull-{event.number}-{head[:10]}", request)
        return _complete(study_file, run, job, report=False)


def _complete(study_file: StudyFile, run: Run, job: CiJob, *, report: bool) -> int:
    code = complete(run, report=report, bisecting=study_file)
    _summarize(job, run_markdown(Store(run.home), run.study, run.id))
    return code


def _following(home: Home, study: Study, branch: str) -> Study:
    """Names the branch in the study, since a job's checkout is at one commit and has no default."""
    assert study.source
    source = study.source.model_copy(update={"branch": branch})
    mirror = Mirror(home, source)
    if not mirror.fetch_from_origin(f"refs/heads/{branch}"):
        mirror.update()
    try:
        mirror.head()
    except InputError:
        return study
    return study.model_copy(update={"source": source})


def _head_of(mirror: Mirror, event: OnPullRequest) -> str:
    with suppress(InputError):
        return mirror.resolve(event.head)
    if not mirror.fetch_from_origin(event.head_ref):
        mirror.fetch_pull_request(event.number)
    return mirror.resolve(event.head)


def _base_of(mirror: Mirror, event: OnPullRequest) -> str:
    """Returns today's commit of the base branch, or else the one that the event names."""
    if today := mirror.fetch_from_origin(f"refs/heads/{event.branch}"):
        return today
    if mirror.checkout and event.base:
        return mirror.resolve(event.base)
    return mirror.resolve(event.branch)


def _refuse_pushing_to_checkout(study: Study) -> None:
    if study.store and study.source:
        repository = study.store.git.repository
        if repository == study.source.repository and Checkout.at(repository):
            raise InputError(
                "store.git.repository is the job's own checkout, which would take the history "
                "with it when it goes; give the repository's URL"
            )


@contextmanager
def _passing_home() -> Iterator[Home]:
    """Gives a pull request a home of its own, and removes it and any that killed jobs have left."""
    usual = Home.find()
    remove_abandoned_homes(usual)
    try:
        with new_home(usual) as home:
            yield home
    finally:
        remove_abandoned_homes(usual)


def _summarize(job: CiJob, markdown: str) -> None:
    if job.summary:
        with job.summary.open("a", encoding="utf-8") as file:
            file.write(f"{markdown}\n")
