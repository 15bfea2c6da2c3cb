"""Step one of composing a run: which option it takes in each group."""

import re
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.files import ConfigFiles
from drlrun.config.values import DELETE, Values, without
from drlrun.core.registry import registered

_ENV_ID = re.compile(r":|/|-v\d+$")


def choose(files: ConfigFiles, experiment: Values, typed: Values) -> tuple[dict[str, Any], Values, Values]:
    """The option in each group, and both requests with their options spelt exactly. `auto` waits for the env."""
    experiment, typed = _spelt_out(files, experiment), _spelt_out(files, typed)
    if "env.id" in experiment and typed.get("env") not in (None, experiment.get("env")):
        experiment = without(experiment, "env.id", "env.kwargs")  # they were its choice of env, which is overruled
    asked = experiment | typed
    choices = {group: asked.get(group, files.base[group]) for group in GROUPS}
    if "env.id" in asked and "env" not in asked:
        choices["env"] = "gym"
    preset = f"{choices['algo']}_{choices['env']}" if choices["preset"] == "auto" else choices["preset"]
    return choices | {"preset": preset if preset in files.options("preset") else None}, experiment, typed


def _spelt_out(files: ConfigFiles, request: Values) -> Values:
    request = dict(request)
    for group in ("algo", "network", "estimator"):
        if f"{group}.name" in request:
            request.setdefault(group, request.pop(f"{group}.name"))
        if request.get(group) is None or request[group] is DELETE:
            request.pop(group, None)
        else:
            others = [*registered(group), *(["auto"] if group != "algo" else [])]  # type: ignore[arg-type]
            request[group] = files.match(group, request[group], others)
    if "preset" in request:
        off = request["preset"] in (None, DELETE, False)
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
    return {"env": "gym", "env.id": request.get("env.id", name)}
