import runpy
from pathlib import Path

from drlrun.config.catalog import GROUPS, all_keys

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_up_to_date():
    page = runpy.run_path(DOCS / "config_reference.py")["page"]()
    assert page == (DOCS / "config.md").read_text(encoding="utf-8"), "Run `make docs`."


def test_every_key_has_its_meaning_in_a_comment():
    assert not [key for key, about in all_keys().items() if not about and key not in GROUPS and ".name" not in key]
