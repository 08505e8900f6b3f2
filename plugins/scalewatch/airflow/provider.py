"""What Airflow lists about scalewatch under Admin, Providers."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "scalewatch",
        "name": "scalewatch",
        "description": "Scaling studies, and operators for MPI and Slurm jobs",
        "operators": [
            {"integration-name": "scalewatch", "python-modules": ["scalewatch.airflow.operators"]}
        ],
        "triggers": [
            {"integration-name": "scalewatch", "python-modules": ["scalewatch.airflow.triggers"]}
        ],
    }
