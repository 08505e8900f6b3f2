"""Taking a study's report to where its `publish` section says."""

from pathlib import Path

from scalewatch.model.home import Home
from scalewatch.model.study import Study
from scalewatch.report.branch import push_to_branch
from scalewatch.report.folder import SiteFolder
from scalewatch.report.site import copy_study, write_site


def publish(home: Home, study: Study) -> Path:
    """Update the home's report and the study's targets, and return the home's first page.

    A target receives this study alone: the home's other studies may be private.
    """
    index = write_site(home, home.report)
    if study.publish is None:
        return index
    source = SiteFolder(home.report)
    # Held throughout, so that a slow run cannot put an older report over a newer one.
    with source.lock():
        if study.publish.folder and study.publish.folder != home.report.resolve():
            target = SiteFolder(study.publish.folder)
            with target.lock():
                copy_study(source, target, study.name)
        if study.publish.git:
            push_to_branch(
                study.publish.git,
                lambda folder: copy_study(source, SiteFolder(folder), study.name),
            )
    return index
