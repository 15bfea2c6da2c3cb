"""From overrides and files to checked configs, so that nothing below sees Hydra. `compose.py` shows the steps."""
