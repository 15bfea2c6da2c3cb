"""Composing and checking configs, so that nothing below sees Hydra."""
