"""From a recording's ATen ops to rows of primitives, leaving to torch those without a rule."""

from typing import Any

import torch

from drlrun.tape.lowering import elementwise, moves, products, reductions
from drlrun.tape.lowering.moves import CONSTANTS, SCATTERS
from drlrun.tape.lowering.primitives import ROWS, TYPES, Row, Value, copy
from drlrun.tape.machine import opcodes as o
from drlrun.tape.record import Call, Recording

# A rule takes its op's arguments and returns the result, which is then cast, broadcast, and for an in-place op copied
# back. Keys are op names, or op.overload; several may share a rule.
TABLES = elementwise.RULES, moves.RULES, products.RULES, reductions.RULES
RULES = {name: rule for table in TABLES for names, rule in table.items() for name in names.split()}


def lower(recording: Recording) -> list[Row]:
    rows: list[Row] = []
    token = ROWS.set(rows)
    try:
        for index, value in enumerate(recording.inputs):
            rows.append(Row(o.STREAM, 0, value, [], (_bytes(value), 0, _bytes(value)), index))
        for call in recording.calls:
            start = len(rows)
            try:
                _lower_call(call, recording)
            except Exception:  # whatever a rule cannot digest, torch can
                if call.op is torch.ops.aten.lift_fresh.default:
                    call = call._replace(args=[Value.of(recording.constants[call.outputs[0].buffer])])
                    call = call._replace(op=torch.ops.aten.clone.default)
                rows[start:] = [Row(o.TORCH, 0, None, [*operands(call), *call.outputs], note=call)]
        for index, value in enumerate(recording.outputs, len(recording.inputs)):
            rows.append(Row(o.STREAM, 0, None, [_contiguous(value, rows)], (_bytes(value), _bytes(value), 0), index))
    finally:
        ROWS.reset(token)
    return rows


def operands(call: Call) -> list[Value]:
    groups = (x if isinstance(x, list) else [x] for x in (*call.args, *call.kwargs.values()))
    return [x for group in groups for x in group if isinstance(x, Value)]


def _bytes(value: Value) -> int:
    return value.size * value.dtype.itemsize


def _contiguous(value: Value, rows: list[Row]) -> Value:
    if value.contiguous or value.dtype in TYPES:
        return value.reshape(*value.shape)
    out = Value.empty(value.shape, value.dtype)
    rows.append(Row(o.TORCH, 0, None, [value, out], note=Call(torch.ops.aten.clone.default, [value], {}, [out], [])))
    return out


def _lower_call(call: Call, recording: Recording) -> None:
    name, targets = call.op.overloadpacket.__name__, call.written or call.outputs
    name = name if name.endswith("__") else name.removesuffix("_")
    values = operands(call)
    if targets and not any(target.size for target in targets):
        return
    takes_empty = name in ("cat", "slice_backward")
    if any(x.dtype not in TYPES or not (x.size or takes_empty) for x in values):
        raise NotImplementedError
    kwargs = {key: x for key, x in call.kwargs.items() if key != "out"}
    if name in CONSTANTS and not values:
        known = recording.constants.get(targets[0].buffer)
        results = Value.of(call.op(*call.args, **call.kwargs) if known is None else known)
    elif name in SCATTERS:
        in_place = call.written and "out" not in call.kwargs
        results = SCATTERS[name](call.args[0] if in_place else call.args[0].clone(), *call.args[1:], **kwargs)
        if in_place:
            return
    else:
        results = (RULES.get(f"{name}.{call.op._overloadname}") or RULES[name])(*call.args, **kwargs)
    for target, result in zip(targets, results if isinstance(results, tuple | list) else [results], strict=True):
        if call.outputs and _can_become(target, result, values):
            result.buffer.parent = target.buffer
        else:
            copy(target, result)


def _can_become(target: Value, result: Any, operands: list[Value]) -> bool:
    """Whether a rule's own scratch can be the op's new tensor, with no copy."""
    if not isinstance(result, Value) or result.buffer.address or result.buffer.parent:
        return False
    layouts = [(x.buffer.size, x.dtype, x.shape, x.strides, x.offset) for x in (target, result)]
    return layouts[0] == layouts[1] and all(x.buffer is not result.buffer for x in operands)
