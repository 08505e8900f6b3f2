"""The `cluster` section, and the environment that jobs get."""

import json

import pytest
from pydantic import ValidationError

from scalewatch.clusters.environment import job_environment
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.placement import Placement
from scalewatch.study.study import Study

SLURM = {"scheduler": "slurm"}
OWN_KEYS = {"local": {"hosts": ["a"]}, "slurm": {"partition": "p"}, "kubernetes": {"image": "x"}}
# As the first release wrote them into stored definitions, run.json and submission.json.
RELEASED_DEFAULTS = json.loads("""
    {"image":null, "kubeconfig":null, "context":null, "connection":null, "namespace":null,
    "service_account":null, "image_pull_secrets":[], "runtime_class":null, "run_as_user":null,
    "node_selector":{}, "tolerations":[], "volumes":[], "resources":{}, "mig_strategy":"mixed",
    "mig_profiles":[], "mig_reconfigure":false, "start_timeout":600.0, "queue_timeout":86400.0,
    "prometheus":null, "name":"local", "scheduler":"local", "ssh":null, "workdir":null,
    "python":null, "launcher":null, "hosts":[], "setup":[], "env":{}, "pass_env":[],
    "partition":null, "account":null, "qos":null, "constraint":null, "time_limit":null,
    "exclusive":false, "sbatch_options":[], "max_queued_jobs":200,
    "max_builds_size":20000000000}
""")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partition": "gpu"}, "add `scheduler: slurm`"),
        ({"start_timeout": "5m"}, "add `scheduler: kubernetes`"),
        ({"scheduler": "pbs"}, "'local', 'slurm'"),
        (SLURM | {"hosts": ["a"]}, "chooses the nodes itself"),
        (SLURM | {"account": "a\n#SBATCH --x"}, "cannot span lines"),
        (SLURM | {"sbatch_options": "mem=4G"}, "is not an option"),
        (SLURM | {"sbatch_options": "--mem=4G -J mine"}, "-J is set by scalewatch"),
        (SLURM | {"sbatch_options": "--nodes=2"}, "or the matrix"),
        (SLURM | {"sbatch_options": "--comment 'open"}, "quote is not closed"),
        ({"env": {"A B": "1"}}, "cannot name a variable"),
        ({"launcher": " "}, "launcher is empty"),
        ({"ssh": "ssh -p 22 login"}, "is not a host"),
        ({"ssh": {"host": "a", "connection": "b"}}, "either host or connection"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        Cluster.model_validate(settings)


def test_variables_can_be_written_as_numbers_and_booleans():
    assert Cluster(env={"A": 4, "B": True}).env == {"A": "4", "B": "true"}


def test_what_modules_mpi_devices_and_builds_need_is_passed():
    names = """PATH HOME LC_ALL LD_LIBRARY_PATH MODULEPATH LMOD_CMD BASH_FUNC_module%% EBROOTGCC
        SLURM_CONF SBATCH_ACCOUNT OMPI_MCA_btl MPIR_CVAR_DEBUG UCX_TLS CUDA_VISIBLE_DEVICES
        CUDA_HOME ROCM_PATH OMP_PLACES CC CXXFLAGS PYTHONPATH PIP_INDEX_URL CONDA_PREFIX
        https_proxy EBPYTHONPREFIXES LM_LICENSE_FILE TACC_SYSTEM APPTAINER_BIND KRB5CCNAME
        SLURM_CLUSTERS SBATCH_CONSTRAINT SLURM_HINT"""
    source = dict.fromkeys(names.split(), "https://mirror.example/x")
    assert job_environment(source=source) == source


def test_secrets_unknown_names_and_an_enclosing_job_are_not():
    names = """AIRFLOW_HOME AIRFLOW__CORE__DAGS_PATH AIRFLOW_CONN_HPC _AIRFLOW_WWW_USER_PASSWORD
        SCALEWATCH_HOME POSTGRES_PASSWORD DATABASE_URL GITHUB_TOKEN AWS_SECRET_ACCESS_KEY
        UV_PUBLISH_TOKEN CARGO_REGISTRY_TOKEN SSH_AUTH_SOCK SLURM_JWT SLURM_JOB_ID SLURM_NTASKS
        PMI_RANK OMPI_COMM_WORLD_RANK ANYTHING_ELSE"""
    source = dict.fromkeys(names.split(), "x") | {"PIP_INDEX_URL": "https://me:pw@mirror.example"}
    assert job_environment(source=source) == {}


def test_a_study_can_pass_more_but_never_our_own_secrets():
    source = dict.fromkeys(["HF_TOKEN", "HOOK", "AIRFLOW__API__SECRET_KEY"], "x")
    assert job_environment(source=source, passed=["*"], secret_names=["HOOK"]) == {"HF_TOKEN": "x"}


@pytest.mark.parametrize("scheduler", ["local", "slurm", "kubernetes"])
def test_what_the_first_release_stored_with_every_schedulers_keys_still_reads(scheduler, tmp_path):
    own = OWN_KEYS[scheduler]
    cluster = RELEASED_DEFAULTS | {"name": scheduler, "scheduler": scheduler} | own
    study = {"name": "s", "cluster": cluster, "benchmarks": [{"name": "b", "command": ["true"]}]}
    job = {"name": "j", "home": {"path": str(tmp_path)}, "folder": str(tmp_path)}
    job |= {"cluster": cluster, "placement": {}, "command": ["true"]}
    expected = Cluster(scheduler=scheduler, **own)
    assert Study.model_validate_json(json.dumps(study)).cluster == expected
    (tmp_path / "submission.json").write_text(json.dumps(job))
    assert Job.load(tmp_path).cluster == expected


@pytest.mark.parametrize("scheduler", OWN_KEYS)
def test_a_stored_study_keeps_its_schedulers_keys_and_can_leave_out_secrets(scheduler):
    cluster = {"scheduler": scheduler, "env": {"TOKEN": "hush"}, **OWN_KEYS[scheduler]}
    study = Study(name="s", cluster=cluster, benchmarks=[{"name": "b", "command": ["true"]}])
    assert Study.model_validate_json(study.model_dump_json()) == study
    assert "hush" not in study.model_dump_json(exclude={"cluster": {"env"}})


def test_overridden_keys_replace_only_themselves_and_are_checked(tmp_path):
    small = Cluster(**SLURM, partition="small", account="us", ssh="login", time_limit="1h")
    booster = small.overridden({"partition": "booster", "time_limit": "5m"})
    assert (booster.partition, booster.time_limit) == ("booster", 300)
    assert (booster.name, booster.account, booster.ssh.host) == ("slurm", "us", "login")
    elsewhere = small.overridden({"ssh": {"host": "a", "config": "config"}}, tmp_path)
    assert elsewhere.ssh.config == tmp_path / "config"
    for keys, message in [({"image": "x"}, "is for Kubernetes"), ({"partitoin": "x"}, "Extra")]:
        with pytest.raises(ValidationError, match=message):
            small.overridden(keys)


def test_overriding_the_scheduler_leaves_the_old_ones_keys_and_default_name_behind():
    local = {"scheduler": "local"}
    assert Cluster(**SLURM, partition="p", setup="a").overridden(local) == Cluster(setup="a")
    assert Cluster(**SLURM, name="lumi").overridden(local).name == "lumi"


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ({}, "mpiexec -n 4"),
        ({"launcher": "mpirun", "hosts": ["a", "b", "c"]}, "mpirun --host a:2,b:2 -n 4"),
        ({"launcher": "go {ranks} {hosts}", "hosts": ["a", "b", "c"]}, "go 4 a,b"),
        (SLURM | {"launcher": "srun -n {ranks}"}, "srun -n 4"),
        ({"scheduler": "kubernetes", "image": "x"}, "podrun --nodes=2 --ranks-per-node=2"),
    ],
)
def test_a_wrapper_comes_between_the_launchers_numbers_and_the_program(cluster, expected):
    words = launcher_arguments(Cluster(**cluster), Placement(2, 2), wrapper=["nice", "-5"])
    assert " ".join(words) == f"{expected} nice -5"
