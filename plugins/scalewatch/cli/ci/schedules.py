"""A study's schedule in the plain five fields that every cron understands."""

import re

from croniter import croniter

from scalewatch.model.errors import InputError

_NUMBERS = re.compile(r"([\d*,/-]+ ){4}[0-6*,/-]+")


def plain_cron(schedule: str) -> str:
    """Spells out `@daily`, names and the like, which Airflow takes and GitHub does not."""
    schedule = " ".join(schedule.split())
    if _NUMBERS.fullmatch(schedule):
        return schedule
    fields, nth_weekdays = croniter.expand(schedule)
    spelled = " ".join(",".join(map(str, values)) for values in fields)
    if nth_weekdays or re.search(r"\dw|w\d", schedule.lower()) or not _NUMBERS.fullmatch(spelled):
        raise InputError(
            f'the schedule "{schedule}" cannot be written as five fields of numbers, which is all '
            'that this service takes; write it like "17 2 * * *"'
        )
    return spelled
