"""The keys of the `cluster` section that only Kubernetes uses."""

from scalewatch.model.fields import Section


class Kubernetes(Section):
    image: str | None = None
    """The pods' image. `{commit}` stands for the commit, where an image is built for each."""
