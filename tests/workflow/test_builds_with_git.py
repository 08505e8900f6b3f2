import pytest

from scalewatch.model.records import BuildRecord
from support.repository import Repository

pytestmark = pytest.mark.slow

INSTALL = 'cp costs.sh "$SCALEWATCH_PREFIX"'
QUESTIONS = [
    "rev-parse HEAD",
    "describe --dirty --long",
    "describe --tags --always",
    "rev-list --count HEAD",
    "log -1 --format=%H%ct%s",
    "show -s --format=%cI",
    "status --porcelain",
    "ls-files",
    "rev-parse --is-shallow-repository",
]


def test_each_build_of_a_job_gets_the_answers_that_a_clone_gives(library):
    repository = library.repository
    library.study["source"]["build"] = "\n".join([*(f"git {each}" for each in QUESTIONS), INSTALL])
    wanted = {}
    for number, tag in enumerate([("-a", "-m", "One", "v1.0"), (), ("light",), ()]):
        commit = library.commit(f"# {number}")
        if tag:
            repository.git("tag", *tag)
        wanted[commit] = "\n".join(repository.git(*each.split()) for each in QUESTIONS).split()
    assert library.command("backfill", "..HEAD").code == 0
    assert {each.commit: each.log.split() for each in library.stored(BuildRecord)} == wanted


def test_substituted_files_and_submodules_leave_the_checkout_clean(library, tmp_path):
    part = Repository(tmp_path / "part")
    part.commit(files={"part.c": "int part;"})
    library.repository.git("submodule", "add", str(part.path), "part")
    library.repository.commit(files={".gitattributes": "id export-subst", "id": "$Format:%H$"})
    library.commit()
    library.repository.git("tag", "v2")
    library.study["source"]["build"] = (
        f"git submodule update --init; cat part/part.c; git describe --tags --dirty; {INSTALL}"
    )
    assert library.run().code == 0
    assert library.stored(BuildRecord)[0].log.strip().endswith("int part;v2")


def test_a_recipe_that_only_asks_git_has_installed_nothing(library):
    library.commit()
    library.study["source"]["build"] = "git describe --always"
    assert library.run().code == 3
    assert "installed nothing" in library.stored(BuildRecord)[-1].log
