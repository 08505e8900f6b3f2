"""A file, or a command's output, as the readers see it."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from scalewatch.importers.documents import Node, find_documents
from scalewatch.importers.figures import Options
from scalewatch.importers.text import without_noise
from scalewatch.model.errors import InputError
from scalewatch.model.text import decode

MAX_BYTES = 256 * 2**20
"""The largest size of one file, also once it is unpacked."""


@dataclass
class ResultFile:
    label: str
    """What messages call it."""
    content: bytes
    path: Path | None = None
    options: Options = field(default_factory=Options)
    notes: list[str] = field(default_factory=list)
    """What a reader passed over or assumed."""

    @classmethod
    def open(cls, path: Path, options: Options) -> "ResultFile":
        try:
            size = path.stat().st_size
            if size <= MAX_BYTES:
                with path.open("rb") as file:
                    is_packed = file.peek(2).startswith(b"\x1f\x8b")
                    source = gzip.GzipFile(fileobj=file) if is_packed else file
                    content = source.read(size + 1 if size and not is_packed else MAX_BYTES + 1)
                size = len(content)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        if size > MAX_BYTES:
            raise InputError(
                f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB; split it, "
                "or use Parquet for a large table"
            )
        return cls(str(path), content, path, options)

    @cached_property
    def text(self) -> str:
        return decode(self.content)

    @cached_property
    def log(self) -> str:
        """Returns the text, without colours and launchers' labels."""
        return without_noise(self.text)

    @cached_property
    def documents(self) -> list[Node]:
        """Finds the JSON in it, whatever lines stand around that."""
        return find_documents(self.label, self.log)

    @property
    def is_output(self) -> bool:
        """Says whether it is one launch's output, whose placement is known."""
        return self.path is None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yields the log's lines with their numbers, stripped."""
        return enumerate(map(str.strip, self.log.split("\n")), 1)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.label}:{line}: {cause}")
