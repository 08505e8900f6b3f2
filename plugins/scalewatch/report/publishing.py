"""Taking a study's report to where its `publish` section says."""

from pathlib import Path
from typing import Literal

from scalewatch.model.home import Home
from scalewatch.report.branch import push_to_branch
from scalewatch.report.folder import SiteFolder
from scalewatch.report.overwriting import StoredRuns, shown_history
from scalewatch.report.site import copy_study, write_site
from scalewatch.store.store import Store
from scalewatch.study.publish import Publish
from scalewatch.study.study import Study

OverHistory = Literal["never", "if none is lost", "always"]


def publish(home: Home, study: Study, over_history: OverHistory = "if none is lost") -> Path:
    """Update the home's report and the study's targets, and return the home's first page.

    A target receives this study alone: the home's other studies may be private.
    """
    runs = StoredRuns.of(Store(home), study.name)  # First, so that the site shows at least these.
    former = Store(home).former_names(study.name)
    index = write_site(home, home.report, keep_unchanged=True, study=study)
    source, targets = SiteFolder(home.report), study.publish or Publish()

    def update(target: SiteFolder) -> None:
        if over_history == "never" and shown_history(target, study.name):
            return
        if over_history != "always":
            for name in (study.name, *former):
                runs.check_covers(target, name)
        copy_study(source, target, study.name, sorted(runs.history), former)

    if targets.folder and targets.folder != home.report.resolve():
        folder = SiteFolder(targets.folder)
        with folder.lock():
            update(folder)
    if targets.git:
        push_to_branch(targets.git, lambda root: update(SiteFolder(root)))
    return index


def check_keeps_published(home: Home, out: Path) -> None:
    """Refuses to write the home's report over studies that other homes have published there."""
    site = SiteFolder(out)
    for part in site.manifest().parts:
        if part.history is not None:
            StoredRuns.of(Store(home), part.study).check_covers(site, part.study)
