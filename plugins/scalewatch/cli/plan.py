"""`scalewatch plan`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import Benchmarks, Nodes, StudyPath, Variants


def plan(
    study: StudyPath,
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    variants: Variants = None,
    scripts: Annotated[bool, typer.Option("--scripts", help="Show the batch scripts.")] = False,
) -> None:
    """List the jobs and cases without running them."""
    from scalewatch.model.home import Home
    from scalewatch.model.placement import counted
    from scalewatch.study.file import load_study
    from scalewatch.study.program_checks import placeholder_doubts
    from scalewatch.workflow.measure.cost import cost_of
    from scalewatch.workflow.measure.preview import script_of
    from scalewatch.workflow.runs.checks import check_placements_live
    from scalewatch.workflow.runs.plan import plan_study
    from scalewatch.workflow.runs.shipped_files import find_files

    home, study_file = Home.find(), load_study(study).under(variants)
    check_placements_live(home, study_file, benchmarks or (), nodes or ())
    find_files(study_file, home)
    for location, doubt in placeholder_doubts(study_file.study, study_file.folder):
        typer.echo(f"warning: {study_file.problem(location, doubt)}", err=True)
    jobs = plan_study(study_file.study, benchmarks or (), nodes or (), variants=variants or ())
    lines = []
    for job in jobs:
        lines += [job.label, *(f"  {case.label}" for case in job.cases), ""]
        lines += [script_of(home, study_file.study, job)] if scripts else []
    cases = sum(len(job.cases) for job in jobs)
    names = dict.fromkeys(study_file.study.cluster_of(job.placement.variant).name for job in jobs)
    where = f"on cluster{'s' * (len(names) > 1)} {', '.join(names)}"
    lines.append(f"{counted(len(jobs), 'job')} with {counted(cases, 'case')} {where}")
    lines += cost_of(home, study_file.study, jobs)
    if tune := study_file.study.tune:
        from scalewatch.workflow.tune.space import check_tuning

        space = counted(len(check_tuning(study_file)), "configuration")
        lines.append(f"`scalewatch tune` searches {space} of {tune.benchmark}")
    typer.echo("\n".join(lines))
