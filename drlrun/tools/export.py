"""A policy as a .pt2 or ONNX file, checked against the live one on observations from the env."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map

from drlrun.core.errors import RunError
from drlrun.core.extras import import_extra, require_extra
from drlrun.core.files import writing
from drlrun.core.seeds import child_seed
from drlrun.data.datasets import MASKS
from drlrun.envs.actions import Actions
from drlrun.envs.observations import Observations
from drlrun.envs.raw import leaf_name, nested, split_rows
from drlrun.evaluation.episodes import Evaluator
from drlrun.tape import engine
from drlrun.tools.playback import Playback
from drlrun.tools.standalone import Standalone

CHECKED_ENVS, CHECKED_STEPS = 4, 64
TOLERANCE = 1e-4  # of half a Box's range: another runtime adds in another order

Arguments = tuple[Any, ...]  # the observations, nested as the env gives them, then any masks and any memory
Arrays = dict[str, np.ndarray]
Loaded = Callable[[Arguments], list[np.ndarray]]


def export(playback: Playback, path: Path) -> tuple[Arrays, Arrays]:
    """Write the file, load it and check it. Returns the inputs that it was checked on, and its outputs, by name."""
    if path.suffix == ".onnx":
        require_extra("onnxscript", "export", "Writing ONNX")
    policy, spaces = playback.policy, playback.spaces
    rows = _visited(playback)
    with torch.no_grad(), engine("eager"):
        expected = {"actions": spaces.actions.to_env(policy.greedy(torch.from_numpy(rows)).numpy())}
        if policy.features.memory_size:
            expected["next_memory"] = policy.remember(torch.from_numpy(rows)).numpy()

    names, arguments = _arguments(spaces.observations, rows)
    with _quiet(), engine("eager"):
        program = _trace(Standalone(policy, spaces), arguments)
        onnx = path.suffix == ".onnx"
        loaded = _write_onnx(program, path, names, list(expected)) if onnx else _write_pt2(program, path)
        for count in (len(rows), 1):
            outputs = loaded(tree_map(lambda x: x[:count], arguments))  # noqa: B023
            _compare(outputs[0], expected["actions"][:count], spaces.actions)
            if len(outputs) > 1 and not np.allclose(outputs[1], expected["next_memory"][:count], TOLERANCE, TOLERANCE):
                raise RunError("The exported policy's memory differs from the run's, so it was not kept.")
    return dict(zip(names, tree_leaves(arguments), strict=True)), expected


def _visited(playback: Playback) -> np.ndarray:
    config, policy = playback.config, playback.policy
    with contextlib.closing(Evaluator(policy, config.env, CHECKED_ENVS, gamma=1)) as evaluator:
        evaluator.restart(evaluator.arena, child_seed(config.seed, "export"))
        return evaluator.arena.collector.steps(evaluator.act, CHECKED_STEPS).observations.flatten(0, 1).numpy()


def _arguments(layout: Observations, rows: np.ndarray) -> tuple[list[str], Arguments]:
    """The file's inputs for these rows, and a name for each leaf."""
    leaves, masks = split_rows(layout, rows)
    names = tree_leaves(nested(layout.space, lambda path: leaf_name("observations", path)))
    more = {name: x for name, x in [(MASKS["observations"], masks), ("memory", rows[:, layout.size :])] if x.size}
    return [*names, *more], (nested(layout.space, leaves.__getitem__), *more.values())


def _trace(module: Standalone, arguments: Arguments) -> torch.export.ExportedProgram:
    example = tree_map(lambda array: torch.tensor(array[:2]), arguments)  # a batch of one would be taken as fixed
    batch, shapes = torch.export.Dim("batch"), torch.export.ShapesCollection()
    for tensor in tree_leaves(example):
        shapes[tensor] = {0: batch}
    program = torch.export.export(module.eval(), example, dynamic_shapes=shapes.dynamic_shapes(module, example))
    for node in list(program.graph.nodes):
        node.meta.pop("stack_trace", None)  # it holds paths of this machine
        if node.target is torch.ops.aten._assert_tensor_metadata.default:  # so that any dtype is cast, not refused
            program.graph.erase_node(node)
    program.graph_module.recompile()
    return program


def _write_pt2(program: torch.export.ExportedProgram, path: Path) -> Loaded:
    with writing(path), path.open("wb") as file:
        torch.export.save(program, file)
    module = torch.export.load(path).module()
    return lambda arguments: [x.numpy(force=True) for x in tree_leaves(module(*tree_map(torch.tensor, arguments)))]


def _write_onnx(program: torch.export.ExportedProgram, path: Path, names: list[str], outputs: list[str]) -> Loaded:
    # Not optimised, since that drops small constants. Run by the reference evaluator, which sends no telemetry.
    converted = torch.onnx.export(program, input_names=names, output_names=outputs, optimize=False, verbose=False)
    assert converted
    graph: Any = converted.model.graph
    for value in (*graph.inputs, *graph.outputs):  # a name for the first axis, in place of torch's symbol
        value.shape = type(value.shape)(["batch", *value.shape[1:]])
    with writing(path):
        converted.save(path, external_data=False)
    evaluator = import_extra("onnx.reference", "export").ReferenceEvaluator(str(path))
    return lambda arguments: evaluator.run(None, dict(zip(names, tree_leaves(arguments), strict=True)))


def _compare(exported: np.ndarray, expected: np.ndarray, actions: Actions) -> None:
    if (exported.shape, exported.dtype) != (expected.shape, expected.dtype):
        problem = f"it gives {exported.dtype} {exported.shape} in place of {expected.dtype} {expected.shape}"
    else:
        ours, theirs = (array.reshape(len(array), -1).astype(float) for array in (expected, exported))
        slack = TOLERANCE * np.maximum(actions.scale, abs(ours - actions.offset)) if actions.continuous else 0
        wrong = (~(abs(theirs - ours) <= slack)).any(1)
        if not wrong.any():
            return
        row = wrong.argmax()
        problem = f"on {wrong.sum()} of {len(wrong)} observations, first {exported[row]} in place of {expected[row]}"
    raise RunError(f"The exported policy differs from the run's, so it was not kept: {problem}.")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporters warn of their own deprecations and of packages that they did not find."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
