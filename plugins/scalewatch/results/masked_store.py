"""The store as the site and messages read it, with secrets masked in every job's text."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.records import RunRecord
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
        stored = Store(home, lambda _: None).table(RunRecord, columns=["definition"])
        self._settings = (
            study and study.model_dump(mode="json"),
            *map(json.loads, stored["definition"].unique().to_pylist()),
            *(json_with(folder.run).get("study") for folder in RunFolder.all_in(home)),
        )
        self._mask = mask_of(*self._settings)

    @property
    def secrets(self) -> list[str]:
        return secrets_of(*self._settings)

    def table(self, *arguments: Any, **options: Any) -> pa.Table:
        table = super().table(*arguments, **options)
        for name in _JOBS_TEXT.intersection(table.column_names):
            table = with_column(table, name, self._masked(table[name]))
        return table

    def _masked(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        distinct = column.unique().drop_null().cast(pa.string())
        texts = distinct.to_pylist()
        masked = list(map(self._mask, texts))
        if masked == texts:
            return column
        plain = pa.array(masked, pa.string()).take(pc.index_in(column.cast(pa.string()), distinct))
        return plain.dictionary_encode() if pa.types.is_dictionary(column.type) else plain
