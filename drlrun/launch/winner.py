"""What a search leaves behind: an experiment file, and runs that test it on seeds it was not chosen on."""

import dataclasses
from pathlib import Path

from drlrun.config.catalog import GROUPS
from drlrun.config.jobs import Job
from drlrun.config.values import DELETE, nest, without
from drlrun.core.files import write_text
from drlrun.core.records import config_text
from drlrun.launch.search import prepare
from drlrun.launch.space import TuneConfig

EXPERIMENT = "experiment/tuned.yaml"
_HEADER = """\
# @package _global_
# The winner of a search.
# With the search's folder as --config-dir, the other keys have the defaults that the search began with.
"""


def write_experiment(winner: Job, root: Path) -> None:
    """`drlrun train --config-dir ROOT experiment=tuned` then trains with the winner's config."""
    asked = winner.asked
    groups = [group for group in GROUPS if group != "experiment" and (group in asked or group in ("algo", "env"))]
    defaults = [{f"override /{group}": winner.choices[group] or "none"} for group in groups]
    values = {key: value for key, value in without(asked, "seed", "arm").items() if key not in GROUPS}
    body = {"defaults": defaults} | nest({key: value for key, value in values.items() if value is not DELETE})
    write_text(root / EXPERIMENT, _HEADER + config_text(body))


def prepare_rematch(arms: dict[str, Job], settings: TuneConfig, parent: Path) -> list[Path]:
    """The best of many noisy scores is too high, so the winner is run again on the seeds that follow the search's."""
    return [
        prepare(dataclasses.replace(job.config, arm=arm), job.config.seed + settings.seeds + i, parent / arm)
        for i in range(settings.fresh_seeds)
        for arm, job in arms.items()
    ]
