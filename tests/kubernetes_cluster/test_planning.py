"""What `plan` says of a study for Kubernetes. It asks no cluster."""

import pytest
import yaml

from support.kube import EXAMPLE


@pytest.fixture
def plan(tmp_path, scalewatch):
    def call(cluster=(), matrix=(), *options):
        defaults = {"scheduler": "kubernetes", "image": "mylib", "kubeconfig": "absent"}
        study = {
            "name": "pods",
            "cluster": {k: v for k, v in (defaults | dict(cluster)).items() if v is not None},
            "matrix": dict(matrix),
            "benchmarks": [{"name": "a", "command": "true"}],
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        return scalewatch("plan", tmp_path / "study.yaml", *options)

    return call


@pytest.mark.parametrize(
    ("cluster", "matrix", "message"),
    [
        ({}, {"device": "mig-2g.5gb"}, "no known GPU has that MIG profile; did you mean mig-"),
        ({}, {"device": "mig-7g.40gb+me"}, "no known GPU has that MIG profile"),
        ({}, {"nodes": 2, "copies": 2}, "all copies share one pod"),
        ({"launcher": "mpiexec"}, {"nodes": 2}, "cannot reach other pods"),
        ({"image": None}, {}, "needs an `image`"),
        ({"image": "mylib:{sha}"}, {}, "the only placeholder is {commit}"),
        ({"scheduler": None}, {}, "add `scheduler: kubernetes`"),
        ({"ssh": "login"}, {}, "leave ssh out"),
        ({"connection": "k8s"}, {}, "either kubeconfig or connection"),
        ({"mig_reconfigure": True}, {}, "needs a node_selector"),
        ({"volumes": {"claim": "coco", "path": "data"}}, {}, 'must start with "/"'),
        ({"prometheus": "https://me:secret@host"}, {}, "without credentials"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line(plan, cluster, matrix, message):
    done = plan(cluster, matrix)
    assert done.code == 2
    assert "study.yaml:" in done.err
    assert message in " ".join(done.err.split())


def test_a_newer_gpus_profile_can_be_declared(plan):
    assert plan({"mig_profiles": "1g.16gb"}, {"device": "mig-1g.16gb"}).code == 0


def test_the_mlperf_example_has_every_gpu_count_and_profile(scalewatch):
    done = scalewatch("plan", EXAMPLE / "study.yaml")
    assert done.code == 0
    assert "8 ranks, 8 x cuda" in done.out
    assert "mig-1g.5gb, 7 copies" in done.out


def test_scripts_show_the_jobs_manifest_with_the_keys_of_its_device(plan):
    cluster = {"per_device": {"cuda": {"image": "mylib-cuda"}}}
    done = plan(cluster, {"device": ["cpu", "cuda"], "nodes": 2}, "--scripts")

    jobs = [yaml.safe_load(text.partition("\n\n")[0]) for text in done.out.split("---\n")[1:]]
    assert [(job["kind"], job["spec"]["completions"]) for job in jobs] == [("Job", 2)] * 2
    cpu, cuda = (job["spec"]["template"]["spec"]["containers"][0] for job in jobs)
    assert (cpu["image"], cuda["image"]) == ("mylib", "mylib-cuda")
    assert cuda["resources"]["limits"] == {"nvidia.com/gpu": "1"}
