"""Narrows a study to the two variants that are compared."""

from collections.abc import Sequence

from scalewatch.model.errors import InputError
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.checks import check_placements
from scalewatch.workflow.runs.plan import plan_study, shared_with


def for_comparison(
    study_file: StudyFile, base: str, judged: str, benchmarks: Sequence[str], nodes: Sequence[int]
) -> StudyFile:
    """Narrows a study to the judged variant. Refuses two that have no case in common."""
    study = study_file.under([base, judged]).study
    check_placements(study_file.under([base]), benchmarks, nodes)
    if not shared_with(study, plan_study(study, benchmarks, nodes, variants=[judged]), base):
        raise InputError(f"variants {base} and {judged} have no case at a placement in common")
    return study_file.under([judged])
