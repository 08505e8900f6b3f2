"""The site's templates. Everything that they are given is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from scalewatch.study.links import fragment


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("scalewatch.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["link"] = fragment
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
