"""Adds scalewatch's routes to Airflow's API server, and the report to its navigation."""

from airflow.plugins_manager import AirflowPlugin
from starlette.types import Receive, Scope, Send

from scalewatch.airflow.links import URL_PREFIX, report_url


async def web_app(scope: Scope, receive: Receive, send: Send) -> None:
    # Every Airflow process loads plugins, but only the API server needs the routes.
    from scalewatch.airflow.web import app

    await app(scope, receive, send)


class ScalewatchPlugin(AirflowPlugin):
    name = "scalewatch"
    fastapi_apps = [{"name": "scalewatch", "app": web_app, "url_prefix": URL_PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Report", "href": report_url(), "destination": "nav", "url_route": "scalewatch"}
    ]
