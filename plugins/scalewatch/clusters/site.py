"""Where things are on a cluster."""

import sys
from collections.abc import Collection, Sequence

from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.folders import shell_of
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import quote_path
from scalewatch.model.errors import ClusterError, LoginDeniedError, UnreachableError
from scalewatch.model.home import Home

_LIST_OUTDATED = """\
newest=
for file in "${files[@]}"; do if [ "$file" -nt "$newest" ]; then newest=$file; fi; done
[ -n "$newest" ] || exit 0
for number in "${!files[@]}"; do
    file=${files[number]}
    if [ -e "$file" ] && [ "$(<"$file")" != "$(<"$newest")" ]; then echo "$number"; fi
done
tr -d '\\n' <"$newest"
"""


def python_of(cluster: Cluster) -> str:
    return sys.executable if cluster.uses_own_python else cluster.python or "python3"


def builds_folder(home: Home, cluster: Cluster) -> str:
    """Returns where the cluster keeps builds. Over SSH it may start with `~/`."""
    return scheduler_of(home, cluster).files.builds_folder()


def existing_builds(home: Home, cluster: Cluster, prefixes: Collection[str]) -> set[str]:
    """Returns the builds that are complete. They count as just used, and so are evicted last."""
    try:
        return scheduler_of(home, cluster).files.existing_builds(prefixes)
    except LoginDeniedError:
        return set()  # The build's job waits for the login, and then finds what is there.


def outdated_builds(cluster: Cluster, prefixes: Sequence[str]) -> tuple[set[str], str]:
    """Returns the builds that other compilers made than the newest one, and that one's compilers.

    Builds that name no compiler are passed over, as are all on a cluster that does not answer.
    """
    from scalewatch.probe.toolchain import COMPILERS_FILE  # Only pairs pay for the import.

    files = " ".join(quote_path(f"{prefix}/{COMPILERS_FILE}") for prefix in prefixes)
    try:
        lines = shell_of(cluster).run(f"files=({files})\n{_LIST_OUTDATED}").text.splitlines()
    except (UnreachableError, ClusterError):
        return set(), ""
    *numbers, compilers = lines or [""]
    return {prefixes[int(number)] for number in numbers}, compilers
