"""Sorts a range's measured commits into levels, however few launches each has."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.relative import Floats, Scale, centre, middle, point_noise

_ERRORS = 3
_NEIGHBOURS = 4
_NINE_IN_TEN = 1.3


class Levels:
    """Merges neighbouring commits, the most alike first, until all levels differ clearly.

    `values` are the launches by the commit's place. `least` is the smallest shift that matters,
    and without `noise` the commits' first launches give it.
    """

    def __init__(
        self, values: Mapping[int, Sequence[float]], noise: float | None, least: float, fewest: int
    ) -> None:
        self._values, self._least = values, least
        self.scale = Scale(np.concatenate(list(values.values())))
        self.commits = [[at] for at in sorted(values)]
        self.launches = [self.scale(np.array(values[at])) for at in sorted(values)]
        if noise is None:
            noise = point_noise(np.array([each[0] for each in self.launches]))
        self.sigma = max(noise, least / 10)
        self.centres = [centre(each, self.sigma) for each in self.launches]
        while len(self.commits) > fewest and (weakest := self._weakest()) is not None:
            self.commits[weakest] += self.commits.pop(weakest + 1)
            merged = np.concatenate(self.launches[weakest : weakest + 2])
            self.launches[weakest : weakest + 2] = [merged]
            self.centres[weakest : weakest + 2] = [centre(merged, self.sigma)]

    @property
    def smallest_step(self) -> float:
        """The shift that two neighbouring launches show nine times in ten."""
        return max(self._least, (_ERRORS + _NINE_IN_TEN) * math.sqrt(2) * self.sigma)

    def value(self, level: int) -> float:
        return middle(np.concatenate([self._values[at] for at in self.commits[level]]))

    def deviations(self) -> Floats:
        """Returns how far each launch lies from its level, unless it is that level's only one."""
        return np.concatenate([[], *(own - middle(own) for own in self.launches if len(own) > 1)])

    def local_deviations(self) -> Floats:
        """Returns how far each commit's first launch lies from those of the commits around it.

        Unlike `deviations`, it shows flips between two speeds that were taken for levels.
        """
        firsts = self.scale(np.array([self._values[at][0] for at in sorted(self._values)]))
        around = (firsts[max(0, n - _NEIGHBOURS) : n + _NEIGHBOURS + 1] for n in range(len(firsts)))
        return np.asarray(firsts - [middle(each) for each in around])

    def _weakest(self) -> int | None:
        counts = np.array([len(each) for each in self.launches])
        errors = self.sigma * np.sqrt(1 / counts[1:] + 1 / counts[:-1] + WANDER**2)
        strengths = np.abs(np.diff(self.centres)) / np.maximum(_ERRORS * errors, self._least)
        return int(strengths.argmin()) if strengths.min() < 1 else None
