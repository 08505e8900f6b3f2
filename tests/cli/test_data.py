"""`import` and `export`, as typed."""

import subprocess

import pandas as pd
import pytest

from support import result_files as files

pytestmark = pytest.mark.slow


@pytest.fixture
def scalewatch(tmp_path):
    return lambda words: subprocess.run(
        ["scalewatch", *words.split()], cwd=tmp_path, capture_output=True, text=True, check=False
    )


def test_a_mapped_table_goes_in_and_its_scaling_comes_out(scalewatch, tmp_path):
    files.save(tmp_path / "runs.csv", "Program;Nodes;N;Wall\nfft;1;64;3,0\nfft;2;64;2,0\n")
    mapping = "--column benchmark=Program --column time=Wall --unit min --param N"
    imported = scalewatch(f"import runs.csv --study lib --commit v1 --device GPU {mapping}")
    *summary, report = imported.stdout.splitlines()
    assert summary == ["Found 2 measurements in 1 csv file.", "Added 2 to lib: 2 series, 1 commit."]
    assert 'data-study="lib"' in (tmp_path / report.removeprefix("Report: ")).read_text()
    exported = scalewatch("export --out out/scaling.csv --table scaling --study lib --commits v1")
    assert (exported.returncode, exported.stdout) == (0, "Wrote 2 rows to out/scaling.csv\n")
    scaling = pd.read_csv(tmp_path / "out/scaling.csv")
    assert scaling[["device", "param_N", "value", "efficiency"]].values.tolist() == [
        ["cuda", 64, 180, 1],
        ["cuda", 64, 120, 0.75],
    ]


def test_many_files_show_progress_and_a_bad_one_exits_with_2(scalewatch, tmp_path):
    for number in range(29):
        files.save(tmp_path / f"asv/{number}.json", files.asv(commit=f"{number:040}"))
    files.save(tmp_path / "asv/cut.json", files.CLEAN["asv"][:70])
    result = scalewatch("import asv --study lib")
    assert result.returncode == 2
    assert "Added 29 to lib" in result.stdout
    assert "Read 15 of 30 files" in result.stderr
    assert "error: asv/cut.json:3: " in result.stderr


def test_an_unknown_ending_is_bad_input(scalewatch):
    result = scalewatch("export --out all.xlsx")
    assert result.returncode == 2
    assert result.stderr == (
        "error: all.xlsx: name a file that ends in .parquet, .csv, .md or .tex\n"
    )
