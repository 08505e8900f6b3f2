"""Addresses of the report inside Airflow."""

from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.configuration import conf

from scalewatch.airflow.run_ids import study_run
from scalewatch.study.links import INDEX, fragment

URL_PREFIX = "/scalewatch"
_LONGEST_REASON = 600


def report_url(page: str = "") -> str:
    """Returns a page's address without a host, so that it holds behind a tunnel or a proxy."""
    root = urlsplit(conf.get("api", "base_url", fallback=None) or "").path.rstrip("/")
    return f"{root}{URL_PREFIX}/report/{page}"


class ReportLink(BaseOperatorLink):
    """A button on a task's page that opens its run in the report."""

    name = "Report"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        study, run_id = study_run(operator, ti_key.run_id)
        # Airflow asks in the task's own process, once that has ended.
        unstored = getattr(operator, "why_unstored", "")[:_LONGEST_REASON] or None
        return report_url(INDEX + fragment(study, run=run_id, unstored=unstored))
