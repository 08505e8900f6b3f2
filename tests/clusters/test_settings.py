"""The `cluster` section, and the environment that jobs get."""

import pytest
from pydantic import ValidationError

from scalewatch.clusters.environment import job_environment
from scalewatch.clusters.settings import Cluster

SLURM = {"scheduler": "slurm"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partition": "gpu"}, "add `scheduler: slurm`"),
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
        https_proxy"""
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
