import csv
import json
import math
import shutil
import subprocess
import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drlrun.analysis.comparison import compare
from drlrun.analysis.look import Look
from drlrun.analysis.painter import Painter
from drlrun.analysis.report import write_report
from drlrun.analysis.runs import load_results
from drlrun.analysis.tables import write_tables
from drlrun.cli.main import main
from drlrun.core.errors import UsageError
from drlrun.core.text import number
from drlrun.display.verdict import print_comparison
from tests.analysis.fake_runs import DQN, HIGH, LOW, by_label, report, write_group, write_run


def printed(root, capsys):
    print_comparison(compare(load_results(root)))
    return capsys.readouterr().out


def test_the_command_prints_only_json_and_writes_its_files_without_torch(tmp_path):
    write_group(tmp_path, LOW)
    write_group(tmp_path, HIGH, DQN)
    code = "import sys; from drlrun.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, "compare", tmp_path, "--json"], capture_output=True, check=True)
    plain = json.loads(done.stdout)
    assert by_label(plain, "mean") == {"algo=dqn": 51, "algo=ppo": 11}
    assert by_label(plain, "runs") == {"algo=dqn": 5, "algo=ppo": 5}
    assert by_label(plain, "ci")["algo=ppo"] == pytest.approx([11 - 1.9632, 11 + 1.9632], abs=1e-4)
    assert [(pair["a"], pair["b"], pair["significant"]) for pair in plain["pairs"]] == [("algo=dqn", "algo=ppo", True)]

    out = tmp_path / "comparison"
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "curves.pdf").read_bytes().startswith(b"%PDF")
    with (out / "groups.csv").open() as file:
        assert [row["mean"] for row in csv.DictReader(file)] == ["51.0", "11.0"]
    events = EventAccumulator(str(out / "bands" / "1_algo=dqn")).Reload()
    last = [events.Scalars(f"{part}/A-v0/eval/return")[-1].value for part in ("mean_low", "mean", "mean_high")]
    assert last == pytest.approx([51 - 1.9632, 51, 51 + 1.9632], abs=1e-3)
    assert events.Tags()["tensors"] == ["custom_scalars__config__"]


def test_overlapping_groups_have_no_clear_difference(tmp_path, capsys):
    write_group(tmp_path, LOW)
    write_group(tmp_path, [score + 1 for score in LOW], DQN)
    assert "dqn and ppo: no clear difference" in printed(tmp_path, capsys)


def test_the_verdict_comes_first_and_each_score_has_its_seed(tmp_path, capsys):
    write_group(tmp_path, LOW)
    write_group(tmp_path, HIGH, DQN)
    write_group(tmp_path, HIGH[::-1], {"algo.name": "sac"})
    lines = printed(tmp_path, capsys).strip().splitlines()
    assert lines[1] == "  A-v0  dqn is higher than ppo, and shows no clear difference from sac"
    assert "  ppo  0: 10.0  1: 12.0  2: 11.0  3: 13.0  4: 9" in lines


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.54231, "0.542"), (-0.0, "0"), (9.997, "10.0"), (-487.23, "-487.2"), (999.97, "1,000"), (3e12, "3e+12")],
)
def test_numbers(value, text):
    assert number(value) == text


def test_equal_scores_show_no_spread_and_no_difference(tmp_path, capsys):
    write_group(tmp_path, [500] * 5)
    write_group(tmp_path, [500] * 5, DQN)
    text = printed(tmp_path, capsys)
    assert text.count("no spread observed") == 2 and "no clear difference" in text
    assert list(by_label(report(tmp_path), "ci").values()) == [None, None]


def test_one_seed_gets_no_interval_and_no_verdict(tmp_path):
    write_group(tmp_path, [1000])
    write_group(tmp_path, LOW, DQN)
    plain = report(tmp_path)
    assert by_label(plain, "ci")["algo=ppo"] is None
    assert [(pair["significant"], pair["verdict"]) for pair in plain["pairs"]] == [(False, "too few seeds to tell")]


def test_verdicts_are_corrected_for_the_number_of_pairs(tmp_path):
    write_group(tmp_path, LOW)
    write_group(tmp_path, [score + 2.5 for score in LOW], DQN)
    assert report(tmp_path)["pairs"][0]["significant"]
    write_group(tmp_path, [score + 1 for score in LOW], {"algo.name": "a2c"})
    assert not any(pair["significant"] for pair in report(tmp_path)["pairs"])


def test_runs_without_a_score_are_listed_with_the_reason(tmp_path, capsys):
    write_group(tmp_path, LOW)
    write_run(tmp_path / "raised", 900, seed=5, status="failed", error="ValueError: boom")
    write_run(tmp_path / "stopped", 900, seed=6, status="interrupted")
    write_run(tmp_path / "nan", math.nan, seed=7)
    for name, seed in ("queued", 8), ("damaged", 9), ("garbled", 10):
        write_run(tmp_path / name, 900, seed=seed)
    write_run(tmp_path / "newer", 900, seed=11, format=99)
    write_run(tmp_path / "all_failed", 900, DQN, status="failed")
    (tmp_path / "queued" / "result.json").unlink()
    (tmp_path / "damaged" / "config.yaml").write_text("a: [")
    (tmp_path / "garbled" / "metrics.jsonl").write_text('{"step": 1, "eval/return": "high"}\n')
    plain = report(tmp_path)
    assert by_label(plain, "mean") == {"algo=dqn": None, "algo=ppo": 11}
    assert len(plain["left_out"]) == 8
    text = printed(tmp_path, capsys)
    for words in ("failed: ValueError: boom", "interrupted", "not finite", "not started", "format 99", "5/10", "0/1"):
        assert words in text


def test_a_repeated_seed_counts_once_and_a_finished_run_wins(tmp_path):
    write_group(tmp_path, LOW)
    shutil.copytree(tmp_path / "group0", tmp_path / "copy")
    write_run(tmp_path / "later", 900, status="failed")
    plain = report([tmp_path, tmp_path / "group0"])
    assert (by_label(plain, "runs"), by_label(plain, "mean")) == ({"algo=ppo": 5}, {"algo=ppo": 11})
    assert sum("counts once" in entry["why"] for entry in plain["left_out"]) == 5


def test_labels_hold_what_was_chosen_and_presets_are_listed_apart(tmp_path, capsys):
    for n in (16, 4):
        write_group(tmp_path, LOW, {"algo.n": n})
    write_group(tmp_path, LOW, DQN | {"algo.lr": 0.5, "preset": "dqn_a", "preset_keys": ["algo.lr"]})
    assert list(by_label(report(tmp_path), "runs")) == ["algo=dqn", "algo=ppo algo.n=4", "algo=ppo algo.n=16"]
    assert "algo.lr=0.5" in printed(tmp_path, capsys).split("presets brought in")[1]


def test_an_arm_is_named_alone(tmp_path):
    write_group(tmp_path, LOW, {"arm": "slow", "algo.lr": 0.1})
    write_group(tmp_path, LOW, {"arm": "fast"} | DQN)
    assert list(by_label(report(tmp_path), "runs")) == ["arm=fast", "arm=slow"]


def test_envs_are_never_pooled_and_methods_are_matched_across_their_presets(tmp_path):
    for env, scale in ("A-v0", 1), ("B-v0", 100):
        tuned = {"env.id": env, "algo.lr": scale, "preset": f"ppo_{env}", "preset_keys": ["algo.lr"]}
        write_group(tmp_path, [scale * score for score in HIGH], tuned)
        write_group(tmp_path, [scale * score for score in LOW], {"env.id": env})
    plain = report(tmp_path)
    assert sorted(by_label(plain, "mean").values()) == [11, 51, 1100, 5100]
    assert [pair["a"].split()[0] == pair["b"].split()[0] for pair in plain["pairs"]] == [True, True]
    methods, (pair,) = plain["across_envs"]["methods"], plain["across_envs"]["pairs"]
    assert {each["label"]: each["iqm"] for each in methods} == pytest.approx(
        {"preset=auto": 42 / 44, "preset=none": 2 / 44}
    )
    assert methods[0]["ci"][0] < methods[0]["iqm"] < methods[0]["ci"][1]
    assert (pair["probability_of_improvement"], pair["significant"]) == (1, True)


def test_a_longer_budget_is_flagged_and_earns_no_larger_area(tmp_path):
    write_group(tmp_path, [{0: 0, 1000: 10}])
    write_group(tmp_path, [{0: 0, 1000: 10, 9000: 500}], {"total_steps": 9000})
    plain = report(tmp_path, stat="auc")
    assert by_label(plain, "mean") == {"total_steps=1000": 5, "total_steps=9000": 5}
    assert "Budgets on A-v0 differ" in plain["notes"][0]


def test_areas_need_shared_steps(tmp_path):
    write_group(tmp_path, [{10: 0, 20: 10}])
    write_group(tmp_path, [{100: 0, 200: 10}], DQN)
    assert list(by_label(report(tmp_path), "auc").values()) == [None, None]
    with pytest.raises(UsageError, match="share no range"):
        report(tmp_path, stat="auc")


def test_steps_to_solve_count_the_seeds_that_never_do(tmp_path):
    write_group(tmp_path, [{1: 9, 2: 9, 3: 0}, {1: 0, 2: 0, 3: 9}, {1: 0, 2: 0, 3: 0}], solved_return=9)
    write_group(tmp_path, [{1: 9, 3: 9}, {1: 0, 3: 0}, {1: 0, 3: 0}], DQN, solved_return=9)
    plain = report(tmp_path)
    assert by_label(plain, "steps_to_solve") == {"algo=ppo": 3, "algo=dqn": None}
    assert by_label(plain, "solved_runs") == {"algo=ppo": 2, "algo=dqn": 1}


def test_another_metric(tmp_path):
    write_group(tmp_path, LOW)
    assert by_label(report(tmp_path, metric="loss/q"), "mean") == {"algo=ppo": -11}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "does not exist"),
        (["empty"], "no runs"),
        (["other"], "not a drlrun config"),
        (["run", "--metric", "eval/retrun"], "Did you mean eval/return?"),
        (["run", "--out", "run/config.yaml"], "--out"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "run", 1)
    (tmp_path / "empty").mkdir()
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "config.yaml").write_text("port: 80")
    assert main(["compare", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_users_text_stays_text(tmp_path, capsys):
    values = ["[red]x[/blue]", r"$\oops$", "../../up", "=1+1", "\x1b[2J", "y" * 300]
    runs, out = tmp_path / "runs", tmp_path / "a" / "b" / "out"
    runs.mkdir()
    for value in values:
        write_group(runs, LOW[:2], {"env.kwargs.v": value, "env.id": "=cmd()"})
    assert main(["compare", str(runs), "--out", str(out)]) == 0
    text = capsys.readouterr().out
    assert "[red]x[/blue]" in text and "\x1b" not in text
    assert [path for path in tmp_path.rglob("events*") if path.parent.parent != out / "bands"] == []
    assert "'=cmd()" in (out / "groups.csv").read_text()


def test_negative_scores_stay_numbers_in_csv(tmp_path):
    write_group(tmp_path, [-5, -7])
    write_tables(compare(load_results(tmp_path)), tmp_path)
    with (tmp_path / "runs.csv").open() as file:
        assert [row["final"] for row in csv.DictReader(file)] == ["-5.0", "-7.0"]


def test_the_figure_is_drawn_in_a_second_process_with_or_without_fork(tmp_path, start_method):
    write_group(tmp_path, LOW)
    with Painter() as painter:
        painter.begin(compare(load_results(tmp_path)), tmp_path, Look())
        assert painter.succeeded() and (tmp_path / "curves.pdf").exists()


def test_a_painter_that_fails_or_is_gone_costs_no_figure(tmp_path):
    write_group(tmp_path, LOW)
    comparison = compare(load_results(tmp_path))
    with Painter() as painter:
        painter.begin(comparison, tmp_path / "nowhere", Look())
        assert not painter.succeeded()
    write_report(comparison, tmp_path / "out", painter)
    assert (tmp_path / "out" / "curves.png").exists()
