import random
import subprocess
from pathlib import Path

import pytest

from scalewatch.probe import toolchain
from support import needs

SOURCE = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n"


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    (folder / "main.c").write_text(SOURCE)
    output_of(needs.program("mpicc"), "-o", folder / "solver", folder / "main.c")
    return folder / "solver"


def test_a_program_names_its_compiler_and_the_mpi_that_it_would_load(program):
    facts = toolchain.describe_program(str(program))
    assert output_of("mpicc", "-dumpfullversion").strip() in facts["compiler of solver"]
    assert facts["mpi"] == " ".join(output_of("mpichversion").splitlines()[0].split())
    assert facts["mpi"].split()[-1] in toolchain.describe_launcher("mpiexec")["launcher"]


def test_a_build_remembers_its_compilers(program):
    assert toolchain.describe_build(program.parent) == {}
    toolchain.note_compilers(program.parent)
    compiler = output_of("mpicc", "-dumpfullversion").strip()
    assert compiler in toolchain.describe_build(program.parent)["compiler"]


def test_nothing_is_claimed_of_a_script_and_it_is_not_run(tmp_path):
    script = tmp_path / "launch"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran; echo 1.2\n")
    script.chmod(0o755)
    assert toolchain.describe_program(str(script)) == toolchain.describe_launcher(str(script)) == {}
    assert toolchain.describe_program("no-such-program") == {}
    assert not (tmp_path / "ran").exists()


def test_a_damaged_program_never_fails_the_build(program, tmp_path):
    whole, generator, damaged = program.read_bytes(), random.Random(0), tmp_path / "damaged"
    for size in range(0, len(whole), 97):
        damaged.write_bytes(whole[:size])
        assert toolchain.compilers_of([damaged, Path("/absent")]) == ""
        damaged.write_bytes(whole[:40] + generator.randbytes(24) + whole[64:])
        assert toolchain.compilers_of([damaged]) == ""
