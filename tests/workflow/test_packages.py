import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from scalewatch.model.errors import UnreachableError
from scalewatch.model.records import BuildRecord, JobRecord
from scalewatch.packages.declared import CHECKOUT, Declared, RequirementsError, read_declared
from scalewatch.packages.pip_settings import with_pips_options
from scalewatch.packages.uv import Uv
from scalewatch.probe.installed import Python
from scalewatch.probe.toolchain import describe_build, note_compilers
from scalewatch.study.file import load_study
from scalewatch.workflow.jobs.packages import Chooser
from scalewatch.workflow.jobs.revisions import revision_of
from scalewatch.workflow.judge.kind import COMPARE, HISTORY
from scalewatch.workflow.measure.kind import MeasureRequest
from support.dependent import pins_by_commit, require

slow = pytest.mark.slow


def chosen(library, commit, base=None, others=()):
    """The versions of each commit in a run, which launches nothing."""
    kind, request = COMPARE if base else HISTORY, MeasureRequest(commit=commit, base=base)
    run_id = f"run-{datetime.now(UTC):%M%S%f}"
    run, _ = kind.open(library.home, load_study(library.save()), run_id, request)
    names = filter(None, [base, commit, *others])
    return [Chooser(run, "").choose(revision_of(run, name)).versions for name in names]


def test_compared_commits_share_every_version_that_both_allow(dependent, wheels):
    for version in "123":
        wheels.add("dep", version)
        wheels.add("other", version)
    old, new = require(dependent, "dep<3\nother==1"), require(dependent, "dep\nother>1")
    assert chosen(dependent, new, old) == [{"dep": "2", "other": "1"}, {"dep": "2", "other": "3"}]
    assert chosen(dependent, new) == [{"dep": "3", "other": "3"}]
    assert chosen(dependent, require(dependent, "dep!=2"), old)[1] == {"dep": "1"}


def test_an_old_commit_gets_versions_of_its_time_only_where_todays_do_not_fit(
    dependent, wheels, index
):
    for version, date in (("1.0", "2020-01-01"), ("1.1", "2022-01-01"), ("2.0", "2023-01-01")):
        wheels.add("dep", version, date=date)
        wheels.add("other", version, date=date)
    old = require(dependent, "dep<2\nother", date="2021-01-01T00:00:00Z")
    new = require(dependent, "dep\nother")
    then, today = {"dep": "1.0", "other": "2.0"}, {"dep": "2.0", "other": "2.0"}
    assert chosen(dependent, new, others=[old]) == [today, then]
    assert chosen(dependent, old) == [then]


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("pyproject.toml", {"pyproject.toml": '[project]\nname="a"\ndependencies=["dep<2"]'}),
        ("pyproject.toml", {"setup.py": 'setup(install_requires=["dep<2"])'}),
        (
            "r/a.txt",
            {"r/a.txt": "-r b.txt # both\n-c ../c.txt", "r/b.txt": "dep", "c.txt": "dep<2"},
        ),
        ("pylock.toml", {"pylock.toml": '[[packages]]\nname="dep"\nversion="1"'}),
        (
            "uv.lock",
            {
                "uv.lock": '[[package]]\nname="a"\nsource={editable="."}\n'
                'dependencies=[{name="dep"}]\n'
                '[[package]]\nname="dep"\nversion="1"\nsource={registry="https://pypi.org/simple"}\n'
                '[[package]]\nname="lint"\nversion="1"\nsource={registry="https://pypi.org/simple"}'
            },
        ),
    ],
)
def test_each_kind_of_file_is_read_and_the_clusters_own_are_left(dependent, wheels, path, files):
    wheels.add("dep", "1", needs=["torch==0.1", "mpi4py"])
    wheels.add("dep", "2")
    dependent.study["source"]["requirements"] = path
    assert chosen(dependent, dependent.repository.commit(files=files)) == [{"dep": "1"}]


@slow
def test_a_commit_runs_on_its_own_packages_which_are_kept_once(dependent, wheels, home):
    own = type(wheels)(dependent.repository.path / "vendor")
    own.add("dep", "1")
    own.add("dep", "2", cost=3)
    wheels.add("other", "1")
    dependent.study["cluster"] = {"python": sys.executable}
    dependent.study["source"]["build"] = 'dep > "$SCALEWATCH_PREFIX/built-with"'
    old, new = (require(dependent, f"--find-links vendor\nother\ndep=={v}") for v in "12")
    done = dependent.run()
    assert done.code == 1, done
    assert "package dep: 1 -> 2" in dependent.findings()[0].detail
    assert pins_by_commit(dependent) == {old: "dep==1 other==1", new: "dep==2 other==1"}
    assert sorted(f.read_text() for f in home.path.glob("builds/*/*/built-with")) == ["1\n", "2\n"]
    copies = list(home.path.glob("builds/*/*-packages/other.py"))
    assert (len(copies), len({each.stat().st_ino for each in copies})) == (2, 1)

    builds = len(dependent.stored(JobRecord, purpose="build"))
    assert dependent.run("--trial").code == 0
    assert len(list(home.jobs.glob("*/*/*-build-*"))) == builds


@slow
def test_a_conflict_is_the_commits_failure_and_an_outage_is_not(dependent, wheels, index):
    wheels.add("dep", "1")
    require(dependent, "dep")
    assert dependent.run().code == 0
    wheels.is_down = True
    assert dependent.run("--trial").code == 0  # The last choice still serves.
    require(dependent, "dep>=1")
    assert (dependent.run().code, dependent.findings()) == (3, [])
    wheels.is_down = False
    require(dependent, "dep>1")
    assert "dep>1" in dependent.run().err
    assert [each.kind for each in dependent.findings()] == ["build_failure"]
    assert [each.cause for each in dependent.stored(BuildRecord)] == [None, "cluster", "build"]


@slow
def test_packages_are_a_variant_also_without_a_source(dependent, wheels):
    wheels.add("dep", "1")
    wheels.add("dep", "2", cost=3)
    del dependent.study["source"]
    dependent.study["variants"] = {f"v{v}": {"requirements": [f"dep=={v}"]} for v in "12"}
    rows = dependent.run("--trial").json
    assert {r["variant"]: r["value"] for r in rows if r["metric"] == "time"} == {"v1": 1, "v2": 3}


@slow
def test_unmet_requirements_are_said_with_the_results(dependent):
    del dependent.study["source"]["requirements"]
    require(dependent, "pytest<1\npyyaml\nabsent; python_version < '3'")
    unmet = f"pytest<1 (ran on {pytest.__version__})"
    done = dependent.run()
    assert (done.code, unmet in done.err, done.json[0]["unmet"]) == (0, True, unmet)
    assert unmet in dependent.scalewatch("message", dependent.file).out


def test_wheels_are_chosen_for_the_clusters_platform(wheels, tmp_path):
    wheels.add("dep", "1", tag="cp39-cp39-manylinux_2_17_aarch64")
    wheels.add("dep", "2", tag="cp39-cp39-manylinux_2_34_aarch64")
    wheels.add("dep", "3", tag="cp311-cp311-manylinux_2_17_x86_64")
    uv = Uv(Python("3.9 aarch64 glibc-2.29", {}), False, (), print, (), 60)
    (release,) = uv.resolve(Declared(("dep",)), {}, {}, ()).releases
    uv.install(release, Declared(), tmp_path / "files")
    assert "'1'" in (tmp_path / "files/dep.py").read_text()


def test_what_builds_on_a_provided_package_fits_the_clusters_version(wheels):
    for version in "123":
        wheels.add("vision", version, needs=[f"torch=={version}"])
    uv = Uv(Python(Python.running().tag, {"torch": "2+cpu"}), True, ["torch"], print, (), 60)
    assert uv.resolve(Declared(("vision", "torch<2")), {}, {}, ()).versions == {"vision": "2"}
    assert uv.resolve(Declared(("vision<2",)), {}, {}, ()).versions == {"vision": "1"}


BACKEND = """\
import os, pathlib
def get_requires_for_build_wheel(*_):
    pathlib.Path({seen!r}).write_text(repr(os.environ))
    raise SystemExit(1)
build_wheel = build_editable = get_requires_for_build_editable = get_requires_for_build_wheel
"""
BUILT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
COMPUTED = '[project]\nname = "a"\nversion = "1"\ndynamic = ["dependencies"]\n'


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": BUILT + COMPUTED},
        {"pyproject.toml": BUILT + COMPUTED + "[tool.uv.pip]\nno-binary = [':all:']\n"},
        {"pyproject.toml": BUILT, "requirements.txt": "--no-binary :all:\n-e ."},
        {
            "pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["b"]\n'
            '[tool.uv.sources]\nb = {path = "b", editable = true}\n',
            "b/pyproject.toml": BUILT + COMPUTED.replace('"a"', '"b"'),
        },
    ],
)
def test_a_commits_build_script_runs_here_only_if_it_may_and_without_tokens(
    wheels, tmp_path, monkeypatch, files
):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    backend = BACKEND.format(seen=str(seen := tmp_path / "seen"))

    def unpack(folder):
        (folder / "b").mkdir()
        for name, text in (files | {"backend.py": backend, "b/backend.py": backend}).items():
            (folder / name).write_text(text)

    declared = read_declared(files.get, "requirements.txt")
    with pytest.raises(UnreachableError, match="or a lock"):
        Uv(Python.running(), False, (), unpack, (), 60, may_build=False).resolve(
            declared, {}, {}, ()
        )
    assert not seen.exists()
    with pytest.raises(RequirementsError):
        Uv(Python.running(), True, (), unpack, (), 60).resolve(declared, {}, {}, ())
    assert "hunter2" not in seen.read_text()


def test_a_missing_folder_of_wheels_is_an_outage(wheels, tmp_path):
    uv = Uv(Python.running(), True, (), print, (), 60)
    with pytest.raises(UnreachableError):
        uv.resolve(Declared(("dep",), options=(f"--find-links {tmp_path}/gone",)), {}, {}, ())
    with pytest.raises(RequirementsError):
        uv.resolve(Declared(("dep>>1",)), {}, {}, ())


def test_pips_files_are_read_and_a_requirements_file_goes_first(wheels, tmp_path, monkeypatch):
    (file := tmp_path / "pip.conf").write_text("[global]\nindex-url = file:///a\nno-index = no")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(file))
    monkeypatch.delenv("PIP_NO_INDEX")
    assert "--index-url file:///a" in with_pips_options([])
    assert "--index-url file:///a" not in with_pips_options(["-i file:///b"])


def test_the_project_itself_stays_a_path_in_its_checkout():
    declared = read_declared({"requirements.txt": "-e .[fast]\na==1 \\\n --hash=sha256:0"}.get, "x")
    assert declared.requirements == (f"{CHECKOUT}[fast]", "a==1")


def test_a_list_in_a_variable_is_read_unless_the_script_changes_it():
    def read(between):
        script = f"NEEDS = ['a']\n{between}\nsetup(install_requires=NEEDS)"
        return read_declared({"setup.py": script}.get, "setup.py").requirements

    assert (read(""), read("NEEDS.append('b')")) == (("a",), (CHECKOUT,))


def test_a_fetched_wheel_is_a_package_and_names_no_compiler(tmp_path):
    (metadata := tmp_path / "NumPy-2.2.6.dist-info").mkdir()
    (metadata / "RECORD").write_text("core.so,,\n")
    compiling = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "core.so"]
    subprocess.run(compiling, input=b"int a;", check=True)
    note_compilers(tmp_path)
    assert describe_build(tmp_path) == {"package numpy": "2.2.6"}
    (metadata / "direct_url.json").write_text(json.dumps({}))
    note_compilers(tmp_path)
    assert list(describe_build(tmp_path)) == ["compiler"]
