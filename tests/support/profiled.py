"""Real programs under the profiler. Each spins for a fixed processor time, whatever the load."""

import subprocess

from scalewatch.probe.profiles import read_profile

LIBRARY = """
import time

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(cell for cell in range(1000))

class Grid:
    def __init__(self):
        self.big = 7 ** 200_000

    def square(self):
        return self.big * self.big

    def rest(self):
        time.sleep(0.03)

def step(grid):
    grid.square()
    spin(0.03)
    grid.rest()
"""


def profiles(job):
    cases = job.run()
    assert [case.error for case in cases] == [None] * len(cases)
    return [read_profile(job.results(), number) for number in range(len(cases))]


def seconds(profile, activity, function):
    """Each rank's."""
    found = [s for site, s in profile.sites.items() if site[:2] == (activity, function)]
    return found[0] if found else [0] * profile.ranks


def main_stack(profile, activity, function):
    own = [stack for stack in profile.stacks if stack.site[:2] == (activity, function)]
    return max(own, key=profile.stacks.get)


def compiled(job, compiler, name, source, *flags):
    file = job.write(name, source)
    subprocess.run([compiler, *flags, name, "-o", "solver"], cwd=file.parent, check=True)
    return job
