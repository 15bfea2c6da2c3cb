"""Find networks that can run side by side, such as a policy and its critic, or twin critics.

A strand is the heavy rows that pass results to each other: one network's forward and backward pass. With threads of its
own, its activations stay in their caches. Cut by lines, they would cross between cores for every weight's gradient.
"""

import collections
from collections.abc import Collection

from drlrun.tape.lowering.cost import cost, is_heavy
from drlrun.tape.lowering.primitives import Row
from drlrun.tape.views import Buffer

IMBALANCE = 1.15  # the most that one strand of a pair may cost, relative to the other


def with_strands(rows: list[Row]) -> list[Row]:
    """Pair the strands that cost alike and can run at the same times, and mark their rows."""
    costs = {index: cost(row) for index, row in enumerate(rows) if is_heavy(row)}
    stages = _earliest_stages(rows, costs) if costs else []
    unpaired: dict[frozenset[int], list[tuple[int, list[int]]]] = collections.defaultdict(list)
    paired = []
    for total, strand in sorted((sum(costs[index] for index in strand), strand) for strand in _strands(rows, costs)):
        others = unpaired[frozenset(stages[index] for index in strand)]
        if others and total <= IMBALANCE * others[-1][0]:
            paired += sorted([others.pop()[1], strand])
        else:
            others.append((total, strand))
    numbers = {index: number for number, strand in enumerate(paired) for index in strand}
    return [row._replace(strand=numbers[index]) if index in numbers else row for index, row in enumerate(rows)]


def _strands(rows: list[Row], heavy: Collection[int]) -> list[list[int]]:
    """The indices of each strand's rows."""
    leaders = {index: index for index in heavy}
    writers: dict[tuple[Buffer, int, int], int] = {}

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for index in heavy:
        row = rows[index]
        assert row.out
        for span in {view.span() for view in row.inputs} & writers.keys():
            leaders[leader(writers[span])] = index
        writers[row.out.span()] = index
    strands = collections.defaultdict(list)
    for index in leaders:
        strands[leader(index)].append(index)
    return list(strands.values())


def _earliest_stages(rows: list[Row], heavy: Collection[int]) -> list[int]:
    """As `share` numbers them: even for light rows, odd for heavy ones, and never before a row's operands."""
    ready: dict[Buffer, int] = collections.defaultdict(int)
    stages = []
    for index, row in enumerate(rows):
        stage = max((ready[view.root] for view in row.inputs), default=0)
        stages.append(stage + (stage % 2 != (index in heavy)))
        if row.out:
            buffer = row.out.root
            ready[buffer] = max(ready[buffer], stages[-1])
    return stages
