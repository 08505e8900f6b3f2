"""A command may not name the working tree's program, which is no commit's."""

import pytest


@pytest.mark.parametrize("words", [["{tree}/build/solver"], ["python", "{tree}/main.py"]])
def test_a_full_path_into_the_working_tree_is_refused_with_the_cure(library, words):
    library.commit()
    command = [word.format(tree=library.repository.path) for word in words]
    library.study["benchmarks"] = [{"name": "solve", "command": command}]
    done = library.run()
    assert (done.code, "{checkout}" in done.err) == (2, True)


def test_an_environment_within_the_working_tree_is_no_program_of_it(library):
    library.commit()
    environment = library.repository.path / "env"
    environment.mkdir()
    (environment / "pyvenv.cfg").touch()
    library.study["benchmarks"] = [{"name": "solve", "command": [f"{environment}/bin/tool"]}]
    assert library.scalewatch("plan", library.save()).code == 0
