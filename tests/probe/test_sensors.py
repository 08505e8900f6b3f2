import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.probe.devices.platforms import find_platform, share_of
from scalewatch.probe.energy.host import host_sensors
from scalewatch.probe.energy.meter import Meter, SensorReading
from scalewatch.probe.energy.totals import Window, energy_figures
from scalewatch.probe.host import parse_cpu_model
from scalewatch.probe.samples import has_enough

LONG = Window(seconds=10, stretches=1, calls=10)


def measure(change, window=LONG):
    meter = Meter(host_sensors(), [])
    meter.resume()
    change()
    meter.pause()
    meter.close()
    return by_metric({"n1": meter.readings()}, window)


def by_metric(by_node, window=LONG):
    return {figure.metric: figure for figure in energy_figures(by_node, window)}


def reading(component, joules, problem=None):
    return SensorReading(component, component, "test", False, 0.1, joules, problem)


def test_rapl_adds_packages_and_dram_and_nothing_that_overlaps_them(sysfs):
    zones = {
        "intel-rapl:0": ("package-0", 100),
        "intel-rapl:0:0": ("core", 70),
        "intel-rapl:0:1": ("uncore", 10),
        "intel-rapl:0:2": ("dram", 20),
        "intel-rapl:1": ("package-1", 200),
        "intel-rapl:1:0": ("dram", 30),
        "intel-rapl:2": ("psys", 999),
        "intel-rapl-mmio:0": ("package-0", 100),
    }
    for zone, (name, _) in zones.items():
        sysfs.rapl(zone, name)
    found = measure(lambda: [sysfs.rapl(zone, *state) for zone, state in zones.items()])
    values = {metric: figure.value for metric, figure in found.items()}
    assert values == {"energy": 35, "energy_cpu": 30, "energy_memory": 5}
    assert (found["energy"].components, found["energy"].source) == ("cpu+memory", "rapl")


@pytest.mark.parametrize(("vendor", "joules"), [("0002", 10), ("0000", 20)])
def test_dies_are_counted_once_where_they_mirror_their_package(sysfs, vendor, joules):
    sysfs.write("devices/system/cpu/modalias", f"cpu:type:x86,ven{vendor}fam0017mod0001")

    def write(joules):
        for die in range(2):
            sysfs.rapl(f"intel-rapl:{die}", f"package-0-die-{die}", joules)

    write(0)
    assert measure(lambda: write(100))["energy"].value == joules


def test_a_counter_that_wraps_is_followed_round(sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", 990, wraps_at=1000)
    found = measure(lambda: sysfs.rapl("intel-rapl:0", "package-0", 40, wraps_at=1000))
    assert found["energy"].value == 5


def test_a_counter_that_stands_still_is_not_zero_joules(sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", 5)
    energy = measure(lambda: None)["energy"]
    assert energy.value is None
    assert "stands still" in energy.reason


def test_an_unreadable_counter_gives_its_reason(sysfs):
    counter = sysfs.rapl("intel-rapl:0", "package-0")
    counter.write_text("garbage")
    assert "not a number" in measure(lambda: None)["energy"].reason
    if os.getuid() != 0:
        counter.chmod(0)
        assert "no permission to read" in measure(lambda: None)["energy"].reason


def test_crays_node_counter_is_the_total_and_rapl_is_not_added(sysfs):
    sysfs.rapl("intel-rapl:0", "package-0")
    sysfs.cray(energy=0, cpu_energy=0, memory_energy=0)
    found = measure(lambda: sysfs.cray(energy=1000, cpu_energy=300, memory_energy=100))
    assert [found[name].value for name in ("energy", "energy_cpu", "energy_memory")] == [
        100,
        30,
        10,
    ]
    assert (found["energy"].components, found["energy"].source) == ("node", "cray")


def test_a_counter_that_was_reset_is_null(sysfs):
    sysfs.cray(energy=1000)
    assert "went backwards" in measure(lambda: sysfs.cray(energy=10))["energy"].reason


def test_nodes_are_added_up():
    found = by_metric({node: [reading("gpu", 500), reading("cpu", 100)] for node in ("n1", "n2")})
    assert (found["energy"].value, found["energy"].components) == (120, "cpu+gpu")


def test_a_sensor_that_only_some_nodes_have_gives_no_total():
    energy = by_metric({"n1": [reading("cpu", 100)], "n2": []})["energy"]
    assert energy.value is None
    assert "n2 has no cpu sensor" in energy.reason


def test_a_total_may_lack_the_cpu_but_not_the_gpu_in_use():
    no_cpu = by_metric({"n1": [reading("gpu", 500), reading("cpu", 0, "no permission")]})
    assert (no_cpu["energy"].value, no_cpu["energy"].components) == (50, "gpu")
    no_gpu = by_metric({"n1": [reading("gpu", 0, "not supported"), reading("cpu", 100)]})
    assert (no_gpu["energy"].value, no_gpu["energy"].reason) == (None, "not supported")
    assert no_gpu["energy_cpu"].value == 10


@pytest.mark.parametrize("window", [Window(0.5, 1, 1), Window(3, 100, 100)])
def test_a_window_too_short_for_the_counter_is_null(window):
    energy = by_metric({"n1": [reading("gpu", 25)]}, window)["energy"]
    assert energy.value is None
    assert "the gpu sensor needs" in energy.reason


def test_amd_gpus_follow_the_variables_of_visible_devices(sysfs, monkeypatch):
    assert find_platform("rocm").status == 2
    for index in range(4):
        sysfs.amd(index)

    def visible(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
        return [gpu.selector for gpu in find_platform("rocm").gpus]

    assert visible() == ["0", "1", "2", "3"]
    assert visible(ROCR="2,3", CUDA="2,3") == ["2", "3"]
    assert visible(HIP="1") == ["3"]
    assert visible(ROCR="GPU-000000000000000b", HIP="0") == ["1"]
    assert visible(ROCR="") == []
    assert find_platform("rocm").status == 3


def test_a_platform_that_does_not_exist_for_the_architecture_has_status_1(monkeypatch):
    system = os.uname_result(("Linux", "host", "6.1", "1", "riscv64"))
    monkeypatch.setattr(os, "uname", lambda: system)
    assert [find_platform(name).status for name in ("cuda", "rocm")] == [1, 1]


@given(ranks=st.integers(1, 8), devices=st.integers(1, 8), copies=st.integers(1, 3))
def test_every_device_is_used_and_shared_only_when_ranks_outnumber_devices(ranks, devices, copies):
    gpus = list(range(devices * copies))
    shares = [
        share_of(gpus, local_rank=rank, ranks=ranks, devices=devices, copy=copy, copies=copies)
        for copy in range(copies)
        for rank in range(ranks)
    ]
    used = [gpu for share in shares for gpu in share]
    assert all(shares)
    assert set(used) == set(gpus)
    assert len(used) == max(ranks, devices) * copies


def test_a_rank_keeps_the_device_that_the_scheduler_gave_it_alone():
    assert share_of(["own"], local_rank=3, ranks=4, devices=4, copy=1, copies=2) == ["own"]


def test_sampling_stops_when_steady_or_out_of_time():
    noisy = [1, 2] * 10
    assert has_enough([1.0, 1.001] * 5, 0.1, rounds=None, max_time=5)
    assert not has_enough([1.0] * 3, 0.1, rounds=None, max_time=5)
    assert not has_enough(noisy, 0.1, rounds=None, max_time=5)
    assert has_enough(noisy, 5, rounds=None, max_time=5)
    assert not has_enough(noisy, 99, rounds=21, max_time=5)


@pytest.mark.parametrize(
    ("cpuinfo", "model"),
    [
        ("cpu family\t: 6\nmodel\t: 85\nmodel name\t: Xeon  Gold 6148\n", "Xeon Gold 6148"),
        ("processor\t: 0\ncpu\t\t: POWER9, altivec supported\n", "POWER9, altivec supported"),
        (
            "CPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd4f\n",
            "Arm implementer 0x41 part 0xd4f",
        ),
    ],
)
def test_the_cpu_model_is_found_on_each_architecture(cpuinfo, model):
    assert parse_cpu_model(cpuinfo) == model
