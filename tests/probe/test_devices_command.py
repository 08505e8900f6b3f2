"""`scalewatch devices`."""

import json
import os
import subprocess

import pytest

from support.needs import program

pytestmark = pytest.mark.slow


def devices(env, *arguments):
    command = [program("scalewatch"), "devices", *arguments]
    return subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)


def test_devices_exits_with_the_platforms_status(nvml, sysfs):
    assert devices(nvml.env, "cuda").returncode == 0
    assert devices({**nvml.env, "CUDA_VISIBLE_DEVICES": "-1"}, "CUDA").returncode == 3
    assert devices(nvml.env, "rocm").returncode == 2
    nvml.set(nvmlInitWithFlags=9)
    assert devices(nvml.env, "cuda").returncode == 2


def test_devices_lists_sensors_and_why_any_is_unreadable(nvml, sysfs):
    nvml.set(nvmlDeviceGetTotalEnergyConsumption=4, nvmlDeviceGetPowerUsage=3)
    sysfs.rapl("intel-rapl:0", "package-0")
    listing = devices(nvml.env).stdout
    assert "cuda: 1 device, driver 550.54" in listing
    assert "rapl package-0 (rapl): readable" in listing
    assert "Insufficient Permissions" in listing
    assert json.loads(devices(nvml.env, "--json").stdout)["platforms"]["cuda"]["status"] == 0
