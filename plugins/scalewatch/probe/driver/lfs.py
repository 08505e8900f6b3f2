"""Keeping programs from reading a Git LFS pointer as if it were the file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tarfile

POINTER_START = b"version https://git-lfs.github.com/spec/"
POINTER_SIZES = range(120, 1024)
_NOWHERE = "not fetched from Git LFS"


def unlink_pointers(checkout: Path, members: Sequence[tarfile.TarInfo]) -> None:
    """Turns pointers into links that lead nowhere. A launch that opens none of them is sound."""
    files = [member for member in members if member.isfile()]
    rules = (each.name for each in files if Path(each.name).name == ".gitattributes")
    if not any(b"filter=lfs" in (checkout / name).read_bytes() for name in rules):
        return
    small = (each.name for each in files if each.size in POINTER_SIZES)
    pointers = [name for name in small if (checkout / name).read_bytes().startswith(POINTER_START)]
    for name in pointers:
        (checkout / name).unlink()
        (checkout / name).symlink_to(_NOWHERE)


def unfetched(checkout: Path) -> list[str]:
    links = filter(Path.is_symlink, checkout.rglob("*"))
    return [str(link.relative_to(checkout)) for link in links if str(link.readlink()) == _NOWHERE]


def missing_files(pointers: Iterable[str]) -> str:
    return (
        f"The commit lacks files that are in Git LFS, such as {min(pointers)}. If they are "
        "needed, install git-lfs where scalewatch runs"
    )
