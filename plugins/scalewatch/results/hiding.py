"""Which of a store's studies are shown without being asked for by name."""

from scalewatch.model.records import Hiding
from scalewatch.store.store import Store


def is_hidden(store: Store, study: str) -> bool:
    return any(each.hidden for each in store.records(Hiding, study)[-1:])


def shown_studies(store: Store) -> list[str]:
    return [study for study in store.studies() if not is_hidden(store, study)]
