"""The static site: one part per study, under one index.html."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.names import digest, file_name
from scalewatch.probe.files import write_atomically
from scalewatch.probe.ownership import Ours
from scalewatch.report import explorer
from scalewatch.report.badge import BADGE, badge
from scalewatch.report.cache import PageCache
from scalewatch.report.folder import SiteFolder, StudyPart
from scalewatch.report.rendering import render
from scalewatch.report.study_part import fingerprint, write_study
from scalewatch.results.health import Health
from scalewatch.results.hiding import shown_studies
from scalewatch.results.masked_store import MaskedStore
from scalewatch.store.gaps import Gap
from scalewatch.study.links import INDEX
from scalewatch.study.study import Study

_SIGNED = Ours(is_signed=lambda file: b'data-generator="scalewatch"' in file.read_bytes())


def write_site(
    home: Home, out: Path, *, keep_unchanged: bool = False, study: Study | None = None
) -> Path:
    """Write the report of every study that is not hidden, and return its first page.

    `keep_unchanged` spares the work for studies that have no new rows since the last time.
    `study` adds its secrets to those that are masked.
    """
    folder, store = SiteFolder(out), MaskedStore(home, study)
    _refuse_to_overwrite(folder, store.studies())
    # The store is read under the lock, so that the last to write has seen the most.
    with folder.lock():
        before = [] if _learns_secrets(store) else folder.manifest().parts
        kept = {
            part.study: part
            for part in before
            if keep_unchanged and part.fingerprint == fingerprint(store, part.study)
            if part.is_masked and folder.holds(part)
        }
        parts = [
            kept.get(name) or write_study(store, name, folder) for name in shown_studies(store)
        ]
        for part in parts:
            part.gaps = _warnings(store.gaps(part.study))
        _assemble(folder, parts, _warnings(store.gaps_outside(part.study for part in parts)))
    return out / INDEX


def copy_study(
    source: SiteFolder,
    target: SiteFolder,
    study: str,
    history: list[str],
    former: Sequence[str] = (),
) -> None:
    """Bring one study of a site into another site, which keeps its other studies.

    The target loses the study's `former` names, and the study itself if the source hides it.
    """
    _refuse_to_overwrite(target, [study])
    parts = {p.study: p for p in target.manifest().parts if p.study not in (study, *former)}
    with source.lock():
        for part in source.manifest().parts:
            if part.study == study:
                target.copy_from(source, part.files)
                parts[study] = part.model_copy(update={"history": history})
    _assemble(target, list(parts.values()))


def _refuse_to_overwrite(folder: SiteFolder, studies: Sequence[str]) -> None:
    badges = (folder.root / "studies" / file_name(study) / BADGE for study in studies)
    for file in (folder.root / INDEX, folder.root / BADGE, *badges):
        if file.exists() and not _SIGNED.recognises(folder.root, file):
            raise InputError(
                f"{file.name} in {file.parent} was not written by scalewatch and would be lost; "
                "give the report a folder of its own"
            )


def _warnings(gaps: list[Gap]) -> list[str]:
    return [gap.warning(private=False) for gap in gaps]


def _assemble(folder: SiteFolder, parts: list[StudyPart], other_gaps: Sequence[str] = ()) -> None:
    parts = sorted(parts, key=lambda part: (get_args(Health).index(part.health), part.study))
    assets = {
        "script": folder.put_fingerprinted("assets/report", ".js", _joined("scripts")),
        "style": folder.put_fingerprinted("assets/report", ".css", _joined("styles")),
        "plotly": folder.put_fingerprinted("assets/plotly", ".min.js", _plotly_script()),
    }
    plots = explorer.write_lists(folder, parts)
    folder.put(BADGE, badge(parts[0].health if parts else "no history"))
    gaps = [*other_gaps, *(gap for part in parts for gap in part.gaps)]
    folder.put(INDEX, render("index.html", parts=parts, gaps=gaps, **assets))
    folder.record(parts, {*assets.values(), *plots}.union(*(part.files for part in parts)))


def _joined(kind: str) -> str:
    """Joins the assets of a kind: browsers refuse modules on a page opened from a folder."""
    sources = (files("scalewatch.report") / "assets" / kind).iterdir()
    return "\n".join(file.read_text("utf-8") for file in sorted(sources, key=lambda f: f.name))


def _plotly_script() -> bytes:
    """Reads plotly's script without importing plotly, which takes longer than a small site."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise InputError("the report needs the plotly package; run: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _learns_secrets(store: MaskedStore) -> bool:
    """Tells whether the store knows one that earlier pages were made without, and forgets those."""
    file = store.home.cache / "report-secrets"
    before = set(file.read_text(errors="replace").split()) if file.exists() else set()
    # Two bytes tell a new secret from the old ones, and give none of them away.
    known = {digest(secret, length=4) for secret in store.secrets}
    if known <= before:
        return False
    with suppress(OSError):  # Someone who may only read the home can still write its site.
        for study in store.studies():
            PageCache(store.home, study).save()  # Nothing is kept, so it starts empty.
        write_atomically(file, " ".join(sorted(before | known)))
    return True
