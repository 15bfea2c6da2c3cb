"""Opening a config that was stored before some of today's keys existed.

A new key's default must therefore do what drlrun did without it.
"""

import functools
import logging
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.schema import RunConfig, parse
from drlrun.config.values import MissingKeyError, Values, dotted, nest, within


def parse_stored(plain: dict[str, Any]) -> RunConfig:
    """Like `parse`, but a missing key takes its default, and a notice says so."""
    try:
        return parse(plain)
    except MissingKeyError as error:
        given = dotted(plain)
        if error.key in given or not {"algo.name", "network.name"} <= given.keys():
            raise
        added = {key: value for key, value in _defaults(plain).items() if within(key, error.key)}
        if not added:
            raise
    config = parse_stored(nest(plain, added))
    for key, value in added.items():
        _notice_once(f"The stored config has no {key}, which takes its default: {value}.")
    return config


def _defaults(plain: dict[str, Any]) -> Values:
    from drlrun.config.files import ConfigFiles  # only now, since Hydra is slow to import

    files, named = ConfigFiles(), dotted(plain)
    values = dict(files.base)
    if named.get("estimator.name") in files.options("estimator"):
        values |= files.read("estimator", named["estimator.name"])
    values |= files.named("network", named["network.name"]) | files.named("algo", named["algo.name"])
    return {key: value for key, value in values.items() if key not in GROUPS}


@functools.cache
def _notice_once(text: str) -> None:
    logging.getLogger("drlrun").warning(text)
