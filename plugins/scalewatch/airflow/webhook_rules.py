"""Which events start a run of a study."""

from dataclasses import dataclass

from scalewatch.airflow.webhook_events import Event, Ignored, Labelled, Pushed
from scalewatch.study.study import Source, Webhook


@dataclass(frozen=True)
class WantedRun:
    commit: str
    pull_request: int | None = None

    @property
    def id(self) -> str:
        """Names the DAG run, alike for all events of a commit, so that Airflow keeps the first."""
        if self.pull_request:
            return f"pull-{self.pull_request}-{self.commit}"
        return f"push-{self.commit}"

    @property
    def conf(self) -> dict[str, object]:
        pull_request = {"pull_request": self.pull_request} if self.pull_request else {}
        return {"commit": self.commit, "webhook": True, **pull_request}


def decide(event: Event, source: Source, webhook: Webhook) -> WantedRun | Ignored:
    if isinstance(event, Ignored):
        return event
    # Asking git for the default branch would take too long. The run's first task does.
    branch = (source.branch or "").removeprefix("refs/heads/") or event.default_branch
    if not branch:
        return Ignored("the payload names no default branch; set source.branch in the study")
    if event.branch != branch:
        return Ignored(f"the study follows branch {branch}, not {event.branch}")
    if isinstance(event, Pushed):
        return WantedRun(event.commit)
    return _label_refusal(event, webhook) or WantedRun(event.commit, event.number)


def _label_refusal(event: Labelled, webhook: Webhook) -> Ignored | None:
    if webhook.label.casefold() not in (label.casefold() for label in event.labels):
        return Ignored(f'only adding the label "{webhook.label}" starts a run')
    maintainers = {name.removeprefix("@").casefold() for name in webhook.maintainers}
    if maintainers:
        listed = event.user.casefold() in maintainers
        return None if listed else Ignored(f"{event.user} is not in webhook.maintainers")
    # Bots label by what a pull request touches, which its author controls.
    if event.by_bot:
        return Ignored(f"{event.user} is a bot; list it in webhook.maintainers to trust it")
    return None
