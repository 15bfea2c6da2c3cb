"""The tutorial, in a real Jupyter kernel."""

import sys
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

from drlrun import load_results

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
INTERRUPTED = """
import signal

def interrupt(row):
    signal.raise_signal(signal.SIGINT)  # as the notebook's stop button does

drlrun.train(env=Parking, total_steps=10**6, folder="interrupted", callback=interrupt)
"""


def test_the_tutorial_runs_and_an_interrupted_cell_saves_its_run(tmp_path, monkeypatch):
    monkeypatch.delenv("DRLRUN_START_METHOD", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(TUTORIAL, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(INTERRUPTED, metadata={"tags": ["raises-exception"]}))
    link = {"ip": "127.0.0.1"} if sys.platform == "win32" else {"transport": "ipc"}
    kernel = AsyncKernelManager(connection_file=str(tmp_path / "k.json"), **link)
    NotebookClient(notebook, kernel, resources={"metadata": {"path": str(tmp_path)}}).execute(cleanup_kc=True)
    nbformat.write(notebook, tmp_path / "executed.ipynb")

    *outputs, interrupted = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    shown = [output for cell in outputs for output in cell]
    assert not [output.text for output in shown if output.get("name") == "stderr"]
    [verdict] = [
        html
        for output in shown
        if "sign_ppo" in (html := output.get("data", {}).get("text/html", "")) and "<img" in html
    ]
    assert "<table" in verdict
    runs = load_results(tmp_path / "outputs")
    assert [run.status for run in runs] == ["finished"] * 7
    assert len({run.result["weights_sha256"] for run in runs}) == 7

    assert interrupted[-1].ename == "KeyboardInterrupt"
    assert 'drlrun.resume("interrupted")' in "".join(output.get("text", "") for output in interrupted)
    [run] = load_results(tmp_path / "interrupted")
    assert run.status == "interrupted" and run.result["steps"] > 0
