"""Run folders with chosen scores, written without training, and what a comparison makes of them."""

import json

from matplotlib.text import Text

from drlrun.analysis.comparison import compare
from drlrun.analysis.runs import load_results
from drlrun.analysis.tables import to_plain
from drlrun.config.values import nest
from drlrun.core.records import config_text

BASE = {"total_steps": 1000, "algo.name": "ppo", "algo.lr": 0.001, "env.id": "A-v0", "preset": None, "preset_keys": []}
LOW, HIGH = [10, 12, 11, 13, 9], [50, 52, 51, 53, 49]
DQN = {"algo.name": "dqn"}
DIVERGED = {"status": "failed", "diverged": True}


def write_run(folder, curve, settings=None, seed=0, **result):
    """`curve` is {step: eval/return}, or just the final value of a straight line from 0."""
    config = nest(BASE, {"seed": seed}, settings or {})
    if not isinstance(curve, dict):
        curve = {0: 0, config["total_steps"]: curve}
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(config_text(config), "utf-8")
    rows = [{"step": step, "eval/return": value, "loss/q": -value} for step, value in curve.items()]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = {"format": 1, "status": "finished", "unit": "env steps", "wall_seconds": 2.0} | result
    (folder / "result.json").write_text(json.dumps(result))


def write_group(root, curves, settings=None, **result):
    group = root / f"group{len(list(root.iterdir()))}"
    for seed, curve in enumerate(curves):
        write_run(group / str(seed), curve, settings, seed, **result)


def report(root, **options):
    """What `compare --json` prints."""
    plain = to_plain(compare(load_results(root), **options))
    return json.loads(json.dumps(plain, allow_nan=False))


def by_label(plain, key):
    return {group["label"]: group[key] for group in plain["groups"]}


def texts(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))
