"""`scalewatch plot`, and tables as Markdown and LaTeX."""

from xml.etree import ElementTree

import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.report.export import export_file
from scalewatch.report.export_filter import RowFilter
from scalewatch.report.figures import plots
from scalewatch.report.figures.picture import write_plot
from scalewatch.report.figures.selection import PlotChoice, select
from scalewatch.report.typeset import MOST_ROWS, latex, markdown
from scalewatch.store.store import Store
from support import large_studies as large
from support.report_studies import BROKEN_BUILD, COMMITS, NEWEST, measured_study, save

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    save(Store(home), "lib", measured_study())
    save(Store(home), "machines", large.many_machines())
    save(Store(home), "variants", large.variant_study())
    return home


@pytest.fixture
def drawn(filled):
    """Gives what a plot has put into its axes, by the names in the legend."""

    def draw(plot, *more, **wanted):
        axes = Figure().subplots()
        plot(axes, select(Store(filled), PlotChoice(**wanted)), *more)
        handles, names = axes.get_legend_handles_labels()
        return dict(zip(names, handles, strict=True))

    return draw


def test_a_scaling_plot_has_the_chosen_machines_times_and_the_range_of_their_rounds(drawn):
    curves = drawn(plots.scaling, study="machines", machines=large.MACHINES[:2])
    assert list(curves) == large.MACHINES[:2]
    line, _, (bars,) = curves[large.MACHINES[0]]
    assert list(line.get_ydata()) == pytest.approx([100, 55, 32.5, 21.25])
    assert list(bars.get_segments()[0][:, 1]) == pytest.approx([90, 120])


def test_efficiency_goes_by_the_primary_metric_at_the_chosen_commit(drawn):
    wanted = {"study": "variants", "variants": ["gcc", "clang"], "commit": COMMITS[0][:8]}
    assert list(drawn(plots.scaling, **wanted)["gcc"][0].get_ydata())[-1] == pytest.approx(250)
    efficiency = drawn(plots.scaling, "efficiency", **wanted)["clang"][0].get_ydata()
    assert list(efficiency) == pytest.approx([1, 1 / 1.2, 1 / 1.6])


def test_variants_are_drawn_relative_to_the_first(drawn):
    heights = {
        name: [bar.get_height() for bar in bars]
        for name, bars in drawn(plots.variants, study="variants").items()
    }
    assert heights == {
        "gcc": [1, 1, 1],
        "clang": pytest.approx([1.25] * 3),
        "icx": pytest.approx([0.5] * 2),
    }


def test_a_history_ends_at_the_chosen_tag(drawn):
    lines = drawn(plots.history, study="lib", benchmark="kmeans", scaling="strong", commit="v1.0")
    assert len(lines["8 nodes, 8 ranks"][0].get_ydata()) == 3


def test_a_history_marks_its_failures_and_gives_the_size_of_its_changes(filled, drawn):
    failing = drawn(plots.history, study="lib", benchmark="cdist")
    assert list(failing["build failed"].get_xdata()) == [BROKEN_BUILD - 1]
    assert list(failing["failed"].get_xdata())[-1] == NEWEST - 1
    for commit, labels in ((None, ["+30%"]), ("v1.0", [])):
        axes = Figure().subplots()
        wanted = PlotChoice(study="lib", benchmark="kmeans", scaling="strong", commit=commit)
        caption = plots.history(axes, select(Store(filled), wanted)).caption
        assert [text.get_text() for text in axes.texts] == labels
        assert ("lasting changes" in caption) == bool(labels)


def test_a_picture_has_its_title_and_every_name_as_text(filled, tmp_path):
    out = tmp_path / "new" / "plot.svg"
    write_plot(
        Store(filled), "scaling", PlotChoice(study="machines"), out, show="value", title="$5 <b>"
    )
    texts = set(map(str.strip, ElementTree.parse(out).getroot().itertext()))
    assert {"$5 <b>", "time (s)", "nodes", *large.MACHINES} <= texts


@pytest.mark.parametrize(
    ("kind", "wanted", "complaint"),
    [
        ("scaling", {}, "choose one with --study: lib; machines; variants"),
        ("scaling", {"study": "lib", "benchmark": "kmaens"}, 'benchmark "kmaens"; .* kmeans'),
        ("scaling", {"study": "lib", "benchmark": "kmeans"}, "several cases.*rows=200000, weak"),
        ("scaling", {"study": "machines", "machines": ["lumi"]}, 'machine "lumi"'),
        ("scaling", {"study": "machines", "commit": "v9"}, "the newest is v1"),
        ("scaling", {"study": "machines", "nodes": [2]}, "only one placement"),
        ("history", {"study": "machines"}, "a single point"),
        ("variants", {"study": "machines"}, "has no variants"),
        ("pie", {"study": "machines"}, "choose scaling, history, variants"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(filled, tmp_path, kind, wanted, complaint):
    out = tmp_path / "plot.pdf"
    with pytest.raises(InputError, match=complaint):
        write_plot(Store(filled), kind, PlotChoice(**wanted), out, show="value", title=None)
    assert not out.exists()


def test_a_typeset_table_keeps_what_varies_and_puts_the_rest_into_its_caption(filled, tmp_path):
    for name in ("table.md", "table.tex"):
        export_file(filled, tmp_path / name, "scaling", RowFilter(study="machines"))
    caption, _, heading, _, first, *rest = (tmp_path / "table.md").read_text().splitlines()
    assert "benchmark: castep" in caption
    assert heading == "| nodes | ranks | cluster | value (s) | speedup | efficiency |"
    assert len(rest) == 18 * 4 - 1
    row = r"1 & 1 & machine-00\_GCC-11.3.0\_LibSci-21.08.1.2 & 100.0 & 1.000 & 100.0\% \\"
    assert row in (tmp_path / "table.tex").read_text()
    assert first.endswith("| 100.0 | 1.000 | 100.0% |")
    assert [row.split()[1] for row in rest[:4]] == ["2", "4", "8", "1"]


def test_names_stay_text_in_typeset_tables():
    table = pa.table({"benchmark": ["[a](b) | <i>\n*c*", r"\input{x} 5% & $"], "value": [1, None]})
    html = MarkdownIt().enable("table").render(markdown(table))
    assert "<td>[a](b) | &lt;i&gt; *c*</td>" in html
    assert r"\textbackslash{}input\{x\} 5\% \& \$ & -- \\" in latex(table)


def test_latex_keeps_flags_quotes_and_greek_letters_and_breaks_a_long_table_over_pages():
    text = latex(pa.table({"case": ["--fast 'a' \N{GREEK SMALL LETTER ALPHA}", "b"]}))
    assert r"-{}-fast \textquotesingle{}a\textquotesingle{} $\alpha$" in text
    assert "longtable" not in text
    assert r"\begin{longtable}" in latex(pa.table({"value": range(60)}))


def test_a_typeset_table_has_one_fitting_unit_and_does_not_repeat_the_cluster():
    machines = ["a", "b"]
    columns = {"cluster": machines, "testbed": machines, "value": [1.5e-5, 2e-3], "unit": ["s"] * 2}
    assert markdown(pa.table(columns)).splitlines()[::2] == [
        "| cluster | value (µs) |",
        "| a | 15.00 |",
    ]


def test_a_table_too_long_to_read_is_refused():
    with pytest.raises(InputError, match="too many to typeset"):
        markdown(pa.table({"value": range(MOST_ROWS + 1)}))
