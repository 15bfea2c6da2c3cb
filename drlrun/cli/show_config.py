"""`drlrun train --cfg` and `--info`: what would run, and where its values come from."""

from collections.abc import Sequence

from drlrun.config import hydra_node
from drlrun.config.jobs import Job, Plan
from drlrun.config.schema import to_plain
from drlrun.config.values import as_text, dotted, nearest_key
from drlrun.core.errors import require
from drlrun.core.records import config_text
from drlrun.core.text import printable


def values(plan: Plan, which: str, package: str | None) -> None:
    """One YAML document for each job."""
    hydra = {} if which == "job" else hydra_node.hydra_values(plan)
    for job in plan.jobs[:1] if which == "hydra" else plan.jobs:
        shown = tree = hydra if which == "hydra" else hydra | to_plain(job.config)
        for name in package.split(".") if package and package != "_global_" else []:
            known = isinstance(shown, dict) and name in shown
            require(known, f"The config has no {package}. {nearest_key(str(package), [*tree, *dotted(tree)])}")
            shown = shown[name]
        if plan.multirun and which != "hydra":
            print(f"--- # {printable(job.label)}")
        print(config_text(shown) if isinstance(shown, dict) else f"{as_text(shown)}\n", end="")


def info(plan: Plan, topics: Sequence[str]) -> None:
    for topic in topics:
        if topic == "config":
            _print_sources(plan.jobs[0])
        else:
            hydra_node.show_info(plan, topic)


def _print_sources(job: Job) -> None:
    """Each value, beside the highest layer that set it."""
    for key, value in dotted(to_plain(job.config)).items():
        layer = job.sources.get(key, "")
        source = f"{layer}/{job.choices[layer]}" if job.choices.get(layer) else layer
        if key != "preset_keys":
            print(printable(f"{f'{key}: {as_text(value)}':<50}{f'  # {source}' if source else ''}".rstrip()))
