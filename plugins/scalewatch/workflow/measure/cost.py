"""Says beforehand what a run will launch and build."""

from collections.abc import Sequence

from scalewatch.analysis.paired import FEWEST_PAIRS, LOOKS
from scalewatch.analysis.verdicts import MIN_HISTORY
from scalewatch.model.home import Home
from scalewatch.study.study import Study
from scalewatch.workflow.measure.coverage import Coverage
from scalewatch.workflow.runs.plan import PlannedJob, launches_of


def cost_of(home: Home, study: Study, jobs: Sequence[PlannedJob]) -> list[str]:
    coverage = Coverage(home, study)
    launches = [
        (job.placement, each) for job in jobs for each in launches_of(study, None, job.cases)
    ]
    hours = [coverage.seconds(at, each.cases) * at.nodes / 3600 for at, each in launches]
    guess = ", by a guess" if coverage.guessed else ""
    lines = [f"A run takes {_launches(len(launches))}: about {sum(hours):.2g} node-hours{guess}."]
    young = [
        number
        for number, (at, each) in enumerate(launches)
        if coverage.commits_of(at, each.cases[0]) < MIN_HISTORY
    ]
    if study.source and young:
        each = 2 * FEWEST_PAIRS
        more = each * sum(hours[number] for number in young)
        variants = {launches[number][0].variant for number in young}
        build = ", which is built too" if any(map(study.build_of, variants)) else ""
        lines.append(
            f"With fewer than {MIN_HISTORY} measured commits, a case is also paired with the "
            f"parent or the last measured one{build}: {each} further launches for each case, "
            f"{each * len(young):,} in all, about {more:.2g} node-hours. That is "
            f"{2 * LOOKS[0]} where the pairs leave a doubt, and more only where they differ."
        )
    return lines


def _launches(count: int) -> str:
    return f"{count:,} launch{'' if count == 1 else 'es'}"
