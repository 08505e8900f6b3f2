"""Launches the same cases under two variants, in turn in one allocation where they can."""

from collections.abc import Sequence
from dataclasses import replace

from scalewatch.model.errors import InputError
from scalewatch.model.placement import Placement
from scalewatch.model.records import Purpose
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.launches import Measuring, launch
from scalewatch.workflow.runs.checks import check_placements
from scalewatch.workflow.runs.plan import PlannedLaunch, alternate, plan_study, shared_with
from scalewatch.workflow.runs.run import Run

# Each launch gets these anew. All other keys shape the allocation.
_OF_A_LAUNCH = {"env", "setup", "launcher", "python", "max_builds_size"}


def for_comparison(
    study_file: StudyFile, base: str, judged: str, benchmarks: Sequence[str], nodes: Sequence[int]
) -> StudyFile:
    """Narrows a study to the judged variant. Refuses two that have no case in common."""
    study = study_file.under([base, judged]).study
    check_placements(study_file.under([base]), benchmarks, nodes)
    if not shared_with(study, plan_study(study, benchmarks, nodes, variants=[judged]), base):
        raise InputError(f"variants {base} and {judged} have no case at a placement in common")
    return study_file.under([judged])


def why_apart(study: Study, placement: Placement, base: str) -> str | None:
    """Says why the placement's variant cannot share an allocation with `base`, if it cannot."""
    old, new = (study.cluster_for(placement.under(name)) for name in (base, placement.variant))
    if old.name != new.name:
        return f"they run on the clusters {old.name} and {new.name}"
    if not new.runs_in_folders:
        return f"each needs pods of its own on {new.title}"
    before, after = (each.model_dump(exclude=_OF_A_LAUNCH) for each in (old, new))
    differing = sorted(key for key in before | after if before.get(key) != after.get(key))
    return f"their jobs differ in {', '.join(differing)}" if differing else None


def launch_beside(
    run: Run,
    name: str,
    placement: Placement,
    launches: Sequence[PlannedLaunch],
    base: str,
    *,
    pairs: int,
    purpose: Purpose,
    share: float = 1.0,
) -> Measuring:
    """Makes each launch that many times, and as often under `base`, whose rows are `reference`."""
    both = alternate(launches, lambda each: replace(each, variant=base, reference=True), pairs)
    if not why_apart(run.study, placement, base):
        return (yield from launch(run, name, placement, both, purpose, share=share))
    old, new = ([each for each in both if each.reference is side] for side in (True, False))
    rows = yield from launch(
        run, f"{name}-base", placement.under(base), old, purpose, share=share / 2
    )
    return rows + (yield from launch(run, name, placement, new, purpose, share=share))
