"""Frames into files. Each class is a screen to film onto, and `close` finishes its file."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from drlrun.core.extras import import_extra
from drlrun.core.files import replacing, writing

GIF_FPS = 25  # at most: browsers slow a faster one down
GIF_SIDE = 400  # pixels, at most
GIF_FRAMES = 1000  # at most, since they are held in memory


class Gif:
    """A longer film drops every other frame, so it plays faster and still shows the end."""

    def __init__(self, path: Path) -> None:
        self.path, self.seen, self.speed, self.milliseconds = path, 0, 1, 0.0
        self.frames: list[Image.Image] = []

    def __call__(self, frame: np.ndarray, fps: float) -> None:
        stride = math.ceil(fps / GIF_FPS)
        self.milliseconds = 1000 * stride / fps
        if self.seen % (stride * self.speed) == 0:
            image = Image.fromarray(frame)
            image.thumbnail((GIF_SIDE, GIF_SIDE), Image.Resampling.BOX)
            self.frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        if len(self.frames) > GIF_FRAMES:
            self.frames, self.speed = self.frames[::2], 2 * self.speed
        self.seen += 1

    def close(self) -> None:
        if self.frames:
            first, *rest = self.frames
            with replacing(self.path) as file:
                first.save(file, "GIF", append_images=rest, save_all=True, duration=self.milliseconds, loop=0)


class Mp4:
    def __init__(self, path: Path) -> None:
        self.path, self.ffmpeg = path, import_extra("imageio_ffmpeg", "video")
        self.writer: Any = None

    def __call__(self, frame: np.ndarray, fps: float) -> None:
        frame = np.pad(frame, [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)], "edge")  # as H.264 needs
        with writing(self.path):
            if self.writer is None:
                size = frame.shape[1], frame.shape[0]
                self.writer = self.ffmpeg.write_frames(self.path.absolute(), size, fps=fps, macro_block_size=2)
                self.writer.send(None)
            self.writer.send(np.ascontiguousarray(frame))

    def close(self) -> None:
        if self.writer:
            self.writer.close()


def open_video(path: Path) -> Gif | Mp4:
    return Gif(path) if path.suffix == ".gif" else Mp4(path)
