"""What a Makefile builds, and what it needs to be told first."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from scalewatch.cli.first_study.project import Project

PROGRAM_NAME = r"[\w+][\w+-]*(?:\.\d+)*(?:\.(?:x|exe|out))?"
_NAMES = ("GNUmakefile", "makefile", "Makefile")
_NOT_THE_PROGRAM = re.compile(r"tests?|docs?|examples?|tools|scripts|utils?")
_NEEDS_A_DEVICE = re.compile(r"cuda|hip|opencl|sycl|offload|acc|gpu|kokkos|raja")


@dataclass(frozen=True)
class Makefile:
    path: PurePosixPath
    source: str
    """Its text without comments."""

    @classmethod
    def all_in(cls, project: Project) -> list["Makefile"]:
        """Lists those at the top or one folder down, the likeliest to build anywhere first."""
        paths = [
            path
            for path in project.matching(*_NAMES)
            if len(path.parts) <= 2 and not _NOT_THE_PROGRAM.fullmatch(path.parent.name)
        ]
        paths.sort(
            key=lambda path: (
                len(path.parts),
                path.parent.name != "src",
                bool(_NEEDS_A_DEVICE.search(path.parent.name.lower())),
            )
        )
        return [cls(path, without_comments(project.text(path))) for path in paths]

    @cached_property
    def values(self) -> dict[str, str]:
        """The variables that are set to one word."""
        return dict(re.findall(r"(?m)^(\w+)\s*[:?]?=[ \t]*(\S+)[ \t]*$", self.source))

    @cached_property
    def targets(self) -> dict[str, str]:
        """The target of each program that it links."""
        text = expanded(self.source, self.values)
        rules = re.findall(rf"(?m)^((?:\S*/)?({PROGRAM_NAME}))\s*:(?!=).*((?:\n+\t.*)+)", text)
        return {
            name: target
            for target, name, commands in rules
            if re.search(rf"\s-o\s*(\$@|{re.escape(target)})(\s|;|$)", commands)
        }

    @property
    def installs(self) -> bool:
        has_rule = re.search(r"(?m)^install\s*:", self.source)
        return bool(has_rule and re.search(r"(?i)\$[({]prefix[)}]", self.source))

    @property
    def compilers(self) -> list[str]:
        """Names the variables that its rules start as compilers."""
        started = re.findall(r"(?m)^\t@?\$[({](\w+)[)}]\s(?:.*\s)?-[co]\b", self.source)
        started += re.findall(r"(?m)^\t@?\$[({](\w*(?:CC|CXX|FC|COMPILER))[)}]\s", self.source)
        return list(dict.fromkeys(started)) or ["CC", "CXX", "FC"]

    @property
    def uses_mpi(self) -> bool | None:
        """Tells whether it builds with MPI unless told otherwise. None if it does not show."""
        if any("mpi" in self.values.get(name, "") for name in self.compilers):
            return True
        switches = [
            value for name, value in self.values.items() if re.fullmatch(r"(USE_)?MPI", name)
        ]
        return switches[0].lower() not in ("no", "0", "off", "false") if switches else None

    def to_fill_in(self) -> list[str]:
        """Says which of its variables must be given to make."""
        lacking = [
            f"{self.path} sets {name} to {self.values[name]}, which this machine lacks. Load it in "
            f"cluster.setup, or give make {name}=YOUR_COMPILER and its flags in source.build."
            for name in self.compilers
            if re.fullmatch(r"[^$]+", self.values.get(name, ""))
            and not shutil.which(self.values[name])
        ]
        asked = re.findall(
            r"(?m)^ifndef (\w+)\s*\n\s*(?:\$\((?:error|warning) |MESSAGE\s*=\s*)(.*?)\)?$",
            self.source,
        )
        return lacking + [
            f'Add {name}=VALUE to make in source.build: {self.path} says "{hint}".'
            for name, hint in asked
        ]


def without_comments(*texts: str) -> str:
    return re.sub(r"#.*", "", "\n".join(texts)).replace("\\\n", " ")


def expanded(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), text)
