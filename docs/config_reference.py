"""Rewrite the generated half of config.md from the configs and their dataclasses. `make docs` runs this."""

from pathlib import Path

from drlrun.config.catalog import all_keys, description, documented_keys, option_files
from drlrun.config.files import ConfigFiles
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import CheckpointConfig, EvalConfig, RunConfig
from drlrun.config.typed import field_types, meaning
from drlrun.config.values import as_text, under, without
from drlrun.core.registry import lookup
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.settings import EstimatorConfig

PAGE = Path(__file__).with_name("config.md")
MARK = "<!-- `make docs` generates the rest of this page from configs/. -->\n"
COMMON = {"": RunConfig, "env.": EnvConfig, "eval.": EvalConfig, "checkpoint.": CheckpointConfig}


def page() -> str:
    load_plugins()
    files, meanings = ConfigFiles(), all_keys()
    common = [
        (f"`{key}`", f"`{as_text(files.base[key])}`", meaning(kind), meanings[key])
        for prefix, section in COMMON.items()
        for name, kind in field_types(section).items()
        if meanings.get(key := prefix + name)
    ]
    parts = ["## Keys of every run", table(("Key", "Default", "Takes", "Meaning"), common)]
    for group in ("algo", "estimator", "network"):
        parts += [f"## `{group}=`", options(files, group), keys(files, group)]
    parts += ["## `env=`", options(files, "env")]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"


def options(files: ConfigFiles, group: str) -> str:
    rows = []
    for name, file in option_files(group).items():
        values = without(files.read(group, name), f"{group}.name")
        settings = [f"`{key.removeprefix(f'{group}.')}={as_text(value)}`" for key, value in values.items()]
        rows.append((f"`{name}`", description(file), " ".join(settings)))
    return table(("Option", "What it is", "Its values"), rows)


def keys(files: ConfigFiles, group: str) -> str:
    meanings, chosen = all_keys(), option_files(group)
    owners: dict[tuple[str, str, str], list[str]] = {}
    for name, file in chosen.items():
        named = under(files.read(group, name), group).get("name", name)
        section = EstimatorConfig if group == "estimator" else lookup(group, named).Config
        own = documented_keys(file, group)
        for field, kind in without(field_types(section), "name").items():
            key = f"{group}.{field}"
            owners.setdefault((key, meaning(kind), own.get(key) or meanings.get(key, "")), []).append(name)
    order = [key for key, _, _ in owners]  # as the dataclasses have them, which keeps related keys together
    rows = [
        (f"`{key}`", takes, about, "all" if len(names) == len(chosen) else ", ".join(names))
        for (key, takes, about), names in sorted(owners.items(), key=lambda item: order.index(item[0][0]))
    ]
    return table(("Key", "Takes", "Meaning", "In"), rows)


def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
