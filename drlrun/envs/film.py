"""Envs that show their episodes: as frames handed to a function, or in a window."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.core.errors import require
from drlrun.core.extras import require_extra
from drlrun.envs.ids import find_spec
from drlrun.envs.make import make_env
from drlrun.envs.settings import EnvConfig

Screen = Callable[[np.ndarray, float], None]  # takes a [height, width, 3] uint8 frame and the frames a second
SMALLEST_SIDE = 200  # pixels: a grid of a few cells is enlarged
USES_PYGAME = tuple(f"gymnasium.envs.{family}" for family in ("classic_control", "toy_text", "box2d"))


class Camera(gym.Wrapper):
    """Films each episode that is played, from its first state to its last."""

    def __init__(self, env: gym.Env, screen: Screen) -> None:
        super().__init__(env)
        self.screen, self.fresh = screen, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.fresh = True  # filmed at the first step, since the last reset has no episode after it
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self.fresh:
            self.fresh = False
            self._shoot()
        result = self.env.step(action)
        self._shoot()
        return result

    def _shoot(self) -> None:
        frame = np.asarray(self.env.render())
        require(frame.ndim == 3 and frame.shape[2] >= 3, f"The env's render() gave shape {frame.shape}, not an image.")
        if frame.dtype.kind == "f":
            frame = frame.clip(0, 1) * 255
        zoom = -(-SMALLEST_SIDE // max(frame.shape[:2]))
        frame = frame[..., :3].astype(np.uint8)
        self.screen(frame.repeat(zoom, 0).repeat(zoom, 1) if zoom > 1 else frame, self.metadata.get("render_fps") or 30)


def filmed(config: EnvConfig, screen: Screen) -> EnvConfig:
    camera = {f"{__name__}:{Camera.__name__}": {"screen": screen}}
    return replace(_rendered(config, "rgb_array"), wrappers=[*config.wrappers, camera])


def windowed(config: EnvConfig) -> EnvConfig:
    require(_has_display(), "There is no display to open a window on. Use --video FILE.")
    return _rendered(config, "human")


def _rendered(config: EnvConfig, mode: str) -> EnvConfig:
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # pygame would look for a sound card, and complain
    if not _has_display():
        os.environ.setdefault("MUJOCO_GL", "egl")
        os.environ["SDL_VIDEODRIVER"] = "dummy"
    require_renderer(config, mode)
    return replace(config, kwargs=config.kwargs | {"render_mode": mode}, single=True, compiled=False)


def require_renderer(config: EnvConfig, mode: str) -> None:
    if str(find_spec(config.id).entry_point).startswith(USES_PYGAME):
        require_extra("pygame", "video", f"Showing {config.id}")
    with closing(make_env(config)) as env:
        modes = env.metadata.get("render_modes", ())
    require(mode in modes, f'{config.id} cannot be shown this way: its metadata["render_modes"] lacks "{mode}".')


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
