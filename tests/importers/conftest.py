import pytest

from scalewatch.importers.figures import Options
from scalewatch.importers.readers import read_rows
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.rows import complete
from support.result_files import save


@pytest.fixture
def read(tmp_path):
    """Saves a file and reads it. Returns a tuple of the named columns for each row."""

    def read(content, columns="value", /, *, name="results", **options):
        file = ResultFile.open(save(tmp_path / name, content), Options(**options))
        rows = complete(read_rows(file)[1], file).select(columns.split()).to_pylist()
        return [tuple(row.values()) if " " in columns else row[columns] for row in rows]

    return read
