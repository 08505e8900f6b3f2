"""Packing the probe into one file that any Python from 3.9 on can run."""

from __future__ import annotations

import functools
import importlib.util
import io
import marshal
import zipfile
from importlib import metadata
from importlib.machinery import SourceFileLoader
from pathlib import Path

from scalewatch.probe.asv_names import LIBRARIES_FOLDER
from scalewatch.probe.devices.binding import NVML_FOLDER

ARCHIVE_FILE = "probe.pyz"
# Searching for garbage at exit takes a tenth of a short launch.
_MAIN = """\
import atexit, gc

atexit.register(gc.freeze)
from scalewatch.probe.main import main

raise SystemExit(main())
"""
_UNCHECKED_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
# Later marshal formats depend on reference counts, so their bytes differ from run to run.
_STABLE_MARSHAL = 2
_FOR_ASV = {"asv_runner": ["**/*.py"], "pympler": ["__init__.py", "asizeof.py"]}


@functools.cache
def probe_archive(*, with_bytecode: bool = True) -> bytes:
    """Builds the zipapp. One installation always gives the same bytes."""
    package = Path(__file__).parent
    sources = {
        f"scalewatch/probe/{file.relative_to(package).as_posix()}": file
        for file in sorted(package.rglob("*.py"))
    }
    binding = importlib.util.find_spec("pynvml")
    if binding and binding.origin:
        sources[f"{NVML_FOLDER}/pynvml.py"] = Path(binding.origin)
    for library, globs in _FOR_ASV.items():
        installed = Path(str(metadata.distribution(library).locate_file(library)))
        for file in sorted(file for glob in globs for file in installed.glob(glob)):
            sources[f"{LIBRARIES_FOLDER}/{file.relative_to(installed.parent).as_posix()}"] = file

    members = {"__main__.py": _MAIN.encode(), "scalewatch/__init__.py": b""}
    for file in sorted(package.rglob("*.[ch]")):
        members[f"scalewatch/probe/{file.relative_to(package).as_posix()}"] = file.read_bytes()
    for name, file in sources.items():
        members[name] = file.read_bytes()
        # Without bytecode every rank compiles each module twice. Other Pythons pass it over.
        if with_bytecode:
            code = SourceFileLoader(name, str(file)).get_code(name)
            members[f"{name}c"] = _UNCHECKED_HEADER + marshal.dumps(code, _STABLE_MARSHAL)

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # Every rank would wait for these to be unpacked.
            is_hot = name.startswith("scalewatch/") and name.endswith(".pyc")
            method = zipfile.ZIP_STORED if is_hot else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return buffer.getvalue()
