"""Switching an agent between training and evaluation mode, as `train()` and `eval()` do, but quickly."""

import weakref

from torch import nn

# These read no mode, and nor do drlrun's own modules. Most agents hold nothing else.
MODELESS = {
    *(nn.Linear, nn.Conv2d, nn.Flatten, nn.Unflatten, nn.Sequential, nn.ModuleList, nn.ParameterList),
    *(nn.Tanh, nn.ReLU, nn.ELU, nn.SiLU, nn.GELU),
}


class Modes:
    """`with modes(training):` sets the mode for a block. Outside all blocks it is evaluation.

    A module that its maker left in evaluation mode, such as a target network, stays in it.
    """

    def __init__(self, agent: nn.Module) -> None:
        _ALL.add(self)
        self.agent, self.grown = agent, True  # whether it has got a new module since the last look
        self.members: set[nn.Module] = set()
        self.switched: list[nn.Module] = []
        self.stack = [False]

    def __call__(self, training: bool) -> "Modes":
        self.stack.append(training)
        return self

    def __enter__(self) -> None:
        self.apply()

    def __exit__(self, *_: object) -> None:
        self.stack.pop()
        self.apply()

    def apply(self) -> None:
        if self.grown:
            self.grown, self.members, known = False, set(self.agent.modules()), set(self.switched)
            self.switched = [part for part in self.agent.modules() if part in known or _follows(part)]
        for module in self.switched:
            object.__setattr__(module, "training", self.stack[-1])


def _follows(module: nn.Module) -> bool:
    return module.training and type(module) not in MODELESS and not type(module).__module__.startswith("drlrun.")


def _note_growth(parent: nn.Module, *_: object) -> None:
    for modes in _ALL:
        modes.grown |= parent in modes.members


_ALL: weakref.WeakSet[Modes] = weakref.WeakSet()
nn.modules.module.register_module_module_registration_hook(_note_growth)
