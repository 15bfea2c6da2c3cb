"""Overrides that put any algorithm on a toy env."""

from tests.support import ALGOS, NEED_EXPERTS, NEED_TABLES, NEED_TASKS

SAMPLING = [name for name in ALGOS if name not in NEED_TABLES]
WITH_KINDS = [(name, kind) for name, algo in ALGOS.items() for kind in algo.action_kinds]


def on(env, algo, actions=None, expert="constant", **kwargs):
    actions = actions or ALGOS[algo].action_kinds[0]
    overrides = [f"env.id=tests.toy_envs:{env}-v0", f"env.kwargs.actions={actions}"]
    overrides += [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    overrides += ["algo.tasks.task=[0,1]"] if algo in NEED_TASKS else []
    return overrides + ([f"algo.expert={expert}_{actions}"] if algo in NEED_EXPERTS else [])
