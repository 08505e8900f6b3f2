"""Stand-ins for hardware that the tests lack: NVIDIA's library, and the files under /sys."""

import os
import subprocess
from pathlib import Path

import pytest

from support.needs import program


class Nvml:
    """Processes that get `env` find GPUs of 250 W. nvml.c describes the settings."""

    def __init__(self, library_folder, folder):
        folder.mkdir()
        self.folder = folder
        paths = filter(None, [str(library_folder), os.environ.get("LD_LIBRARY_PATH")])
        self.env = {"LD_LIBRARY_PATH": os.pathsep.join(paths), "FAKE_NVML": str(folder)}

    def set(self, **numbers):
        for name, number in numbers.items():
            (self.folder / name).write_text(str(number))

    def get(self, name):
        return int((self.folder / name).read_text() or 0)


@pytest.fixture(scope="session")
def nvml_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("nvml.c")
    command = [program("cc"), "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def nvml(nvml_library, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Nvml(nvml_library, tmp_path / "nvml")


class Sysfs:
    def __init__(self, folder):
        self.folder = folder

    def write(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name("draft")
        draft.write_text(f"{content}\n")
        return draft.replace(file)

    def rapl(self, zone, name, joules=0, wraps_at=262143):
        self.write(f"class/powercap/{zone}/name", name)
        self.write(f"class/powercap/{zone}/max_energy_range_uj", wraps_at * 10**6)
        return self.write(f"class/powercap/{zone}/energy_uj", joules * 10**6)

    def cray(self, **joules):
        for name, value in joules.items():
            self.write(f"cray/pm_counters/{name}", f"{value} J 1700000000000000 us")

    def amd(self, index, device_id=0x740F, watts=None):
        """The kernel's node 0 is the CPU. The GPU's address is 0000:c{index}:00.0."""
        self.write("class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0")
        self.write(
            f"class/kfd/kfd/topology/nodes/{index + 1}/properties",
            f"simd_count 416\ndevice_id {device_id}\nlocation_id {(0xC0 + index) << 8}\n"
            f"domain 0\ndrm_render_minor {128 + index}\nunique_id {index + 10}",
        )
        device = f"class/drm/renderD{128 + index}/device"
        self.write(f"{device}/product_name", "AMD Instinct")
        if watts is not None:
            self.write(f"{device}/hwmon/hwmon3/power1_average", watts * 10**6)


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    """Where the probe looks for /sys, here and in a ProbeJob at `tmp_path`."""
    monkeypatch.setenv("SCALEWATCH_SYSFS", str(tmp_path / "sys"))
    for name in ("ROCR", "HIP", "CUDA"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    return Sysfs(tmp_path / "sys")
