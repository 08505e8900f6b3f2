"""`per_device` and `for_builds`."""

import pytest

from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import InputError
from scalewatch.model.placement import Placement
from scalewatch.study.file import load_study

CPU, GPU = Placement(), Placement(device="cuda", devices_per_node=1)
SITE = {
    "scheduler": "slurm",
    "partition": "small",
    "account": "heat",
    "setup": "module load gcc",
    "per_device": {"GPU": {"partition": "booster", "setup": "module load cuda"}},
    "for_builds": {"partition": "devel", "time_limit": "10m", "env": {"MAKEFLAGS": "-j"}},
}


def test_each_job_gets_the_keys_of_its_device_or_of_builds_and_the_rest_of_the_clusters():
    cluster = Cluster.model_validate_json(Cluster(**SITE).model_dump_json())
    jobs = [cluster.for_job(CPU), cluster.for_job(GPU), cluster.for_job(CPU, builds=True)]

    assert [(each.partition, each.time_limit) for each in jobs] == [
        ("small", None),
        ("booster", None),
        ("devel", 600),
    ]
    assert {(each.name, each.account) for each in jobs} == {("slurm", "heat")}
    assert jobs[1].setup == ("module load cuda",)
    assert jobs[1].for_job(CPU) == jobs[1]


def test_what_is_added_to_a_cluster_reaches_jobs_with_their_own_set_up_and_variables():
    cluster = Cluster(**SITE).extended({"CC": "clang"}, ["module load llvm"])

    assert cluster.for_job(CPU).setup == ("module load gcc", "module load llvm")
    assert cluster.for_job(GPU).setup == ("module load cuda", "module load llvm")
    assert cluster.for_job(GPU).env == {"CC": "clang"}
    assert cluster.for_job(CPU, builds=True).env == {"MAKEFLAGS": "-j", "CC": "clang"}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("for_builds: {partiton: a}", r':4: .* in cluster.for_builds; did you mean "partition"'),
        ("per_device: {cuda: {time_limit: soon}}", r":4: cluster.per_device.cuda.time_limit: "),
        ("per_device: {tpu: {qos: a}}", r'"tpu" is not a device'),
        ("per_device: {partition: a}", r'"partition" is not a device'),
        ("per_device: {cuda: booster}", r"cluster.per_device.cuda should be keys with values"),
        ("for_builds: {workdir: /x}", r"workdir is the same for all jobs"),
        ("for_builds: {image: x}", r"cluster.for_builds: image is for Kubernetes"),
    ],
)
def test_a_mistake_in_an_override_is_named_with_its_place(tmp_path, keys, complaint):
    file = tmp_path / "study.yaml"
    file.write_text(
        f"name: s\ncluster:\n  scheduler: slurm\n  {keys}\nbenchmarks: [{{name: b, command: ls}}]\n"
    )
    with pytest.raises(InputError, match=complaint):
        load_study(file)
