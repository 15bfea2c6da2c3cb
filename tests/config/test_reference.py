import re
import runpy
from pathlib import Path

from drlrun.config.catalog import GROUPS, all_keys
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import plan

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_up_to_date():
    page = runpy.run_path(DOCS / "config_reference.py")["page"]()
    assert page == (DOCS / "config.md").read_text(encoding="utf-8"), "Run `make docs`."


def test_every_key_has_its_meaning_in_a_comment():
    assert not [key for key, about in all_keys().items() if not about and key not in GROUPS and ".name" not in key]


def test_the_example_files_mean_what_the_page_says(write):
    examples = re.findall(r"```yaml\n(# DIR/(\S+), for (\S+)\n.*?)```", (DOCS / "config.md").read_text("utf-8"), re.S)
    for text, name, _ in examples:
        write(f"conf/{name}", text)
    env, algo, study = (plan([override], files=ConfigFiles(["conf"])).jobs for _, _, override in examples)
    assert (env[0].config.env.kwargs, algo[0].config.algo.name, len(study)) == ({"g": 15}, "ppo", 10)


def test_only_the_adapter_touches_hydras_private_api():
    private = re.compile(r"(hydra|omegaconf)[\w.]*\._|(?<!self)\._[a-z]")
    imports_hydra = re.compile(r"^\s*(from|import) (hydra|omegaconf)", re.M)
    texts = {file: file.read_text("utf-8") for file in (DOCS.parent / "drlrun").rglob("*.py")}
    users = [file.name for file, text in texts.items() if imports_hydra.search(text) and private.search(text)]
    assert users == ["hydra_adapter.py"]
