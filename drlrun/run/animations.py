"""A GIF of one episode at each evaluation, kept in the run's folder since a resume rebuilds TensorBoard's file."""

import struct
from contextlib import closing
from pathlib import Path

from tensorboard.compat.proto.summary_pb2 import Summary

from drlrun.core import layout
from drlrun.core.events import EventWriter
from drlrun.envs.film import filmed
from drlrun.envs.settings import EnvConfig
from drlrun.evaluation.episodes import Evaluator, evaluate
from drlrun.run.checkpoints import DIGITS

TAG = "eval/episode"


def film_first_episode(evaluator: Evaluator, env: EnvConfig, seed: int, folder: Path, step: int) -> None:
    from drlrun.evaluation.videos import Gif  # not at the top: other runs have no need to load Pillow

    with closing(Gif(_path(folder, step))) as gif:
        evaluate(evaluator.policy, filmed(env, gif), 1, seed, 1.0, evaluator.stochastic)


def show_animation(events: EventWriter, folder: Path, step: int) -> None:
    """If there is one for this step."""
    path = _path(folder, step)
    if path.is_file():
        gif = path.read_bytes()
        width, height = struct.unpack_from("<HH", gif, len("GIF89a"))
        image = {"height": height, "width": width, "encoded_image_string": gif}
        events.summary(Summary(value=[{"tag": TAG, "image": image}]), step)


def _path(folder: Path, step: int) -> Path:
    return folder / layout.ANIMATIONS / f"step_{step:0{DIGITS}}.gif"
