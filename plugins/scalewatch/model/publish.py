"""The study file's `publish` section."""

from scalewatch.model.fields import Section


class Publish(Section):
    pass
