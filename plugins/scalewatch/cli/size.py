"""`scalewatch size`."""

from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, NoReport, Variants, only, option


def size(
    study: Annotated[
        str, typer.Argument(metavar="STUDY", help="A study file, or the name of a stored study.")
    ],
    benchmarks: Benchmarks = None,
    variants: Variants = None,
    calls: Annotated[str, option("N", "How many the production run makes. Default: 1.")] = "1",
    efficiency: Annotated[str, option("SHARE", "The least to keep. Default: 70%.")] = "70%",
    within: Annotated[
        str | None, option("TIME", "Instead, the cheapest that ends in this time, such as 12h.")
    ] = None,
    measure_up_to: Annotated[
        int | None, option("NODES", "First double the nodes until efficiency falls short.", min=1)
    ] = None,
    out: Annotated[Path | None, option("FOLDER", "Write a proposal's scaling section.")] = None,
    as_json: AsJson = False,
    no_report: NoReport = False,
) -> None:
    """Say how many nodes to ask for, and what that costs."""
    from scalewatch.cli.running import run_command, show
    from scalewatch.model.errors import InputError
    from scalewatch.model.home import Home
    from scalewatch.report.tables import unknown_study
    from scalewatch.results.study import StudyResults
    from scalewatch.store.store import Store
    from scalewatch.study.file import load_study, names_a_file
    from scalewatch.workflow.size.ending import answer, sized_cases
    from scalewatch.workflow.size.kind import SIZE, SizeRequest

    chosen = only(benchmarks, None, variants)
    asked = SizeRequest.as_typed(calls, efficiency, within, up_to=measure_up_to, **chosen)
    store, study_file = Store(Home.find()), load_study(study) if names_a_file(study) else None
    if not study_file and (problem := unknown_study(store, study)):
        raise InputError(f"{study} is no study file, and {problem}")
    if measure_up_to and not study_file:
        raise InputError(f"measuring needs the file of study {study}, not its name")
    code = None
    if measure_up_to and study_file:
        code = run_command(study_file, SIZE, asked, report=not no_report, as_json=as_json)
    if code is None or out:
        results = StudyResults(store, study_file.study if study_file else study)
        cases = sized_cases(results, asked)
        if code is None:
            show(ending := answer(cases), as_json=as_json)
            code = ending.exit_code
        if out and cases:
            from scalewatch.report.proposal import write_proposal

            written = write_proposal(results, cases, out.expanduser())
            typer.echo(f"Wrote {' and '.join(map(str, written))}", err=as_json)
    raise typer.Exit(code)
