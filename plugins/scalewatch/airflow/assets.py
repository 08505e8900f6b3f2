"""A study's results as an Airflow asset."""

from urllib.parse import quote

from airflow.sdk import Asset


def study_asset(study: str) -> Asset:
    """Returns the asset that each DAG run updates which has stored results of that study.

    An event's extra has the `study`, `run`, `kind`, `commit` and `outcome`.
    """
    return Asset(name=f"scalewatch:{study}", uri=f"scalewatch://studies/{quote(study)}")
