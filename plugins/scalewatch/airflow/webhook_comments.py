"""The commands that maintainers write in a pull request's comments."""

import re
import shlex
from dataclasses import dataclass, replace

from scalewatch.airflow.webhook_events import Commented, Ignored
from scalewatch.airflow.webhook_rules import WantedRun, branch_refusal, user_refusal
from scalewatch.model.errors import InputError
from scalewatch.model.names import digest
from scalewatch.notify.channels import forge_channels
from scalewatch.notify.forges import ForgeApi, GitHubApi
from scalewatch.notify.markup import Markdown
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.checks import check_placements

USAGE = "`/scalewatch [explain] [BENCHMARK ...] [nodes=1,4]`"
_COMMAND = re.compile(r"\s*/scalewatch(?:[ \t]+(.*))?(?:\r?\n|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Command:
    benchmarks: tuple[str, ...] = ()
    nodes: tuple[int, ...] = ()
    explain: bool = False


def obey(comment: Commented, study_file: StudyFile) -> WantedRun | Ignored:
    """Decides on a comment. Only those who may write to the repository get a run or a reply."""
    study, line = study_file.study, _COMMAND.match(comment.text)
    assert study.source and study.webhook
    if not line:
        return Ignored("the comment does not begin with /scalewatch")
    if refusal := user_refusal(comment.user, study.webhook, by_bot=comment.by_bot):
        return refusal
    channel = next((each for each in forge_channels(study) if each.name == comment.forge), None)
    if not channel:
        return Ignored(f"commands need notify.{comment.forge}, whose token checks who wrote them")
    with channel.connect(study) as api:
        if not api.may_write(comment.user, comment.user_id):
            return Ignored(f"{comment.user} may not write to {api.project.path}")
        try:
            command = parse_command(line[1] or "")
            check_placements(study_file, command.benchmarks, command.nodes)
            head, branch = _head_and_branch(comment, api)
            if refusal := branch_refusal(branch, comment.default_branch, study.source):
                raise InputError(refusal.reason)
        except InputError as error:
            # A study file's faults name its path on this machine.
            cause = str(error).replace(f"{study_file.path.parent}/", "")
            reply = f"Nothing was run: {Markdown().literal(cause)}.\n\nThe command is {USAGE}.\n"
            marker = f"<!-- scalewatch reply {digest(study.name, comment.id)} -->"
            api.write_comment(comment.number, marker, reply)
            return Ignored(cause)
    return WantedRun(head, comment.number, comment.id, **vars(command))


def parse_command(text: str) -> Command:
    """Reads what follows `/scalewatch`."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError("a quotation mark is not closed") from None
    command = Command(explain=words[:1] == ["explain"])
    for word in words[command.explain :]:
        if counts := re.fullmatch(r"nodes=([0-9]{1,9}(?:,[0-9]{1,9})*)", word):
            command = replace(command, nodes=(*command.nodes, *map(int, counts[1].split(","))))
        elif word.startswith("nodes="):
            raise InputError(f'"{word}" does not list node counts')
        else:
            command = replace(command, benchmarks=(*command.benchmarks, word))
    return command


def _head_and_branch(comment: Commented, api: ForgeApi) -> tuple[str, str]:
    """Returns the head when the comment was written, and the branch that it is meant for."""
    if comment.head and comment.branch:
        return comment.head, comment.branch
    # The payload does not name the head, so today's counts only if it cannot have moved since.
    # A commit's own dates prove nothing, as its author chooses them.
    assert isinstance(api, GitHubApi) and comment.written_at and comment.last_change
    pull = api.pull_request(comment.number)
    pushed_since = pull.pushed_at is not None and pull.pushed_at >= comment.written_at
    if pushed_since or pull.changed_at > comment.last_change:
        raise InputError(
            "the pull request may have changed since the comment was written. "
            "Look at its newest commit, then comment again"
        )
    return pull.head, pull.branch
