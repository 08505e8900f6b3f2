"""Addresses of the site's pages, relative to its root. Its `route.js` reads them."""

import re
from urllib.parse import quote, urlencode

from scalewatch.study.study import Study

INDEX = "index.html"


def fragment(study: str, **state: str | None) -> str:
    given = {name: value for name, value in state.items() if value is not None}
    return "#" + urlencode({"study": study, **given}, quote_via=quote)


def run_page(study: str, run_id: str) -> str:
    return INDEX + fragment(study, run=run_id)


def benchmark_page(study: str, benchmark: str) -> str:
    return INDEX + fragment(study, benchmark=benchmark)


def commit_url(study: Study) -> str | None:
    """Returns a commit's page on the forge, with `{commit}` for its hash."""
    if study.publish and study.publish.commit_url:
        return study.publish.commit_url
    remote = study.source and re.fullmatch(
        r"(?:(?P<web>https?://[^/]+)/|ssh://git@(?P<ssh>[^/:]+)(?::\d+)?/|git@(?P<scp>[^/:]+):/?)"
        r"(?P<path>.+?)(?:\.git)?/?",
        study.source.repository,
    )
    if not remote:
        return None
    site = remote["web"] or f"https://{remote['ssh'] or remote['scp']}"
    # GitHub, GitLab, Gitea and Forgejo all answer at this path.
    return f"{site}/{remote['path']}/commit/{{commit}}"
