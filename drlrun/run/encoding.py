"""Python values as JSON and arrays, with no pickling. An object that is already known is written as its name."""

import dataclasses
from collections import Counter, OrderedDict, deque
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drlrun.data.transitions import with_fields

SMALL = 64  # numbers in an array that goes into the JSON, as an archive is slow with very many members
SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}


class UnsavableError(Exception):
    """An object that only its own code could make again."""


def encode(value: Any, names: dict[int, str], arrays: dict[str, np.ndarray]) -> Any:
    """Large arrays are added to `arrays`. `names` are those of the known objects, by id."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if id(value) in names:
        return ["known", names[id(value)]]
    if kind is bytes:
        return ["bytes", value.hex()]
    if kind in (*SEQUENCES.values(), deque):
        return [kind.__name__, [encode(item, names, arrays) for item in value], getattr(value, "maxlen", None)]
    if kind in MAPPINGS.values():
        return [kind.__name__, [[encode(part, names, arrays) for part in pair] for pair in value.items()]]
    if record := next((base for base in kind.__mro__ if id(base) in names and _is_record(base)), None):
        keys = value._fields if issubclass(record, tuple) else [field.name for field in dataclasses.fields(value)]
        return ["record", names[id(record)], encode({key: getattr(value, key) for key in keys}, names, arrays)]
    if kind is Tensor and value.dtype != torch.bfloat16 and value.layout == torch.strided:
        return ["tensor", encode(value.numpy(force=True), {}, arrays)]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        if value.size <= SMALL:
            return ["array" if kind is np.ndarray else "number", value.ravel().tolist(), value.dtype.str, value.shape]
        arrays[str(len(arrays))] = np.asarray(value)
        return ["stored", str(len(arrays) - 1)]
    raise UnsavableError(kind.__name__)


def decode(tree: Any, known: dict[str, Any], arrays: dict[str, Any]) -> Any:
    match tree:
        case ["known", name]:
            return known[name]
        case ["bytes", text]:
            return bytes.fromhex(text)
        case ["record", name, fields] if _is_record(known[name]):
            return _record(known[name], decode(fields, known, arrays))
        case ["deque", items, longest]:
            return deque((decode(item, known, arrays) for item in items), longest)
        case [kind, items, _] if kind in SEQUENCES:
            return SEQUENCES[kind](decode(item, known, arrays) for item in items)
        case [kind, pairs] if kind in MAPPINGS:
            return MAPPINGS[kind]({decode(key, known, arrays): decode(item, known, arrays) for key, item in pairs})
        case ["tensor", array]:
            return torch.as_tensor(decode(array, known, arrays))
        case ["array" | "number" as kind, numbers, dtype, shape]:
            array = np.array(numbers, dtype).reshape(shape)
            return array if kind == "array" else array[()]
        case ["stored", name]:
            return np.asarray(arrays[name])
    return tree


def _is_record(kind: Any) -> bool:
    """A named tuple or a frozen dataclass. Nothing can tell such an object from a copy of it."""
    options = getattr(kind, "__dataclass_params__", None)
    return isinstance(kind, type) and (options.frozen if options else hasattr(kind, "_fields"))


def _record(kind: Any, fields: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return with_fields(tuple.__new__(kind, [fields.pop(name) for name in kind._fields]), fields)  # type: ignore[attr-defined]
    record = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record
