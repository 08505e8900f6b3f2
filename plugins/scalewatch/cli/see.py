"""`scalewatch status`, `findings` and `log`."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, Nodes, StudyPath, Variants, option
from scalewatch.model.home import Home
from scalewatch.model.within import within_from_json
from scalewatch.model.wording import short


def status(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="Default: all of this home.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the runs under way, why their jobs wait, what is left, and the budget."""
    from scalewatch.cli.listings import status_lines
    from scalewatch.study.file import load_study
    from scalewatch.workflow.see.status import status_of

    found = status_of(Home.find(), load_study(study).study if study else None)
    typer.echo(_json(asdict(found)) if as_json else "\n".join(status_lines(found)))


def findings(
    study: StudyPath,
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that are recovered, accepted or only noted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the open findings, with their ids."""
    from scalewatch.cli.listings import finding_lines
    from scalewatch.results.study import StudyResults
    from scalewatch.store.store import Store
    from scalewatch.study.file import load_study

    results = StudyResults(Store(Home.find()), load_study(study).study)
    found = results.branch_findings if everything else results.open_findings
    if as_json:
        inside = ({"within": [e.public for e in within_from_json(f.within)]} for f in found)
        typer.echo(_json([asdict(f) | own for f, own in zip(found, inside, strict=True)]))
    else:
        typer.echo("\n".join(finding_lines(results, found)))


def log(
    study: StudyPath,
    benchmarks: Benchmarks = None,
    commit: Annotated[str | None, option("REF", "Default: the one measured last.")] = None,
    run: Annotated[str | None, option("ID", "Default: the last that matches.")] = None,
    nodes: Nodes = None,
    variants: Variants = None,
    build: Annotated[bool, typer.Option("--build", help="The build's output instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what a case or a build has printed."""
    from scalewatch.study.file import load_study
    from scalewatch.workflow.see.logs import LogChoice, find_logs

    wanted = LogChoice(commit, run, benchmarks or (), nodes or (), variants or (), build)
    logs = find_logs(Home.find(), load_study(study).study, wanted)
    if as_json:
        typer.echo(_json([asdict(each) for each in logs]))
        return
    for each in logs:
        at = f" at {short(each.commit)}" if each.commit else ""
        typer.echo(f"==> {each.title}{at}: {each.status} (run {each.run_id})")
        text, error = each.text.rstrip(), (each.error or "").strip()
        typer.echo("\n".join(filter(None, [text, error * (error not in text)])) or "No output.")


def _json(content: Any) -> str:
    return json.dumps(content, indent=1, default=datetime.isoformat)
