"""Turns revisions into the names that orders carry, and back."""

from pydantic import TypeAdapter

from scalewatch.model.revision import INSTALLED, Revision, hash_of, is_commit, is_working_tree
from scalewatch.probe.files import write_atomically
from scalewatch.workflow.runs.run import Run


def named(run: Run, revision: Revision) -> str:
    """Returns the name by which the run can build and launch the revision."""
    file = run.files.revision(revision.name)
    if not is_commit(revision.name) and not file.exists():
        write_atomically(file, TypeAdapter(Revision).dump_json(revision).decode())
    return revision.name


def revision_of(run: Run, name: str | None) -> Revision:
    if name is None or name == INSTALLED:
        return Revision(None)
    if is_commit(name) or is_working_tree(name):
        return Revision(hash_of(name), is_working_tree=is_working_tree(name))
    return TypeAdapter(Revision).validate_json(run.files.revision(name).read_bytes())
