"""Imports the NVML binding that travels with the probe.

It is kept off the module path: some ROCm builds of torch crash if they can import `pynvml`.
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

NVML_FOLDER = "nvidia-binding"
"""Within the probe's archive."""


def import_pynvml() -> Any:
    folder = str(Path(__file__).parents[3] / NVML_FOLDER)
    sys.path.insert(0, folder)
    try:
        return importlib.import_module("pynvml")
    finally:
        sys.path.remove(folder)
