"""The folder that holds a site, perhaps among other people's files.

Data and assets carry a fingerprint in their names and are written before `index.html`, which is
renamed into place. A reader therefore sees the old site or the new one. Only files that the
manifest lists are ever removed.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_core import PydanticSerializationError, to_json

from scalewatch.model.errors import InputError
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.probe.ownership import Ours, is_behind_link
from scalewatch.results.health import Health

FORMAT = 1
MANIFEST = ".scalewatch-site.json"
LOCK = ".scalewatch-site.lock"
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
SITE_FILES = Ours(
    r"(assets|studies)/.+\.[0-9a-f]{10}\.(js|css|min\.js)|(data|plots)/(scalewatch\W.+|list\.json)"
    rf"|(studies/[^/]+/)?badge\.svg|index\.html|{re.escape(MANIFEST)}"
)

SitePath = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)+$")]


class StudyPart(BaseModel):
    """All that a study adds to a site, so that it can be copied to another."""

    study: str
    fingerprint: str = ""
    """Of the rows that it was made from."""
    is_masked: bool = False
    """Secrets were masked in it. The files of any other part are not kept for open pages."""
    health: Health
    overview: str
    """Its section of index.html."""
    explorer: dict[str, SitePath]
    """Its data for the Ginkgo Performance Explorer, by title."""
    files: list[SitePath]
    gaps: list[str] = []
    """A warning for each gap in its stored rows."""
    history: list[str] | None = None
    """Fingerprints of the runs that make up its history. Only a published study lists them."""


class Manifest(BaseModel):
    format: int = FORMAT
    parts: list[StudyPart] = []
    files: list[SitePath] = []
    retired: list[SitePath] = []
    """Of the site before this one, kept for pages that are still open."""


class SiteFolder:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file; the report needs a folder")
        self.root = root

    def lock(self) -> AbstractContextManager[object]:
        self.root.mkdir(parents=True, exist_ok=True)
        return locked(self.root / LOCK)

    def manifest(self) -> Manifest:
        file = self.root / MANIFEST
        if not file.exists():
            return Manifest()
        try:
            content = json.loads(file.read_bytes())
            if content.get("format", FORMAT) > FORMAT:
                raise InputError(f"{self.root} was written by a newer scalewatch; upgrade this one")
            return Manifest.model_validate(content)
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{file} is damaged; remove it and write the report again") from None

    def put(self, name: str, content: str | bytes, *, sync: bool = True) -> str:
        file = self.root / name
        content = content.encode() if isinstance(content, str) else content
        if not file.exists() or file.read_bytes() != content:
            if is_behind_link(self.root, file.parent):
                raise InputError(
                    f"{file} lies behind a link, which the report does not follow; "
                    "give the report a folder of its own"
                )
            write_atomically(file, content, sync=sync)
        return name

    def put_fingerprinted(self, stem: str, suffix: str, content: str | bytes) -> str:
        content = content.encode() if isinstance(content, str) else content
        name = f"{stem}.{_fingerprint(content)}{suffix}"
        # There are thousands. One that a power cut damages is mended when it is next put.
        return self.put(name, content, sync=False)

    def put_data(self, stem: str, data: Any) -> str:
        """Writes data as a script, since a page opened from a folder may not fetch files."""
        return self.put_fingerprinted(stem, ".js", b"receive(%b);\n" % as_json(data))

    def is_intact(self, name: str) -> bool:
        """Tells whether a fingerprinted file is there, with the content that its name promises."""
        try:
            return f".{_fingerprint((self.root / name).read_bytes())}." in name
        except FileNotFoundError:
            return False

    def holds(self, part: StudyPart) -> bool:
        """Tells whether its files are there. A power cut can leave one empty."""
        files = (self.root / name for name in part.files)
        return all(file.exists() and file.stat().st_size for file in files)

    def copy_from(self, source: "SiteFolder", names: Iterable[str]) -> None:
        for name in names:
            self.put(name, (source.root / name).read_bytes())

    def record(self, parts: list[StudyPart], files: set[str]) -> None:
        """Note what the site now consists of, and remove what the one before last left."""
        before = self.manifest()
        retired = (set(before.files) - files) or (set(before.retired) - files)
        if not all(part.is_masked for part in before.parts):
            retired = set()
        for name in {*before.files, *before.retired} - retired - files:
            self._remove(name)
        manifest = Manifest(parts=parts, files=sorted(files), retired=sorted(retired))
        self.put(MANIFEST, manifest.model_dump_json(indent=1))

    def _remove(self, name: str) -> None:
        if not SITE_FILES.remove(self.root, self.root / name):
            return
        with suppress(OSError):  # Stops at the first folder that holds anything else.
            for folder in Path(name).parents[:-1]:
                (self.root / folder).rmdir()


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def as_json(data: Any) -> bytes:
    """Writes JSON in ASCII. Pydantic writes numbers several times as fast as `json` does."""
    with suppress(PydanticSerializationError):  # It refuses text that is not valid Unicode.
        if (text := to_json(data, inf_nan_mode="null")).isascii():
            return text
        return _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text.decode()).encode()
    return json.dumps(data, separators=(",", ":"), allow_nan=False).encode()
