"""Which events start a run of a study."""

from dataclasses import dataclass

from scalewatch.airflow.webhook_events import Ignored, Labelled, Pushed
from scalewatch.study.study import Source, Webhook


@dataclass(frozen=True)
class WantedRun:
    commit: str
    pull_request: int | None = None
    comment: int | None = None
    benchmarks: tuple[str, ...] = ()
    nodes: tuple[int, ...] = ()
    explain: bool = False

    @property
    def id(self) -> str:
        """Names the DAG run, alike for all events of a commit, so that Airflow keeps the first.

        Each comment has a run of its own.
        """
        if self.pull_request:
            suffix = f"-comment-{self.comment}" if self.comment else ""
            return f"pull-{self.pull_request}-{self.commit}{suffix}"
        return f"push-{self.commit}"

    @property
    def conf(self) -> dict[str, object]:
        asked = {
            "pull_request": self.pull_request,
            "benchmarks": list(self.benchmarks),
            "nodes": list(map(str, self.nodes)),
            "explain": self.explain,
        }
        return {"commit": self.commit, "webhook": True} | {k: v for k, v in asked.items() if v}


def decide(
    event: Pushed | Labelled | Ignored, source: Source, webhook: Webhook
) -> WantedRun | Ignored:
    if isinstance(event, Ignored):
        return event
    if refusal := branch_refusal(event.branch, event.default_branch, source):
        return refusal
    if isinstance(event, Pushed):
        return WantedRun(event.commit)
    if webhook.label.casefold() not in (label.casefold() for label in event.labels):
        return Ignored(f'only adding the label "{webhook.label}" starts a run')
    refusal = user_refusal(event.user, webhook, by_bot=event.by_bot)
    return refusal or WantedRun(event.commit, event.number)


def branch_refusal(branch: str, default_branch: str | None, source: Source) -> Ignored | None:
    # Asking git for the default branch would take too long. The run's first task does.
    followed = (source.branch or "").removeprefix("refs/heads/") or default_branch
    if not followed:
        return Ignored("the payload names no default branch; set source.branch in the study")
    if branch != followed:
        return Ignored(f"the study follows branch {followed}, not {branch}")
    return None


def user_refusal(user: str, webhook: Webhook, *, by_bot: bool) -> Ignored | None:
    if maintainers := {name.removeprefix("@").casefold() for name in webhook.maintainers}:
        listed = user.casefold() in maintainers
        return None if listed else Ignored(f"{user} is not in webhook.maintainers")
    # Bots act on what a pull request touches or says, which its author controls.
    if by_bot:
        return Ignored(f"{user} is a bot; list it in webhook.maintainers to trust it")
    return None
