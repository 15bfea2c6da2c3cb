"""Verdicts that divergence, damage and edited code cannot flatter."""

import math

import pytest

from drlrun.analysis.comparison import compare
from drlrun.analysis.runs import load_results
from drlrun.core.errors import UsageError
from drlrun.core.records import read_config, read_result, read_sweep
from tests.analysis.fake_runs import DIVERGED, DQN, HIGH, LOW, by_label, report, texts, write_group, write_run

CLIMB = {100: 20, 400: 300, 700: 250, 1000: 470}


@pytest.mark.parametrize(
    "ending",
    [
        DIVERGED,
        {"status": "failed", "error": "Training diverged at step 500: loss/q is nan. Try a lower algo.lr."},
        {"status": "failed", "error": "At step 500, the policy's action is not finite: [nan]"},
        {"eval_return": math.nan},
    ],
)
def test_a_diverged_seed_takes_the_worst_value_on_its_env(tmp_path, ending):
    write_group(tmp_path, [{0: 5, 1000: 100}, {0: 5, 1000: 110}], solved_return=90)
    write_run(tmp_path / "blown", {0: 5, 500: 205}, seed=2, solved_return=90, **ending)
    write_group(tmp_path, [{0: 3, 1000: 80}] * 3, DQN)
    write_group(tmp_path, [{0: -900, 1000: -100}], {"env.id": "B-v0"})
    plain = report(tmp_path)
    ppo = next(group for group in plain["groups"] if group["label"] == "env=A-v0 algo=ppo")
    assert (ppo["scores"], ppo["mean"], ppo["diverged_seeds"], ppo["solved_runs"]) == ([100, 110, 3], 71, [2], 2)
    assert plain["pairs"][0]["a"] == "env=A-v0 algo=dqn" and not plain["left_out"]
    area = (500 * 105 + 104 + 499 * 3) / 1000
    assert ppo["auc"] == pytest.approx((52.5 + 57.5 + area) / 3)


def test_a_crash_is_not_divergence(tmp_path):
    write_group(tmp_path, HIGH)
    write_run(tmp_path / "crashed", 1, seed=9, status="failed", error="At step 3, the env's reward is not finite: nan")
    assert by_label(report(tmp_path), "mean") == {"algo=ppo": 51}


def test_with_only_final_evaluations_the_training_episodes_give_the_worst_value(tmp_path):
    write_group(tmp_path, [{1000: 500}, {1000: 500}])
    write_run(tmp_path / "blown", {}, seed=2, **DIVERGED)
    (tmp_path / "blown" / "metrics.jsonl").write_text('{"step": 10, "train/return": 20}\n')
    assert compare(load_results(tmp_path, ["eval/return"])).summaries[0].mean == 340


def test_for_a_loss_the_worst_value_is_the_highest(tmp_path):
    write_group(tmp_path, LOW[:2])
    write_run(tmp_path / "blown", {0: -7, 500: 30}, seed=2, **DIVERGED)
    assert by_label(report(tmp_path, metric="loss/q"), "scores") == {"algo=ppo": [-10, -12, 7]}


def test_seeds_that_diverge_before_any_score_are_listed(tmp_path):
    write_group(tmp_path, [{}, {}], **DIVERGED)
    assert [entry["why"] for entry in report(tmp_path)["left_out"]] == [
        "diverged before any run logged eval/return"
    ] * 2


def test_a_kind_stand_in_score_wins_no_verdict(tmp_path):
    write_group(tmp_path, [{1000: 500}] * 10)
    for seed in range(10, 20):
        write_run(tmp_path / f"blown{seed}", {}, seed=seed, **DIVERGED)
    write_group(tmp_path, [{1000: 400 + seed % 2} for seed in range(20)], DQN)
    [pair] = report(tmp_path)["pairs"]
    assert (pair["a"], pair["difference"], pair["significant"]) == ("algo=ppo", 49.5, False)


def test_one_diverged_seed_of_many_does_not_undo_a_clear_win(tmp_path):
    write_group(tmp_path, HIGH * 4)
    write_run(tmp_path / "blown", {}, seed=20, **DIVERGED)
    write_group(tmp_path, LOW * 4, DQN)
    assert report(tmp_path)["pairs"][0]["significant"]


DAMAGE = {
    "cut at a line": lambda lines: lines[:-1],
    "cut in a line": lambda lines: [*lines[:-1], lines[-1][:20]],
    "emptied": lambda lines: [],
    "head lost": lambda lines: [lines[0][30:], *lines[1:]],
    "zeroed": lambda lines: [lines[0], "{" + "\0" * 50 + "}\n", *lines[2:]],
    "torn in the middle": lambda lines: [lines[0], lines[1][:15] + "\n", *lines[2:]],
    "doubled": lambda lines: lines * 2,
    "another run's": lambda lines: [line.replace("470", "255") for line in lines],
    "cut at an equal score": lambda lines: [*lines[:2], lines[2].replace("250", "470")],
}


@pytest.mark.parametrize("tags", [(), ["eval/return"]])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_log_is_named_and_left_out(tmp_path, damage, tags):
    write_group(tmp_path, [CLIMB] * 2, eval_return=470, steps=1000)
    log = tmp_path / "group0" / "1" / "metrics.jsonl"
    log.write_text("".join(DAMAGE[damage](log.read_text().splitlines(keepends=True))))
    comparison = compare(load_results(tmp_path, tags))
    [(run, why)] = comparison.left_out
    assert run.folder == log.parent and why.startswith("damaged") and "metrics.jsonl" in why
    assert comparison.summaries[0].scores.tolist() == [470] and "1/2" in str(comparison)


def test_a_log_from_windows_or_one_still_being_written_is_sound(tmp_path):
    write_run(tmp_path / "run", CLIMB, status="running")
    log = tmp_path / "run" / "metrics.jsonl"
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n")[:-9])
    [run] = load_results(tmp_path, ["eval/return"])
    assert (run.status, run.curve("eval/return").steps.tolist()) == ("running", [100, 400, 700])


@pytest.mark.parametrize("text", ["", "\0" * 40, '{"format": 1, "sta', "[]", "[" * 100_000])
def test_a_torn_result_is_named_and_reads_as_not_started(tmp_path, text):
    write_group(tmp_path, LOW)
    (tmp_path / "group0" / "0" / "result.json").write_text(text)
    assert read_result(tmp_path / "group0" / "0") == {}
    assert ["drlrun resume" in entry["why"] for entry in report(tmp_path)["left_out"]] == [True]


@pytest.mark.parametrize("wrong", [{"wall_seconds": "long"}, {"solved_return": []}, {"unit": []}, {"code_sha256": 1}])
def test_a_result_with_a_wrong_type_costs_only_its_run(tmp_path, wrong):
    write_group(tmp_path, LOW)
    write_run(tmp_path / "a", 900, seed=7, **wrong)
    assert by_label(report(tmp_path), "mean") == {"algo=ppo": 11}


def _chain(links, link):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {link.replace('*', f'*a{i}')}\n" for i in range(links))


BOMBS = {
    "recursive": "z: &z {a: *z}",
    "multiplying": _chain(30, "[*, *, *, *, *]"),
    "merging": _chain(40, "{<<: [*, *, *]}"),
    "long text": f"t: &t {'x' * 50_000}\nu: [{'*t,' * 5000}]",
    "deep": "z: " + "[" * 100_000 + "]" * 100_000,
    "deep by aliases": _chain(30, "[" * 40 + "*" + "]" * 40),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_config_that_would_fill_the_memory_is_named_and_left_out(tmp_path, bomb):
    write_group(tmp_path, LOW)
    folder = tmp_path / "group0" / "0"
    for name, read in ("config.yaml", read_config), ("multirun.yaml", read_sweep):
        with (folder / name).open("a") as file:
            file.write(BOMBS[bomb])
        with pytest.raises(UsageError, match=f"(?s){name}.*(alias|deep|depth)"):
            read(folder)
    plain = report(tmp_path)
    assert by_label(plain, "runs") == {"algo=ppo": 4} and [each["folder"] for each in plain["left_out"]] == [
        str(folder)
    ]


def test_modest_aliases_are_read(tmp_path):
    (tmp_path / "config.yaml").write_text("a: &a [1, 2]\nb: *a")
    assert read_config(tmp_path) == {"a": [1, 2], "b": [1, 2]}


def seeds_by_label(root, runs):
    for i, (seed, settings) in enumerate(runs):
        write_run(root / str(i), 1, settings, seed)
    return by_label(report(root), "seeds")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("reward_from", "/runs/2027-01-02/seed={}".format),
        ("init_from", "/runs/{0}/lr=0.1,seed={0}".format),
        ("algo.expert", "/experts/{}".format),
        ("algo.dataset", "/data/demos_{:03}.npz".format),
        ("env.kwargs.map_seed", int),
    ],
)
def test_a_setting_that_follows_the_seed_makes_one_group(tmp_path, key, value):
    assert seeds_by_label(tmp_path, [(seed, {key: value(seed)}) for seed in range(3)]) == {"algo=ppo": [0, 1, 2]}


def test_sources_that_differ_beyond_the_seed_stay_apart(tmp_path):
    runs = [(seed, {"init_from": f"/run{n}/seed={seed}"}) for n in (1, 2) for seed in (1, 2)]
    assert seeds_by_label(tmp_path, runs) == {f"init_from=/run{n}/seed=${{seed}}": [1, 2] for n in (1, 2)}


def test_every_source_with_every_seed_is_a_group_for_each_source(tmp_path):
    runs = [(seed, {"init_from": f"/seed={n}"}) for n in range(2) for seed in range(2)]
    assert seeds_by_label(tmp_path, runs) == {"init_from=/seed=0": [0, 1], "init_from=/seed=1": [0, 1]}


def test_a_hyperparameter_that_equals_the_seed_still_tells_groups_apart(tmp_path):
    assert len(seeds_by_label(tmp_path, [(n, {"algo.epochs": n}) for n in (1, 2)])) == 2


def test_runs_of_edited_code_are_told_apart(tmp_path):
    write_group(tmp_path, LOW, code_sha256={"mine": "a" * 64, "same": "c" * 64})
    write_group(tmp_path, HIGH[:2], code_sha256={"mine": "b" * 64, "same": "c" * 64})
    write_run(tmp_path / "queued", 1, seed=2)
    (tmp_path / "queued" / "result.json").unlink()
    plain = report(tmp_path)
    assert by_label(plain, "mean") == {"code.mine=aaaaaaaa": 11, "code.mine=bbbbbbbb": 51}
    assert list(by_label(plain, "runs_without_score").values()) == [0, 1]
    assert "The code of mine differs" in plain["notes"][-1]


def test_a_module_that_only_some_seeds_imported_splits_nothing(tmp_path):
    for seed, code in enumerate([{"mine": "a"}, {"mine": "a", "lazy": "b"}, None]):
        write_run(tmp_path / str(seed), 1, seed=seed, code_sha256=code)
    assert by_label(report(tmp_path), "runs") == {"algo=ppo": 3}


def test_the_figure_and_the_table_say_what_the_labels_hide(tmp_path):
    runs, out = tmp_path / "runs", tmp_path / "out"
    runs.mkdir()
    write_group(runs, LOW, code_sha256={"mine": "a"})
    write_group(runs, HIGH, {"algo.lr": 0.1}, code_sha256={"mine": "a"})
    assert "also differ" not in texts(compare(load_results(runs)).figure())
    write_group(runs, HIGH, DQN | {"total_steps": 2000}, code_sha256={"mine": "b"})
    write_run(runs / "blown", {}, seed=5, code_sha256={"mine": "a"}, **DIVERGED)
    comparison = compare(load_results(runs))
    comparison.save(out)
    for text in texts(comparison.figure()), (out / "table.md").read_text("utf-8"):
        assert "also differ in code.mine, total_steps and algo.lr" in text and "(1 diverged)" in text


def test_keys_that_an_older_run_lacks_do_not_split_its_group(tmp_path):
    write_run(tmp_path / "old", 10)
    write_run(tmp_path / "rewritten", 11, {"stop.score": None, "algo.weight_decay": 0.0}, seed=1)
    write_run(tmp_path / "other", 12, {"stop.score": None, "algo.weight_decay": 0.1})
    assert by_label(report(tmp_path), "seeds") == {"algo.weight_decay=0.0": [0, 1], "algo.weight_decay=0.1": [0]}


def test_names_are_short_unless_that_would_confuse_two(tmp_path):
    for lr in 0.0012345678901234, 0.0054321098765432, 0.0054329098765432:
        write_group(tmp_path, [1], {"arm": None, "algo.lr": lr})
    for wrappers in ["/far/away/w.py:A", "__main__:B"], []:
        write_group(tmp_path, [1], {"arm": "tuned", "env.wrappers": wrappers})
    assert list(by_label(report(tmp_path), "name").values()) == [
        "algo.lr=0.00123",
        "algo.lr=0.0054321098765432",
        "algo.lr=0.0054329098765432",
        'tuned env.wrappers=["w.py:A","B"]',
        "tuned env.wrappers=[]",
    ]


def test_success_rates_are_shown_and_a_diverged_seed_has_none(tmp_path):
    write_group(tmp_path, LOW[:3], eval_success=0.8)
    write_run(tmp_path / "blown", 1, seed=3, **DIVERGED)
    write_group(tmp_path, HIGH, DQN)
    assert by_label(report(tmp_path), "success") == {"algo=ppo": pytest.approx(0.6), "algo=dqn": None}
    assert "60%" in str(compare(load_results(tmp_path)))


def test_seeds_that_stop_early_do_not_hide_a_later_divergence(tmp_path):
    stop = {"stop.score": 100}
    write_group(tmp_path, [{0: 0, 200: 100}], stop, stopped="stop.score", steps=200, solved_return=500)
    write_run(tmp_path / "blown", {0: 0, 400: 0}, stop, seed=1, steps=400, **DIVERGED)
    write_group(tmp_path, [{0: 0, 1000: 100}], stop | DQN, stopped="stop.score", steps=1000, solved_return=500)
    plain = report(tmp_path, stat="auc")
    assert by_label(plain, "scores") == {"algo=ppo": [90, 0], "algo=dqn": [50]}
    assert by_label(plain, "steps_to_solve")["algo=dqn"] == 1000
    assert "reached stop.score" in texts(compare(load_results(tmp_path)).figure())


def test_runs_that_all_stop_at_their_first_evaluation_have_an_area(tmp_path):
    write_group(tmp_path, [{100: 7}, {100: 9}], {"stop.score": 5}, stopped="stop.score", steps=100)
    assert by_label(report(tmp_path, stat="auc"), "scores") == {"algo=ppo": [7, 9]}
