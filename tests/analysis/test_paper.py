"""Figures and tables for a paper."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from drlrun.analysis.comparison import compare
from drlrun.analysis.figure import draw
from drlrun.analysis.markup import Table, table_as_latex, table_as_markdown
from drlrun.analysis.paper import paper_table, rounded
from drlrun.analysis.runs import load_results
from tests.analysis.fake_runs import DIVERGED, DQN, HIGH, LOW, report, texts, write_group, write_run
from tests.commands import drlrun

REFERENCES = {"A-v0": [0, 100], "B-v0": [-200, 0]}


@pytest.fixture
def two_envs(tmp_path):
    for env, shift in ("A-v0", 0), ("B-v0", -200):
        write_group(tmp_path, [score + shift for score in LOW], {"env.id": env})
        write_group(tmp_path, [score + shift for score in HIGH], {"env.id": env} | DQN)
    return tmp_path


@pytest.mark.parametrize(
    ("mean", "half_width", "text"),
    [
        (471.23, 43.2, "470 40"),
        (487.31, 13.4, "487 13"),
        (0.54237, 0.0041, "0.542 0.004"),
        (-12345.6, 2440, "−12,300 2,400"),
        (-0.01, 0.96, "0.0 1.0"),
    ],
)
def test_figures_are_rounded_to_what_the_interval_supports(mean, half_width, text):
    assert rounded([mean, half_width], half_width) == text.split()


def test_the_table_has_a_row_a_method_and_a_column_an_env(two_envs):
    table, caption = paper_table(compare(load_results(two_envs), labels={"dqn": "Ours", "B-v0": "Bee"}))
    assert table.header == ["", "A-v0", "Bee", "IQM"] and table.bold == {(0, 1), (0, 2)}
    assert [row[:3] for row in table.rows] == [
        ["Ours", "51.0 ± 2.0", "−149.0 ± 2.0"],
        ["ppo", "11.0 ± 2.0", "−189.0 ± 2.0"],
    ]
    assert "5 seeds" in caption


def test_many_envs_go_down_the_page(two_envs):
    for env in "C-v0", "D-v0":
        write_group(two_envs, HIGH, {"env.id": env})
        write_group(two_envs, LOW, {"env.id": env} | DQN)
    table, _ = paper_table(compare(load_results(two_envs)))
    assert table.header == ["", "dqn", "ppo"] and table.rows[2] == ["C-v0", "11.0 ± 2.0", "51.0 ± 2.0"]
    assert table.bold == {(0, 1), (1, 1), (2, 2), (3, 2)}


def test_ties_are_bold_but_not_one_that_diverged_seeds_bought(tmp_path):
    for name, scores in {"a": HIGH, "b": HIGH[:3], "c": LOW, "d": HIGH[:2]}.items():
        write_group(tmp_path, scores, {"algo.name": name})
    write_run(tmp_path / "blown", {}, {"algo.name": "d"}, seed=2, **DIVERGED)
    assert paper_table(compare(load_results(tmp_path)))[0].bold == {(0, 1), (1, 1)}


def test_users_text_stays_text_in_markdown_and_latex():
    table = Table(["", "x"], [[r"[a]|<b>*_c_ d_e $\f{1}% & λ" + "\n", "1 ± 2"]])
    assert r"| \[a\]\|&lt;b&gt;\*\_c\_ d_e \$\\f{1}% &amp; λ\\n |" in table_as_markdown(table, "")
    row = r"{[}a]\textbar{}\textless{}b\textgreater{}{*}\_c\_ d\_e \$\textbackslash{}f\{1\}\% \& $\lambda$"
    assert row + r"\textbackslash{}n & 1 $\pm$ 2 \\" in table_as_latex(table, "")


def test_the_figure_shows_the_mean_and_every_seed(tmp_path):
    write_group(tmp_path, LOW)
    curves, seeds = draw(compare(load_results(tmp_path))).axes
    assert curves.lines[0].get_xydata().tolist() == [[0, 0], [1000, 11]]
    assert seeds.lines[0].get_ydata().tolist() == LOW


@pytest.mark.parametrize(
    ("band", "top"),
    [("ci", 12.9632), ("sem", 11 + 0.5**0.5), ("std", 11 + 2.5**0.5), ("iqr", 12), ("range", 13), ("none", 11)],
)
def test_each_kind_of_band(tmp_path, band, top):
    write_group(tmp_path, LOW)
    [curves] = draw(compare(load_results(tmp_path)), band=band, seeds=False).axes
    assert curves.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(top, abs=1e-4)


def test_runs_evaluated_only_at_the_end_get_only_their_scores_drawn(tmp_path):
    write_group(tmp_path, [{1000: score} for score in LOW])
    [seeds] = draw(compare(load_results(tmp_path))).axes
    assert seeds.lines[0].get_ydata().tolist() == LOW


@pytest.mark.parametrize(("width", "columns"), [(6.75, None), (3.25, 1)])
def test_eight_groups_keep_their_own_colours_on_all_envs_under_one_legend(tmp_path, width, columns):
    for env, rates in ("A-v0", range(8)), ("B-v0", range(2, 8)):
        for rate in rates:
            write_group(tmp_path, LOW[:2], {"env.id": env, "algo.lr": rate})
    figure = draw(compare(load_results(tmp_path)), seeds=False, width=width, columns=columns)
    first, second = ({line.get_label(): line.get_color() for line in axes.lines} for axes in figure.axes)
    assert len(set(first.values())) == 8 and second.items() < first.items()

    FigureCanvasAgg(figure).draw()
    [legend], [notes] = figure.legends, figure.texts
    boxes = [part.get_tightbbox() for part in (*figure.axes, legend, notes)]
    assert len(legend.texts) == 8 and figure.get_figwidth() == width
    assert (boxes[0].y0 >= boxes[1].y1) == (columns == 1)
    assert all(box.count_overlaps(boxes) == 1 and figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_labels_reach_the_figure(two_envs):
    labels = {"algo=dqn": r"$\Ours", "A-v0": "Ay", "eval/return": "Return", "env steps": "Frames"}
    figure = draw(compare(load_results(two_envs), labels=labels))
    FigureCanvasAgg(figure).draw()
    assert all(new in texts(figure) and old not in texts(figure) for old, new in labels.items())


def test_reference_scores_set_the_scale_across_envs(two_envs):
    methods = report(two_envs, references=REFERENCES)["across_envs"]["methods"]
    middle = {"algo=dqn": [0.255, 0.26, 0.265, 0.49, 0.5, 0.51], "algo=ppo": [0.055, 0.06, 0.065, 0.09, 0.1, 0.11]}
    assert {each["label"]: each["iqm"] for each in methods} == pytest.approx({k: np.mean(v) for k, v in middle.items()})


def test_the_performance_profile(two_envs):
    dqn = compare(load_results(two_envs), references=REFERENCES).across_envs.aggregates[0]
    share, low, high = dqn.profile(np.array([0, 0.4, 0.505, 0.6]))
    assert share.tolist() == [1, 0.5, 0.3, 0]
    assert low[1] == high[1] == 0.5 and low[2] < 0.3 < high[2]


def test_the_command_writes_everything_and_a_later_one_leaves_nothing_stale(two_envs):
    (two_envs / "scores.yaml").write_text("A-v0: [0, 1e2]\nB-v0: [-200, 0]")
    options = "--label", "dqn", "λ", "--band", "std", "--columns", 1, "--reference", two_envs / "scores.yaml"
    assert drlrun("compare", two_envs, *options) == 0
    out = two_envs / "comparison"
    assert "| λ " in (out / "table.md").read_text("utf-8") and "0.380" in (out / "table.tex").read_text("utf-8")
    assert {path.name for path in out.glob("across*")} == {"across_envs.png", "across_envs.pdf"}
    assert drlrun("compare", two_envs / "group0", "--out", out) == 0
    assert not list(out.glob("across*"))


@pytest.mark.parametrize(
    ("options", "scores", "words"),
    [
        (["--label", "dqm", "Ours"], "", "Did you mean dqn?"),
        (["--columns", "0"], "", "columns must"),
        (["--width", "nan"], "", "width must"),
        (["--reference", "nowhere.yaml"], "", "nowhere.yaml"),
        (["--reference", "scores.yaml"], "A-v0: [0, 1]", "no reference scores for B-v0"),
        (["--reference", "scores.yaml"], "A-v0: 5", "not two numbers"),
        (["--reference", "scores.yaml"], "A-v0: [5, 5]", "differ"),
    ],
)
def test_refusals(two_envs, monkeypatch, capsys, options, scores, words):
    monkeypatch.chdir(two_envs)
    (two_envs / "scores.yaml").write_text(scores)
    assert drlrun("compare", ".", *options) == 2
    assert words in capsys.readouterr().err
