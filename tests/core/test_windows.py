"""What Windows needs of names, hints, output and files, as far as any system can check it."""

import io
import sys
from pathlib import Path

import pytest

from drlrun.core import files, shell, text
from tests.commands import drlrun


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", True)
    monkeypatch.setattr(text, "LONGEST_NAME", 96)
    monkeypatch.setattr(files, "PAUSES", [0] * 3)


@pytest.mark.usefixtures("windows")
@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("NUL", "_NUL"),
        ("com1.x", "_com1.x"),
        ("conv", "conv"),
        ("lr=1.", "lr=1_"),
        ('a:b*"c', "a_b_c"),
        ("x" * 300, "x" * 96),
    ],
)
def test_a_folders_name_is_one_that_windows_takes(given, name):
    assert text.folder_name(given, 200) == name


@pytest.mark.usefixtures("windows")
@pytest.mark.parametrize(
    ("word", "in_cmd", "in_powershell"),
    [
        ("C:/runs/seed=0", "C:/runs/seed=0", "C:/runs/seed=0"),
        ("my runs/a=1,b=2", '"my runs/a=1,b=2"', '"my runs/a=1,b=2"'),
        ("Ann's $5", '"Ann\'s $5"', "'Ann''s $5'"),
    ],
)
def test_a_hint_is_quoted_for_the_shell(monkeypatch, word, in_cmd, in_powershell):
    monkeypatch.setenv("PROMPT", "$P$G")
    assert shell.shell_word(word) == in_cmd
    monkeypatch.delenv("PROMPT")
    assert shell.shell_word(word) == in_powershell


def test_output_survives_a_cp1252_pipe(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert drlrun("list") == 0
    assert drlrun("train", "total_steps=1", "eval.episodes=1", "engine=eager", f"hydra.run.dir={tmp_path / 'γ'}") == 0
    assert rb"\u03b3" in sys.stdout.buffer.getvalue()


@pytest.mark.usefixtures("windows")
def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return real_replace(source, target)

    real_replace, refusals = Path.replace, [PermissionError()] * 3
    monkeypatch.setattr(Path, "replace", replace)
    files.write_text(tmp_path / "result", "new")
    assert (tmp_path / "result").read_text() == "new"
