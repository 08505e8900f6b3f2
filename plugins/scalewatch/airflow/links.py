"""Addresses of the report inside Airflow."""

from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.configuration import conf

from scalewatch.airflow.run_ids import study_run
from scalewatch.study.links import run_page

URL_PREFIX = "/scalewatch"


def report_url(page: str = "") -> str:
    """Returns a page's address without a host, so that it holds behind a tunnel or a proxy."""
    root = urlsplit(conf.get("api", "base_url", fallback=None) or "").path.rstrip("/")
    return f"{root}{URL_PREFIX}/report/{page}"


class ReportLink(BaseOperatorLink):
    """A button on a task's page that opens its run in the report."""

    name = "Report"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return report_url(run_page(*study_run(operator.dag, ti_key.run_id)))
