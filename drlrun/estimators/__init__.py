"""Targets and baselines, shared by every policy-gradient algorithm."""

from drlrun.estimators import baselines, targets

__all__ = ["baselines", "targets"]
