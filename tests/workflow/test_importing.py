import pytest

import scalewatch
from scalewatch.importers.figures import Options
from scalewatch.model.errors import InputError
from scalewatch.store.store import Store
from scalewatch.workflow.importing import import_paths
from support import result_files as files
from support.result_files import save
from support.rows import STUDY, record_branch, record_definition

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def bring(home, folder):
    """Imports the given paths, or else the folder."""
    return lambda *paths, study=STUDY, dry_run=False, **options: import_paths(
        home, paths or [folder], study, Options(**options), dry_run=dry_run
    )


def added(result):
    return sum(map(len, result.added))


def test_a_second_import_adds_nothing_even_from_a_copy(bring, folder):
    for format, content in files.CLEAN.items():
        save(folder / format, content)
    first = bring()
    assert (len(first.formats), first.refusals) == (len(files.CLEAN), [])
    assert added(first) == first.found == len(scalewatch.read())
    for format, content in files.CLEAN.items():
        save(folder / "copies" / format, content.encode("utf-16"))
    assert added(bring()) == 0
    assert len(scalewatch.read()) == first.found


def test_a_file_that_has_grown_adds_only_its_new_rows(bring, folder):
    text = "name,commit,seconds\na,c1,2\na,c1,2\n"
    save(folder / "log.csv", text)
    assert added(bring()) == 2
    save(folder / "log.csv", text + "a,c1,2\na,c0,3\n")
    assert added(bring()) == 2
    assert list(scalewatch.read()["commit"]) == ["c1", "c1", "c1", "c0"]
    assert scalewatch.read()["launch_id"].is_unique


def test_a_rename_does_not_make_imported_rows_new(bring, folder, home):
    save(folder / "a.csv", files.TABLE)
    bring()
    record_definition(Store(home), {"name": "size", "renamed_from": ["Größe"]})
    assert added(bring()) == 0
    assert set(scalewatch.read()["benchmark"]) == {"size"}


@pytest.mark.parametrize("together", [True, False])
def test_logs_of_one_and_two_nodes_form_a_scaling_curve(bring, folder, together):
    one = save(folder / "one.txt", files.mlperf(612.84))
    two = save(folder / "two.txt", files.mlperf(340.015, nodes=2, start=10**9))
    for paths in [[one, two]] if together else [[one], [two]]:
        bring(*paths)
    scaling = scalewatch.read("scaling")
    assert list(scaling["value"]) == [612.84, 340.015]
    assert list(scaling["efficiency"].round(2)) == [1, 0.9]


def test_files_of_successive_days_form_a_history(bring, folder):
    for name, date in (("a", 3), ("b", 1), ("c", 2)):
        entry = files.pytest_entry(median=date)
        document = files.pytest_benchmark(entry, commit="unversioned", measured=f"2026-03-0{date}")
        save(folder / name, document)
    bring(folder / "a")
    bring()
    assert scalewatch.read("scaling")[["position", "value"]].values.tolist() == [
        *([0, 1], [1, 2], [2, 3])
    ]


def test_an_asv_folder_has_changes_in_the_order_of_its_commit_dates(bring, folder):
    save(folder / "benchmarks.json", {"version": 2})
    save(folder / "rack/machine.json", {"machine": "rack", "version": 1})
    for number in range(24):
        results = {"time_a": [[1.0 if number < 15 else 2.0], [], "v", 1.9e12 - number * 1e6]}
        document = files.asv(results, commit=f"{number:040}", date=1.7e12 + number * 1e6)
        save(folder / f"rack/{number * 7 % 24}.json", document)
    assert bring().notes == {}
    changes = scalewatch.read("changes")
    assert list(changes["commit"]) == [f"{15:040}"]
    assert changes["ratio"][0] == pytest.approx(2)


def test_the_repository_orders_what_it_knows_and_the_rest_is_pointed_out(bring, folder, home):
    first, dropped, second = "a" * 40, "b" * 40, "c" * 40
    record_branch(Store(home), [first, dropped])
    record_branch(Store(home), [first, second], seen=1)
    rows = ["CCCCCCC,2020-01-01", "aaaaaaaa,2021-01-01", "bbbbbbb,2021-01-01", "svn-12,2019-01-01"]
    save(folder / "old.csv", "commit,date,seconds\n" + "".join(f"{row},1\n" for row in rows))
    orphans, strangers = bring(benchmark="solve").notes
    assert "1 commit left the branch, such as bbbb" in orphans
    assert "lacks 1 commit, such as svn-12" in strangers
    assert list(scalewatch.read("scaling")["commit"]) == ["svn-12", first, second]
    assert len(scalewatch.read()) == 4
    assert added(bring(benchmark="solve")) == 0


def test_options_only_fill_gaps(bring, folder):
    save(folder / "a.json", files.pytest_benchmark())
    (note,) = bring(commit="other", nodes=2, ranks=8, device="cuda", suite="bench").notes
    assert "kept the file's own commit" in note
    columns = ["benchmark", "commit", "nodes", "ranks", "devices_per_node"]
    assert scalewatch.read()[columns].values.tolist() == [
        ["bench::test_sort", files.COMMIT, 2, 8, 4]
    ]


def test_nothing_of_a_bad_file_is_stored_and_the_good_ones_are(bring, folder):
    save(folder / "bad.csv", "name,seconds\nfine,1\nbad,soon\n")
    save(folder / "good.json", files.hyperfine())
    readme = save(folder / "README.md", "Our results\n")
    result = bring()
    assert result.refusals == [f'{folder}/bad.csv:3: seconds: "soon" is not a number']
    assert result.notes == {"passed over, in no known format": [str(readme)]}
    assert list(scalewatch.read()["benchmark"]) == ["./solve"]
    assert "none of the known formats" in bring(readme).refusals[0]


def test_a_dry_run_stores_nothing(bring, folder, home):
    save(folder / "a.csv", files.TABLE)
    assert added(bring(dry_run=True)) == 2
    assert not home.path.exists()


def test_a_table_of_several_studies_is_never_merged_into_one(bring, folder):
    save(folder / "a.csv", "study,name,seconds\nx,a,1\ny,a,2\n")
    assert "holds the studies x, y" in bring().refusals[0]
    bring(study="y")
    assert scalewatch.read()[["study", "value"]].values.tolist() == [["y", 2]]


def test_wrong_arguments_are_refused_before_anything_is_stored(bring, folder, home):
    good = save(folder / "a.csv", files.TABLE)
    (folder / "empty").mkdir()
    with pytest.raises(InputError, match="absent: no such file"):
        bring(good, folder / "absent")
    with pytest.raises(InputError, match="found no result files"):
        bring(folder / "empty")
    with pytest.raises(InputError, match="use up to 100 letters"):
        bring(study="../up")
    assert "give --study" in bring(study=None).refusals[0]
    assert not home.path.exists()
