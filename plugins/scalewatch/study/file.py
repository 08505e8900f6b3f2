"""Loading a study file. Every complaint names its file and line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import InputError
from scalewatch.study.complaints import dotted, explain
from scalewatch.study.consistency import inconsistencies
from scalewatch.study.document import Document, Location, read_document
from scalewatch.study.study import Study

DEFAULT_NAME = "study.yaml"
_MOST_COMPLAINTS = 10

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class StudyFile:
    study: Study
    document: Document
    only_variants: tuple[str, ...] = ()
    """Narrows the runs that are opened from it. Empty means all."""

    def under(self, variants: Sequence[str] | None) -> "StudyFile":
        """Narrows it to these variants. The study stays whole, since the store keeps it."""
        for name in variants or ():
            self.study.variant(name or " ")
        return replace(self, only_variants=tuple(dict.fromkeys(variants or ())))

    @property
    def path(self) -> Path:
        return self.document.path.absolute()

    @property
    def folder(self) -> Path:
        return self.path.parent.resolve()

    def problem(self, location: Location, cause: str) -> InputError:
        return InputError(f"{self.document.place(location)}: {dotted(location)}: {cause}")


def names_a_file(text: str) -> bool:
    """Tells a study's file or folder from a stored study's name."""
    path = Path(text).expanduser()
    return path.is_file() or (path / DEFAULT_NAME).is_file()


def load_study(path: Path | str) -> StudyFile:
    """Read and check a study file, or the study.yaml of a folder."""
    path = Path(path)
    document = read_document(path / DEFAULT_NAME if path.is_dir() else path)
    if not isinstance(document.data, dict):
        raise InputError(
            f'{document.place(())}: a study needs the keys "name" and "benchmarks"; '
            "`scalewatch init` writes a starter"
        )
    study = _validate(Study, document, _with_cluster_files(document))
    study_file = StudyFile(study, document)
    for location, cause in inconsistencies(study, study_file.folder):
        raise study_file.problem(location, cause)
    return study_file


def load_cluster(source: Path | str | Mapping[str, Any]) -> Cluster:
    """Reads a `cluster` section, from a file of its own or from its keys."""
    if isinstance(source, Mapping):
        document = Document(Path("cluster"), dict(source))
    else:
        document = read_document(Path(source), as_text=True)
    return _validate(Cluster, document, document.data or {})


def _with_cluster_files(document: Document) -> dict[str, Any]:
    data = _with_cluster_file(document, document.data, ("cluster",))
    if isinstance(variants := data.get("variants"), dict):
        read = {
            name: _with_cluster_file(document, keys, ("variants", name, "cluster"))
            for name, keys in variants.items()
        }
        return {**data, "variants": read}
    return dict(data)


def _with_cluster_file(document: Document, data: Any, location: Location) -> Any:
    if not isinstance(data, dict) or not isinstance(name := data.get("cluster"), str):
        return data
    path = document.path.parent / Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f'{document.place(location)}: {dotted(location)}: there is no file "{name}"; '
            "give a cluster file's path, or keys such as `cluster: {scheduler: slurm}`"
        )
    return data | {"cluster": load_cluster(path)}


def _validate(model: type[Model], document: Document, data: Any) -> Model:
    try:
        return model.model_validate(data, context={"folder": document.path.parent})
    except ValidationError as error:
        # A misspelt key also causes a missing one, so unknown keys go first.
        errors = sorted(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    complaints: dict[str, str] = {}
    for found in errors:
        if not (found["type"] == "too_short" and found["input"]):  # echoes an item's error
            complaints.setdefault(document.place(found["loc"]), explain(found, model, data))
    lines = [f"{place}: {cause}" for place, cause in complaints.items()]
    raise InputError("\n".join(lines[:_MOST_COMPLAINTS]))
