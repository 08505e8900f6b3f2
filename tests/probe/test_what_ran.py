"""A launch uses the commit's own code, or is refused with the cure."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from scalewatch.probe.commit_imports import unisolated
from scalewatch.probe.description import PLACES, Build
from support.needs import program
from support.probe_jobs import ProbeJob, figures

pytestmark = pytest.mark.slow

HOOK = """
import importlib.util, sys
class Redirect:
    def find_spec(self, name, path=None, target=None):
        files = {{"hooked": "__init__.py", "hooked.part": "part.py", "hooked.fast": "fast.py"}}
        if name in files:
            return importlib.util.spec_from_file_location(name, "{tree}/" + files[name])
sys.meta_path.insert(0, Redirect())
import early
"""
OWN, OLD = "VERSION = 1", "VERSION = 0"
NAMES = "flat hooked.part early waves acme.tide acme.other single odd namesake moved.part"
CHECK = f"""
import importlib
def check():
    found = {{name: importlib.import_module(name).VERSION for name in {NAMES.split()}}}
    assert [name for name in found if not found[name]] == ["acme.other", "namesake"], found
if __name__ == "__main__":
    check()
"""


@pytest.fixture
def crowded(tmp_path):
    """A job whose Python and study both have other copies of all that the commit has."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    installed = "flat/__init__ early waves/__init__ acme/tide acme/other single odd/__init__"
    installed += " moved/__init__ moved/part"
    others = "namesake/__init__ namesake/a namesake/b tree/__init__ tree/part tree/fast"
    for name in f"{installed} {others}".split():
        (site / name).parent.mkdir(exist_ok=True)
        (site / f"{name}.py").write_text(OLD)
    (site / "hook.py").write_text(HOOK.format(tree=site / "tree"))
    (site / "hook.pth").write_text("import hook")
    python = str(tmp_path / "env/bin/python")
    job = ProbeJob(tmp_path / "job", python=python, env={"PYTHONDONTWRITEBYTECODE": "1"})
    job.write("flat/__init__.py", OLD)
    job.write("check.py", CHECK)
    own = (
        "flat/__init__ hooked/__init__ hooked/part early python/waves/__init__ lib/acme/tide "
        "lib/single engine/odd/__init__ backends/namesake/__init__ sources/__init__ sources/part"
    )
    files = {f"{name}.py": OWN for name in own.split()}
    files["setup.py"] = 'setup(packages=["moved"], package_dir={"moved": "sources"})'
    return job, job.code("c1", files), python


def test_every_python_of_a_launch_imports_the_commit_in_any_layout(crowded):
    job, code, python = crowded
    source = """
        import multiprocessing, subprocess, check, flat
        def case(benchmark):
            check.check()
            assert os.path.exists(flat.__cached__)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(check.check)
            subprocess.run([sys.executable, "-I", "check.py"], check=True, env={})
            benchmark.pedantic(int, setup=list)
    """
    job.function(source, code=code)
    for words in (["check.py"], ["-m", "check"], ["-I", "check.py"]):
        job.add("command", python, *words, code=code, rounds=1)
    assert [case.error for case in job.run()] == [None] * 4
    assert f"waves came from {job.folder}/checkouts/c1/python/waves" in job.output
    assert "namesake came from" not in job.output


def test_a_copy_that_cannot_be_kept_out_is_refused(crowded):
    job, code, python = crowded
    job.function("import hooked.fast", code=code)
    late = "import hook, sys; sys.meta_path.insert(0, hook.Redirect()); import hooked"
    job.function(f"{late}\ndef case(benchmark): benchmark.pedantic(int)", code=code)
    job.add("command", python, "-c", late, code=code, rounds=1)
    script = f"PYTHONPATH=. {python} -c 'import flat, time; time.sleep(0.5)'"
    job.add("command", "sh", "-c", script, code=code, rounds=1)
    compiled, in_rank, in_child, in_script = job.run()
    assert "have source.build install it" in compiled.error
    for case in (in_rank, in_child):
        assert "hooked was imported from" in case.error
        assert case.cause == "cluster"
    assert "only add to $PYTHONPATH" in in_script.error


def test_a_build_is_used_wherever_it_installs_and_another_copy_is_refused(tmp_path):
    program("cc")
    (site := tmp_path / "site").mkdir()
    (site / "flat.py").write_text(OLD)
    files = {
        "flat/__init__.py": OWN,
        "cost.c": "int cost(void) { return COST; }",
        "sim.c": "int cost(void), usleep(unsigned); int main() { usleep(200000); return cost(); }",
    }
    recipe = f"""
        P=$SCALEWATCH_PREFIX; mkdir -p $P/sbin $P/lib/arch
        cc -shared -DCOST=1 cost.c -o {site}/libcost.so
        cc -shared -DCOST=0 cost.c -o $P/lib/arch/libcost.so
        cc sim.c -L{site} -lcost -o $P/sbin/sim
        cc -DCOST=1 sim.c cost.c -o {site}/sim
        cc -DCOST=0 sim.c cost.c -o {site}/rigid
        cc sim.c -L{site} -lcost -Wl,--disable-new-dtags,-rpath,{site} -o $P/sbin/rigid
    """
    env = {"PATH": f"{site}:/usr/bin:/bin", "LD_LIBRARY_PATH": str(site), "PYTHONPATH": str(site)}
    job = ProbeJob(tmp_path / "job", env=env)
    code = job.code("c1", files, prefix=tmp_path / "builds/c1")
    job.builds = [Build(code, recipe, 120, 10**9)]
    for words in (["sim"], ["sh", "-c", "sim"], ["rigid"], ["sh", "-c", f"{site}/rigid"]):
        job.add("command", *words, code=code, rounds=1)
    direct, in_script, library, other, unbuilt = job.function("import flat", code=code).run()
    assert (direct.error, in_script.error) == (None, None)
    assert f"{site}/libcost.so was used in place of the commit's own" in library.error
    assert f"{site}/rigid was used in place of the commit's own" in other.error
    assert "the commit has the package flat, but its build does not" in unbuilt.error


def test_a_container_gets_the_builds_libraries_and_not_the_hosts(tmp_path):
    job = ProbeJob(tmp_path / "job", env={"LD_LIBRARY_PATH": "/host", "MODE": "fast"})
    code = job.code("c1", {"README": ""}, prefix=tmp_path / "c1")
    job.builds = [Build(code, 'mkdir "$SCALEWATCH_PREFIX/lib"', 120, 10**9)]
    names = ["APPTAINERENV_LD_LIBRARY_PATH", "APPTAINERENV_MODE"]
    job.add("command", "printenv", *names, code=code, rounds=1, cluster_variables=["MODE"])
    printed = (job.results() / job.run()[0].outputs[0]).read_text()
    assert printed.split() == [f"{tmp_path}/c1/lib:$LD_LIBRARY_PATH", "fast"]


def test_a_git_lfs_pointer_is_never_read_as_the_file(one):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 50000\n"
    code = one.code("c1", {".gitattributes": "*.bin filter=lfs", "mesh.bin": pointer, "deck": ""})
    for name in ("mesh.bin", "deck"):
        one.add("command", "cat", f"{PLACES['checkout']}/{name}", code=code, rounds=1)
    needing, sound = one.run()
    assert (needing.cause, "install git-lfs" in needing.error) == ("cluster", True)
    assert figures(sound)


def test_each_timed_round_starts_from_what_the_warm_up_left(one):
    one.write("deck", "deck\n")
    one.write("data/mesh", "mesh\n")
    timed = "cat cache deck data/mesh; ls; echo x | tee -a cache >>deck; rm -r data; mkdir -p a/b"
    script = f"if [ -e cache ]; then {timed}; else echo warm >cache; fi"
    (case,) = one.add("command", "sh", "-c", script, warmup=1, rounds=3).run()
    printed = [(one.results() / name).read_text().split() for name in case.outputs]
    assert printed == [["warm", "deck", "mesh", "cache", "data", "deck"]] * 3


@pytest.mark.parametrize(
    ("given", "started"),
    [
        ("nice python3.12 -X dev -Im lib -I", "nice python3.12 -X dev -sm lib -I"),
        ("python -E run.py -E", "python run.py -E"),
        ("python -WIgnore -c -I", "python -WIgnore -c -I"),
        ("cc -I include", "cc -I include"),
    ],
)
def test_only_pythons_own_flags_for_isolation_are_taken_out(given, started):
    assert unisolated(given.split()) == started.split()
