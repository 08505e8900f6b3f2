"""Taking a study's report to where its `publish` section says."""

from pathlib import Path

from scalewatch.model.home import Home
from scalewatch.report.branch import push_to_branch
from scalewatch.report.folder import SiteFolder
from scalewatch.report.site import copy_study, write_site
from scalewatch.study.publish import Publish
from scalewatch.study.study import Study


def publish(home: Home, study: Study) -> Path:
    """Update the home's report and the study's targets, and return the home's first page.

    A target receives this study alone: the home's other studies may be private.
    """
    index = write_site(home, home.report, keep_unchanged=True)
    source, targets = SiteFolder(home.report), study.publish or Publish()
    if targets.folder and targets.folder != home.report.resolve():
        target = SiteFolder(targets.folder)
        with target.lock():
            copy_study(source, target, study.name)
    if targets.git:
        push_to_branch(targets.git, lambda root: copy_study(source, SiteFolder(root), study.name))
    return index
