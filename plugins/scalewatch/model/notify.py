"""The study file's `notify` section."""

from scalewatch.model.fields import Section


class Notify(Section):
    pass
