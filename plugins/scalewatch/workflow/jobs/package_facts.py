"""Adds to a launch's record which packages it was given, and which requirements it did not meet."""

import json
from contextlib import suppress
from functools import lru_cache, partial

from packaging.utils import canonicalize_name

from scalewatch.model.errors import ScalewatchError
from scalewatch.model.records import Measurement
from scalewatch.model.revision import pins_of
from scalewatch.packages.declared import USUAL_FILES, Declared, read_declared
from scalewatch.probe.driver.packages import OTHER_PYTHON
from scalewatch.probe.installed import INSTALLED_VERSIONS
from scalewatch.results.environments import PACKAGE, PINS, UNMET, Facts
from scalewatch.workflow.jobs.cluster_python import forget_python
from scalewatch.workflow.jobs.job_folder import packages_of
from scalewatch.workflow.jobs.revisions import revision_of
from scalewatch.workflow.runs.run import Run


def with_package_facts(run: Run, row: Measurement, environment: Facts) -> Facts:
    """Completes the environment of the launch that `row` belongs to."""
    facts, revision = dict(environment), revision_of(run, row.commit)
    installed = facts.pop(INSTALLED_VERSIONS, None)
    if python := facts.pop(OTHER_PYTHON, None):
        forget_python(run, row.variant, python)
    if packages := packages_of(run, revision, row.variant):
        given = {PACKAGE + each.name: each.version for each in packages.releases}
        facts = {k: v for k, v in facts.items() if canonicalize_name(k) not in given} | given
        facts[PINS] = " ".join(pins_of(packages.versions))
    if (
        installed
        and revision.commit
        and revision.packages is None
        and _runs_the_jobs_python(run, row)
    ):
        declared = _declared(run, revision.commit)
        if unmet := declared.unmet(json.loads(installed), facts["python"]):
            facts[UNMET] = "; ".join(unmet)
    return facts


def _runs_the_jobs_python(run: Run, row: Measurement) -> bool:
    command = run.study.benchmark(row.benchmark).command
    is_python = not command or command[0] in ("python", "python3", "{python}")
    return is_python and not run.study.variant(row.variant).wrapper


@lru_cache(maxsize=16)  # A job has many launches of each commit.
def _declared(run: Run, commit: str) -> Declared:
    assert run.study.source
    path = run.study.source.requirements or USUAL_FILES[0]
    with suppress(ScalewatchError):  # Without the key, a broken file is no reason to lose results.
        return read_declared(partial(run.mirror.text, commit), path) or Declared()
    return Declared()
