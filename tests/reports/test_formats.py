"""Each format keeps users' names as text, and the figures keep each model's colour."""

import csv
import io
from html.parser import HTMLParser

import pytest
from matplotlib.colors import to_hex
from PIL import Image
from typesetting import needs_latex, typeset

import disbench
from disbench.reports.formats.latex import escape

FORMULA = "=1+2"
MARKUP = "<b id='mine'>a & b</b>"
TEX = r"[_x] 50% #1 $\undefined{ ~^ é β 中"
PATH = "../up|down\x1b[1m\r=3"


@pytest.fixture
def awkward(made_up):
    for m, model in enumerate([FORMULA, MARKUP, TEX, PATH]):
        for seed in range(2):
            scores = {TEX: m + seed, FORMULA: m * seed, "sap": MARKUP}
            names = {"model": model, "dataset": PATH, "regime": TEX, FORMULA: MARKUP}
            made_up.run(scores, seed=seed, curves={TEX: [(1, 2), (2, 1)]}, **names)
    return made_up.study(MARKUP, note=TEX)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.attributes, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, name):
        return [value for key, value in self.attributes if key == name]


def test_names_stay_text_in_html(awkward, bench):
    page = Page(bench("report", "--format", "html").out)
    assert {MARKUP, TEX, FORMULA} <= set(page.texts)
    assert "mine" not in page.values("id")


@pytest.mark.parametrize("command", [["report"], ["report", "--spearman"], ["export"]])
def test_names_stay_text_in_spreadsheets(awkward, bench, command):
    rows = list(csv.reader(io.StringIO(bench(*command, "--format", "csv").out, newline="")))
    cells = {cell for row in rows for cell in row}
    assert {len(row) for row in rows} == {len(rows[0])}
    assert {f"'{FORMULA}", TEX} <= cells
    assert not any(cell.startswith("=") for cell in cells)


def test_names_stay_text_in_the_terminal_and_in_markdown(awkward, bench):
    assert "\x1b" not in bench("report", "--all").out
    markdown = bench("report", "--format", "markdown").out
    lines = [line.replace("\\|", "") for line in markdown.splitlines() if line.startswith("|")]
    assert len({line.count("|") for line in lines}) == 1
    assert "<b " not in markdown.replace("\\<", "")


def test_names_stay_text_in_latex():
    assert escape("x–y R²") == r"x\textendash{}y R$^2$"
    assert escape(r"a_b 5% \input{x} é β") == (r"a\_b 5\% \textbackslash{}input\{x\} \'{e} $\beta$")


@needs_latex
def test_the_latex_compiles_alone_and_inside_a_paper(awkward, planted, bench, tmp_path):
    bench("report", "--all", "--out", "names.tex")
    bench("report", "--all", "--db", planted, "--out", "planted.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{names}\clearpage\input{planted}\typeout{the paper goes on}\end{document}"
    )
    logs = {name: typeset(f"{name}.tex") for name in ("names", "planted", "paper")}
    assert "Overfull" not in logs["planted"]
    assert "the paper goes on" in logs["paper"]


def test_text_fits_the_terminal(planted, bench):
    lines = bench("report", "--db", planted, "--all", "--metrics", "all").out.splitlines()
    assert max(map(len, lines)) <= 80


def test_csv_on_standard_output_is_clean_and_notes_go_to_standard_error(planted, bench):
    printed = bench("report", "--db", planted, "--spearman", "--format", "csv")
    assert printed.out.startswith("dataset,regime,step,metric_a,metric_b,n,spearman,")
    assert "made up" in printed.err
    assert "made up" not in printed.out


def test_the_page_holds_all_that_applies_and_needs_no_other_file(planted, bench, tmp_path):
    bench("report", "--db", planted, "--regime", "correlated", "--out", "page.html")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert page.values("id") == [
        *("scores", "spearman", "spearman-methods", "disagreements", "tradeoff-reconstruction-mig"),
        *("sweep-beta", "sweep-step", "selection", "variance", "curves"),
    ]
    assert len(page.values("src")) == 9
    assert all(source.startswith("data:image/png") for source in page.values("src"))
    assert all(link.startswith("#") for link in page.values("href"))


def test_figures_go_to_files_inside_the_folder(awkward, bench, tmp_path):
    bench("report", "--format", "latex", "--out", "out/")
    stem = "scores-up-down-1m-3"
    assert {p.name for p in (tmp_path / "out").iterdir()} == {
        "report.tex",
        f"{stem}.png",
        f"{stem}.pdf",
    }
    bench("report", "--spearman", "--out", "map.png")
    bench("report", "--variance", "--out", "shares.pdf")
    assert Image.open(tmp_path / "map.png").width > 400
    assert (tmp_path / "shares.pdf").read_bytes().startswith(b"%PDF")


def test_figures_of_very_many_settings_name_only_the_models(made_up):
    for n in range(62):
        made_up.run({"mig": n}, model="ab"[n % 2], beta=n, curves={"loss": [(1, n), (2, n)]})
    db = made_up.study()
    (dots,), (curves,) = (disbench.report(db, curves=on).figures.values() for on in (False, True))
    assert [text.get_text() for text in dots.axes[0].get_yticklabels()] == ["a", "b"]
    drawn = [
        x for line in dots.axes[0].lines if len(line.get_xdata()) > 2 for x in line.get_xdata()
    ]
    assert (
        sorted(drawn)
        == sorted(line.get_ydata()[0] for line in curves.axes[0].lines)
        == [*range(62)]
    )
    assert [text.get_text() for text in curves.legends[0].texts] == ["a", "b"]


def test_a_model_keeps_its_colour_across_figures_and_filters(planted):
    def colours(**options):
        (legend,) = next(iter(disbench.report(planted, **options).figures.values())).legends
        entries = zip(legend.texts, legend.legend_handles, strict=True)
        return {text.get_text(): to_hex(line.get_color()) for text, line in entries}

    both = colours(tradeoff=("mig", "irs"))
    assert both["ffvae"] != both["beta_vae"]
    for model in ("ffvae", "beta_vae"):
        for analysis in ({"sweep": "beta"}, {"disagree": ("mig", "irs")}):
            assert colours(model=model, **analysis)[model] == both[model]
