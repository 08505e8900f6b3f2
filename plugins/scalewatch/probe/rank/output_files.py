"""The files that a command writes its results to, taken away after each round."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from scalewatch.probe.capped_output import copy_capped
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.world import in_pods, local_rank
from scalewatch.probe.task import output_prefix


class OutputFiles:
    """Made before the round, so that a file that came with the study is not taken for a result."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Pods share no folder, so each looks in its own.
        looks = local_rank() == 0 if in_pods() else session.own_rank == 0
        self._globs = session.task.output if looks else []
        self._before = self._matches()

    def hand_in(self) -> None:
        """Moves the round's files to the scratch folder, where the driver finds them."""
        session = self._session
        prefix = output_prefix(session.world.rank // session.task.ranks)
        written = self._matches().items() - self._before.items()
        for number, (file, _) in enumerate(sorted(written)):
            name = f"{prefix}{session.own_rank:06}-{number:06}"
            copy_capped(file, session.scratch / name, session.task.max_output)
            with suppress(FileNotFoundError):
                file.unlink()

    def _matches(self) -> dict[Path, tuple[int, int, int]]:
        folder = Path(self._session.task.directory)
        files = (file for glob in self._globs for file in folder.glob(glob) if file.is_file())
        found = ((file, file.stat()) for file in files)
        return {file: (each.st_mtime_ns, each.st_ctime_ns, each.st_size) for file, each in found}
