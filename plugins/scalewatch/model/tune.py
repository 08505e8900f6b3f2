"""The study file's `tune` section."""

from scalewatch.model.fields import Section


class Tune(Section):
    pass
