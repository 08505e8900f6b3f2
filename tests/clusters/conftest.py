import os
import shutil

import pytest


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Puts bash lines in front of a program, as sites do. `$real` is the program itself."""
    folder, path = tmp_path / "wrappers", os.environ["PATH"]
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{path}")

    def install(program, lines):
        real = shutil.which(program, path=path)
        (folder / program).write_text(f"#!/bin/bash\nreal={real}\n{lines}\n")
        (folder / program).chmod(0o755)

    return install
