"""Step one of composing a run: which option it takes in each group."""

import re
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.files import ConfigFiles
from drlrun.config.layers import EXPERIMENT, TYPED, Layer, Merged
from drlrun.config.older import lacking
from drlrun.config.plugins import load_plugins
from drlrun.config.values import DELETE, Values, is_stored, nest, only, without
from drlrun.core.registry import registered

_ENV_ID = re.compile(r":|/|-v\d+$|\.py$")
_ATARI = re.compile(r"(^|:)(ALE/|[A-Za-z]+NoFrameskip-v)")


def choose(files: ConfigFiles, experiment: Values, typed: Values) -> tuple[Values, list[Layer]]:
    """The option named in each group, which may be `auto`, and the two requests as layers."""
    written = nest(experiment, typed)
    files.vet(written)
    load_plugins(written.get("plugins", []))  # their algorithms and networks are options too
    if is_stored(experiment):
        experiment = experiment | lacking(nest(experiment)) | {"trackers": []}  # it may be someone else's
    experiment, typed = _spelt_out(files, experiment), _spelt_out(files, typed)
    if "env.id" in experiment and typed.get("env") not in (None, experiment.get("env")):
        experiment = without(experiment, "env.id", "env.kwargs")  # they were its choice of env, which is overruled
    asked = experiment | typed
    choices = {group: asked.get(group, files.base[group]) for group in GROUPS}
    if "env.id" in asked and "env" not in asked:
        choices["env"] = "gym" if is_stored(experiment) else _file_for(files, asked["env.id"])
    return choices, [Layer.of(EXPERIMENT, experiment), Layer.of(TYPED, typed)]


def choose_parts(
    files: ConfigFiles, usual: dict[Any, str], lower: list[Layer], requests: list[Layer]
) -> tuple[Values, list[Layer]]:
    """The network and the estimator, and the requests, each now preceded by the options that it chooses."""
    named = Merged(*lower, *requests).chosen
    defaults = {group: named.get(f"default_{group}", name) for group, name in usual.items()}
    current = {group: files.match(group, name, [*registered(group)]) for group, name in defaults.items()}
    layers = []
    for request in requests:
        for group in usual:
            if (name := request.chosen.get(group, "auto")) != "auto":
                layers.append(_switch(files, group, current[group], name))
                current[group] = name
        layers.append(request)
    return current, layers


def _switch(files: ConfigFiles, group: str, old: str, new: str) -> Layer:
    """Another option starts its section afresh. The same one keeps its tuning, and only insists on what it is."""
    values = only(files.named(group, new), group)
    if new == old:
        return Layer(group, only(values, f"{group}.name", "estimator.target", "estimator.baseline"))
    return Layer(group, {group: {}} | values)


def _spelt_out(files: ConfigFiles, request: Values) -> Values:
    request = dict(request)
    for group in ("algo", "network", "estimator"):
        if f"{group}.name" in request:
            request.setdefault(group, request.pop(f"{group}.name"))
        if request.get(group, DELETE) is DELETE or (group == "estimator" and request[group] is None):
            request.pop(group, None)  # a config that takes no estimator is stored with null
        else:
            others = [*registered(group), *(["auto"] if group != "algo" else [])]  # type: ignore[arg-type]
            request[group] = files.match(group, request[group], others)
    if "preset" in request:
        gone = is_stored(request) and request["preset"] not in files.options("preset")  # its values are all stored
        off = gone or request["preset"] in (None, DELETE, False)
        request["preset"] = files.match("preset", "none" if off else request["preset"], ["auto", "none"])
    return request | _env_choice(files, request) if "env" in request else request


def _env_choice(files: ConfigFiles, request: Values) -> Values:
    """`env=CartPole-v1` means the file that has that id, or else any env by its id."""
    name = request["env"]
    if name in files.options("env") or not _ENV_ID.search(str(name)):
        return {"env": files.match("env", name)}
    for option in files.options("env"):
        if str(files.read("env", option).get("env.id")).lower() == str(name).lower():
            return {"env": option}
    return {"env": _file_for(files, request.get("env.id", name)), "env.id": request.get("env.id", name)}


def _file_for(files: ConfigFiles, env_id: Any) -> str:
    """Every Atari game is played by one protocol."""
    return "atari" if _ATARI.search(str(env_id)) and not files.is_format1 else "gym"
