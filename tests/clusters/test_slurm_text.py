"""What is written for Slurm and read from it, without a cluster."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.clusters import jobs
from scalewatch.clusters.marks import Marks
from scalewatch.clusters.slurm.batch import batch_script
from scalewatch.clusters.slurm.partitions import choose, parse_partitions
from scalewatch.clusters.slurm.policy import Policy
from scalewatch.clusters.slurm.states import explained, parse_job_id, parse_sacct, parse_squeue
from scalewatch.clusters.submission import JobStatus
from scalewatch.model.placement import Placement
from scalewatch.probe.faults import reports_fault

SINFO = """\
batch*|1-00:00:00|90|48|(null)
batch*|1-00:00:00|10|96|(null)
devel|30:00|4|8|gpu:4(S:0-1),nic:2
mixed|infinite|2|8|gpu:a100:2(S:0,1),gpu:a100_3g.20gb:2(S:0),gpu:1g.5gb+me:1
mixed|infinite|1|8|gpu:nvidia_a100_1g.5gb:7
slices|2:00:00|1|8|gpu:A100_1G_10GB:no_consume:4
"""
PENDING = JobStatus(state="pending", scheduler_id="7")


def partition(name):
    return choose(parse_partitions(SINFO), name)


def status(line, marks=""):
    return parse_squeue(line)[0].status(PENDING, Marks.parse(marks))


def test_the_batch_script_is_the_golden_one(make_job, home):
    cluster = {
        "scheduler": "slurm",
        "python": "~/envs/bench/bin/python",
        "partition": "booster",
        "account": "heat",
        "qos": "normal",
        "constraint": "a100&ib",
        "time_limit": "01:30:30",
        "exclusive": True,
        "sbatch_options": ["--mem=64G", "--comment 'nightly study'"],
        "setup": ["module load CUDA", "source ~/envs/bench/bin/activate"],
        "env": {"OMP_PROC_BIND": True},
    }
    placement = Placement(nodes=2, ranks_per_node=4, threads=8, device="cuda", devices_per_node=4)
    command = ("~/envs/bench/bin/python", "probe.pyz", "job")
    job = make_job(command, cluster, placement, secret_names=("HOOK",))
    golden = Path(__file__).with_name("golden_job.sh").read_text()
    assert jobs.batch_script(job).replace(home.id, "000000") == golden


@pytest.mark.parametrize(
    ("name", "expected", "limit", "line"),
    [
        ("batch", 600, None, "--time=12"),
        ("devel", 7200, None, "--time=30"),
        ("mixed", 7200, None, "--time=122"),
        ("devel", 7200, "45m", "--time=45"),
        ("devel", None, "61s", "--time=2"),
    ],
)
def test_only_a_derived_time_limit_is_capped_by_the_partition(
    make_job, name, expected, limit, line
):
    job = make_job("true", {"scheduler": "slurm", "time_limit": limit}, expected_seconds=expected)
    assert f"#SBATCH {line}\n" in batch_script(job, partition(name))


def test_a_study_that_asks_for_gpus_itself_gets_no_second_request(make_job):
    cluster = {"scheduler": "slurm", "sbatch_options": "--gpus-per-node=4"}
    job = make_job("true", cluster, Placement(device="cuda", devices_per_node=4))
    assert "--gres" not in jobs.batch_script(job)


@pytest.mark.parametrize(
    ("name", "device", "kind"),
    [
        (None, "cuda", None),
        ("devel", "cuda", ""),
        ("devel", "rocm", ""),
        ("devel", "mig-1g.5gb", None),
        ("mixed", "cuda", "a100"),
        ("mixed", "mig-3g.20gb", "a100_3g.20gb"),
        ("mixed", "mig-1g.5gb", "nvidia_a100_1g.5gb"),
        ("mixed", "mig-1g.5gb+me", "1g.5gb+me"),
        ("slices", "mig-1g.10gb", "A100_1G_10GB"),
        ("slices", "cuda", None),
    ],
)
def test_a_device_is_asked_for_by_the_sites_name_for_it(name, device, kind):
    assert partition(name).gpu_type(device) == kind


@pytest.mark.parametrize("own", ["--gres=nvme:100", "--gres nvme:100"])
def test_a_studys_other_resources_join_the_gpus_in_the_last_gres(make_job, own):
    cluster = {"scheduler": "slurm", "sbatch_options": own}
    job = make_job("true", cluster, Placement(device="cuda", devices_per_node=4))
    requests = [line for line in jobs.batch_script(job).splitlines() if "--gres" in line]
    assert requests[-1] == "#SBATCH --gres=gpu:4,nvme:100"


@pytest.mark.parametrize(
    ("node", "keys", "asked"),
    [
        ("8|(null)|1:4", {}, True),
        ("4|(null)|1:4", {}, False),
        ("8|(null)|1:4", {"sbatch_options": "-B 1:4:2"}, False),
        ("8|(null)|1:4", {"sbatch_options": "--ntasks-per-core 2"}, False),
        ("8|(null)|1:4", {"env": {"SLURM_HINT": "multithread"}}, False),
    ],
)
def test_whole_cores_are_asked_for_where_cpus_are_threads_and_nobody_else_has_chosen(
    make_job, node, keys, asked
):
    (offered,) = parse_partitions(f"batch*|30:00|2|{node}")
    script = batch_script(make_job("true", {"scheduler": "slurm", **keys}), offered)
    assert ("--hint=nomultithread" in script) == asked


@pytest.mark.parametrize(
    ("name", "account", "qos", "minutes"),
    [
        ("batch", None, None, 90),
        ("batch", "Other", None, 1440),
        ("batch", None, "debug", 30),
        ("devel", None, "debug", 10),
        ("devel", None, "week", 10080),
    ],
)
def test_the_time_limit_is_the_one_that_slurm_applies(name, account, qos, minutes):
    policy = Policy.parse(
        "qos|normal||\nqos|debug|00:30:00|\nqos|short|00:10:00|\n"
        "qos|week|7-00:00:00|OverPartQOS,PartitionTimeLimit\n"
        "user|heat\nassociation|heat||debug,normal||01:30:00|\nassociation|other||normal|||\n"
        "PartitionName=devel AllowQos=ALL Default=NO QoS=short MaxTime=00:30:00\n"
    )
    assert policy.applied_to(partition(name), account, qos).max_minutes == minutes


@pytest.mark.parametrize("start", ["slurmstepd: ", "[2025-06-01T12:00:03.141] "])
def test_why_slurm_ended_a_job_is_read_in_old_and_new_releases(start):
    said = f"{start}error: *** JOB 7 ON n1 CANCELLED AT 2025-06-01T12:00:03 DUE TO PREEMPTION ***"
    assert explained(JobStatus(state="failed"), said).state == "preempted"
    assert reports_fault(said)


def test_a_partition_adds_up_its_kinds_of_node_and_a_list_allows_the_most():
    assert (partition(None).nodes, partition(None).max_minutes) == (100, 1440)
    assert (partition("devel,slices").nodes, partition("devel,slices").max_minutes) == (4, 120)
    assert partition("hidden") is None


@pytest.mark.parametrize(
    "text", ["42\n", "42;cluster\n", "Welcome!\nQuota: 80\n2026\n42\n", "42\nBye\n"]
)
def test_the_id_is_found_among_banners(text):
    assert parse_job_id(text) == "42"


def test_a_reason_can_hold_commas_and_a_name_anything():
    reason = "ReqNodeNotAvail, UnavailableNodes:n[1,3]"
    (job,) = parse_squeue(f"CLUSTER: far\n7|PENDING|N/A|{reason}|a|b\n8_1|RUNNING|5|None|array\n")
    assert (job.name, job.reason, job.stuck(PENDING)) == ("a|b", reason, None)


@pytest.mark.parametrize("state", ["COMPLETING", "SUSPENDED", "REQUEUED", "FROM_THE_FUTURE"])
def test_a_state_that_is_not_a_known_ending_counts_as_active(state):
    assert not status(f"7|{state}|5|None|job").ended


@pytest.mark.parametrize(
    ("reason", "state"),
    [
        ("QOSMaxWallDurationPerJobLimit", "refused"),
        ("DependencyNeverSatisfied", "refused"),
        ("launch failed requeued held", "node_failure"),
        ("QOSMaxJobsPerUserLimit", "pending"),
        ("AssocGrpCPUMinutesLimit", "pending"),
        ("Priority", "pending"),
        ("PartitionConfig", "pending"),
    ],
)
def test_only_a_reason_that_never_passes_ends_a_waiting_job(reason, state):
    assert status(f"7|PENDING|N/A|{reason}|job").state == state


def test_a_cgroups_kill_is_out_of_memory():
    assert status("7|OUT_OF_MEMORY|5|OutOfMemory|job").state == "out_of_memory"
    said = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some tasks were killed."
    assert explained(JobStatus(state="failed"), said).state == "out_of_memory"


@pytest.mark.parametrize("raw", ["", "0", "18446744073709551614"])
def test_energy_that_was_not_measured_is_null(raw):
    assert parse_sacct(f"7|COMPLETED|5|{raw}|job\n")[0].energy is None


def test_marks_survive_a_decimal_comma_and_ignore_half_a_line():
    marks = Marks.parse("started 1700000000,5 7\nended 1700000002,25 13")
    assert (marks.started_at.timestamp(), marks.exit_code) == (1700000000.5, None)


@given(st.text())
def test_no_text_breaks_a_parser(text):
    for parse in (parse_squeue, parse_sacct, parse_partitions):
        assert len(parse(text)) <= text.count("\n") + 1
    assert Marks.parse(f"started 5 7\n{text}").scheduler_id == "7"
