import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from drlrun.cli import COMMANDS
from drlrun.cli.completion import complete
from drlrun.cli.main import main
from drlrun.config.catalog import all_keys, option_files

TINY = ["total_steps=16", "eval.every=0", "eval.episodes=1", "engine=eager"]
DRLRUN = [sys.executable, "-m", "drlrun"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_has_examples_and_never_waits_for_torch():
    script = f"""
import contextlib, io, sys
from drlrun.cli.main import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        main([*command, "--help"])
    assert "examples:" in shown.getvalue(), command
    assert not {{"torch", "scipy", "matplotlib", "numba"}} & set(sys.modules), command
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean train"),
        ("algo=dqn", "drlrun train algo=dqn"),
        ("train --seed 3", "seed=3"),
        ("train --total-steps=5", "total_steps=5"),
        ("train --multrun", "--multirun"),
        ("train algo.gamma=1.5", "algo.gamma"),
        ("train algo=dqn env=pendulum", "Discrete"),
        ("train algo=dqn algo.buffer_size=1e12 total_steps=1e12", "GB"),
        ("train algo=bc algo.dataset=nowhere.npz", "nowhere.npz"),
        ("train -m seed=0,1 hydra.launcher.jobs=0", "hydra.launcher.jobs"),
        ("train --config-dir nowhere", "nowhere"),
        ("train algo=\x1b[31m", r"\x1b"),
        ("list algorithm", "Unknown group"),
        ("board", "no folder outputs"),
    ],
)
def test_a_mistake_gets_a_short_message_and_makes_no_folder(line, message, capsys):
    assert main(line.split()) == 2
    error = capsys.readouterr().err
    assert message in error
    assert len(error.splitlines()) <= 3
    assert not list(Path().iterdir())


def test_train_writes_the_config_that_cfg_shows(capsys):
    assert main(["train", *TINY, "--cfg", "job", "seed=3"]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)
    assert not Path("outputs").exists()
    assert main(["train", *TINY, "seed=3"]) == 0
    [stored] = Path("outputs/cartpole/ppo").glob("*/config.yaml")
    assert yaml.safe_load(stored.read_text()) == shown


def test_the_multirun_flag_may_stand_between_overrides(capsys):
    assert main(["train", "seed=1,2", "-m", "algo.lr=0.5", "--cfg", "job", "-p", "seed"]) == 0
    assert list(yaml.safe_load_all(capsys.readouterr().out)) == [1, 2]


def test_info_says_where_values_come_from(capsys):
    assert main(["train", "seed=3", "--info", "config"]) == 0
    sources = {line.split(":")[0]: line.partition("# ")[2] for line in capsys.readouterr().out.splitlines()}
    assert (sources["seed"], sources["env.id"], sources["threads"]) == ("command line", "env/cartpole", "config.yaml")


def test_list_names_every_option(capsys):
    assert main(["list"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert {name for group in ("algo", "env", "estimator", "network") for name in option_files(group)} <= set(rows)
    assert [rows[name].split()[1] for name in ("ppo", "dqn", "sac")] == ["any", "Discrete", "Box"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("drlrun tr", ["train"]),
        ("drlrun train al", ["algo.", "algo="]),
        ("drlrun train seed=1 algo.gam", ["algo.gamma="]),
        ("drlrun train -m env=taxi,acr", ["env=taxi,acrobot"]),
        ("drlrun eval out", []),
    ],
)
def test_completion(line, expected):
    assert complete(line) == expected


def test_completion_gives_bash_only_the_part_after_the_equals_sign(monkeypatch, capsys):
    monkeypatch.setenv("COMP_LINE", "drlrun train env=acr")
    assert main(["-sc", "query=bash", "drlrun", "acr", "="]) == 0
    assert capsys.readouterr().out == "acrobot \n"


def test_the_quick_exit_loses_nothing_that_was_left_open():
    script = """
import atexit, sys
from drlrun.cli import main as program
def main():
    global log
    log = open("log", "w")
    log.write("unflushed")
    atexit.register(print, "handler ran")
    return 7
program.main = main
program.console()
"""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout, Path("log").read_text()) == (7, "handler ran\n", "unflushed")


def test_board_serves_on_loopback_only():
    Path("outputs").mkdir()
    with subprocess.Popen([*DRLRUN, "board", "--port", "0"], stdout=subprocess.PIPE, text=True) as board:
        try:
            address = next(word for word in board.stdout.readline().split() if word.startswith("http"))
            assert {socket.laddr.ip for socket in psutil.Process(board.pid).net_connections()} == {"127.0.0.1"}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert json.load(direct.open(f"{address}data/logdir"))["logdir"] == str(Path("outputs").absolute())
        finally:
            board.kill()


CHEAP_ENVS = ["cartpole", "pendulum", "frozen_lake", "taxi", "gym"]
ODD = [
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e99",
    "nan",
    "true",
    "false",
    "null",
    "[]",
    "[2]",
    "[[0]]",
    "{a:1}",
    "a",
    "",
    "${x}",
]
choices = st.sampled_from(
    [f"{group}={name}" for group in ("algo", "network", "estimator") for name in option_files(group)]
    + [f"env={name}" for name in CHEAP_ENVS]
)
# More threads would outlast the test, and slow down the rest of the suite.
keys = st.sampled_from([key for key in all_keys() if key != "threads"] + ["env.kwargs.a", "eval", "arm", "hydra.mode"])
assignments = st.builds("{}{}={}".format, st.sampled_from(["", "", "", "+", "~"]), keys, st.sampled_from(ODD))
noise = st.builds("{}={}".format, keys, st.text("az.,=[]{}()'\"\\$:*é ", max_size=6))


@settings(max_examples=100)
@given(st.lists(choices, max_size=2), st.lists(assignments | noise, min_size=1, max_size=2))
def test_any_overrides_either_run_or_are_refused_with_a_message(capsys, chosen, assigned):
    runs = len(list(Path().rglob("result.json")))
    status = main(["train", *TINY, *chosen, *assigned])
    error = capsys.readouterr().err
    assert status == 0 or "error: " in error
    assert len(list(Path().rglob("result.json"))) == runs + (status != 2)
