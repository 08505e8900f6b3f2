"""The store as the site and messages read it, with secrets masked in all that came from a job."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.records import Measurement, RunRecord
from scalewatch.model.series import params_json
from scalewatch.probe.ownership import json_with
from scalewatch.store.schemas import with_column
from scalewatch.store.store import Store
from scalewatch.study.secrets import mask_of, secrets_of
from scalewatch.study.study import Study

_JOBS_TEXT = {"log", "error", "reason", "detail", "note", "summary", "explanation"}


class MaskedStore(Store):
    """Knows the secrets of the given study, and of all whose runs still have a folder."""

    def __init__(self, home: Home, study: Study | None = None) -> None:
        super().__init__(home)
        self._unmasked = Store(home, lambda _: None)
        stored = self._unmasked.table(RunRecord, columns=["definition"])
        self._settings = (
            study and study.model_dump(mode="json"),
            *map(json.loads, stored["definition"].unique().to_pylist()),
            *(json_with(folder.run).get("study") for folder in RunFolder.all_in(home)),
        )
        self._mask = mask_of(*self._settings)

    @property
    def secrets(self) -> list[str]:
        return secrets_of(*self._settings)

    @property
    def as_stored(self) -> Store:
        return self._unmasked

    def table(self, *arguments: Any, **options: Any) -> pa.Table:
        table = super().table(*arguments, **options)
        masks: dict[str, Callable[[str], str]] = dict.fromkeys(_JOBS_TEXT, self._mask)
        masks |= {"params": self._masked_case, "case": self._masked_case}
        for name, mask in (masks | {"environment": self._masked_facts}).items():
            if name in table.column_names:
                table = with_column(table, name, _changed(table[name], mask))
        return table

    def _masked_facts(self, text: str) -> str:
        """Masks entry by entry, so that it stays JSON. A test's `extra_info` is among them."""
        if self._mask(text) == text:
            return text
        facts = json.loads(text).items()
        return json.dumps({self._mask(name): _map_texts(each, self._mask) for name, each in facts})

    def _masked_case(self, text: str) -> str:
        if self._mask(text) == text:
            return text
        return params_json(
            _map_texts(json.loads(text), lambda own: self._stand_ins.get(own) or self._mask(own))
        )

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """Numbers the parameters that hold a secret, so that no two series become one."""
        found: dict[str, str] = {}

        def note(value: str) -> str:
            if (masked := self._mask(value)) != value:
                found.setdefault(value, f"{masked} #{len(found) + 1}")
            return value

        stored = self._unmasked.table(Measurement, columns=["params"])["params"]
        for params in stored.unique().drop_null().to_pylist():
            _map_texts(json.loads(params), note)
        return found


def _map_texts(part: Any, change: Callable[[str], str]) -> Any:
    if isinstance(part, dict):
        return {key: _map_texts(each, change) for key, each in part.items()}
    if isinstance(part, list):
        return [_map_texts(each, change) for each in part]
    return change(part) if isinstance(part, str) else part


def _changed(column: pa.ChunkedArray, change: Callable[[str], str]) -> pa.ChunkedArray:
    distinct = column.unique().drop_null().cast(pa.string())
    texts = distinct.to_pylist()
    changed = list(map(change, texts))
    if changed == texts:
        return column
    plain = pa.array(changed, pa.string()).take(pc.index_in(column.cast(pa.string()), distinct))
    return plain.dictionary_encode() if pa.types.is_dictionary(column.type) else plain
